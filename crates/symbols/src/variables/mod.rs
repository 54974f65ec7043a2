//! Which variable lies at an address.

mod entries;
mod frame;
mod region;
mod stack;
mod statics;
mod types;

use std::cell::OnceCell;

use finding::Location;
use gimli::EhFrame;

use self::entries::{Entry, Info, Reader};
pub use self::types::{Kind, Member, Type};
use crate::elf::Elf;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variable {
    pub name: String,
    /// Empty if only the symbol table knows the variable.
    pub declared: Location,
    pub size: u64,
    /// Of the address that was asked about, within the variable.
    pub offset: u64,
    /// `None` without debug information, and where variables share their storage, as in a common
    /// block. `size` is then that of all the storage.
    pub layout: Option<Type>,
    pub is_fortran: bool,
    pub is_parameter: bool,
    /// An optimiser may have lent its slot to a temporary, which debug information does not show.
    pub may_be_lent: bool,
    /// On the stack: the distance from the variable's start to the next one's.
    pub room: Option<u64>,
    /// If it is a common block: its member at that address.
    pub member: Option<Box<Variable>>,
}

/// One module's debug information, as far as variables need it.
pub struct Variables {
    info: Info,
    /// The call frame information, and its address.
    frames: Option<(EhFrame<Reader>, u64)>,
    /// DWARF's numbers for the stack pointer and the frame pointer.
    pointers: Option<(u16, u16)>,
    statics: OnceCell<statics::Index>,
    common_members: OnceCell<Vec<(u64, Variable)>>,
}

impl Variables {
    pub fn load(binary: &Elf, debug: &Elf) -> Option<Self> {
        Some(Self {
            info: debug.parsed(Info::load)?,
            frames: binary.parsed(frame::load),
            pointers: binary.parsed(frame::pointer_registers),
            statics: OnceCell::new(),
            common_members: OnceCell::new(),
        })
    }

    /// Where the function at an address is declared, unless it is known not to be optimised.
    pub fn optimised_function(&self, address: u64) -> Option<Location> {
        self.info.function_at(address).filter(Entry::may_be_optimised).map(|function| function.declared())
    }
}

impl Variable {
    fn described(entry: &Entry, layout: Type, offset: u64) -> Option<Self> {
        Some(Self {
            name: entry.name()?,
            declared: entry.declared(),
            size: layout.size?,
            offset,
            layout: Some(layout),
            is_fortran: entry.is_fortran(),
            is_parameter: entry.tag() == gimli::DW_TAG_formal_parameter,
            ..Self::default()
        })
    }
}
