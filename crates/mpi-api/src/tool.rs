//! The constants of MPI_T, the tool information interface. Its own handles are pointers in every ABI.

use std::ffi::CStr;

use crate::abi::{AbiKind, Predefined};

/// A family of constants: their names' common start, and each one's end.
pub struct Names<const N: usize>(pub &'static str, pub [&'static str; N]);

pub const VERBOSITIES: Names<9> = Names(
    "MPI_T_VERBOSITY_",
    [
        "user_basic",
        "user_detail",
        "user_all",
        "tuner_basic",
        "tuner_detail",
        "tuner_all",
        "mpidev_basic",
        "mpidev_detail",
        "mpidev_all",
    ],
);
pub const SCOPES: Names<7> =
    Names("MPI_T_SCOPE_", ["constant", "readonly", "local", "group", "group_eq", "all", "all_eq"]);
pub const BINDINGS: Names<11> = Names(
    "MPI_T_BIND_",
    [
        "no_object",
        "mpi_comm",
        "mpi_datatype",
        "mpi_errhandler",
        "mpi_file",
        "mpi_group",
        "mpi_op",
        "mpi_request",
        "mpi_win",
        "mpi_message",
        "mpi_info",
    ],
);
pub const CLASSES: Names<10> = Names(
    "MPI_T_PVAR_CLASS_",
    [
        "state",
        "level",
        "size",
        "percentage",
        "highwatermark",
        "lowwatermark",
        "counter",
        "aggregate",
        "timer",
        "generic",
    ],
);
pub const ERRORS: Names<9> = Names(
    "MPI_T_ERR_",
    [
        "memory",
        "not_initialized",
        "cannot_init",
        "invalid_index",
        "invalid_handle",
        "cvar_set_not_now",
        "cvar_set_never",
        "invalid_name",
        "invalid",
    ],
);

impl<const N: usize> Names<N> {
    /// `values` is this family's field of [`ToolConstants`].
    pub fn of(&self, values: [i32; N], value: i32) -> Option<&'static str> {
        values.iter().position(|&known| known == value).map(|index| self.1[index])
    }

    /// As in `mpi.h`.
    pub fn in_full(&self, end: &str) -> String {
        format!("{}{}", self.0, end.to_uppercase())
    }
}

/// Each field is in the order of its [`Names`].
#[derive(Clone, Copy, Debug)]
pub struct ToolConstants {
    pub verbosities: [i32; 9],
    pub scopes: [i32; 7],
    pub bindings: [i32; 11],
    pub classes: [i32; 10],
    pub errors: [i32; 9],
}

impl ToolConstants {
    pub fn of(abi: AbiKind) -> Self {
        fn from<const N: usize>(first: i32) -> [i32; N] {
            std::array::from_fn(|index| first + index as i32)
        }
        match abi {
            AbiKind::OpenMpi => Self {
                verbosities: from(0),
                scopes: from(0),
                bindings: from(0),
                classes: from(0),
                errors: [54, 55, 56, 57, 59, 63, 64, 73, 72],
            },
            AbiKind::Mpich => Self {
                verbosities: from(221),
                scopes: from(60438),
                bindings: from(9700),
                classes: from(240),
                errors: [59, 60, 61, 62, 64, 68, 69, 73, 74],
            },
            AbiKind::Standard => Self {
                verbosities: [0x09, 0x0a, 0x0c, 0x11, 0x12, 0x14, 0x21, 0x22, 0x24],
                scopes: from(1),
                bindings: from(1),
                classes: from(1),
                errors: [1005, 1003, 1001, 1007, 1010, 1014, 1015, 1011, 1006],
            },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Signed,
    Unsigned,
    Real,
    Truth,
    Text,
}

/// A datatype that variables have: its name, form and size, and what it is in Open MPI, MPICH and the standard ABI.
pub struct ValueType(pub &'static str, pub Form, usize, &'static CStr, usize, usize);

const WORD: usize = size_of::<usize>();

pub const VALUE_TYPES: &[ValueType] = {
    use Form::*;
    &[
        ValueType("MPI_INT", Signed, 4, c"ompi_mpi_int", 0x4c00_0405, 0x209),
        ValueType("MPI_UNSIGNED", Unsigned, 4, c"ompi_mpi_unsigned", 0x4c00_0406, 0x20d),
        ValueType("MPI_LONG", Signed, WORD, c"ompi_mpi_long", 0x4c00_0007 | WORD << 8, 0x20a),
        ValueType("MPI_UNSIGNED_LONG", Unsigned, WORD, c"ompi_mpi_unsigned_long", 0x4c00_0008 | WORD << 8, 0x20e),
        ValueType("MPI_LONG_LONG", Signed, 8, c"ompi_mpi_long_long_int", 0x4c00_0809, 0x20b),
        ValueType("MPI_UNSIGNED_LONG_LONG", Unsigned, 8, c"ompi_mpi_unsigned_long_long", 0x4c00_0819, 0x20f),
        ValueType("MPI_INT32_T", Signed, 4, c"ompi_mpi_int32_t", 0x4c00_0439, 0x250),
        ValueType("MPI_UINT32_T", Unsigned, 4, c"ompi_mpi_uint32_t", 0x4c00_043d, 0x251),
        ValueType("MPI_INT64_T", Signed, 8, c"ompi_mpi_int64_t", 0x4c00_083a, 0x258),
        ValueType("MPI_UINT64_T", Unsigned, 8, c"ompi_mpi_uint64_t", 0x4c00_083e, 0x259),
        ValueType("MPI_COUNT", Signed, 0, c"ompi_mpi_count", 0x4c00_0845, 0x202),
        ValueType("MPI_DOUBLE", Real, 8, c"ompi_mpi_double", 0x4c00_080b, 0x214),
        ValueType("MPI_C_BOOL", Truth, 1, c"ompi_mpi_c_bool", 0x4c00_013f, 0x238),
        ValueType("MPI_CHAR", Text, 1, c"ompi_mpi_char", 0x4c00_0101, 0x243),
    ]
};

impl ValueType {
    pub fn handle(&self, abi: AbiKind) -> Predefined {
        match abi {
            AbiKind::OpenMpi => Predefined::AddressOf(self.3),
            AbiKind::Mpich => Predefined::Value(self.4),
            AbiKind::Standard => Predefined::Value(self.5),
        }
    }

    /// `count_size` is the ABI's.
    pub fn size(&self, count_size: usize) -> usize {
        if self.2 == 0 { count_size } else { self.2 }
    }
}

/// The performance variables that count receives which wait for a message: Open MPI's, by source, and MPICH's.
pub const POSTED_QUEUES: [&str; 2] = ["pml_ob1_posted_recvq_length", "posted_recvq_length"];
/// The same for messages that wait for a receive.
pub const UNEXPECTED_QUEUES: [&str; 2] = ["pml_ob1_unexpected_msgq_length", "unexpected_recvq_length"];
