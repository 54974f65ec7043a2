//! The further constants that checking a call's arguments takes.

use std::ffi::CStr;

use crate::abi::{AbiKind, Predefined};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleKind {
    Communicator,
    Datatype,
    Operation,
    Group,
    Window,
    File,
    Info,
    ErrorHandler,
    Session,
}

/// A predefined handle: its kind, its name, and what it is in Open MPI, MPICH and the standard ABI.
pub struct Named(pub HandleKind, pub &'static str, &'static CStr, usize, usize);

impl Named {
    pub fn is_null(&self) -> bool {
        self.1.ends_with("_NULL")
    }

    pub fn handle(&self, abi: AbiKind) -> Predefined {
        match abi {
            AbiKind::OpenMpi => Predefined::AddressOf(self.2),
            AbiKind::Mpich => Predefined::Value(self.3),
            AbiKind::Standard => Predefined::Value(self.4),
        }
    }
}

/// All but the datatypes, which can be asked for their names.
pub const NAMED: &[Named] = {
    use HandleKind::*;
    &[
        Named(Communicator, "MPI_COMM_NULL", c"ompi_mpi_comm_null", 0x0400_0000, 0x100),
        Named(Communicator, "MPI_COMM_WORLD", c"ompi_mpi_comm_world", 0x4400_0000, 0x101),
        Named(Communicator, "MPI_COMM_SELF", c"ompi_mpi_comm_self", 0x4400_0001, 0x102),
        Named(Datatype, "MPI_DATATYPE_NULL", c"ompi_mpi_datatype_null", 0x0c00_0000, 0x200),
        Named(Group, "MPI_GROUP_NULL", c"ompi_mpi_group_null", 0x0800_0000, 0x108),
        Named(Group, "MPI_GROUP_EMPTY", c"ompi_mpi_group_empty", 0x4800_0000, 0x109),
        Named(Window, "MPI_WIN_NULL", c"ompi_mpi_win_null", 0x2000_0000, 0x110),
        Named(File, "MPI_FILE_NULL", c"ompi_mpi_file_null", 0, 0x118),
        Named(Session, "MPI_SESSION_NULL", c"ompi_mpi_instance_null", 0x3800_0000, 0x120),
        Named(Info, "MPI_INFO_NULL", c"ompi_mpi_info_null", 0x1c00_0000, 0x130),
        Named(Info, "MPI_INFO_ENV", c"ompi_mpi_info_env", 0x5c00_0001, 0x131),
        Named(ErrorHandler, "MPI_ERRHANDLER_NULL", c"ompi_mpi_errhandler_null", 0x1400_0000, 0x140),
        Named(ErrorHandler, "MPI_ERRORS_ARE_FATAL", c"ompi_mpi_errors_are_fatal", 0x5400_0000, 0x141),
        Named(ErrorHandler, "MPI_ERRORS_ABORT", c"ompi_mpi_errors_abort", 0x5400_0003, 0x142),
        Named(ErrorHandler, "MPI_ERRORS_RETURN", c"ompi_mpi_errors_return", 0x5400_0001, 0x143),
        Named(Operation, "MPI_OP_NULL", c"ompi_mpi_op_null", 0x1800_0000, 0x20),
        Named(Operation, "MPI_MAX", c"ompi_mpi_op_max", 0x5800_0001, 0x23),
        Named(Operation, "MPI_MIN", c"ompi_mpi_op_min", 0x5800_0002, 0x22),
        Named(Operation, "MPI_SUM", c"ompi_mpi_op_sum", 0x5800_0003, 0x21),
        Named(Operation, "MPI_PROD", c"ompi_mpi_op_prod", 0x5800_0004, 0x24),
        Named(Operation, "MPI_LAND", c"ompi_mpi_op_land", 0x5800_0005, 0x30),
        Named(Operation, "MPI_BAND", c"ompi_mpi_op_band", 0x5800_0006, 0x28),
        Named(Operation, "MPI_LOR", c"ompi_mpi_op_lor", 0x5800_0007, 0x31),
        Named(Operation, "MPI_BOR", c"ompi_mpi_op_bor", 0x5800_0008, 0x29),
        Named(Operation, "MPI_LXOR", c"ompi_mpi_op_lxor", 0x5800_0009, 0x32),
        Named(Operation, "MPI_BXOR", c"ompi_mpi_op_bxor", 0x5800_000a, 0x2a),
        Named(Operation, "MPI_MINLOC", c"ompi_mpi_op_minloc", 0x5800_000b, 0x38),
        Named(Operation, "MPI_MAXLOC", c"ompi_mpi_op_maxloc", 0x5800_000c, 0x39),
        Named(Operation, "MPI_REPLACE", c"ompi_mpi_op_replace", 0x5800_000d, 0x3c),
        Named(Operation, "MPI_NO_OP", c"ompi_mpi_op_no_op", 0x5800_000e, 0x3d),
    ]
};

#[derive(Clone, Copy, Debug)]
pub struct Constants {
    pub in_place: usize,
    pub tag_ub_key: i32,
    pub bsend_overhead: i64,
    pub lock_shared: i32,
    pub order_c: i32,
    pub order_fortran: i32,
    /// `MPI_SEEK_SET`, `MPI_SEEK_CUR` and `MPI_SEEK_END`.
    pub seek: [i32; 3],
    /// In the order of [`ASSERTIONS`].
    pub assertions: [i32; 5],
    /// In the order of [`FILE_MODES`].
    pub file_modes: [i32; 9],
}

pub const ASSERTIONS: [&str; 5] =
    ["MPI_MODE_NOCHECK", "MPI_MODE_NOSTORE", "MPI_MODE_NOPUT", "MPI_MODE_NOPRECEDE", "MPI_MODE_NOSUCCEED"];

pub const FILE_MODES: [&str; 9] = [
    "MPI_MODE_RDONLY",
    "MPI_MODE_WRONLY",
    "MPI_MODE_RDWR",
    "MPI_MODE_CREATE",
    "MPI_MODE_EXCL",
    "MPI_MODE_DELETE_ON_CLOSE",
    "MPI_MODE_UNIQUE_OPEN",
    "MPI_MODE_APPEND",
    "MPI_MODE_SEQUENTIAL",
];

impl Constants {
    pub const fn of(abi: AbiKind) -> Self {
        let mpich = Self {
            in_place: usize::MAX,
            tag_ub_key: 0x6440_0001,
            bsend_overhead: if usize::BITS == 64 { 96 } else { 56 },
            lock_shared: 235,
            order_c: 56,
            order_fortran: 57,
            seek: [600, 602, 604],
            assertions: [1024, 2048, 4096, 8192, 16384],
            file_modes: [2, 4, 8, 1, 64, 16, 32, 128, 256],
        };
        match abi {
            AbiKind::Mpich => mpich,
            AbiKind::OpenMpi => Self {
                in_place: 1,
                tag_ub_key: 0,
                bsend_overhead: 128,
                lock_shared: 2,
                order_c: 0,
                order_fortran: 1,
                assertions: [1, 8, 4, 2, 16],
                ..mpich
            },
            AbiKind::Standard => Self {
                in_place: 1,
                tag_ub_key: 501,
                bsend_overhead: 512,
                lock_shared: 302,
                order_c: 12,
                order_fortran: 15,
                seek: [403, 401, 402],
                assertions: [1024, 8192, 4096, 2048, 16384],
                file_modes: [16, 256, 32, 2, 8, 4, 128, 1, 64],
            },
        }
    }

    /// Intel MPI departs a little from both ABIs that it offers.
    pub const fn of_intel(abi: AbiKind) -> Self {
        match abi {
            AbiKind::Standard => Self { seek: [401, 402, 403], ..Self::of(abi) },
            _ => Self { bsend_overhead: 88, ..Self::of(abi) },
        }
    }

    /// The names of the assertions that are set.
    pub fn assertion_names(&self, bits: i32) -> impl Iterator<Item = &'static str> + use<> {
        ASSERTIONS.into_iter().zip(self.assertions).filter(move |(_, bit)| bits & bit != 0).map(|(name, _)| name)
    }

    pub fn file_mode_names(&self, bits: i32) -> impl Iterator<Item = &'static str> + use<> {
        FILE_MODES.into_iter().zip(self.file_modes).filter(move |(_, bit)| bits & bit != 0).map(|(name, _)| name)
    }
}
