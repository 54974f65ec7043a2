//! Variables in a function's frame.

use gimli::Operation;
use record::memory::StackSpot;

use super::{Entry, Kind, Type, Variable, Variables};

pub const DEEPEST_SCOPE: usize = 256;

/// A variable's storage, in bytes from the spot.
struct Slot<'a> {
    entry: Entry<'a>,
    start: i64,
    layout: Type,
    in_scope: bool,
}

impl Slot<'_> {
    /// One of unknown size has at least its first byte.
    fn end(&self) -> i64 {
        self.start.saturating_add_unsigned(self.layout.size.unwrap_or(1))
    }
}

impl Variables {
    pub fn on_stack(&self, spot: &StackSpot) -> Option<Variable> {
        let function = self.info.function_at(spot.call)?;
        let slots = self.slots(&function, spot);
        let own = slots.iter().find(|slot| slot.in_scope && (slot.start..slot.end()).contains(&0))?;
        let (mut start, mut end) = (own.start, own.end());
        let overlapping = |start, end| slots.iter().filter(move |slot| slot.start < end && start < slot.end());
        while let Some(wider) = overlapping(start, end).find(|slot| slot.start < start || end < slot.end()) {
            (start, end) = (start.min(wider.start), end.max(wider.end()));
        }
        let has_size = |slot: &Slot| slot.layout.size.is_some() && !matches!(slot.layout.kind, Kind::Descriptor(_));
        let is_shared = overlapping(start, end).any(|slot| (slot.start, &slot.layout) != (own.start, &own.layout));
        if is_shared && !overlapping(start, end).all(has_size) {
            return None;
        }
        let next = slots.iter().map(|slot| slot.start).filter(|&next| next >= end).min();
        let variable = Variable::described(&own.entry, own.layout.clone(), start.unsigned_abs())?;
        Some(Variable {
            size: end.abs_diff(start),
            layout: variable.layout.filter(|_| !is_shared),
            may_be_lent: may_share_slots(&function),
            room: next.map(|next| next.abs_diff(start)),
            ..variable
        })
    }

    pub(super) fn distance_from_base(&self, function: &Entry, spot: &StackSpot) -> Option<i64> {
        match function.location(gimli::DW_AT_frame_base, Some(spot.call)).as_deref() {
            Some([Operation::CallFrameCFA]) => Some(spot.from_cfa),
            Some(&[Operation::CallFrameCFA, Operation::SignedConstant { value }, Operation::Plus]) => {
                spot.from_cfa.checked_sub(value)
            }
            Some(&[Operation::Register { register }]) => self.distance_from(register, spot),
            _ => None,
        }
    }

    /// Those of all the function's scopes, and of what was inlined into it.
    fn slots<'a>(&self, function: &Entry<'a>, spot: &StackSpot) -> Vec<Slot<'a>> {
        let from_base = self.distance_from_base(function, spot);
        let slot = |entry: Entry<'a>, in_scope| {
            let steps = entry.location(gimli::DW_AT_location, Some(spot.call))?;
            let start = match *steps.first()? {
                Operation::FrameOffset { offset } => offset.checked_sub(from_base?)?,
                Operation::RegisterOffset { register, offset, .. } => {
                    offset.checked_sub(self.distance_from(register, spot)?)?
                }
                _ => return None,
            };
            let (start, layout) = match steps[1..] {
                [] => (start, Type::of(&entry)),
                [Operation::PlusConstant { value }] => (start.checked_add_unsigned(value)?, Type::of(&entry)),
                [Operation::Deref { .. }] => (start, Type::of(&entry).behind_word(entry.address_size())),
                _ => return None,
            };
            Some(Slot { entry, start, layout, in_scope })
        };
        let (mut slots, mut scopes) = (Vec::new(), vec![(function.clone(), true, 0)]);
        while let Some((scope, in_scope, depth)) = scopes.pop() {
            for child in scope.children() {
                match child.tag() {
                    gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => slots.extend(slot(child, in_scope)),
                    gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine if depth < DEEPEST_SCOPE => {
                        let in_scope = in_scope && child.covers(spot.call);
                        scopes.push((child, in_scope, depth + 1));
                    }
                    _ => {}
                }
            }
        }
        slots
    }
}

/// GCC's stack protector also packs variables.
fn may_share_slots(function: &Entry) -> bool {
    let is_protected = |producer: String| producer.starts_with("GNU") && producer.contains(" -fstack-protector");
    function.may_be_optimised() || function.producer().is_some_and(is_protected)
}
