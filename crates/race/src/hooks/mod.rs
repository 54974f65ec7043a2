//! What stands in for functions of libc and the OpenMP runtimes.
//!
//! The detector exports none of their names, so it changes no binding and no answer of `dlsym`. Copies call a stand-in
//! in place of the function, and where other code must too, its module's import is redirected.

#[macro_use]
mod call;
mod control;
mod gomp;
mod gomp_tasks;
pub mod heap;
mod kmp;
mod memory;
mod ompt;
mod openmp;
mod pthread;
mod threads;

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use rustc_hash::FxHashMap;
use stacks::Image;

pub use self::call::caller_of;
use self::call::{Call, Function};
use crate::code::{self, LAZY_BINDER};
use crate::modules::{Role, role};

/// Whose calls reach a stand-in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Only those of copies.
    Copies,
    /// Also those of the program while it runs as it is.
    Program,
    /// Also those of an interpreter.
    Hosts,
    Everybody,
}

pub struct Hook {
    name: &'static str,
    reach: Reach,
    stand_in: Function,
    /// The first definition in the process, or 0.
    real: &'static AtomicUsize,
}

/// Hooks, and whether a module's definition of one of them is to be stood in for.
type Set = (&'static [Hook], fn(&Image) -> bool);

static SETS: [Set; 13] = [
    (heap::HOOKS, heap::is_allocator),
    (heap::CPP_HOOKS, heap::is_cpp_allocator),
    (memory::HOOKS, |_| true),
    (control::HOOKS, |_| true),
    (pthread::HOOKS, |_| true),
    (pthread::CONDITION_WAITS, |_| true),
    (threads::HOOKS, |_| true),
    (openmp::HOOKS, |_| true),
    (gomp::HOOKS, gomp::is_libgomp),
    (gomp::ON_ANY_RUNTIME, |_| true),
    (gomp_tasks::HOOKS, |_| true),
    (kmp::HOOKS, |_| true),
    (kmp::FORKS, kmp::is_runtime),
];

pub fn standing_in_for(target: usize) -> Option<usize> {
    let mut all = SETS.iter().flat_map(|(hooks, _)| *hooks);
    all.find(|hook| target != 0 && hook.real.load(Relaxed) == target).map(|hook| hook.stand_in as usize)
}

pub fn awaits_condition(function: usize) -> bool {
    pthread::CONDITION_WAITS.iter().any(|hook| hook.stand_in as usize == function)
}

#[derive(Default)]
struct Installed {
    images: Vec<Image>,
    added: u64,
    defined: FxHashMap<&'static str, Definition>,
}

struct Definition {
    hook: &'static Hook,
    /// Its module was there from the start, so every other module finds it first.
    is_global: bool,
    has_rival: bool,
}

/// Catches up with the loader, which must have bound all modules.
pub fn install() {
    static INSTALLED: LazyLock<Mutex<Installed>> = LazyLock::new(Mutex::default);
    let Ok(mut installed) = INSTALLED.try_lock() else { return };
    let added = stacks::loader_generation().map_or(0, |(added, _)| added);
    if added == installed.added {
        return;
    }
    let images = stacks::loaded_images();
    // A module that is loaded again in its old place looks known, but it comes last.
    let recent = images.len().saturating_sub((added - installed.added) as usize);
    let gone = installed.images.iter().filter(|&image| !images.contains(image));
    let (gone, again) = (gone.map(|image| image.range.clone()).collect::<Vec<_>>(), &images[recent..]);
    for range in gone.into_iter().chain(again.iter().map(|image| image.range.clone())) {
        installed.unload(range);
    }
    images[recent..].iter().for_each(|image| installed.define(image));
    images[recent..].iter().for_each(|image| installed.redirect(image));
    (installed.images, installed.added) = (images, added);
}

impl Installed {
    fn unload(&mut self, range: std::ops::Range<usize>) {
        self.defined.retain(|_, Definition { hook, .. }| {
            hook.real.fetch_update(Relaxed, Relaxed, |real| range.contains(&real).then_some(0)).is_err()
        });
        if code::has_started() {
            crate::history::HISTORY.forget_range(range.clone());
            rewriter::forget(range);
        }
    }

    fn define(&mut self, image: &Image) {
        // A program's own function of such a name is watched like any other.
        let is_library = match role(image) {
            Role::Own => return,
            role => role != Role::Watched,
        };
        let mut name = Vec::new();
        for (hook, is_wanted) in
            SETS.iter().flat_map(|(hooks, is_wanted)| hooks.iter().map(move |hook| (hook, is_wanted)))
        {
            name.clear();
            name.extend(hook.name.bytes().chain([0]));
            // SAFETY: the loader has relocated the module, and is starting it or another.
            let found = CStr::from_bytes_with_nul(&name).ok().and_then(|name| unsafe { image.picked_function(name) });
            match (found, self.defined.get_mut(hook.name)) {
                (None, _) => {}
                (Some(_), Some(first)) => first.has_rival = true,
                (Some(address), None) => {
                    hook.real.store(if is_library && is_wanted(image) { address } else { 0 }, Relaxed);
                    self.defined
                        .insert(hook.name, Definition { hook, is_global: self.images.is_empty(), has_rival: false });
                }
            }
        }
    }

    fn redirect(&self, image: &Image) {
        let role = role(image);
        // SAFETY: the loader has relocated the module, and is starting it or another.
        let (imports, binder) = unsafe { (image.imports(), image.lazy_binder()) };
        binder.inspect(|&binder| LAZY_BINDER.store(binder, Relaxed));
        for import in imports {
            let definition = import.name.to_str().ok().and_then(|name| self.defined.get(name));
            let Some(&Definition { hook, is_global, has_rival }) = definition else { continue };
            let is_reached = match role {
                Role::Watched | Role::Followed => hook.reach != Reach::Copies,
                Role::Interpreter => [Reach::Hosts, Reach::Everybody].contains(&hook.reach),
                Role::Runtime => hook.reach == Reach::Everybody,
                Role::Own => false,
            };
            let (real, now) = (hook.real.load(Relaxed), import.slot.load(Relaxed));
            let will_be_bound_to_it = import.is_lazy && image.code.contains(&now) && (is_global || !has_rival);
            if is_reached && real != 0 && (now == real || will_be_bound_to_it) {
                // SAFETY: as above; and the stand-in forwards to what the slot holds, or would have held.
                unsafe { import.redirect(hook.stand_in as usize) };
            }
        }
    }
}
