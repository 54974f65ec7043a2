//! What a module's program headers say of its data: which of it is constant, and where its GOT is.

use std::ops::Range;

use iced_x86::{Code, Instruction, Register};
use libc::{Elf64_Ehdr, Elf64_Phdr};

use crate::Module;

pub struct Image {
    pub module: Module,
    read_only: Vec<Range<usize>>,
    /// Read-only once it has been relocated.
    relro: Range<usize>,
    /// The part of the GOT that the PLT uses.
    plt_slots: Range<usize>,
}

/// What a branch through memory finds there.
pub enum Slot {
    Bound(usize),
    /// The dynamic linker will fill it in at the first call.
    Unbound,
    /// It may change at any time.
    Variable,
}

impl Image {
    pub fn read(module: &Module) -> Self {
        let mut image = Self { module: module.clone(), read_only: Vec::new(), relro: 0..0, plt_slots: 0..0 };
        let start = module.range.start & !0xfff;
        let headers = program_headers(start);
        let Some(first) = headers.iter().find(|header| header.p_type == libc::PT_LOAD) else { return image };
        let bias = start.wrapping_sub(first.p_vaddr as usize & !0xfff);
        for header in headers {
            let begins = bias.wrapping_add(header.p_vaddr as usize);
            let range = begins..begins + header.p_memsz as usize;
            match header.p_type {
                libc::PT_LOAD if header.p_flags & libc::PF_W == 0 => image.read_only.push(range),
                libc::PT_GNU_RELRO => image.relro = range,
                libc::PT_DYNAMIC => image.plt_slots = plt_slots(range, bias).unwrap_or_default(),
                _ => {}
            }
        }
        image
    }

    pub fn is_read_only(&self, address: usize) -> bool {
        self.read_only.iter().any(|range| range.contains(&address))
    }

    /// Whether only the dynamic linker writes there.
    pub fn is_constant(&self, address: usize) -> bool {
        self.is_read_only(address) || self.relro.contains(&address) || self.plt_slots.contains(&address)
    }

    /// Of an indirect call or jump.
    pub fn slot(&self, branch: &Instruction) -> Slot {
        let address = branch.memory_displacement64() as usize;
        let is_plain = branch.memory_base() == Register::RIP && branch.segment_prefix() != Register::FS;
        if !is_plain || !self.relro.contains(&address) && !self.plt_slots.contains(&address) {
            return Slot::Variable;
        }
        // SAFETY: it lies in a segment of the module. The dynamic linker may be binding it in another thread.
        let value = unsafe { (address as *const usize).read_volatile() };
        if self.is_lazy_path(value) {
            Slot::Unbound
        } else if value == 0 {
            Slot::Variable
        } else {
            Slot::Bound(value)
        }
    }

    /// Whether it is code of the PLT that pushes the slot's number, or the module's, for the dynamic linker.
    fn is_lazy_path(&self, address: usize) -> bool {
        self.module.code.contains(&address)
            && first_instruction(address..self.module.code.end).is_some_and(|first| {
                let pushes_r11 = first.code() == Code::Push_r64 && first.op0_register() == Register::R11;
                pushes_r11 || matches!(first.code(), Code::Pushq_imm32 | Code::Pushq_imm8 | Code::Push_rm64)
            })
    }

    /// Of a function that does nothing but jump through the GOT.
    pub fn slot_of_stub(&self, address: usize) -> Slot {
        match first_instruction(address..self.module.code.end) {
            Some(jump) if jump.code() == Code::Jmp_rm64 => self.slot(&jump),
            _ => Slot::Variable,
        }
    }
}

fn first_instruction(code: Range<usize>) -> Option<Instruction> {
    super::decoder(code).into_iter().find(|instruction| instruction.code() != Code::Endbr64)
}

fn program_headers(start: usize) -> &'static [Elf64_Phdr] {
    // SAFETY: the module's first page is mapped, and nothing beyond it is read.
    unsafe {
        let header = &*(start as *const Elf64_Ehdr);
        let (offset, count) = (header.e_phoff as usize, usize::from(header.e_phnum));
        let fits = offset % 8 == 0 && offset.saturating_add(count * size_of::<Elf64_Phdr>()) <= 0x1000;
        if !header.e_ident.starts_with(b"\x7fELF") || !fits {
            return &[];
        }
        std::slice::from_raw_parts((start + offset) as *const Elf64_Phdr, count)
    }
}

fn plt_slots(dynamic: Range<usize>, bias: usize) -> Option<Range<usize>> {
    const DT_PLTRELSZ: usize = 2;
    const DT_PLTGOT: usize = 3;
    const RELOCATION_BYTES: usize = 24;
    const RESERVED_SLOTS: usize = 3;
    // SAFETY: the dynamic section is mapped, and consists of pairs of words.
    let entries = unsafe { std::slice::from_raw_parts(dynamic.start as *const [usize; 2], dynamic.len() / 16) };
    let value = |tag| entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|it| it[1]);
    // glibc relocates the section's addresses, and other dynamic linkers do not.
    let start = value(DT_PLTGOT).map(|start| if start < bias { start + bias } else { start })?;
    Some(start..start + 8 * (RESERVED_SLOTS + value(DT_PLTRELSZ)? / RELOCATION_BYTES))
}
