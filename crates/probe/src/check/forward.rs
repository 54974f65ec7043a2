//! Makes a call from the words of its arguments, so that no wrapper needs code of its own for it.

use super::spec::Spec;

/// Calls a function with these words. C lets the caller pass more than the function takes.
macro_rules! call {
    (@word $index:literal) => { usize };
    ($function:ident, $word:ident, $($index:literal)*) => {{
        type Function = unsafe extern "C-unwind" fn($(call!(@word $index)),*) -> i32;
        // SAFETY: by the contract of `forward`.
        unsafe { std::mem::transmute::<*const (), Function>($function)($($word($index)),*) }
    }};
}

/// `status` takes the place of the procedure's status argument.
///
/// # Safety
/// `function` must be the procedure that `spec` describes, and accept the arguments.
#[cfg(target_pointer_width = "64")]
#[inline(always)]
pub unsafe fn forward(function: *const (), spec: &Spec, arguments: &[i64], status: usize) -> i32 {
    let word = |index: usize| match arguments.get(index) {
        _ if spec.status == Some(index) => status,
        word => word.map_or(0, |&word| word as usize),
    };
    if arguments.len() <= 8 {
        call!(function, word, 0 1 2 3 4 5 6 7)
    } else {
        call!(function, word, 0 1 2 3 4 5 6 7 8 9 10 11 12)
    }
}

/// The same where a count takes two words.
///
/// # Safety
/// As above.
#[cfg(target_pointer_width = "32")]
pub unsafe fn forward(function: *const (), spec: &Spec, arguments: &[i64], status: usize) -> i32 {
    let (mut words, mut length) = ([0usize; 20], 0);
    for (position, &argument) in arguments.iter().enumerate() {
        let is_count = spec.arguments.get(position).is_some_and(|known| known.width == super::spec::Width::Long);
        if is_count && crate::library::counts_are_long() {
            // Arm aligns such a pair, in registers and on the stack.
            length += usize::from(cfg!(target_arch = "arm")) * (length % 2);
            words[length..length + 2].copy_from_slice(&[argument as usize, (argument >> 32) as usize]);
            length += 2;
        } else {
            words[length] = if spec.status == Some(position) { status } else { argument as usize };
            length += 1;
        }
    }
    let word = |index: usize| words[index];
    call!(function, word, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19)
}
