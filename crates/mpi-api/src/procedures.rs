//! MPI's C procedures and the meaning of their parameters.

#[derive(Clone, Debug)]
pub struct Procedure {
    /// Such as `MPI_Send` or `MPI_Send_c`.
    pub name: &'static str,
    pub returns: &'static str,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub name: &'static str,
    /// The standard's kind, such as `RANK` or `COMMUNICATOR`.
    pub meaning: &'static str,
    pub direction: Direction,
    pub c_type: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    InOut,
}

/// Every procedure through MPI 5.0, then those that MPI 3.0 removed.
pub fn procedures() -> impl Iterator<Item = Procedure> {
    let lines = include_str!("../procedures.txt").lines().chain(include_str!("../removed.txt").lines());
    lines.filter(|line| !line.starts_with('#')).map(|line| parse(line).expect("a well-formed table"))
}

/// A procedure's name without the large-count suffix: the two forms match each other.
pub fn base_name(name: &str) -> &str {
    name.strip_suffix("_c").unwrap_or(name)
}

fn parse(line: &'static str) -> Option<Procedure> {
    let mut fields = line.split("; ");
    let (name, returns) = (fields.next()?, fields.next()?);
    Some(Procedure { name, returns, parameters: fields.map(parse_parameter).collect::<Option<_>>()? })
}

fn parse_parameter(field: &'static str) -> Option<Parameter> {
    let mut words = field.splitn(4, ' ');
    let (name, meaning) = (words.next()?, words.next()?);
    let direction = match words.next()? {
        "in" => Direction::In,
        "out" => Direction::Out,
        "inout" => Direction::InOut,
        _ => return None,
    };
    Some(Parameter { name, meaning, direction, c_type: words.next()? })
}

impl Procedure {
    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_count_forms_widen_their_counts() {
        let count = |name| procedures().find(|p| p.name == name).unwrap().parameter("count").unwrap().c_type;
        assert_eq!((count("MPI_Send"), count("MPI_Send_c")), ("int", "MPI_Count"));
    }
}
