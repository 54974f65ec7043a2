//! Changing what the loader has bound, and what it would bind later. It reads the ELF
//! tables itself, because `dlopen` from within a module's start-up would run constructors out of order.

use std::ffi::{CStr, c_char};
use std::fs::File;
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::slice::{self, ChunksExact};
use std::sync::atomic::{AtomicUsize, Ordering};

#[cfg(target_pointer_width = "32")]
use libc::Elf32_Sym as Symbol;
#[cfg(target_pointer_width = "64")]
use libc::Elf64_Sym as Symbol;

use crate::images::{Image, each_object, in_load_order};
use crate::os::keeping_errno;

const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_GNU_HASH: usize = 0x6fff_fef5;
/// The tags of a relocation table's address, size and count of leading relative entries, and the
/// words in an entry: with addends, and without.
const RELOCATIONS: [(usize, usize, usize, usize); 2] = [(7, 8, 0x6fff_fff9, 3), (17, 18, 0x6fff_fffa, 2)];
const DT_PLTRELSZ: usize = 2;
const DT_PLTREL: usize = 20;
const DT_JMPREL: usize = 23;
const DT_PLTGOT: usize = 3;
const DT_VERSYM: usize = 0x6fff_fff0;
const OLD_VERSION: u16 = 0x8000;
const STT_FUNC: u8 = 2;
#[cfg(target_arch = "x86_64")]
const STT_GNU_IFUNC: u8 = 10;
const SYMBOL_SHIFT: u32 = if usize::BITS == 64 { 32 } else { 8 };
const STB_WEAK: u8 = 2;

/// A loaded object's dynamic symbols. It must not outlive the object.
struct Symbols<'a> {
    image: &'a Image,
    table: *const Symbol,
    names: usize,
    gnu_hash: Option<usize>,
    versions: Option<usize>,
    /// Only a System V hash table tells the number of symbols.
    count: usize,
}

fn dynamic_value(image: &Image, tag: usize) -> Option<usize> {
    let entries = image.dynamic? as *const [usize; 2];
    // SAFETY: the section is mapped, and ends with the tag 0.
    let mut entries = (0..).map(|index| unsafe { *entries.add(index) }).take_while(|entry| entry[0] != 0);
    entries.find(|entry| entry[0] == tag).map(|entry| entry[1])
}

/// The loader adds the bias in place only where the section is writable.
fn dynamic_address(image: &Image, tag: usize) -> Option<usize> {
    let value = dynamic_value(image, tag)?;
    [value, value.wrapping_add(image.bias)].into_iter().find(|address| image.range.contains(address))
}

impl<'a> Symbols<'a> {
    fn of(image: &'a Image) -> Option<Self> {
        let address = |tag| dynamic_address(image, tag);
        Some(Self {
            image,
            table: address(DT_SYMTAB)? as *const Symbol,
            names: address(DT_STRTAB)?,
            gnu_hash: address(DT_GNU_HASH),
            versions: address(DT_VERSYM),
            // SAFETY: it is the table's second entry.
            count: address(DT_HASH).map_or(0, |table| unsafe { *(table as *const u32).add(1) } as usize),
        })
    }

    fn get(&self, index: usize) -> (&'a Symbol, &'a CStr) {
        // SAFETY: the indices come from the object's own tables, on which the loader relies as well.
        unsafe {
            let symbol = &*self.table.add(index);
            (symbol, CStr::from_ptr((self.names + symbol.st_name as usize) as *const c_char))
        }
    }

    fn definition(&self, name: &CStr) -> Option<&'a Symbol> {
        let is_it = |index| {
            let (symbol, found) = self.get(index);
            // SAFETY: the table has an entry for each symbol.
            let is_old = |versions| unsafe { *(versions as *const u16).add(index) } & OLD_VERSION != 0;
            (is_definition(symbol) && found == name && !self.versions.is_some_and(is_old)).then_some(symbol)
        };
        let Some(table) = self.gnu_hash else { return (0..self.count).find_map(is_it) };
        // SAFETY: the table is a header, a filter, the buckets and the chains, and is followed as the loader does.
        let word = |index| unsafe { *(table as *const u32).add(index) } as usize;
        let (bucket_count, first_symbol) = (word(0), word(1));
        let buckets = 4 + word(2) * (size_of::<usize>() / 4);
        let hash = name.to_bytes().iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let first = (hash as usize).checked_rem(bucket_count).map(|bucket| word(buckets + bucket));
        let next = |&index: &usize| (word(buckets + bucket_count + index - first_symbol) & 1 == 0).then_some(index + 1);
        std::iter::successors(first.filter(|&first| first != 0), next).find_map(is_it)
    }

    fn relocations(&self, table: usize, size: usize, words: usize) -> Option<ChunksExact<'a, usize>> {
        let (table, size) = (dynamic_address(self.image, table)?, dynamic_value(self.image, size)?);
        // SAFETY: the loader has read this very table.
        Some(unsafe { slice::from_raw_parts(table as *const usize, size / size_of::<usize>()) }.chunks_exact(words))
    }

    /// The relocations that the loader applies at once, less the leading ones that name no symbol.
    fn immediate(&self) -> impl Iterator<Item = &'a [usize]> {
        let table = |(table, size, relative, words)| {
            Some(self.relocations(table, size, words)?.skip(dynamic_value(self.image, relative).unwrap_or(0)))
        };
        RELOCATIONS.into_iter().filter_map(table).flatten()
    }

    fn lazy(&self) -> impl Iterator<Item = &'a [usize]> {
        let form = RELOCATIONS.into_iter().find(|&(table, ..)| dynamic_value(self.image, DT_PLTREL) == Some(table));
        form.and_then(|(.., words)| self.relocations(DT_JMPREL, DT_PLTRELSZ, words)).into_iter().flatten()
    }

    /// The address and the name of each word that a weak reference to `target` has filled.
    fn weak_references(&self, target: &Image) -> impl Iterator<Item = (usize, &'a CStr)> {
        self.immediate().filter_map(|entry| {
            let (symbol, name) = self.get(entry[1] >> SYMBOL_SHIFT);
            let slot = self.image.bias.wrapping_add(entry[0]);
            let is_weak_reference = symbol.st_info >> 4 == STB_WEAK && symbol.st_shndx == 0;
            // SAFETY: the loader has written the slot.
            (is_weak_reference && target.code.contains(&unsafe { (slot as *const usize).read_unaligned() }))
                .then_some((slot, name))
        })
    }
}

/// A word in which the loader puts the address of something that a module names.
pub struct Import<'a> {
    pub name: &'a CStr,
    pub slot: &'a AtomicUsize,
    /// The loader may fill it only at the first call.
    pub is_lazy: bool,
    image: &'a Image,
}

impl Image {
    /// The address of a plain function that it exports.
    ///
    /// # Safety
    /// The image must stay loaded during the call.
    pub unsafe fn function(&self, name: &CStr) -> Option<usize> {
        let symbol = Symbols::of(self)?.definition(name).filter(|symbol| symbol.st_info & 0xf == STT_FUNC)?;
        Some(self.bias.wrapping_add(symbol.st_value as usize))
    }

    /// As [`Self::function`], but also one that it picks by the processor, as libc does `memcpy`.
    ///
    /// # Safety
    /// The image must be relocated, and stay loaded during the call.
    #[cfg(target_arch = "x86_64")]
    pub unsafe fn picked_function(&self, name: &CStr) -> Option<usize> {
        let symbol = Symbols::of(self)?.definition(name)?;
        let address = self.bias.wrapping_add(symbol.st_value as usize);
        match symbol.st_info & 0xf {
            STT_FUNC => Some(address),
            // SAFETY: the symbol names a resolver, which on this architecture takes no argument.
            STT_GNU_IFUNC => Some(unsafe { std::mem::transmute::<usize, extern "C" fn() -> usize>(address) }()),
            _ => None,
        }
    }

    /// The loader's routine that binds its lazy imports, if it has any.
    ///
    /// # Safety
    /// The image must be relocated, and stay loaded during the call.
    pub unsafe fn lazy_binder(&self) -> Option<usize> {
        let table = dynamic_value(self, DT_JMPREL).and(dynamic_address(self, DT_PLTGOT))?;
        // SAFETY: a table with lazy slots begins with three words for the loader.
        Some(unsafe { *(table as *const usize).add(2) }).filter(|&binder| binder != 0)
    }

    /// # Safety
    /// The image must be relocated, and stay loaded while the result is used.
    pub unsafe fn imports(&self) -> Vec<Import<'_>> {
        let Some(symbols) = Symbols::of(self) else { return Vec::new() };
        let import = |(entry, is_lazy): (&[usize], bool)| {
            let slot = self.bias.wrapping_add(entry[0]);
            let is_word = slot.is_multiple_of(size_of::<usize>()) && self.data.iter().any(|data| data.contains(&slot));
            let (_, name) = symbols.get(entry[1] >> SYMBOL_SHIFT);
            // SAFETY: it is an aligned word of the image.
            let slot = is_word.then(|| unsafe { AtomicUsize::from_ptr(slot as *mut _) })?;
            Some(Import { name, slot, is_lazy, image: self })
        };
        let entries = symbols.immediate().map(|entry| (entry, false)).chain(symbols.lazy().map(|entry| (entry, true)));
        entries.filter_map(import).collect()
    }
}

impl Import<'_> {
    /// False if the system refuses.
    ///
    /// # Safety
    /// `target` must do what the module expects of the name, and the loader must be done with the module.
    pub unsafe fn redirect(&self, target: usize) -> bool {
        // SAFETY: the contracts are the same.
        unsafe { overwrite(self.image, self.slot, target) }
    }
}

/// The loader passes over a symbol without a value.
fn is_definition(symbol: &Symbol) -> bool {
    symbol.st_shndx != 0 && symbol.st_value != 0
}

/// Writes zeros to read-only words too. procfs does that without changing their protection, but a
/// hardened kernel refuses, and an emulator has the words at other addresses.
fn clear_words(addresses: &[usize], images: &[Image]) {
    let is_of_use = !addresses.is_empty() && !crate::emulator::is_present();
    let memory = is_of_use.then(|| File::options().write(true).open("/proc/thread-self/mem").ok()).flatten();
    for &address in addresses {
        if memory.as_ref().is_none_or(|memory| memory.write_at(&0usize.to_ne_bytes(), address as u64).is_err())
            && address.is_multiple_of(size_of::<usize>())
            && let Some(image) = images.iter().find(|image| image.range.contains(&address))
        {
            // SAFETY: it is an aligned word of the image, for which the loader takes zero to mean "absent".
            unsafe { overwrite(image, AtomicUsize::from_ptr(address as *mut _), 0) };
        }
    }
}

/// Stores to a word of the image, whatever its page allows; false if the system refuses.
///
/// # Safety
/// The image must bear the new value, and the loader must be done with it.
unsafe fn overwrite(image: &Image, word: &AtomicUsize, value: usize) -> bool {
    // SAFETY: the call takes no pointer.
    let page_size = unsafe { libc::getauxval(libc::AT_PAGESZ) } as usize;
    let page_of = |address: usize| address & !(page_size - 1);
    let (address, protected) = (word.as_ptr().addr(), &image.protected);
    let is_protected = (page_of(protected.start)..page_of(protected.end)).contains(&page_of(address))
        || !image.data.iter().any(|data| data.contains(&address));
    let usual = libc::PROT_READ | if image.code.contains(&address) { libc::PROT_EXEC } else { 0 };
    // SAFETY: the page loses no right, and ends as the loader has left it.
    let protect =
        |access| !is_protected || unsafe { libc::mprotect(page_of(address) as *mut _, page_size, access) } == 0;
    let is_writable = protect(usual | libc::PROT_WRITE);
    if is_writable {
        word.store(value, Ordering::Release);
        protect(usual);
    }
    is_writable
}

/// Makes null the weak references to those of this library's exports that no other object defines.
/// If one defines `marker`, such exports also vanish for `dlsym` and later objects, and the result is
/// true; those in `at_once` vanish in any case. This library needs a System V hash table.
pub fn hide_unbacked_exports(marker: &CStr, at_once: &[&CStr]) -> bool {
    static LOADS_SEEN: AtomicUsize = AtomicUsize::new(0);
    let mut found = false;
    // Within the visit no object can be unloaded.
    each_object(&mut |first| {
        let loads = first.dlpi_adds as usize;
        let fresh = loads.wrapping_sub(LOADS_SEEN.swap(loads, Ordering::Relaxed));
        found = fresh > 0 && keeping_errno(|| hide(&in_load_order(), fresh, marker, at_once));
        ControlFlow::Break(())
    });
    found
}

/// The references of all but the last `fresh` images have been dealt with.
fn hide(images: &[Image], fresh: usize, marker: &CStr, at_once: &[&CStr]) -> bool {
    let is_own = |symbols: &Symbols| symbols.image.code.contains(&(hide as *const () as usize));
    let (own, others): (Vec<_>, Vec<_>) = images.iter().filter_map(Symbols::of).partition(is_own);
    let Some(own) = own.first() else { return false };
    // Every module refers weakly to the C library's hooks, which are no claim about the program. On Arm
    // it tests such a reference and then calls through a lazy one, so the hook must not vanish between.
    let is_backed =
        |name: &CStr| name.to_bytes().starts_with(b"__") || others.iter().any(|other| other.definition(name).is_some());

    let references = others.iter().rev().take(fresh).flat_map(|other| other.weak_references(own.image));
    let references = references.filter(|(_, name)| !is_backed(name));
    let mut words: Vec<usize> = references.map(|(slot, _)| slot).collect();
    let (found, is_first) = (is_backed(marker), fresh >= images.len());
    let exports = (0..own.count).filter(|_| found || is_first).map(|index| own.get(index));
    let exports = exports.filter(|(symbol, name)| is_definition(symbol) && (found || at_once.contains(name)));
    words.extend(exports.filter(|(_, name)| !is_backed(name)).map(|(symbol, _)| &raw const symbol.st_value as usize));
    clear_words(&words, images);
    found
}
