//! The registers from which a function's variables are found.

use gimli::{BaseAddresses, CfaRule, EhFrame, RegisterRule, UnwindContext, UnwindSection};
use object::{Architecture, Object, ObjectSection};
use record::memory::StackSpot;

use super::Variables;
use super::entries::{Reader, section};

/// The most that a call's arguments are believed to take on the stack.
const PUSHED_BYTES: i64 = 128;

pub fn load(file: &object::File) -> Option<(EhFrame<Reader>, u64)> {
    let mut frames = EhFrame::from(section(file, ".eh_frame"));
    frames.set_address_size(if file.is_64() { 8 } else { 4 });
    if file.architecture() == Architecture::Aarch64 {
        frames.set_vendor(gimli::Vendor::AArch64);
    }
    Some((frames, file.section_by_name(".eh_frame")?.address()))
}

pub fn pointer_registers(file: &object::File) -> Option<(u16, u16)> {
    match file.architecture() {
        Architecture::X86_64 => Some((7, 6)),
        Architecture::Aarch64 => Some((31, 29)),
        Architecture::Arm => Some((13, 11)),
        _ => None,
    }
}

impl Variables {
    /// The spot's distance from the value that debug information assumes a register to have.
    pub(super) fn distance_from(&self, register: gimli::Register, spot: &StackSpot) -> Option<i64> {
        match self.pointers? {
            (sp, _) if register.0 == sp => spot.from_cfa.checked_add(self.settled_frame_size(spot)?),
            (_, fp) if register.0 == fp => spot.from_fp,
            _ => None,
        }
    }

    /// Clang counts from the stack pointer as the prologue leaves it, even in a call for which it has
    /// pushed arguments. The prologue ends with the row that tells where registers are saved, or is one row.
    fn settled_frame_size(&self, spot: &StackSpot) -> Option<i64> {
        let (frames, address) = self.frames.as_ref()?;
        let bases = BaseAddresses::default().set_eh_frame(*address);
        let function = frames.fde_for_address(&bases, spot.call, EhFrame::cie_from_offset).ok()?;
        let mut context = UnwindContext::new();
        let mut rows = function.rows(frames, &bases, &mut context).ok()?;
        let mut sizes = Vec::new();
        while let Some(row) = rows.next_row().ok()?.filter(|row| row.start_address() <= spot.call) {
            let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
            let saved = row.registers().filter(|(_, rule)| matches!(rule, RegisterRule::Offset(_))).count();
            sizes.push((register.0 == self.pointers?.0).then_some((offset, saved))?);
        }
        let &(_, saved_at_entry) = sizes.first()?;
        let &(settled, _) = sizes.iter().find(|&&(_, saved)| saved > saved_at_entry).or(sizes.get(1))?;
        let pushed = spot.from_sp.checked_sub(spot.from_cfa)?.checked_sub(settled)?;
        // A large frame may be made a page at a time, in rows that look like pushes.
        let may_be_probing = pushed != 0 && settled % 4096 == sizes[0].0;
        ((0..=PUSHED_BYTES).contains(&pushed) && !may_be_probing).then_some(settled)
    }
}
