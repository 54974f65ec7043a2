//! The part of a variable in which a byte lies, as the program would write it.

use std::ops::Range;

use symbols::{Kind, Type, Variable};

use crate::codes::memory::layout::is_hidden;

pub struct Element {
    /// Such as `u[2001]`, `p.count` or `grid(3,7)%mass`.
    pub expression: String,
    pub is_atomic: bool,
}

pub fn of(variable: &Variable) -> Element {
    let mut element = Element { expression: variable.name.clone(), is_atomic: false };
    let mut part = variable.layout.as_ref().map(|layout| (layout, variable.offset));
    while let Some((layout, offset)) = part {
        element.is_atomic |= layout.is_atomic || layout.name.starts_with("atomic<") || layout.name == "atomic_flag";
        part = step(layout, offset, variable.is_fortran).map(|(suffix, inner, offset)| {
            element.expression += &suffix;
            (inner, offset)
        });
    }
    element
}

/// What leads to the next part, that part, and the offset in it. A library's own members are not entered.
fn step(layout: &Type, offset: u64, is_fortran: bool) -> Option<(String, &Type, u64)> {
    match &layout.kind {
        Kind::Array(element) => {
            let size = element.size.filter(|&size| size > 0)?;
            Some((subscripts(&layout.dimensions, offset / size, is_fortran)?, element, offset % size))
        }
        Kind::Record(members) if !layout.name.starts_with("omp_") => {
            let member = members.iter().find(|member| {
                offset.checked_sub(member.offset).zip(member.layout.size).is_some_and(|(at, size)| at < size)
            })?;
            let suffix = match member.name.as_str() {
                // A base class, and the inside of `std::array`.
                "" | "_M_elems" | "__elems_" => String::new(),
                name if is_hidden(name) => return None,
                name => format!("{}{name}", if is_fortran { '%' } else { '.' }),
            };
            Some((suffix, &member.layout, offset - member.offset))
        }
        _ => None,
    }
}

fn subscripts(dimensions: &[Range<i64>], mut index: u64, is_fortran: bool) -> Option<String> {
    dimensions.first()?;
    let next = |dimension: &Range<i64>| {
        let length = dimension.end.abs_diff(dimension.start);
        let subscript = dimension.start.checked_add_unsigned(index.checked_rem(length)?)?;
        index /= length;
        Some(subscript.to_string())
    };
    if is_fortran {
        return Some(format!("({})", dimensions.iter().map(next).collect::<Option<Vec<_>>>()?.join(",")));
    }
    let innermost_first: Vec<String> = dimensions.iter().rev().map(next).collect::<Option<_>>()?;
    Some(innermost_first.iter().rev().map(|subscript| format!("[{subscript}]")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_has_its_order_and_its_first_subscript() {
        assert_eq!(subscripts(&[0..10, 0..100], 203, false).unwrap(), "[2][3]");
        assert_eq!(subscripts(&[1..101, -5..5], 203, true).unwrap(), "(4,-3)");
    }
}
