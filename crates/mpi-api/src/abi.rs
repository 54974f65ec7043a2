//! The constants and layouts in which MPI libraries differ.

use std::ffi::CStr;

/// A predefined handle.
#[derive(Clone, Copy, Debug)]
pub enum Predefined {
    Value(usize),
    AddressOf(&'static CStr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AbiKind {
    OpenMpi,
    /// Also Intel MPI, MVAPICH and Cray MPICH.
    Mpich,
    /// The standard ABI of MPI 5.0.
    Standard,
}

#[derive(Clone, Copy, Debug)]
pub struct Abi {
    pub kind: AbiKind,
    /// Handles are `int`s, except files; else they are pointers.
    pub int_handles: bool,
    pub comm_world: Predefined,
    pub comm_self: Predefined,
    pub comm_null: Predefined,
    pub request_null: Predefined,
    pub datatype_null: Predefined,
    pub any_source: i32,
    pub any_tag: i32,
    pub proc_null: i32,
    pub root: i32,
    pub undefined: i32,
    pub lock_exclusive: i32,
    pub mode_noprecede: i32,
    pub thread_funneled: i32,
    pub thread_serialized: i32,
    pub thread_multiple: i32,
    pub cart: i32,
    pub graph: i32,
    pub dist_graph: i32,
    pub err_unsupported_operation: i32,
    pub status_ignore: usize,
    pub status_size: usize,
    pub status_source_offset: usize,
    pub status_tag_offset: usize,
    /// Bytes in an `MPI_Count` and in an `MPI_Offset`.
    pub count_size: usize,
}

impl Abi {
    /// Whether a handle is a predefined datatype or the null one. `is_static` says whether an address
    /// lies in a loaded module.
    pub fn is_named_type(&self, datatype: usize, is_static: impl FnOnce(usize) -> bool) -> bool {
        match self.kind {
            AbiKind::OpenMpi => is_static(datatype),
            // The basic types, and the five pairs such as MPI_DOUBLE_INT.
            AbiKind::Mpich => datatype >> 24 == 0x4c || matches!(datatype, 0x0c00_0000 | 0x8c00_0000..0x8c00_0005),
            AbiKind::Standard => (0x200..0x300).contains(&datatype),
        }
    }
}

/// Room for the status of any ABI.
pub const LARGEST_STATUS: usize = 32;
/// Room for any ABI's `MPI_Get_library_version`.
pub const LONGEST_VERSION: usize = 8192;

pub const OPEN_MPI: Abi = Abi {
    kind: AbiKind::OpenMpi,
    int_handles: false,
    comm_world: Predefined::AddressOf(c"ompi_mpi_comm_world"),
    comm_self: Predefined::AddressOf(c"ompi_mpi_comm_self"),
    comm_null: Predefined::AddressOf(c"ompi_mpi_comm_null"),
    request_null: Predefined::AddressOf(c"ompi_request_null"),
    datatype_null: Predefined::AddressOf(c"ompi_mpi_datatype_null"),
    any_source: -1,
    any_tag: -1,
    proc_null: -2,
    root: -4,
    undefined: -32766,
    lock_exclusive: 1,
    mode_noprecede: 2,
    thread_funneled: 1,
    thread_serialized: 2,
    thread_multiple: 3,
    cart: 1,
    graph: 2,
    dist_graph: 3,
    err_unsupported_operation: 52,
    status_ignore: 0,
    status_size: 16 + size_of::<usize>(),
    status_source_offset: 0,
    status_tag_offset: 4,
    count_size: size_of::<usize>(),
};

pub const MPICH: Abi = Abi {
    kind: AbiKind::Mpich,
    int_handles: true,
    comm_world: Predefined::Value(0x4400_0000),
    comm_self: Predefined::Value(0x4400_0001),
    comm_null: Predefined::Value(0x0400_0000),
    request_null: Predefined::Value(0x2c00_0000),
    datatype_null: Predefined::Value(0x0c00_0000),
    any_source: -2,
    any_tag: -1,
    proc_null: -1,
    root: -3,
    undefined: -32766,
    lock_exclusive: 234,
    mode_noprecede: 8192,
    thread_funneled: 1,
    thread_serialized: 2,
    thread_multiple: 3,
    cart: 2,
    graph: 1,
    dist_graph: 3,
    err_unsupported_operation: 44,
    status_ignore: 1,
    status_size: 20,
    status_source_offset: 8,
    status_tag_offset: 12,
    count_size: 8,
};

pub const STANDARD: Abi = Abi {
    kind: AbiKind::Standard,
    int_handles: false,
    comm_world: Predefined::Value(0x101),
    comm_self: Predefined::Value(0x102),
    comm_null: Predefined::Value(0x100),
    request_null: Predefined::Value(0x180),
    datatype_null: Predefined::Value(0x200),
    any_source: -1,
    any_tag: -2,
    proc_null: -3,
    root: -4,
    undefined: -32766,
    lock_exclusive: 301,
    mode_noprecede: 2048,
    thread_funneled: 1024,
    thread_serialized: 2048,
    thread_multiple: 4096,
    cart: 211,
    graph: 212,
    dist_graph: 213,
    err_unsupported_operation: 55,
    status_ignore: 0,
    status_size: 32,
    status_source_offset: 0,
    status_tag_offset: 4,
    count_size: 8,
};
