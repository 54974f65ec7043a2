//! Where the memory lies that a program hands to MPI. No content is recorded.

use serde::{Deserialize, Serialize};

use crate::log::Basic;
use crate::{Frame, SiteId};

/// One use of memory by an argument of a call. A process records a few for each argument of each site:
/// the first ones, the one that reaches farthest, and those that its heap or its stack contradict.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sighting {
    pub site: SiteId,
    /// As the standard names it, such as `sendbuf`.
    pub argument: String,
    pub usage: Usage,
    pub extent: Extent,
    /// `None` unless all its elements are of one basic type.
    pub basic: Option<Basic>,
    /// Of its first byte.
    pub home: Home,
    /// Words in the caller's frame or module that hold its address or its block's: some are typed pointers.
    pub holders: Vec<Spot>,
    /// The memory was taken away while MPI still had it.
    pub loss: Option<Loss>,
    /// Only for a datatype from `MPI_Type_create_struct`.
    pub fields: Option<Fields>,
}

/// Where a datatype expects the members of a record. The first lies at offset 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fields {
    pub all: Vec<Field>,
    /// The distance to the next record, if the buffer has several.
    pub stride: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub offset: u64,
    pub bytes: u64,
    pub basic: Basic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Usage {
    Read,
    Written,
    /// Offered for data that may be shorter.
    Room,
    /// As a window.
    Exposed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Extent {
    /// From the first byte to the last.
    pub bytes: u64,
    pub has_gaps: bool,
    /// For a datatype made of displacements in bytes, which may join separate variables: the bytes
    /// that one element spans. Else 0.
    pub joined: u64,
}

impl Extent {
    /// Whether it begins in something that has `room` bytes left, and surely runs out of it.
    pub fn exceeds(&self, room: u64) -> bool {
        self.bytes > room && self.joined <= room
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Home {
    Unknown,
    Variable(Spot),
    Block { size: u64, offset: u64, allocated: Vec<Frame> },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Loss {
    pub release: Release,
    /// The call that freed it, innermost first.
    pub path: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Release {
    Freed,
    Reallocated,
    /// The function in whose frame it lay.
    Returned,
}

/// An address in terms that debug information can name. `module` is as in [`crate::Frame`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Spot {
    Static { module: u32, address: u64 },
    Stack(StackSpot),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StackSpot {
    pub module: u32,
    /// The call that the frame's function is making.
    pub call: u64,
    /// The address less the frame's canonical frame address, at which the frame ends.
    pub from_cfa: i64,
    /// The same from its stack pointer, and from its frame pointer's register.
    pub from_sp: i64,
    pub from_fp: Option<i64>,
}

impl StackSpot {
    /// `extent`: from the frame's stack pointer to its canonical frame address.
    pub fn of(address: usize, module: u32, call: u64, extent: std::ops::Range<usize>, fp: Option<usize>) -> Self {
        let from = |base: usize| address.wrapping_sub(base) as isize as i64;
        // Where the register serves another purpose, its value is the program's data.
        let fp = fp.filter(|fp| (extent.start..=extent.end).contains(fp));
        Self { module, call, from_cfa: from(extent.end), from_sp: from(extent.start), from_fp: fp.map(from) }
    }

    pub fn frame(&self) -> Frame {
        Frame::Native { module: self.module, address: self.call }
    }
}

impl Spot {
    pub fn module(&self) -> u32 {
        match *self {
            Self::Static { module, .. } | Self::Stack(StackSpot { module, .. }) => module,
        }
    }
}
