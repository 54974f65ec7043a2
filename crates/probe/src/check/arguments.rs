//! The rules for single arguments, and for local calls.

use mpi_api::constants::HandleKind::{self, *};
use record::{ANY_TAG, FaultKind, Gravity};

use super::Checker;
use super::handles::Detail;
use super::spec::{Given, Name, Rule, Width};

/// A count below this was hardly computed by mistake: it has wrapped around.
const WRAPPED: i64 = -(1 << 20);

impl Checker {
    /// Reports an invalid argument, and gives `None`.
    #[cold]
    pub(super) fn reject<T>(&mut self, call: &Given, message: impl FnOnce() -> String) -> Option<T> {
        self.faults.raise_error(FaultKind::InvalidArgument, call.site, message);
        None
    }

    pub(super) fn require(&mut self, call: &Given, holds: bool, message: impl FnOnce() -> String) -> Option<()> {
        if holds { Some(()) } else { self.reject(call, message) }
    }

    pub(super) fn check_arguments(&mut self, call: &Given) -> Option<()> {
        for (argument, &word) in call.spec.arguments.iter().zip(call.words) {
            let name = argument.name;
            match argument.rule {
                Rule::Pointer | Rule::Made(_) | Rule::Changed(_) | Rule::Freed(_) => self.pointer(call, name)?,
                Rule::Status if name == Name::Status && !call.ignores_status() => {
                    self.pointer(call, name)?;
                    self.memory.see_status(call);
                }
                Rule::Size => drop(self.count(call, name, word)?),
                _ => {}
            }
            let (Rule::Handle(kind) | Rule::Optional(kind) | Rule::Changed(kind) | Rule::Freed(kind)) = argument.rule
            else {
                continue;
            };
            let handle = call.handle(name);
            let known = self.handles.get(kind, handle);
            if argument.rule != Rule::Optional(kind) || known.is_none() {
                self.resolve(call, kind, name, handle, Gravity::Certain)?;
            }
            if argument.rule == Rule::Freed(kind) {
                self.check_may_free(call, kind, handle)?;
            }
        }
        Some(())
    }

    fn check_may_free(&mut self, call: &Given, kind: HandleKind, handle: usize) -> Option<()> {
        // Calls that make groups and that get error handlers hand out predefined ones to be freed.
        let name = self.handles.get(kind, handle).and_then(|object| object.name);
        let Some(name) = name.filter(|_| !matches!(kind, Group | ErrorHandler)) else { return Some(()) };
        self.faults
            .raise_error(FaultKind::InvalidHandle, call.site, || format!("was given {name}, which is predefined"));
        None
    }

    pub(super) fn pointer(&mut self, call: &Given, name: Name) -> Option<()> {
        self.require(call, call.address(name) != 0, || format!("was given a null pointer as `{}`", call.label(name)))
    }

    /// The entries of an array that is significant.
    pub(super) fn array(&mut self, call: &Given, name: Name, length: i64) -> Option<Vec<i64>> {
        self.memory.see_integers(call, name, length);
        if length > 0 {
            self.pointer(call, name)?;
        }
        Some(call.integers(name, length).collect())
    }

    pub(super) fn count(&mut self, call: &Given, name: Name, count: i64) -> Option<i64> {
        if count >= 0 {
            return Some(count);
        }
        self.faults.raise_error(FaultKind::InvalidCount, call.site, || {
            let message = format!("was given {count} in `{}`, which must not be negative", call.label(name));
            match i32::try_from(count) {
                Ok(_) if count < WRAPPED => format!("{message}: {} or more has overflowed an int", count as u32),
                _ if count < WRAPPED && call.width(name) != Width::Int => format!("{message}: it has overflowed"),
                _ => message,
            }
        });
        None
    }

    /// A tag in the log's terms.
    pub(super) fn tag(&mut self, call: &Given, name: Name, may_be_any: bool) -> Option<i32> {
        let (tag, highest) = (call.int(name), self.standing.highest_tag.unwrap_or(i32::MAX));
        match tag {
            _ if (0..=highest).contains(&tag) => Some(tag),
            _ if tag == call.mpi.abi.any_tag && may_be_any => Some(ANY_TAG),
            _ => self.reject(call, || {
                let alias = if tag == call.mpi.abi.any_tag { " (this MPI's MPI_ANY_TAG)" } else { "" };
                format!("was given the tag {tag}{alias}, but tags run from 0 to MPI_TAG_UB, which is {highest}")
            }),
        }
    }

    /// Ranks that must lie below `ranks`, unless they are `MPI_PROC_NULL` and that is allowed.
    pub(super) fn ranks(&mut self, call: &Given, name: Name, length: i64, ranks: u32) -> Option<Vec<i64>> {
        let all = self.array(call, name, length)?;
        let may_be_null = !call.spec.stem.ends_with("cl");
        for &rank in all.iter().filter(|&&rank| !may_be_null || rank != call.mpi.abi.proc_null.into()) {
            self.rank(call, name, rank, ranks)?;
        }
        Some(all)
    }

    pub(super) fn check_local_call(&mut self, call: &Given) -> Option<()> {
        match call.spec.stem {
            "Group_incl" | "Group_excl" => self.check_members(call, Name::Group, Name::Ranks),
            "Group_translate_ranks" => self.check_members(call, Name::Group1, Name::Ranks1),
            "Type_create_subarray" => self.check_subarray(call),
            stem if stem.starts_with("Type_") => self.check_blocks(call),
            _ if call.has(Name::ArrayOfRequests) && call.number(call.either(&[Name::Count, Name::Incount])) > 0 => {
                self.pointer(call, Name::ArrayOfRequests)
            }
            "Cart_map" | "Graph_map" => self.check_topology_call(call).map(|()| self.log_mapping(call)),
            _ => self.check_topology_call(call),
        }
    }

    fn check_members(&mut self, call: &Given, group: Name, name: Name) -> Option<()> {
        let group = self.handles.get(Group, call.handle(group)).map(|object| &object.detail);
        let Some(&Detail::GroupSize(size)) = group else { return Some(()) };
        let mut ranks = self.ranks(call, name, call.number(Name::N), size)?;
        ranks.sort_unstable();
        match ranks.windows(2).find(|pair| name == Name::Ranks && pair[0] == pair[1]) {
            Some(pair) => self.reject(call, || format!("was given the rank {} twice", pair[0])),
            None => Some(()),
        }
    }

    fn check_blocks(&mut self, call: &Given) -> Option<()> {
        let count = call.number(Name::Count);
        for name in [Name::ArrayOfBlocklengths, Name::ArrayOfDisplacements, Name::ArrayOfTypes] {
            if call.has(name) && count > 0 {
                self.pointer(call, name)?;
            }
        }
        let mut types = call.handles(Name::ArrayOfTypes, count);
        for length in call.integers(Name::ArrayOfBlocklengths, count) {
            self.count(call, Name::ArrayOfBlocklengths, length)?;
            if let Some(handle) = types.next() {
                let gravity = if length > 0 { Gravity::Certain } else { Gravity::Hunch };
                self.resolve(call, Datatype, Name::ArrayOfTypes, handle, gravity)?;
            }
        }
        Some(())
    }

    fn check_subarray(&mut self, call: &Given) -> Option<()> {
        let (axes, order) = (call.number(Name::Ndims), call.int(Name::Order));
        let is_order = [self.constants.order_c, self.constants.order_fortran].contains(&order);
        self.require(call, is_order, || format!("was given {order} as `order`, not MPI_ORDER_C or MPI_ORDER_FORTRAN"))?;
        let [sizes, lengths, starts] =
            [Name::ArrayOfSizes, Name::ArrayOfSubsizes, Name::ArrayOfStarts].map(|name| self.array(call, name, axes));
        for (axis, (size, (length, start))) in sizes?.into_iter().zip(lengths?.into_iter().zip(starts?)).enumerate() {
            self.require(call, start >= 0 && length >= 0 && start.saturating_add(length) <= size, || {
                format!("was asked for {length} elements from {start} on in dimension {axis}, which has {size}")
            })?;
        }
        Some(())
    }
}
