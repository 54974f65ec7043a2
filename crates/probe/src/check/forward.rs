//! Makes a call from the words of its arguments, so that no wrapper needs code of its own for it.

use super::spec::{Spec, Width};

/// The most words that any procedure's arguments take.
const WORDS: usize = if usize::BITS == 64 { 13 } else { 20 };

/// # Safety
/// `function` must be the procedure that `spec` describes, and accept the arguments.
#[inline]
pub unsafe fn forward(function: *const (), spec: &Spec, arguments: &[i64], status: Option<(usize, usize)>) -> i32 {
    let (mut words, mut length) = ([0usize; WORDS], 0);
    for (position, &argument) in arguments.iter().enumerate() {
        if usize::BITS == 32 && spec.arguments.get(position).is_some_and(|known| known.width == Width::Long) {
            // Arm aligns such a pair, in registers and on the stack.
            length += usize::from(cfg!(target_arch = "arm")) * (length % 2);
            words[length..length + 2].copy_from_slice(&[argument as usize, (argument >> 32) as usize]);
            length += 2;
        } else {
            words[length] = status.filter(|&(at, _)| at == position).map_or(argument as usize, |(_, status)| status);
            length += 1;
        }
    }
    macro_rules! call {
        (@word $index:literal) => { usize };
        ($($index:literal)*) => {{
            type Function = unsafe extern "C-unwind" fn($(call!(@word $index)),*) -> i32;
            // SAFETY: by the contract above; C lets the caller pass more than the function takes.
            unsafe { std::mem::transmute::<*const (), Function>(function)($(words[$index]),*) }
        }};
    }
    #[cfg(target_pointer_width = "64")]
    return call!(0 1 2 3 4 5 6 7 8 9 10 11 12);
    #[cfg(target_pointer_width = "32")]
    return call!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
}
