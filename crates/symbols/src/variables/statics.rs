//! Variables with a fixed address: globals, static locals, module variables and saved ones.

use std::ops::Range;

use gimli::Operation;

use super::entries::Bookmark;
use super::{Entry, Kind, Type, Variable, Variables};

/// By address.
pub type Index = Vec<(u64, Bookmark)>;

impl Variables {
    /// The one variable that fills a symbol's storage. Common blocks and equivalences have none.
    pub fn filling(&self, storage: &Range<u64>, address: u64) -> Option<Variable> {
        let index = self.statics.get_or_init(|| self.index());
        let from = |address| index.partition_point(|&(start, _)| start < address);
        let mut within = index[from(storage.start)..from(storage.end)].iter().map(|&(start, bookmark)| {
            let entry = self.info.entry(bookmark).filter(|_| start == storage.start)?;
            Variable::described(&entry, Type::of(&entry), address - start)
        });
        let first = within.next()??;
        // Every unit that sees a variable may describe it.
        let is_alone = within.all(|other| other.is_some_and(|other| other.layout == first.layout));
        let is_descriptor = first.layout.as_ref().is_some_and(|layout| matches!(layout.kind, Kind::Descriptor(_)));
        let size = storage.end - storage.start;
        (is_alone && (first.size == size || is_descriptor)).then_some(Variable { size, ..first })
    }

    /// `None` also where two procedures give the block different members.
    pub fn common_member(&self, address: u64) -> Option<Variable> {
        let members = self.common_members.get_or_init(|| {
            let described =
                |member: Entry| Some((fixed_address(&member)?, Variable::described(&member, Type::of(&member), 0)?));
            self.members_of_common_blocks().filter_map(described).collect()
        });
        let mut around =
            members.iter().filter(|(start, member)| (*start..start.saturating_add(member.size)).contains(&address));
        let (start, first) = around.next()?;
        around.all(|(_, other)| other.name == first.name).then(|| Variable { offset: address - start, ..first.clone() })
    }

    fn members_of_common_blocks(&self) -> impl Iterator<Item = Entry<'_>> {
        self.info.all(gimli::DW_TAG_common_block).flat_map(|(_, block)| block.children())
    }

    fn index(&self) -> Index {
        let mut common: Vec<u64> =
            self.members_of_common_blocks().filter_map(|member| fixed_address(&member)).collect();
        common.sort_unstable();
        let placed = |(bookmark, entry)| Some((fixed_address(&entry)?, bookmark));
        let mut index: Index = self.info.all(gimli::DW_TAG_variable).filter_map(placed).collect();
        index.retain(|(address, _)| common.binary_search(address).is_err());
        index.sort_by_key(|&(address, _)| address);
        index
    }
}

fn fixed_address(entry: &Entry) -> Option<u64> {
    match entry.location(gimli::DW_AT_location, None)?[..] {
        [Operation::Address { address }] => Some(address),
        [Operation::Address { address }, Operation::PlusConstant { value }] => address.checked_add(value),
        _ => None,
    }
}
