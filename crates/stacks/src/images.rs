//! The executable and the libraries as they lie in memory.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::slice;

use libc::dl_phdr_info;
#[cfg(target_pointer_width = "32")]
pub use libc::{Elf32_Ehdr as FileHeader, Elf32_Phdr as ProgramHeader};
#[cfg(target_pointer_width = "64")]
pub use libc::{Elf64_Ehdr as FileHeader, Elf64_Phdr as ProgramHeader};

/// A copy of what the loader knows, which stays valid when the library is unloaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// Empty for the main program.
    pub name: CString,
    /// What the loader has added to the file's virtual addresses.
    pub bias: usize,
    pub range: Range<usize>,
    /// From the first executable segment to the last.
    pub code: Range<usize>,
    /// The writable segments, and the part of them that the loader protects once it has relocated them.
    pub data: Vec<Range<usize>>,
    pub protected: Range<usize>,
    pub eh_frame_hdr: Option<usize>,
    /// Arm's table of exception handling entries.
    #[cfg(target_arch = "arm")]
    pub exidx: Range<usize>,
    pub dynamic: Option<usize>,
    pub build_id: Vec<u8>,
    pub thread_local_bytes: usize,
}

impl Image {
    pub fn is_libc(&self) -> bool {
        ["libc.so", "libc-2", "libpthread.so", "libpthread-2"].iter().any(|name| self.file_name().starts_with(name))
    }

    pub fn file_name(&self) -> &str {
        str::from_utf8(self.name.as_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Images {
    /// How many objects the loader had added and removed when `by_address` was made.
    generation: Option<(u64, u64)>,
    by_address: Vec<Image>,
    is_foreign: bool,
}

impl Images {
    /// Another process's, in the order of their addresses. They never change.
    pub(crate) fn foreign(by_address: Vec<Image>) -> Self {
        Self { generation: None, by_address, is_foreign: true }
    }

    pub(crate) fn is_foreign(&self) -> bool {
        self.is_foreign
    }

    /// Catches up with `dlopen` and `dlclose`; true if anything has changed. It takes the loader's lock.
    pub fn refresh(&mut self) -> bool {
        let generation = loader_generation();
        let changed = generation != self.generation && !self.is_foreign;
        if changed {
            self.generation = generation;
            self.by_address = in_load_order();
            self.by_address.sort_by_key(|image| image.range.start);
        }
        changed
    }

    pub fn containing(&self, address: usize) -> Option<&Image> {
        let after = self.by_address.partition_point(|image| image.range.start <= address);
        self.by_address[..after].last().filter(|image| image.range.contains(&address))
    }

    pub fn is_code(&self, address: usize) -> bool {
        self.containing(address).is_some_and(|image| image.code.contains(&address))
    }
}

/// How many objects the loader has added and removed so far.
pub fn loader_generation() -> Option<(u64, u64)> {
    let mut generation = None;
    each_object(&mut |object| {
        generation = Some((object.dlpi_adds, object.dlpi_subs));
        ControlFlow::Break(())
    });
    generation
}

/// The names under which `dlopen` knows the loaded objects, in load order; `""` is the main program.
pub fn loaded_module_paths() -> Vec<CString> {
    in_load_order().into_iter().map(|image| image.name).collect()
}

pub fn in_load_order() -> Vec<Image> {
    let mut images = Vec::new();
    each_object(&mut |object| {
        // SAFETY: the loader keeps the object mapped during the visit.
        images.extend(unsafe { describe(object) });
        ControlFlow::Continue(())
    });
    images
}

type Visitor<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> ControlFlow<()>;

pub fn each_object(mut visitor: Visitor) {
    unsafe extern "C" fn visit(object: *mut dl_phdr_info, _size: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and the pointer given below.
        unsafe { (*visitor.cast::<Visitor>())(&*object).is_break().into() }
    }
    // SAFETY: `visitor` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut visitor).cast()) };
}

/// # Safety
/// The object is mapped, and stays so during the call.
unsafe fn describe(object: &dl_phdr_info) -> Option<Image> {
    if object.dlpi_phdr.is_null() || object.dlpi_name.is_null() {
        return None;
    }
    // SAFETY: the loader's name and program headers live as long as the object.
    let (name, headers) = unsafe {
        (CStr::from_ptr(object.dlpi_name), slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()))
    };
    from_headers(name, object.dlpi_addr as usize, headers, |notes| {
        // SAFETY: the notes lie within a readable segment.
        build_id_in(unsafe { slice::from_raw_parts(notes.start as *const u8, notes.len()) }).map(Vec::from)
    })
}

/// `build_id_at` is given the readable segments of notes.
pub fn from_headers(
    name: &CStr,
    bias: usize,
    headers: &[ProgramHeader],
    build_id_at: impl Fn(Range<usize>) -> Option<Vec<u8>>,
) -> Option<Image> {
    let segments = |kind: u32, flags: u32| {
        headers.iter().filter(move |header| header.p_type == kind && header.p_flags & flags == flags).map(
            move |header| {
                let start = bias.wrapping_add(header.p_vaddr as usize);
                start..start.wrapping_add(header.p_memsz as usize)
            },
        )
    };
    let hull = |flags| segments(libc::PT_LOAD, flags).reduce(|all, one| all.start.min(one.start)..all.end.max(one.end));
    let is_mapped = |notes: &Range<usize>| {
        segments(libc::PT_LOAD, libc::PF_R).any(|load| load.start <= notes.start && notes.end <= load.end)
    };
    let build_id = segments(libc::PT_NOTE, 0).filter(is_mapped).find_map(build_id_at);
    Some(Image {
        name: name.to_owned(),
        bias,
        range: hull(0)?,
        code: hull(libc::PF_X).unwrap_or_default(),
        data: segments(libc::PT_LOAD, libc::PF_W).collect(),
        protected: segments(libc::PT_GNU_RELRO, 0).next().unwrap_or_default(),
        eh_frame_hdr: segments(libc::PT_GNU_EH_FRAME, 0).next().map(|header| header.start),
        #[cfg(target_arch = "arm")]
        exidx: segments(libc::PT_LOPROC + 1, 0).next().unwrap_or_default(),
        dynamic: segments(libc::PT_DYNAMIC, 0).next().map(|section| section.start),
        build_id: build_id.unwrap_or_default(),
        thread_local_bytes: segments(libc::PT_TLS, 0).map(|variables| variables.len()).sum(),
    })
}

pub fn build_id_in(mut notes: &[u8]) -> Option<&[u8]> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let mut number = || Some(u32::from_ne_bytes(notes.split_off(..4)?.try_into().ok()?) as usize);
        let (name_size, content_size, kind) = (number()?, number()?, number()?);
        let mut padded = |size: usize| notes.split_off(..size.checked_next_multiple_of(4)?)?.get(..size);
        let (name, content) = (padded(name_size)?, padded(content_size)?);
        if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
            return Some(content);
        }
    }
}
