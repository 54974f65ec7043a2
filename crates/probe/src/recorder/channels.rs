//! Message counts: exact for each peer and tag while there is room, and in the sketch after that.

use record::segment::{CHANNELS, ChannelSlot, NO_SLOT};
use record::sketch::Envelope;
use record::{Flow, Gap, INVALID, ScopeId};
use rustc_hash::FxHashMap;

use super::{Call, Recorder, boxed_array, quick_bucket};

/// Remembered for each flow.
const ROUTES: usize = 128;
/// The rest of the table is kept for the channels that have no other place.
const EXACT_CHANNELS: usize = CHANNELS / 2;

/// A call's communicator, peer and tag, in the recording's terms.
#[derive(Clone, Copy, Default)]
pub struct Route {
    pub id: ScopeId,
    pub peer: i32,
    pub tag: i32,
    pub scope: u16,
    /// `NO_SLOT` for wildcards, and for messages that go to the sketch.
    pub channel: u16,
}

/// A route's arguments as the program passed them. Zeros name no communicator, so an empty entry is true.
#[derive(Clone, Copy, Default, PartialEq)]
struct Arguments {
    handle: usize,
    datatype: usize,
    peer: i32,
    tag: i32,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Remembered {
    arguments: Arguments,
    route: Route,
    type_size: u64,
    is_used: bool,
}

/// Scope, flow, whether it is sketched, peer, and the tag or else the site; packed to hash fast.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key(u32, u64);

impl Key {
    fn new(scope: u16, flow: Flow, sketched: bool, peer: i32, detail: i32) -> Self {
        Self(u32::from(scope) << 16 | (flow as u32) << 1 | u32::from(sketched), pack(peer, detail))
    }
}

#[inline(always)]
fn pack(high: i32, low: i32) -> u64 {
    u64::from(high as u32) << 32 | u64::from(low as u32)
}

pub struct Channels {
    routes: Box<[Remembered; ROUTES * Flow::ALL.len()]>,
    /// The entries of `routes` that are not empty.
    used_routes: Vec<u16>,
    by_key: FxHashMap<Key, u16>,
    by_scope: FxHashMap<u16, Vec<Key>>,
    vacant: Vec<u16>,
}

impl Channels {
    pub fn new() -> Self {
        Self {
            routes: boxed_array(),
            used_routes: Vec::new(),
            by_key: FxHashMap::default(),
            by_scope: FxHashMap::default(),
            vacant: Vec::new(),
        }
    }

    pub fn forget_routes(&mut self) {
        self.used_routes.drain(..).for_each(|index| self.routes[usize::from(index)] = Default::default());
    }
}

impl Call<'_> {
    /// For `Flow::Collectives` the peer is 0 and the tag is the site.
    #[inline(always)]
    pub fn route(&mut self, handle: usize, flow: Flow, peer: i32, tag: i32) -> Route {
        self.typed_route(handle, flow, peer, tag, 0).0
    }

    /// The route and the datatype's size, in one look-up. The handles may be words as the program passed them.
    #[inline(always)]
    pub fn typed_route(&mut self, handle: usize, flow: Flow, peer: i32, tag: i32, datatype: usize) -> (Route, u64) {
        let key = (handle.wrapping_add(datatype) as u32).wrapping_add((peer as u32) << 12).wrapping_add(tag as u32);
        let index = flow as usize * ROUTES + quick_bucket(key, ROUTES);
        let known = &self.channels.routes[index];
        if known.arguments == (Arguments { handle, datatype, peer, tag }) {
            return (known.route, known.type_size);
        }
        self.reborrow().remember_route(index, handle, flow, peer, tag, datatype);
        let known = &self.channels.routes[index];
        (known.route, known.type_size)
    }

    #[cold]
    #[inline(never)]
    fn remember_route(mut self, index: usize, handle: usize, flow: Flow, peer: i32, tag: i32, datatype: usize) {
        let arguments = Arguments { handle, datatype, peer, tag };
        let type_size = self.bytes(1, datatype);
        // A file's handle is a whole word under every ABI, so collectives pass their handles clean.
        let handle = if flow == Flow::Collectives { handle } else { self.mpi.handle(handle) };
        let mut route = self.envelope(handle, peer, tag);
        if flow == Flow::Sent && (route.peer == record::ANY_SOURCE || route.tag == record::ANY_TAG) {
            route.peer = INVALID;
        }
        if route.scope != NO_SLOT && route.peer >= 0 && route.tag >= 0 {
            route.channel = self.exact_channel(route.scope, flow, route.peer, route.tag);
        }
        let channels = &mut self.channels;
        if !channels.routes[index].is_used {
            channels.used_routes.push(index as u16);
        }
        channels.routes[index] = Remembered { arguments, route, type_size, is_used: true };
    }

    /// A route without a channel.
    pub fn envelope(&mut self, handle: usize, peer: i32, tag: i32) -> Route {
        let (mpi, slot) = (self.mpi, self.scope_slot(handle));
        let scope = self.scope(slot);
        let peers = if slot == NO_SLOT { u32::MAX } else { scope.peers() };
        Route { id: scope.id, peer: mpi.peer(peer, peers), tag: mpi.tag(tag), scope: slot, channel: NO_SLOT }
    }
}

impl Recorder {
    /// Counts a message, and returns its place in its channel, or 0 if that is not kept.
    #[inline(always)]
    pub fn count(&mut self, route: Route, flow: Flow, site: u16, bytes: u64) -> u64 {
        match route.channel {
            NO_SLOT if route.peer < 0 => 0,
            NO_SLOT => self.count_without_channel(route.scope, flow, route.peer, route.tag, site, bytes),
            channel => self.count_in(channel, site, bytes),
        }
    }

    #[inline(always)]
    fn count_in(&mut self, channel: u16, site: u16, bytes: u64) -> u64 {
        let channel = &mut self.tables.channels[usize::from(channel) % CHANNELS];
        (channel.count, channel.site, channel.bytes) = (channel.count + 1, site, bytes);
        channel.count
    }

    #[cold]
    #[inline(never)]
    fn count_without_channel(&mut self, scope: u16, flow: Flow, peer: i32, tag: i32, site: u16, bytes: u64) -> u64 {
        if scope == NO_SLOT || tag < 0 {
            return 0;
        }
        let exact = self.exact_channel(scope, flow, peer, tag);
        if exact != NO_SLOT {
            return self.count_in(exact, site, bytes);
        }
        let fresh =
            ChannelSlot { peer, tag, highest_tag: tag, scope, flow: flow as u8, sketched: 1, ..ChannelSlot::default() };
        match self.channel(Key::new(scope, flow, true, peer, site.into()), fresh, CHANNELS) {
            NO_SLOT if flow == Flow::Collectives => {}
            NO_SLOT => {
                self.segment.note_gap(Gap::Channels);
                self.doubt(scope);
            }
            slot => {
                self.count_in(slot, site, bytes);
                let channel = &mut self.tables.channels[usize::from(slot)];
                (channel.tag, channel.highest_tag) = (channel.tag.min(tag), channel.highest_tag.max(tag));
            }
        }
        self.sketch(&fresh, 1);
        0
    }

    fn exact_channel(&mut self, scope: u16, flow: Flow, peer: i32, tag: i32) -> u16 {
        let fresh = ChannelSlot { peer, tag, highest_tag: tag, scope, flow: flow as u8, ..ChannelSlot::default() };
        let limit = if matches!(flow, Flow::Sent | Flow::Received) { EXACT_CHANNELS } else { CHANNELS };
        self.channel(Key::new(scope, flow, false, peer, tag), fresh, limit)
    }

    /// Finds a channel, or adds it while fewer than `limit` exist.
    #[inline(always)]
    fn channel(&mut self, key: Key, fresh: ChannelSlot, limit: usize) -> u16 {
        let channels = &mut self.channels;
        if let Some(&slot) = channels.by_key.get(&key) {
            return slot;
        }
        if channels.by_key.len() + 1 >= limit {
            return NO_SLOT;
        }
        let used = &mut self.tables.counters.channels;
        let slot = channels.vacant.pop().unwrap_or_else(|| std::mem::replace(used, *used + 1) as u16);
        self.tables.channels[usize::from(slot)] = fresh;
        channels.by_key.insert(key, slot);
        channels.by_scope.entry(fresh.scope).or_default().push(key);
        slot
    }

    fn sketch(&mut self, channel: &ChannelSlot, count: u64) {
        let scope = self.scope(channel.scope);
        let (peer, second_group, inter) = (channel.peer as u32, scope.second_group != 0, scope.remote_size > 0);
        let (cells, amounts) = match Flow::from_code(channel.flow) {
            Flow::Sent => {
                Envelope::new(scope.lineage(), second_group, scope.rank, peer, channel.tag).spread(count as i64)
            }
            Flow::Received => Envelope::new(scope.lineage(), inter && !second_group, peer, scope.rank, channel.tag)
                .spread(-(count as i64)),
            _ => return,
        };
        self.tables.counters.sketch_used = 1;
        for cell in cells {
            let sums = self.tables.sketch[cell].iter_mut();
            sums.zip(amounts).for_each(|(sum, amount)| *sum = sum.wrapping_add(amount));
        }
    }

    /// The counts move to the sketch, where they cancel what the other members have put there.
    pub(super) fn drop_channels(&mut self, scope: u16) {
        for key in self.channels.by_scope.remove(&scope).unwrap_or_default() {
            let Some(slot) = self.channels.by_key.remove(&key) else { continue };
            let channel = std::mem::take(&mut self.tables.channels[usize::from(slot)]);
            if channel.sketched == 0 {
                self.sketch(&channel, channel.count);
            }
            self.channels.vacant.push(slot);
        }
    }
}
