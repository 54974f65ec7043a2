//! The atomics of libstdc++ and libc++, told by the names of headers and functions, so without reading them.

use std::path::Path;

use super::evidence::Evidence;

#[derive(Clone, Copy, PartialEq)]
pub enum Header {
    /// All that it does is atomic.
    Atomic,
    /// A few of its functions use the compiler's atomics on plain members.
    Counting,
    Other,
}

/// What a function does, if it is the library's.
#[derive(Clone, Copy)]
pub enum Role {
    Load,
    Store,
    /// The caller gives the order.
    Update,
    OrderedUpdate,
    /// It reads a reference count, and may change it.
    Count,
    Constructor,
    Other,
}

impl Header {
    /// `None` unless the file comes with the compiler.
    pub fn of(path: &Path) -> Option<Self> {
        let path = path.to_str()?;
        let Some((_, within)) = path.rsplit_once("/c++/").filter(|(before, _)| before.contains("include")) else {
            let is_intrinsic = path.ends_with("intrin.h") && (path.contains("/gcc/") || path.contains("/clang/"));
            return is_intrinsic.then_some(Self::Other);
        };
        let name = within.rsplit('/').next()?;
        let counting = ["shared_ptr_base.h", "shared_ptr.h", "shared_count.h", "memory", "cow_string.h", "once_flag.h"];
        Some(match name {
            "atomicity.h" | "atomic_word.h" | "basic_string.h" | "mutex" => Self::Counting,
            _ if counting.contains(&name) => Self::Counting,
            _ if within.contains("atomic") => Self::Atomic,
            _ => Self::Other,
        })
    }

    pub fn evidence(self, role: Role) -> Evidence {
        match (self, role) {
            (Self::Atomic, Role::Load) => Evidence::LOAD,
            (Self::Atomic, Role::Store) => Evidence::STORE,
            (Self::Atomic, Role::Update | Role::Constructor) => Evidence::NONE,
            (Self::Atomic, Role::Other) => Evidence::LOAD | Evidence::STORE,
            (Self::Atomic | Self::Counting, Role::Count) => Evidence::LOAD | Evidence::ORDERED_UPDATE,
            (Self::Atomic, Role::OrderedUpdate) | (Self::Counting, _) => Evidence::ORDERED_UPDATE,
            (Self::Other, _) => Evidence::NONE,
        }
    }
}

impl Role {
    pub fn of(function: &str) -> Self {
        let name = function.split('<').next().unwrap_or_default();
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        match name {
            "_M_release" | "_M_get_use_count" | "_M_add_ref_lock" | "_M_add_ref_lock_nothrow" => Self::Count,
            "_M_is_shared" | "_M_is_leaked" | "__libcpp_relaxed_load" | "__libcpp_acquire_load" => Self::Count,
            "atomic" | "atomic_flag" | "atomic_ref" | "__atomic_base" | "__atomic_float" => Self::Constructor,
            "__atomic_ref" | "__cxx_atomic_impl" | "__cxx_atomic_base_impl" => Self::Constructor,
            "operator=" | "clear" => Self::Store,
            "test" => Self::Load,
            _ if name.starts_with("operator ") || has(&["load"]) => Self::Load,
            _ if has(&["store"]) => Self::Store,
            _ if has(&["fetch", "exchange", "test_and_set"]) => Self::Update,
            _ if name.starts_with("operator") || has(&["fence"]) => Self::OrderedUpdate,
            _ => Self::Other,
        }
    }
}
