//! The arguments of calls that make topologies or ask about them.

use super::Checker;
use super::scopes::Scope;
use super::spec::{Given, Name};
use crate::library::Layout;

impl Checker {
    pub(super) fn check_topology_call(&mut self, call: &Given) -> Option<()> {
        let stem = call.spec.stem;
        if stem == "Dims_create" {
            return self.check_factors(call);
        }
        let wanted = match stem {
            _ if stem.starts_with("Cart") => "Cartesian",
            _ if stem.starts_with("Graph") => "graph",
            _ if stem.starts_with("Dist_graph") => "distributed graph",
            "Comm_remote_size" | "Comm_remote_group" | "Intercomm_merge" => {
                let is_inter = self.scope(call).is_none_or(|scope| scope.is_inter());
                return self.require(call, is_inter, || "needs an intercommunicator".into());
            }
            _ => return Some(()),
        };
        let Some(scope) = self.scope(call) else { return Some(()) };
        if stem.contains("_create") || stem.ends_with("_map") {
            self.require(call, !scope.is_inter(), || "cannot take an intercommunicator".into())?;
            return self.check_new_topology(call, &scope);
        }
        match (scope.topology.as_ref().map(|topology| &topology.layout), wanted) {
            (Some(Layout::Grid(axes)), "Cartesian") => self.check_grid_call(call, &scope, axes),
            (Some(Layout::Graph), "graph") if call.has(Name::Rank) => {
                self.rank(call, Name::Rank, call.number(Name::Rank), scope.size).map(drop)
            }
            (Some(Layout::Graph), "graph") | (Some(Layout::DistributedGraph), "distributed graph") => Some(()),
            _ => self.reject(call, || format!("was given a communicator that has no {wanted} topology")),
        }
    }

    fn check_factors(&mut self, call: &Given) -> Option<()> {
        let (nodes, dims) = (call.number(Name::Nnodes), self.array(call, Name::Dims, call.number(Name::Ndims))?);
        let product = dims.iter().filter(|&&size| size != 0).fold(1i64, |product, &size| product.saturating_mul(size));
        let fits = if dims.contains(&0) { nodes % product == 0 } else { nodes == product };
        self.require(call, nodes > 0 && dims.iter().all(|&size| size >= 0) && (fits || dims.is_empty()), || {
            format!("cannot lay {nodes} processes out with `dims` {dims:?}")
        })
    }

    fn check_new_topology(&mut self, call: &Given, scope: &Scope) -> Option<()> {
        let size = scope.size;
        if call.has(Name::Dims) {
            let dims = self.array(call, Name::Dims, call.number(Name::Ndims))?;
            self.array(call, Name::Periods, call.number(Name::Ndims))?;
            self.require(call, dims.iter().all(|&size| size > 0), || {
                format!("was given {dims:?} as `dims`, but sizes must be positive")
            })?;
            let cells = dims.iter().fold(1i64, |product, &size| product.saturating_mul(size));
            self.require(call, cells <= size.into(), || {
                format!("was given {dims:?} as `dims`, which takes {cells} processes, but there are {size}")
            })
        } else if call.has(Name::Edges) {
            let nodes = call.number(Name::Nnodes);
            self.require(call, nodes <= size.into(), || format!("was given {nodes} nodes for {size} processes"))?;
            let index = self.array(call, Name::Index, nodes)?;
            self.require(call, index.is_sorted() && index.iter().all(|&end| end >= 0), || {
                "was given an `index` that falls: it holds running totals of the nodes' degrees".into()
            })?;
            self.ranks(call, Name::Edges, index.last().copied().unwrap_or(0), nodes as u32).map(drop)
        } else {
            let degrees = self.array(call, Name::Degrees, call.number(Name::N))?;
            degrees.iter().try_for_each(|&degree| self.count(call, Name::Degrees, degree).map(drop))?;
            self.ranks(call, Name::Sources, call.number(call.either(&[Name::Indegree, Name::N])), size)?;
            let edges = call.get(Name::Outdegree).unwrap_or_else(|| degrees.iter().sum());
            self.ranks(call, Name::Destinations, edges, size).map(drop)
        }
    }

    fn check_grid_call(&mut self, call: &Given, scope: &Scope, axes: &[(i32, bool)]) -> Option<()> {
        let (dimensions, direction) = (axes.len() as i64, call.number(Name::Direction));
        match call.spec.stem {
            "Cart_shift" => self.require(call, (0..dimensions).contains(&direction), || {
                format!("was given the direction {direction}, but the grid's dimensions are 0 to {}", dimensions - 1)
            }),
            "Cart_coords" => self.rank(call, Name::Rank, call.number(Name::Rank), scope.size).map(drop),
            "Cart_sub" => self.array(call, Name::RemainDims, dimensions).map(drop),
            "Cart_rank" => {
                let coordinates = self.array(call, Name::Coords, dimensions)?;
                let mut places = coordinates.iter().zip(axes);
                let is_inside = places.all(|(at, &(size, wraps))| wraps || (0..size.into()).contains(at));
                self.require(call, is_inside, || {
                    format!("was given the coordinates {coordinates:?}, outside a dimension that is not periodic")
                })
            }
            _ => Some(()),
        }
    }
}
