//! A Fortran call that lacks its last argument. No rank can see that, so it is read from the source.

use finding::{Finding, Severity};
use model::Rank;
use record::{Frame, Process, SiteId};

use super::Explanation;
use crate::scene::{Scene, groups};

pub const EXPLANATION: Explanation = Explanation {
    code: "missing-ierror",
    title: "a Fortran call lacks its ierror argument",
    text: "\
With `mpif.h` and `use mpi`, every MPI subroutine ends with an integer for its error code. Where the compiler has
no interface it lets a call without one pass: `call MPI_Barrier(MPI_COMM_WORLD)`. MPI then stores the code
through whatever a register or the stack holds, which crashes the rank or silently zeroes some variable.

Add the argument, or `use mpi_f08`, where it is optional and the compiler checks the others. mpiscope reads the
call in the source file, so that must be at hand and no newer than the program, which must be built with `-g`.",
};

/// The arguments of the one call to a procedure in a statement.
fn arguments<'a>(statement: &'a str, procedure: &str) -> Option<Vec<&'a str>> {
    let lower = statement.to_ascii_lowercase();
    let [(start, _)] = lower.match_indices(procedure).collect::<Vec<_>>()[..] else { return None };
    let rest = statement[start + procedure.len()..].trim_start_matches([' ', '\t', '&']);
    lower[..start].trim_end().strip_suffix("call")?;
    let Some(list) = rest.strip_prefix('(') else { return rest.is_empty().then(Vec::new) };
    let (mut found, mut begun, mut depth, mut quote) = (Vec::new(), 0, 0, None);
    for (at, character) in list.char_indices() {
        match (quote, character) {
            (Some(open), _) => quote = quote.filter(|_| character != open),
            (_, '\'' | '"') => quote = Some(character),
            (_, '#') => return None,
            (_, '(' | '[') => depth += 1,
            (_, ')' | ']') if depth > 0 => depth -= 1,
            (_, ',' | ')') if depth == 0 => {
                found.push(list[std::mem::replace(&mut begun, at + 1)..at].trim_matches([' ', '\t', '&']));
                if character == ')' {
                    found.retain(|argument| !argument.is_empty());
                    return Some(found);
                }
            }
            _ => {}
        }
    }
    None
}

/// How many arguments a procedure has in Fortran, before `ierror`.
fn wanted(procedure: &str) -> Option<usize> {
    let parameters =
        mpi_api::procedures().find(|known| known.name == procedure && procedure != "MPI_Pcontrol")?.parameters;
    Some(parameters.iter().filter(|parameter| !parameter.meaning.starts_with("ARGUMENT_")).count())
}

fn lacks_ierror(scene: &Scene, process: &Process, site: SiteId) -> Option<bool> {
    let (procedure, symbols) = (model::procedure(process, site), scene.symbols);
    let frame @ Frame::Native { module, .. } = super::caller(process, site)? else { return None };
    let name = procedure.to_ascii_lowercase();
    let imports = symbols.fortran_mpi_imports(process.code.modules.get(*module as usize)?);
    let forms: Vec<&str> = imports.iter().filter_map(|import| import.strip_prefix(&name)).collect();
    if !forms.contains(&"_") || forms.iter().any(|form| form.starts_with("_f08")) {
        return None;
    }
    let line = symbols.resolve(&process.code.modules, frame).swap_remove(0);
    let statement = symbols.statement(&line)?;
    let given = arguments(&statement, &name)?;
    let is_preprocessed = line.file?.rsplit('.').next()?.starts_with('F');
    let may_be_macro = |word: &&str| {
        word.starts_with(char::is_uppercase) && !word.starts_with("MPI_") && !word.contains(char::is_lowercase)
    };
    Some(given.len() == wanted(procedure)? && !(is_preprocessed && given.iter().any(may_be_macro)))
}

pub fn findings(scene: &Scene) -> Vec<Finding> {
    let sites = scene.job.known().flat_map(|(rank, process)| {
        (0..).zip(&process.code.sites).map(move |(site, known)| (rank, process, site, known))
    });
    let by_line = groups(sites, |&(_, process, _, known)| match known.frames.first() {
        Some(Frame::Native { module, address }) => Some((
            process.code.modules.get(*module as usize).map(|module| module.path.as_str()),
            *address,
            known.procedure.as_str(),
        )),
        _ => None,
    });
    let finding = |all: Vec<(Rank, &Process, SiteId, _)>| {
        let (_, process, site, _) = all[0];
        lacks_ierror(scene, process, site)?.then_some(())?;
        let ranks: Vec<Rank> = all.iter().map(|&(rank, ..)| rank).collect();
        let message =
            format!("{} is called without `ierror`, so MPI writes to a stray address", model::procedure(process, site));
        let mut finding = EXPLANATION.finding(Severity::Error, &ranks, message);
        finding.places.push(scene.place(ranks, process, site, "its last argument is missing".into()));
        Some(finding)
    };
    by_line.into_iter().filter_map(finding).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_counted_at_their_own_depth() {
        let count = |statement| arguments(statement, "mpi_send").map(|all| all.len());
        assert_eq!(count("if (a(1, 2) > 0) CALL MPI_Send(x(1, :), [1, 2], & 'a,)', n)"), Some(4));
        assert_eq!((count("call mpi_send"), count("call mpi_send()")), (Some(0), Some(0)));
        for unsure in ["call mpi_send(a, b", "call my_mpi_send(a)", "call mpi_sendrecv(a)", "call mpi_send(a, #if X b)"]
        {
            assert_eq!(count(unsure), None, "{unsure}");
        }
        assert_eq!((wanted("MPI_Init"), wanted("MPI_Send")), (Some(0), Some(6)));
    }
}
