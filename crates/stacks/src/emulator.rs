//! Under qemu-user, which is how most people reach another processor, procfs mostly describes the
//! emulator: its threads, its system calls and its addresses.

use std::fs;
use std::sync::OnceLock;

/// It forges `/proc/self/exe` for the program, but not the thread's link.
pub fn is_present() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| match ["/proc/self/exe", "/proc/thread-self/exe"].map(fs::read_link) {
        [Ok(program), Ok(real)] => {
            program != real && real.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"qemu-"))
        }
        _ => false,
    })
}

/// The folder of procfs that describes the program. A thread's own outlasts the main thread.
pub fn own_folder() -> &'static str {
    if is_present() { "/proc/self" } else { "/proc/thread-self" }
}
