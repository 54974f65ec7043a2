//! Communicators, windows and files, put together from what each member says about itself.

use record::{Bridge, BridgeKind, Scope, ScopeId, ScopeKind};
use rustc_hash::FxHashMap;

use crate::allowance::Allowance;
use crate::{Job, Rank};

pub type ScopeIndex = u32;

pub struct JoinedScope<'a> {
    /// The first member's view, for its kind, name and origin.
    pub sample: (Rank, &'a Scope),
    /// By rank in the scope; the second is empty unless it is an intercommunicator. `None`: no
    /// process is known to hold that place.
    pub groups: [Vec<Option<Rank>>; 2],
    /// All counts on it can be trusted.
    pub is_certain: bool,
}

/// A rank, as a member of one scope.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub rank: Rank,
    pub scope: ScopeIndex,
    pub view: &'a Scope,
}

pub struct Scopes<'a> {
    joined: Vec<JoinedScope<'a>>,
    by_id: FxHashMap<(Rank, ScopeId), Member<'a>>,
    by_index: FxHashMap<(Rank, ScopeIndex), Member<'a>>,
}

impl JoinedScope<'_> {
    pub fn ranks(&self) -> impl Iterator<Item = Rank> {
        self.groups.iter().flatten().flatten().copied()
    }

    pub fn is_complete(&self) -> bool {
        self.groups.iter().flatten().all(Option::is_some)
    }
}

impl Member<'_> {
    /// The group in which this member's peers are numbered.
    pub fn peer_group(&self) -> usize {
        usize::from(self.view.remote_size > 0 && !self.view.second_group)
    }
}

impl<'a> Scopes<'a> {
    pub fn join(job: &'a Job) -> Self {
        let links = pair_bridges(job);
        let mut scopes = Self { joined: Vec::new(), by_id: FxHashMap::default(), by_index: FxHashMap::default() };
        let views =
            job.known().flat_map(|(rank, process)| process.recording.scopes.iter().map(move |view| (rank, view)));
        let views = views.filter(|(_, view)| view.rank < view.size).map(|(rank, view)| {
            let sizes = if view.second_group { [view.remote_size, view.size] } else { [view.size, view.remote_size] };
            let link = view.bridge.map(|bridge| links.get(&bridge.id).copied().unwrap_or(bridge.id));
            let alone = (sizes == [1, 0]).then_some(rank);
            (rank, view, sizes, (view.lineage(), link, sizes, alone))
        });
        let views: Vec<_> = views.collect();
        let mut members = FxHashMap::<_, usize>::default();
        views.iter().for_each(|&(.., key)| *members.entry(key).or_default() += 1);

        let (mut by_key, mut allowance) = (FxHashMap::default(), Allowance::new(job.processes().count()));
        for (rank, view, sizes, key) in views {
            let index = *by_key.entry(key).or_insert_with(|| {
                let places = u64::from(view.size) + u64::from(view.remote_size);
                allowance.grants(places, members[&key]).then(|| {
                    scopes.joined.push(new_scope(job, rank, view, sizes));
                    scopes.joined.len() as ScopeIndex - 1
                })
            });
            // Operations on a scope that is left out stay unclear.
            let Some(index) = index else { continue };
            let joined = &mut scopes.joined[index as usize];
            let earlier = joined.groups[usize::from(view.second_group)][view.rank as usize].replace(rank);
            joined.is_certain &= !view.uncertain && earlier.is_none_or(|earlier| earlier == rank);
            let member = Member { rank, scope: index, view };
            scopes.by_id.insert((rank, view.id), member);
            scopes.by_index.insert((rank, index), member);
        }
        scopes
    }

    pub fn all(&self) -> &[JoinedScope<'a>] {
        &self.joined
    }

    pub fn get(&self, index: ScopeIndex) -> &JoinedScope<'a> {
        &self.joined[index as usize]
    }

    pub fn member(&self, rank: Rank, id: ScopeId) -> Option<Member<'a>> {
        self.by_id.get(&(rank, id)).copied()
    }

    /// `None` also for a rank of the world that has not come out of `MPI_Init`.
    pub fn member_of(&self, rank: Rank, scope: ScopeIndex) -> Option<Member<'a>> {
        self.by_index.get(&(rank, scope)).copied()
    }

    pub fn peers(&self, member: Member) -> &[Option<Rank>] {
        &self.get(member.scope).groups[member.peer_group()]
    }

    /// The process that a member means by a peer's number.
    pub fn peer(&self, member: Member, peer: i32) -> Option<Rank> {
        *self.peers(member).get(usize::try_from(peer).ok()?)?
    }
}

fn new_scope<'a>(job: &Job, rank: Rank, view: &'a Scope, sizes: [u32; 2]) -> JoinedScope<'a> {
    let mut groups = sizes.map(|size| vec![None; size as usize]);
    let world = job.world_of(rank);
    if view.kind == ScopeKind::World && world.len() == groups[0].len() {
        groups[0] = world.map(Some).collect();
    }
    JoinedScope { sample: (rank, view), groups, is_certain: true }
}

/// Gives the two sides of each link between worlds one id. A side with several possible partners
/// stays alone, which leaves its peers unknown.
fn pair_bridges(job: &Job) -> FxHashMap<u64, u64> {
    let mut sides = FxHashMap::<u64, Bridge>::default();
    for bridge in job.processes().flat_map(|process| &process.recording.scopes).filter_map(|scope| scope.bridge) {
        let side = sides.entry(bridge.id).or_insert(bridge);
        side.port |= bridge.port;
        (side.entered, side.returned) = (side.entered.min(bridge.entered), side.returned.max(bridge.returned));
    }
    let partner = |side: &Bridge| {
        let kind = match side.kind {
            BridgeKind::Spawn => BridgeKind::Parent,
            BridgeKind::Parent => BridgeKind::Spawn,
            BridgeKind::Accept => BridgeKind::Connect,
            BridgeKind::Connect => BridgeKind::Accept,
        };
        let fits = |other: &&Bridge| {
            (other.kind, other.port, other.local_size, other.remote_size)
                == (kind, side.port, side.remote_size, side.local_size)
        };
        let mut candidates: Vec<&Bridge> = sides.values().filter(fits).collect();
        if candidates.len() > 1 {
            candidates.retain(|other| other.entered <= side.returned && side.entered <= other.returned);
        }
        if let [only] = candidates[..] { Some(only) } else { None }
    };
    let mutual = |side: &Bridge| partner(side).filter(|other| partner(other).is_some_and(|back| back.id == side.id));
    sides.values().filter_map(|side| Some((side.id, side.id.min(mutual(side)?.id)))).collect()
}
