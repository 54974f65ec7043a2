//! The sizes of datatypes. MPI is asked only about those that are known to be valid.

use record::UNKNOWN_BYTES;
use rustc_hash::FxHashMap;

use super::{Call, quick_bucket};

const RECENT: usize = 32;
/// A program that leaks datatypes must not make the probe grow with them.
const REMEMBERED: usize = 16 << 10;

pub struct Datatypes {
    recent: [(usize, u64); RECENT],
    sizes: FxHashMap<usize, u64>,
}

impl Default for Datatypes {
    fn default() -> Self {
        Self { recent: [(0, UNKNOWN_BYTES); RECENT], sizes: FxHashMap::default() }
    }
}

impl Call<'_> {
    /// `UNKNOWN_BYTES` if the datatype is unknown or the count negative.
    #[inline(always)]
    pub fn bytes(&mut self, count: i64, datatype: usize) -> u64 {
        let datatype = self.mpi.handle(datatype);
        let (recent, size) = self.datatypes.recent[quick_bucket(datatype as u32, RECENT)];
        let size = if recent == datatype { size } else { self.reborrow().find_size(datatype) };
        size.saturating_mul(count as u64) | (count >> 63) as u64
    }

    #[cold]
    #[inline(never)]
    fn find_size(mut self, datatype: usize) -> u64 {
        let (mpi, recorder) = (self.mpi, &mut *self.recorder);
        let known = recorder.datatypes.sizes.get(&datatype).copied();
        let size = known.or_else(|| {
            let is_static = |address| recorder.sites.modules.frame(address).is_some();
            mpi.is_predefined_type(datatype, is_static).then(|| mpi.type_size(datatype))?
        });
        self.remember_size(datatype, size);
        size.unwrap_or(UNKNOWN_BYTES)
    }

    /// `None` forgets the datatype.
    pub fn set_type_size(&mut self, datatype: usize, size: Option<u64>) {
        self.channels.forget_routes();
        self.remember_size(datatype, size);
    }

    fn remember_size(&mut self, datatype: usize, size: Option<u64>) {
        let datatypes = &mut self.datatypes;
        datatypes.recent[quick_bucket(datatype as u32, RECENT)] = (datatype, size.unwrap_or(UNKNOWN_BYTES));
        datatypes.sizes.remove(&datatype);
        if let Some(size) = size.filter(|_| datatypes.sizes.len() < REMEMBERED) {
            datatypes.sizes.insert(datatype, size);
        }
    }
}
