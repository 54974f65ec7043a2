//! A bound on the memory that sizes in a recording can claim, since a stray write may have changed them.

/// Places in a world or scope that each recorded member vouches for.
const PLACES_PER_MEMBER: usize = 64;
/// Beyond those, for worlds and scopes of which few members were seen.
const SPARE_PLACES: usize = 1 << 20;

pub(crate) struct Allowance {
    spare: usize,
}

impl Allowance {
    pub fn new(ranks: usize) -> Self {
        Self { spare: SPARE_PLACES + PLACES_PER_MEMBER * ranks }
    }

    /// Whether a group that so many members have recorded may have that many places.
    pub fn grants(&mut self, places: u64, members: usize) -> bool {
        let Ok(places) = usize::try_from(places) else { return false };
        let unvouched = places.saturating_sub(members.saturating_mul(PLACES_PER_MEMBER));
        self.spare.checked_sub(unvouched).map(|left| self.spare = left).is_some()
    }
}
