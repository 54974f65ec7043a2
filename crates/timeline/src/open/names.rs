//! Gives the sites and scopes that each process has numbered for itself one numbering for the job.

use std::sync::Arc;

use finding::{Location, SitePath};
use model::{Job, Scopes};
use rustc_hash::FxHashMap;

use crate::{Member, Scope, Site, SiteIndex};

pub struct Names {
    pub sites: Vec<Site>,
    pub functions: Vec<String>,
    pub scopes: Vec<Scope>,
    pub by_rank: Vec<OwnNumbers>,
}

/// What a process's numbers for sites and scopes stand for.
pub type OwnNumbers = (Arc<[SiteIndex]>, Vec<Option<Member>>);

impl Names {
    /// `views` are each rank's definitions of scopes, in order.
    pub fn new(job: &Job, views: Vec<Vec<record::Scope>>, paths: Vec<SitePath>) -> Self {
        let mut names = Self {
            sites: vec![Site::default()],
            functions: vec!["an MPI call".into()],
            scopes: Vec::new(),
            by_rank: Vec::new(),
        };
        let sites = names.number_sites(job, paths);
        let with_views = |(process, scopes): (&Option<Arc<record::Process>>, Vec<record::Scope>)| {
            let recording = record::Recording { scopes, ..Default::default() };
            process.as_ref().map(|_| Arc::new(record::Process { recording, ..Default::default() }))
        };
        let job = Job { ranks: job.ranks.iter().zip(views).map(with_views).collect(), ..job.clone() };
        let joined = Scopes::join(&job);
        for scope in joined.all() {
            let (rank, first) = scope.sample;
            // The last definition has the name that the program gave it.
            let view = joined.member(rank, first.id).map_or(first, |member| member.view);
            let site = sites[rank as usize].get(view.created_at as usize).copied().unwrap_or(0);
            let name = view.title(|| Some(names.sites[site as usize].path.first()?.to_string()));
            names.scopes.push(Scope { name, kind: view.kind, groups: scope.groups.clone() });
        }
        for (rank, sites) in (0..).zip(sites) {
            let member = |view: &record::Scope| {
                let member = joined.member(rank, view.id)?;
                Some(Member {
                    scope: member.scope,
                    id: view.id,
                    created_at: sites.get(view.created_at as usize).copied().unwrap_or(0),
                    rank: member.view.rank,
                    group: member.view.second_group.into(),
                    peer_group: member.peer_group() as u8,
                    sources: view.sources.as_slice().into(),
                })
            };
            let views = job.process(rank).into_iter().flat_map(|process| &process.recording.scopes);
            let members = [None].into_iter().chain(views.map(member)).collect();
            names.by_rank.push((sites, members));
        }
        names
    }

    /// Compilers copy a call when they unroll or inline, so sites that read alike become one.
    fn number_sites(&mut self, job: &Job, paths: Vec<SitePath>) -> Vec<Arc<[SiteIndex]>> {
        let mut paths: FxHashMap<u64, Vec<Location>> = paths.into_iter().map(|site| (site.key, site.path)).collect();
        let (mut by_key, mut by_text, mut functions) =
            (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
        let mut number = |site: &record::Site| -> SiteIndex {
            *by_key.entry(site.key).or_insert_with(|| {
                let name = mpi_api::base_name(&site.procedure);
                let function = *functions.entry(name.to_owned()).or_insert_with(|| {
                    self.functions.push(name.to_owned());
                    self.functions.len() as u32 - 1
                });
                let path = paths.remove(&site.key).unwrap_or_default();
                let text = |line: &Location| Location {
                    address: line.address.filter(|_| line.line.is_none()),
                    ..line.clone()
                };
                *by_text.entry((function, path.iter().map(text).collect::<Vec<_>>())).or_insert_with(|| {
                    self.sites.push(Site { function, path });
                    self.sites.len() as SiteIndex - 1
                })
            })
        };
        let mut by_code = FxHashMap::<_, Arc<[SiteIndex]>>::default();
        let sites_of = |process: &Option<Arc<record::Process>>| {
            let Some(code) = process.as_ref().map(|process| &process.code) else { return Arc::default() };
            by_code.entry(Arc::as_ptr(code)).or_insert_with(|| code.sites.iter().map(&mut number).collect()).clone()
        };
        job.ranks.iter().map(sites_of).collect()
    }
}
