//! The change that most likely mends a race, going by the source around it.

use record::races::{AccessKind, Unit};
use symbols::{Construct, Mention, Outline, Role};

use super::accesses::Side;
use super::memory::Memory;
use crate::codes::memory::subject::mentions;

struct Case<'a> {
    /// The first writes.
    sides: &'a [Side<'a>; 2],
    memory: &'a Memory,
    is_fortran: bool,
}

pub fn likely(sides: &[Side; 2], memory: &Memory) -> String {
    let is_fortran = sides.iter().flat_map(|side| &side.outline).any(|outline| outline.is_fortran);
    let case = Case { sides, memory, is_fortran };
    let units = sides.each_ref().map(|side| side.access.actor.unit);
    let has_kind = |kinds: &[AccessKind]| sides.iter().any(|side| kinds.contains(&side.access.kind));
    if has_kind(&[AccessKind::Free]) {
        "free it only after the other has finished with it".into()
    } else if units.contains(&Unit::Task) {
        case.of_tasks(units)
    } else if units.contains(&Unit::Thread) {
        "hold one mutex around both accesses, or use an atomic type".into()
    } else if let Some(fix) = case.missing_barrier() {
        fix
    } else if has_kind(&[AccessKind::AtomicRead, AccessKind::AtomicWrite]) {
        format!("make the other access {} too, or separate the two by a barrier", case.directive("atomic"))
    } else if units == [Unit::Section; 2] || sides.iter().all(|side| side.constructs().any(Construct::has_sections)) {
        format!("sections run at the same time: move both into one, or into a {} section", case.directive("critical"))
    } else {
        case.of_variable().unwrap_or_else(|| {
            format!("give each thread its own copy, or put both accesses in one {} section", case.directive("critical"))
        })
    }
}

impl Case<'_> {
    fn directive(&self, words: &str) -> String {
        format!("`{} {words}`", if self.is_fortran { "!$omp" } else { "#pragma omp" })
    }

    fn of_tasks(&self, units: [Unit; 2]) -> String {
        let (taskwait, mention) = (self.directive("taskwait"), self.memory.mention.as_ref());
        if let Some((mention, construct)) = mention.zip(self.sides[0].constructs().find(|one| one.is("taskloop"))) {
            return self
                .in_construct(mention, construct)
                .unwrap_or_else(|| "the iterations depend on each other".into());
        }
        let whole = mention.filter(|mention| mention.is_whole()).map(|mention| &mention.root);
        match (units, whole) {
            ([Unit::Task, Unit::Task], Some(name)) => {
                format!("order the tasks with `depend(inout: {name})`, or with a {taskwait} between them")
            }
            ([Unit::Task, Unit::Task], None) => {
                format!("order the tasks with `depend` clauses, or with a {taskwait} between them")
            }
            ([_, Unit::Task], Some(name)) => {
                format!("give the task its own copy with `firstprivate({name})`, or wait for it with {taskwait}")
            }
            _ if self.sides.iter().any(|side| side.constructs().filter(|one| one.is("task")).count() > 1) => {
                format!("wait for the task in a {}: a {taskwait} waits only for children", self.directive("taskgroup"))
            }
            _ => format!("wait for the task with {taskwait} before the other access"),
        }
    }

    /// One side lies in a construct that has no barrier at its end, and the other outside that construct.
    fn missing_barrier(&self) -> Option<String> {
        let [one, other] = self.sides;
        let mut orders = [(one, other), (other, one)];
        orders.sort_by_key(|(side, _)| side.line());
        let open_ended = orders.into_iter().find_map(|(inside, outside)| {
            let is_left = |construct: &&Construct| !outside.constructs().any(|other| other == *construct);
            let mut left = inside.constructs().take_while(|construct| !construct.starts_threads()).filter(is_left);
            left.find(|construct| construct.has_nowait() || construct.is("master") || construct.is("masked"))
        })?;
        let (line, barrier) = (open_ended.lines.start(), self.directive("barrier"));
        Some(match open_ended.has_nowait() {
            true => format!("remove `nowait` from the construct at line {line}, or put a {barrier} between the two"),
            false => format!("the construct at line {line} has no barrier: put a {barrier} between the two"),
        })
    }

    fn of_variable(&self) -> Option<String> {
        let Some(mention) = self.memory.mention.as_ref() else { return self.of_only_scalar() };
        if mention.role == Role::Called {
            let critical = self.directive("critical");
            return Some(format!(
                "give each thread its own `{}`, or make the calls in one {critical} section",
                mention.path
            ));
        }
        if let Some(fix) = self.sides[0].region().and_then(|region| self.in_construct(mention, region)) {
            return Some(fix);
        }
        let is_named = self.memory.variable.as_ref() == Some(&mention.root);
        let own_copy =
            (self.memory.is_static && is_named).then(|| self.directive(&format!("threadprivate({})", mention.root)));
        let atomic = self.directive("atomic");
        match (mention.role, own_copy) {
            (Role::Updated(_), Some(own_copy)) => {
                Some(format!("put {atomic} before the update; or declare {own_copy}, if each thread needs its own"))
            }
            (Role::Updated(_), None) => Some(format!("put {atomic} before the update")),
            (_, own_copy) => {
                Some(format!("all threads share a static variable: declare {}, or make it local", own_copy?))
            }
        }
    }

    /// For a store that an optimiser has moved away from its statement.
    fn of_only_scalar(&self) -> Option<String> {
        let mut scalars = self.sides[0].shared_scalars();
        scalars.retain(|mention| self.memory.variable.as_ref().is_none_or(|name| *name == mention.root));
        let [only] = scalars[..] else { return None };
        let fix = self.in_construct(only, self.sides[0].region()?).filter(|_| self.memory.origin.is_none())?;
        Some(match self.memory.variable {
            Some(_) => fix,
            None => format!("if it is `{}`, the one shared scalar that the region writes: {fix}", only.root),
        })
    }

    /// `construct` is the one that makes the threads or tasks.
    fn in_construct(&self, mention: &Mention, construct: &Construct) -> Option<String> {
        let outline: &Outline = self.sides[0].outline.as_ref()?;
        let uses: Vec<&Mention> = outline.mentions_in(construct).filter(|other| other.path == mention.path).collect();
        let is_in_loop = self.sides[0].constructs().any(Construct::is_loop);
        let (name, line, atomic) = (&mention.root, construct.lines.start(), self.directive("atomic"));
        // Each update `x = x + 1` also mentions the variable as read.
        let is_updated_there =
            |one: &&Mention| uses.iter().any(|other| other.lines == one.lines && other.role == mention.role);
        // In `out[n++]` its value is used, which no reduction provides.
        let is_subscript = outline.mentions_in(construct).any(|other| mentions(&other.subscripts, name));
        let is_only_updated = uses.iter().all(is_updated_there) && !is_subscript;
        if !mention.subscripts.is_empty() && self.sides[1].has_other_element(mention) {
            return Some(match is_in_loop {
                true => format!(
                    "a loop-carried dependence: one iteration uses an element of `{name}` that another writes; \
                     write to a second array, or keep this loop serial"
                ),
                false => format!("put a {} between the write and the other access", self.directive("barrier")),
            });
        }
        let first = uses.first()?;
        let is_variable = mention.is_whole();
        Some(match (first.role, mention.role) {
            (Role::Assigned, _) if is_variable && is_in_loop && uses.iter().all(|one| one.role == Role::Assigned) => {
                format!(
                    "add `lastprivate({name})` at line {line}, or `private({name})` if its last value is not needed"
                )
            }
            (Role::Assigned, _) if is_variable && !is_in_loop => format!(
                "add `private({name})` at line {line}; or, if `{name}` is meant for other threads, put a {} behind the write",
                self.directive("barrier")
            ),
            (Role::Assigned, _) if is_variable => {
                format!("add `private({name})` at line {line}: each thread sets `{name}` before it uses it")
            }
            (_, Role::Updated(Some(operator))) if is_variable && is_only_updated => {
                let alternative = if operator.len() == 1 { atomic } else { self.directive("critical") };
                format!("add `reduction({operator}:{name})` at line {line}, or put {alternative} before the update")
            }
            (_, Role::Updated(Some(operator))) if is_only_updated && operator.len() == 1 => {
                format!("put {atomic} before the update")
            }
            (Role::Assigned, _) if mention.path == *name && uses.iter().any(|one| one.role == Role::Read) => {
                format!("threads use the same elements of `{name}`: if it is scratch space, give each its own")
            }
            (Role::Read, Role::Assigned) if is_variable && first.is_in_condition => {
                format!(
                    "add `reduction(max:{name})` or `min` at line {line} if it is one; else make test and update one {} section",
                    self.directive("critical")
                )
            }
            _ if is_variable && is_in_loop => format!(
                "a loop-carried dependence: each iteration uses the `{name}` that the one before left; \
                 compute it from the loop's counter, or keep this loop serial"
            ),
            _ => return None,
        })
    }
}
