//! A hash table from addresses to addresses, which any thread reads without a lock, also from assembly code.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

pub const HASH_FACTOR: usize = 0x61c8_8647;
/// The product, shifted by this and masked, is an entry's offset in bytes.
pub const HASH_SHIFT: u32 = 16;

/// A key of 0 marks a free entry, and a value of 0 one that has been removed.
#[repr(C)]
#[derive(Default)]
struct Entry {
    key: AtomicUsize,
    value: AtomicUsize,
}

/// Only one thread at a time may change it.
#[repr(C)]
pub struct AddressMap {
    /// The first entry is a header, whose key is the mask for offsets. Outgrown tables stay, for their readers.
    table: AtomicPtr<Entry>,
    keys: AtomicUsize,
}

impl AddressMap {
    pub const fn new() -> Self {
        Self { table: AtomicPtr::new(std::ptr::null_mut()), keys: AtomicUsize::new(0) }
    }

    fn entries(&self) -> &[Entry] {
        let table = self.table.load(Acquire);
        if table.is_null() {
            return &[];
        }
        // SAFETY: `grow` has made it, with as many entries after the header as that tells, and it is never freed.
        unsafe { std::slice::from_raw_parts(table.add(1), (*table).key.load(Relaxed) / size_of::<Entry>() + 1) }
    }

    pub fn get(&self, key: usize) -> Option<usize> {
        let entry = find(self.entries(), key)?;
        // A free entry may have been taken for another key since.
        (entry.key.load(Acquire) == key).then(|| entry.value.load(Acquire)).filter(|&value| value != 0 && key != 0)
    }

    pub fn insert(&self, key: usize, value: usize) {
        if key == 0 {
            return;
        }
        if 3 * self.keys.fetch_add(1, Relaxed) >= self.entries().len() {
            self.grow();
        }
        put(self.entries(), key, value);
    }

    pub fn remove(&self, keys: &Range<usize>) {
        for entry in self.entries().iter().filter(|entry| keys.contains(&entry.key.load(Relaxed))) {
            entry.value.store(0, Release);
        }
    }

    pub fn grow(&self) {
        let count = (2 * self.entries().len()).max(256);
        let table = Vec::from_iter((0..=count).map(|_| Entry::default())).leak();
        table[0].key.store((count - 1) * size_of::<Entry>(), Relaxed);
        for entry in self.entries().iter().filter(|entry| entry.value.load(Relaxed) != 0) {
            put(&table[1..], entry.key.load(Relaxed), entry.value.load(Relaxed));
        }
        self.table.store(table.as_mut_ptr(), Release);
    }
}

/// The key's entry, or the free one where it belongs.
fn find(entries: &[Entry], key: usize) -> Option<&Entry> {
    let home = (key.wrapping_mul(HASH_FACTOR) >> HASH_SHIFT) / size_of::<Entry>();
    (home..home + entries.len())
        .map(|index| &entries[index & (entries.len() - 1)])
        .find(|entry| [key, 0].contains(&entry.key.load(Acquire)))
}

fn put(entries: &[Entry], key: usize, value: usize) {
    let entry = find(entries, key).expect("the table is never full");
    entry.value.store(value, Release);
    entry.key.store(key, Release);
}
