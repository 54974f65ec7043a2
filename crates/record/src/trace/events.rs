//! The bytes of a lane. They are stored as they are, so `docs/run-folder.md` lists them, and none may change.

/// A site in two bytes; takes a time.
pub const ENTER: u8 = 1;
/// Takes a time, unless the call is hidden.
pub const LEAVE: u8 = 2;
/// Enters a call that is made while the trace is paused.
pub const HIDDEN: u8 = 3;
/// Eight bytes: the ticks from which the next time counts.
pub const CLOCK: u8 = 4;
/// A byte that counts sites; then for each the site, its calls and their ticks as numbers. Takes two times.
pub const POLLS: u8 = 5;
/// A request in two bytes: the call's last operation that has none goes on under it.
pub const KEEP: u8 = 6;
/// These three take a request in two bytes.
pub const DONE: u8 = 7;
pub const CANCELLED: u8 = 8;
pub const FORGOTTEN: u8 = 9;
/// A source and a tag, of the wildcard that the event before names.
pub const MATCHED: u8 = 10;
/// The bytes that the call moves.
pub const AMOUNT: u8 = 11;
pub const PAUSE: u8 = 12;
pub const RESUME: u8 = 13;
/// Plus the role, plus 8 times the needs. Then the scope, peer, tag and bytes.
pub const OPERATION: u8 = 128;

/// Numbers stay below this.
pub const NUMBER_END: u64 = 1 << 56;
/// Added to peers and tags, so that the negative stand-ins take one byte.
const BIAS: i32 = 3;

/// A number's bytes as a little-endian word, and how many they are. The lowest set bit gives the length, so that
/// neither side branches on it.
#[inline(always)]
pub fn pack(number: u64) -> (u64, u32) {
    let more = ((number | 1).ilog2() * 37) >> 8;
    ((number << 1 | 1) << more, more + 1)
}

#[inline(always)]
pub fn unpack(word: u64) -> (u64, u32) {
    let length = (word | 0x80).trailing_zeros() + 1;
    ((word << (64 - 8 * length)) >> (64 - 7 * length), length)
}

#[inline(always)]
pub fn from_signed(value: i32) -> u64 {
    (value.wrapping_add(BIAS) as u32).into()
}

#[inline(always)]
pub fn to_signed(number: u64) -> i32 {
    (number as i32).wrapping_sub(BIAS)
}

/// A size that is unknown or absurd becomes 0.
#[inline(always)]
pub fn from_size(bytes: u64) -> u64 {
    if bytes < NUMBER_END - 1 { bytes + 1 } else { 0 }
}

#[inline(always)]
pub fn to_size(number: u64) -> u64 {
    number.wrapping_sub(1)
}
