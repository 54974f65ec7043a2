//! Finds the call frame information for an address in `.eh_frame`.

use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameHdr, Register, RegisterRule, UnwindContext, UnwindSection};

use crate::arch;
use crate::images::{Image, Images};
use crate::memory::Memory;

const CACHED_ROWS: usize = 251;

/// How to get from one instruction's registers to its caller's.
#[derive(Clone)]
pub struct Row {
    pub function: usize,
    /// The address from which the offsets of expressions count.
    pub eh_frame: usize,
    pub is_signal_trampoline: bool,
    /// It may be wrong, above all while the function builds or removes its frame.
    pub is_approximate: bool,
    pub cfa: CfaRule<usize>,
    pub rules: [Option<RegisterRule<usize>>; arch::REGISTERS],
}

/// It allocates only when it is made.
pub struct Rows {
    context: UnwindContext<usize>,
    cache: Vec<Option<(usize, Option<Row>)>>,
}

impl Default for Rows {
    fn default() -> Self {
        Self { context: UnwindContext::new(), cache: vec![None; CACHED_ROWS] }
    }
}

impl Rows {
    pub fn forget(&mut self) {
        self.cache.fill(None);
    }

    pub fn at(&mut self, address: usize, images: &Images, memory: &Memory) -> Option<Row> {
        let entry = &mut self.cache[address % CACHED_ROWS];
        entry.take_if(|(cached, _)| *cached != address);
        entry.get_or_insert_with(|| (address, find(address, images, memory, &mut self.context))).1.clone()
    }
}

fn find(address: usize, images: &Images, memory: &Memory, context: &mut UnwindContext<usize>) -> Option<Row> {
    let image = images.containing(address)?;
    let row = parse(address, image, memory, context);
    #[cfg(target_arch = "arm")]
    let row = row.or_else(|| image.code.contains(&address).then(|| arch::other_row(address, image, memory))?);
    row
}

fn parse(address: usize, image: &Image, memory: &Memory, context: &mut UnwindContext<usize>) -> Option<Row> {
    let header_address = image.eh_frame_hdr?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(header_address as u64);
    let header = EhFrameHdr::from(memory.span(header_address..image.range.end)).parse(&bases, arch::WORD as u8).ok()?;

    let eh_frame = header.eh_frame_ptr().direct().ok()? as usize;
    let bases = bases.set_eh_frame(eh_frame as u64);
    let mut section = EhFrame::from(memory.span(eh_frame..image.range.end));
    section.set_vendor(arch::VENDOR);

    let entry = header.table()?.fde_for_address(&section, &bases, address as u64, EhFrame::cie_from_offset).ok()?;
    let row = entry.unwind_info_for_address(&section, &bases, context, address as u64).ok()?;
    let mut rules = std::array::from_fn(|number| row.register(Register(number as u16)));
    // Hand-written code may keep its return address in another register.
    let column = entry.cie().return_address_register();
    if usize::from(column.0) != arch::RETURN {
        rules[arch::RETURN] = row.register(column).or(Some(RegisterRule::Register(column)));
    }
    Some(Row {
        function: entry.initial_address() as usize,
        eh_frame,
        is_signal_trampoline: entry.is_signal_trampoline(),
        is_approximate: false,
        cfa: row.cfa().clone(),
        rules,
    })
}
