//! The program's heap blocks.
//!
//! The probe exports no `malloc`: that would put it in the way of every process and every command.
//! Under `check`, in a program that is linked with MPI, it redirects the modules' imports instead.
//! A block may still be freed behind its back, so nothing is held against one until [`vouches_for`] agrees.

mod hooks;

use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use mpi_api::modules::{Owner, owner};
use record::node::{Mode, RUN_ID_VARIABLE};
pub use stacks::heap::blocks::{Block, containing, starting_at};
use stacks::heap::paths;
use stacks::{Image, Import};

use self::hooks::{HOOKS, Hook, Role};
use super::read_word;
use crate::thread::Thread;

/// `None` while the heap is not observed.
static WATCH: Mutex<Option<Watch>> = Mutex::new(None);
static MISSED_A_MODULE: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
struct Watch {
    /// How many modules the loader had added when `images` was listed.
    added: u64,
    images: Vec<Image>,
    /// The slots that the loader or another tool might fill again, and what they must hold.
    lazy_slots: Vec<(usize, usize)>,
    is_glibc: bool,
    /// The program calls `dlsym`, and so may reach the allocator unseen.
    may_look_up: bool,
}

/// It never waits: the holder may be a thread that a fork has left behind.
fn watch() -> Option<MutexGuard<'static, Option<Watch>>> {
    WATCH.try_lock().ok()
}

fn added() -> u64 {
    stacks::loader_generation().map_or(0, |(added, _)| added)
}

/// To be called before `main`, as buffers are often allocated before MPI starts.
pub fn begin() {
    if std::env::var(RUN_ID_VARIABLE).is_ok_and(|id| Mode::of(&id) == Mode::Check)
        && let Some(mut watch) = watch()
    {
        *watch = std::panic::catch_unwind(Watch::begin).ok().flatten();
    }
}

/// To be called from a new module's start-up, when the loader has bound it and holds its own lock.
pub fn catch_up() {
    match watch() {
        Some(mut watch) => {
            *watch = watch.take().and_then(|watch| std::panic::catch_unwind(|| watch.extended()).ok()?)
        }
        None => MISSED_A_MODULE.store(true, Relaxed),
    }
}

/// Whether the block is surely still allocated, with the size on record.
pub fn vouches_for(block: &Block) -> bool {
    let (added, images) = (added(), stacks::loaded_images());
    watch().as_deref().and_then(Option::as_ref).is_some_and(|watch| {
        !MISSED_A_MODULE.load(Relaxed)
            && (watch.added == added || images.iter().all(|image| watch.images.contains(image)))
            && watch.lazy_slots.iter().all(|&(slot, target)| {
                !images.iter().any(|image| image.range.contains(&slot)) || read_word(slot) == Some(target)
            })
            && if watch.is_glibc { fits_its_chunk(block) } else { !watch.may_look_up }
    })
}

/// glibc keeps a chunk's size in the word before it.
fn fits_its_chunk(block: &Block) -> bool {
    const IS_MAPPED: usize = 2;
    read_word(block.start - size_of::<usize>()).is_some_and(|header| {
        let most_slack = if header & IS_MAPPED == 0 { 64 } else { 128 << 10 };
        (header & !7).checked_sub(block.size()).is_some_and(|slack| slack <= most_slack)
    })
}

/// In the order in which the loader tries them.
fn definitions<'a>(images: &'a [Image], name: &CStr) -> impl Iterator<Item = (usize, &'a Image)> {
    // SAFETY: modules are listed only while the loader starts one, and so unloads none.
    images.iter().filter_map(move |image| Some((unsafe { image.function(name) }?, image)))
}

fn hook_for(import: &Import) -> Option<&'static Hook> {
    let initial = |name: &CStr| name.to_bytes().first().copied();
    HOOKS.iter().find(|hook| initial(hook.name) == initial(import.name) && hook.name == import.name)
}

impl Watch {
    fn begin() -> Option<Self> {
        let (added, images) = (added(), stacks::loaded_images());
        definitions(&images, c"PMPI_Init").find(|(_, image)| owner(image.file_name()) != Owner::Probe)?;
        // An allocator inside the executable is called directly.
        let (_, allocator) = definitions(&images, c"malloc").next().filter(|(_, image)| !image.name.is_empty())?;
        let defined = || HOOKS.iter().filter_map(|hook| Some((hook, definitions(&images, hook.name).next()?)));
        let cpp = || defined().filter(|(hook, _)| [Role::News, Role::Deletes].contains(&hook.role));
        // The C++ library's `delete` calls `free`. A program's own `new` may do anything.
        let cpp_is_standard = cpp().all(|(_, (_, image))| owner(image.file_name()) == Owner::System);
        let cpp_is_allocators = cpp().all(|(_, (_, image))| image == allocator);
        for (hook, (address, image)) in defined() {
            let is_wanted = match hook.role {
                Role::Allocates => image == allocator,
                Role::News => cpp_is_standard || cpp_is_allocators,
                Role::Ends if image.name.is_empty() => return None,
                Role::Ends => true,
                Role::Deletes => cpp_is_allocators,
            };
            hook.real.store(if is_wanted { address } else { 0 }, Relaxed);
        }
        paths::find_stack();
        let mut watch = Self { added, is_glibc: allocator.is_libc(), ..Self::default() };
        // What an allocator does among its own functions, or with the one beneath it, is its own affair.
        for image in images.iter().filter(|&image| image != allocator || image.is_libc()) {
            watch.redirect(image, |_| true)?;
        }
        Some(Self { images, ..watch })
    }

    /// `binds_as_usual`: whether the loader would give an unbound import the definition that others get.
    fn redirect(&mut self, image: &Image, binds_as_usual: impl Fn(&Hook) -> bool) -> Option<()> {
        let is_cpp_library = ["libstdc++.", "libc++."].iter().any(|name| image.file_name().starts_with(name));
        // The libraries that MPI depends on have all sorts of names, but the system's folders hold them.
        let is_installed = [&b"/lib"[..], b"/usr/lib"].iter().any(|folder| image.name.as_bytes().starts_with(folder));
        let is_the_programs = !is_installed && owner(image.file_name()) == Owner::Program;
        let shows_allocations = !is_cpp_library && ![Owner::Mpi, Owner::Probe].contains(&owner(image.file_name()));
        // SAFETY: the loader has relocated the module, and is starting it or another.
        for import in unsafe { image.imports() } {
            self.may_look_up |= [c"dlsym", c"dlvsym"].contains(&import.name) && is_the_programs;
            let Some(hook) = hook_for(&import) else { continue };
            let (real, target, now) = (hook.real.load(Relaxed), hook.stand_in as usize, import.slot.load(Relaxed));
            if real == 0 || !shows_allocations && [Role::Allocates, Role::News].contains(&hook.role) {
                continue;
            }
            let is_unbound = now != real && import.is_lazy && image.code.contains(&now);
            if is_unbound && !binds_as_usual(hook) {
                return None;
            }
            if now == real || is_unbound {
                // SAFETY: as above; and the stand-in forwards to what the slot holds, or would have held.
                unsafe { import.redirect(target) }.then_some(())?;
                self.lazy_slots.extend(import.is_lazy.then_some((import.slot.as_ptr().addr(), target)));
            }
        }
        Some(())
    }

    fn extended(mut self) -> Option<Self> {
        let added = added();
        if added == self.added {
            return Some(self);
        }
        let images = stacks::loaded_images();
        // A module that is loaded again in its old place looks known, but it comes last.
        let recent = images.len().saturating_sub((added - self.added) as usize);
        let (new, old): (Vec<_>, Vec<_>) = images.iter().partition(|image| !self.images.contains(image));
        self.lazy_slots.retain(|slot| old.iter().any(|image| image.range.contains(&slot.0)));
        // What MPI loads frees nothing of the program's, and may have memory hooks of its own.
        if Thread::current().is_none_or(|thread| thread.outer.get().frame == 0) {
            // One without the usual start-up code may have been running for a while.
            let ran_unseen = |image: &&Image| {
                // SAFETY: the loader has relocated the module, and is starting it or another.
                let imports = unsafe { image.imports() };
                !imports.iter().any(|import| import.name == c"__gmon_start__")
                    && imports.iter().filter_map(hook_for).any(|hook| hook.role == Role::Ends)
            };
            if new.iter().any(ran_unseen) {
                return None;
            }
            // RTLD_DEEPBIND prefers a module's own dependencies, which matters only if there is a choice.
            let has_no_choice = |hook: &Hook| definitions(&images, hook.name).count() == 1;
            for image in &images[recent..] {
                self.redirect(image, has_no_choice)?;
            }
        }
        self.lazy_slots.sort_unstable();
        self.lazy_slots.dedup();
        Some(Self { added, images, ..self })
    }
}
