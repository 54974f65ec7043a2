//! Decides what runs for each address, has copies made, and links them.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::code::function::{self, Function};
use crate::code::image::{Image, Slot};
use crate::code::unit::Unit;
use crate::emit::{self, Copied};
use crate::plan::Plan;
use crate::runtime::address_map::AddressMap;
use crate::runtime::cache::{self, Cache};
use crate::runtime::{host, vectors};
use crate::{Module, Treatment, sites};

/// What runs for an address: a copy, or code as it is.
pub static DESTINATIONS: AddressMap = AddressMap::new();
static ENTRIES: AddressMap = AddressMap::new();
static TRANSLATOR: LazyLock<Mutex<Translator>> = LazyLock::new(Mutex::default);

const FULL: &str = "there is no room for more copies";

#[derive(Default)]
struct Translator {
    cache: Cache,
    /// For each function by its first address, the copies of the blocks at which it may be entered.
    blocks: FxHashMap<usize, FxHashMap<usize, usize>>,
    /// For each target, the displacements of the branches that still go to a lazy stub.
    unlinked: FxHashMap<usize, Vec<usize>>,
    /// The treatments of PLT stubs whose slots were not bound when they were last reached.
    unbound: FxHashMap<usize, Treatment>,
    /// Jumps to code that is too far for a direct branch.
    far_jumps: FxHashMap<usize, usize>,
    images: FxHashMap<usize, Image>,
    /// By their first address. A function with a jump table is entered often.
    functions: FxHashMap<usize, Function>,
}

pub fn start() {
    thread_local!(static HELD: Cell<Option<MutexGuard<'static, Translator>>> = const { Cell::new(None) });
    extern "C" fn before_fork() {
        HELD.set(Some(lock()));
    }
    extern "C" fn after_fork() {
        HELD.take();
    }
    with_translator(|_| DESTINATIONS.grow());
    // SAFETY: the handlers only take and release the lock.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(after_fork)) };
}

fn lock() -> MutexGuard<'static, Translator> {
    TRANSLATOR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Signals wait, because a handler might jump away with the lock held, or want it too.
fn with_translator<T>(work: impl FnOnce(&mut Translator) -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
    }
    let result = work(&mut lock());
    // SAFETY: the call above has filled it.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    result
}

pub fn entry(original: usize) -> usize {
    if original == 0 || cache::code().contains(&original) {
        return original;
    }
    ENTRIES.get(original).unwrap_or_else(|| with_translator(|translator| translator.entry(original)))
}

pub fn destination(target: usize) -> usize {
    if cache::code().contains(&target) {
        return target;
    }
    with_translator(|translator| translator.destination(target))
}

/// A `ret` in the same module, if that has copies.
pub fn return_near(original: usize) -> Option<usize> {
    with_translator(|translator| {
        function::find_return(&translator.images.values().find(|it| it.module.range.contains(&original))?.module)
    })
}

/// These find the caller's search path and scope by their return address.
fn looks_at_its_caller(function: usize) -> bool {
    [libc::dlopen as *const (), libc::dlmopen as _, libc::dlsym as _, libc::dlvsym as _].contains(&(function as _))
}

pub fn forget(code: &Range<usize>) {
    with_translator(|translator| {
        DESTINATIONS.remove(code);
        ENTRIES.remove(code);
        translator.blocks.retain(|address, _| !code.contains(address));
        translator.unbound.retain(|address, _| !code.contains(address));
        translator.functions.retain(|address, _| !code.contains(address));
        translator.images.retain(|_, image| !code.contains(&image.module.code.start));
    });
}

impl Translator {
    fn entry(&mut self, original: usize) -> usize {
        ENTRIES.get(original).unwrap_or_else(|| {
            let copied = emit::entry(self.cache.end(), original, &|target| self.near_destination(target));
            let entry = self.install(copied).unwrap_or_else(|| {
                host().note_uncovered(original, FULL);
                original
            });
            ENTRIES.insert(original, entry);
            entry
        })
    }

    fn destination(&mut self, target: usize) -> usize {
        let destination = match DESTINATIONS.get(target) {
            Some(known) => known,
            None => self.choose_destination(target),
        };
        if !self.unbound.contains_key(&target)
            && let Some(fields) = self.unlinked.remove(&target)
            && let Some(near) = self.bring_near(destination, target)
        {
            fields.into_iter().for_each(|field| self.cache.patch(field, near));
        }
        destination
    }

    fn choose_destination(&mut self, target: usize) -> usize {
        let treatment = self.unbound.remove(&target).unwrap_or_else(|| host().treatment(target));
        let destination = match &treatment {
            Treatment::Native if looks_at_its_caller(target) => {
                self.install(emit::disguised_call(self.cache.end(), target)).unwrap_or(target)
            }
            Treatment::Native => target,
            Treatment::Redirect(other) => *other,
            Treatment::Follow(module) | Treatment::Watch(module) if !module.code.contains(&target) => target,
            Treatment::Follow(module) | Treatment::Watch(module) => {
                let is_watched = matches!(treatment, Treatment::Watch(_));
                let image = self.images.entry(module.range.start).or_insert_with(|| Image::read(module));
                match image.slot_of_stub(target) {
                    Slot::Bound(function) if function != target => self.destination(function),
                    Slot::Unbound => {
                        // The next call finds the slot bound, and links past the stub.
                        let copy = self.copy_or_original(target, module, is_watched);
                        self.unbound.insert(target, treatment);
                        return copy;
                    }
                    _ => self.copy_or_original(target, module, is_watched),
                }
            }
        };
        DESTINATIONS.insert(target, destination);
        destination
    }

    fn copy_or_original(&mut self, target: usize, module: &Module, is_watched: bool) -> usize {
        let copy = panic::catch_unwind(AssertUnwindSafe(|| self.copy(target, module, is_watched)));
        copy.unwrap_or(Err("the rewriter failed on it")).unwrap_or_else(|why| {
            host().note_uncovered(target, why);
            target
        })
    }

    fn copy(&mut self, target: usize, module: &Module, is_watched: bool) -> Result<usize, &'static str> {
        let undescribed;
        let function = match Function::find(module, target, &mut self.functions) {
            Ok(start) => &self.functions[&start],
            Err(gap) => {
                undescribed = Function::without_description(gap, target);
                &undescribed
            }
        };
        if function.starts_unwinding {
            return Err("it is the unwinder");
        }
        let blocks = self.blocks.get(&function.range.start);
        let copy_of = |address| blocks?.get(&address).copied();
        if let Some(copy) = copy_of(target) {
            return Ok(copy);
        }
        let image = &self.images[&module.range.start];
        let mut unit = Unit::discover(target, function, &|address| copy_of(address).is_some())?;
        if !sites::has_room_for(2 * unit.ops.len()) {
            return Err(FULL);
        }
        vectors::note_use(unit.ops.iter().map(|op| op.vectors).max().unwrap_or_default());
        let plan = Plan::new(&mut unit, function, image, is_watched);
        // A call of the function itself is the host's to decide.
        let start = function.range.start;
        let linked = |address| copy_of(address).filter(|_| address != start).or_else(|| self.near_destination(address));
        let mut copied = emit::unit(self.cache.end(), start, &unit, &plan, image, &linked)?;
        let new_blocks = std::mem::take(&mut copied.blocks);
        let entry = self.install(copied).ok_or(FULL)?;
        self.blocks.entry(start).or_default().extend(new_blocks);
        Ok(entry)
    }

    fn install(&mut self, copied: Copied) -> Option<usize> {
        self.cache.append(&copied.bytes, &copied.spans)?;
        for (target, field) in copied.unlinked {
            self.unlinked.entry(target).or_default().push(field);
        }
        Some(copied.entry)
    }

    /// Where a direct branch to `target` can go, if that is settled.
    fn near_destination(&self, target: usize) -> Option<usize> {
        let destination = DESTINATIONS.get(target)?;
        if cache::is_near(destination) { Some(destination) } else { self.far_jumps.get(&destination).copied() }
    }

    fn bring_near(&mut self, destination: usize, original: usize) -> Option<usize> {
        if let Some(near) = self.near_destination(original) {
            return Some(near);
        }
        let jump = self.install(emit::far_jump(self.cache.end(), destination))?;
        self.far_jumps.insert(destination, jump);
        Some(jump)
    }
}
