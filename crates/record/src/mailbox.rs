//! The part of a segment through which the agent asks a rank for its stacks, or to admit a debugger.

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering, fence};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::hold::Hold;
use crate::{Ending, Stacks};

/// The name of the thread that answers.
pub const OBSERVER_THREAD: &str = "mpiscope-stacks";

#[repr(C)]
pub struct Mailbox {
    /// A futex. The agent adds one and wakes it to ask for stacks.
    pub asked: AtomicU32,
    patience_millis: AtomicU32,
    /// The value of `asked` that `stacks` answers.
    pub answered: AtomicU32,
    pub stacks: Letter<Stacks, { 192 << 10 }>,
    pub ending: Letter<Ending, { 32 << 10 }>,
    /// The process that the agent wants admitted as a debugger, or 0. The rank sees to it before it next answers.
    pub debugger: AtomicU32,
    pub hold: Letter<Option<Hold>, 1024>,
}

impl Mailbox {
    /// Asks for stacks, and returns the value that `answered` will take.
    pub fn ask(&self, patience: Duration) -> u32 {
        self.patience_millis.store(patience.as_millis().try_into().unwrap_or(u32::MAX), Ordering::Relaxed);
        let ticket = self.asked.fetch_add(1, Ordering::AcqRel).wrapping_add(1);
        self.wake();
        ticket
    }

    /// How long the latest asker lets the rank wait for threads that are short of a core.
    pub fn patience(&self) -> Duration {
        Duration::from_millis(self.patience_millis.load(Ordering::Relaxed).into())
    }

    /// Wakes the rank's thread that waits on `asked`. Safe in a signal handler.
    pub fn wake(&self) {
        // SAFETY: FUTEX_WAKE only uses the address as a key.
        unsafe { libc::syscall(libc::SYS_futex, self.asked.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
    }
}

/// Room for one value, which one thread writes and any process reads.
#[repr(C)]
pub struct Letter<T, const BYTES: usize> {
    /// Odd while the value is being replaced.
    version: AtomicU32,
    length: AtomicU32,
    bytes: [AtomicU8; BYTES],
    value: std::marker::PhantomData<fn(T) -> T>,
}

impl<T: Serialize + DeserializeOwned, const BYTES: usize> Letter<T, BYTES> {
    /// Replaces the value; false if it does not fit. It does not allocate.
    pub fn write(&self, value: &T) -> bool {
        let version = self.version.load(Ordering::Relaxed) | 1;
        self.version.store(version, Ordering::Relaxed);
        fence(Ordering::Release);
        let length = encode_into(&self.bytes, value);
        self.length.store(length.unwrap_or(0) as u32, Ordering::Relaxed);
        self.version.store(version.wrapping_add(1), Ordering::Release);
        length.is_some()
    }

    pub fn read(&self) -> Option<T> {
        let version = self.version.load(Ordering::Acquire);
        let bytes = copy_out(self.bytes.get(..self.length.load(Ordering::Relaxed) as usize)?);
        fence(Ordering::Acquire);
        let whole = version.is_multiple_of(2) && version == self.version.load(Ordering::Relaxed);
        whole.then(|| rmp_serde::from_slice(&bytes).ok())?
    }
}

/// Returns the length of the encoding, if it fits.
pub(crate) fn encode_into(room: &[AtomicU8], value: &impl Serialize) -> Option<usize> {
    struct Filler<'a>(std::slice::Iter<'a, AtomicU8>);

    impl std::io::Write for Filler<'_> {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            let pairs = bytes.iter().zip(&mut self.0);
            Ok(pairs.map(|(&byte, place)| place.store(byte, Ordering::Relaxed)).count())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let mut filler = Filler(room.iter());
    rmp_serde::encode::write(&mut filler, value).ok()?;
    Some(room.len() - filler.0.len())
}

pub(crate) fn copy_out(bytes: &[AtomicU8]) -> Vec<u8> {
    bytes.iter().map(|byte| byte.load(Ordering::Relaxed)).collect()
}
