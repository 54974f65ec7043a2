//! A library's variables for a terminal: a line each, or all that is known.

use finding::{counted, printable};
use record::variables::{Catalog, Category, Variable};

/// One long entry does not widen its column beyond this.
const WIDEST_COLUMN: usize = 48;
const LONGEST_SUMMARY: usize = 70;

fn one_line(text: &str) -> String {
    printable(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn summary(description: &str) -> String {
    let text = one_line(description);
    match text.char_indices().nth(LONGEST_SUMMARY) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

fn table<const N: usize>(heading: [&str; N], mut rows: Vec<[String; N]>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    rows.sort();
    rows.insert(0, heading.map(String::from));
    let width = |column: usize| {
        let mut widths: Vec<usize> = rows.iter().map(|row| row[column].chars().count()).collect();
        widths.sort_unstable();
        widths[widths.len() * 19 / 20].clamp(heading[column].len(), WIDEST_COLUMN)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells: String =
            row.iter().zip(widths).map(|(cell, width)| format!("{:width$}  ", printable(cell))).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect::<String>() + "\n"
}

fn datatype(variable: &Variable) -> String {
    variable.datatype.trim_start_matches("MPI_").to_lowercase()
}

fn members(category: &Category) -> [(&'static str, &[String]); 3] {
    [
        ("control variables", &category.control_variables),
        ("performance variables", &category.performance_variables),
        ("categories", &category.categories),
    ]
}

pub fn list(catalog: &Catalog) -> String {
    let control = catalog.control_variables.iter().map(|it| {
        let value = it.value.clone().unwrap_or("-".into());
        [it.variable.name.clone(), value, datatype(&it.variable), it.scope.clone(), summary(&it.variable.description)]
    });
    let performance = catalog.performance_variables.iter().map(|it| {
        let Variable { name, binding, description, .. } = &it.variable;
        [name.clone(), it.class.clone(), datatype(&it.variable), binding.clone(), summary(description)]
    });
    let categories = catalog.categories.iter().map(|it| {
        let size: usize = members(it).iter().map(|(_, names)| names.len()).sum();
        [it.name.clone(), size.to_string(), summary(&it.description)]
    });
    let total = format!(
        "{}: {}, {}, {} {}; --describe NAME tells more",
        printable(&catalog.library),
        counted(control.len() as u64, "control variable"),
        counted(performance.len() as u64, "performance variable"),
        categories.len(),
        if categories.len() == 1 { "category" } else { "categories" },
    );
    [
        table(["control variable", "value", "type", "scope", "description"], control.collect()),
        table(["performance variable", "class", "type", "bound to", "description"], performance.collect()),
        table(["category", "members", "description"], categories.collect()),
        total,
    ]
    .concat()
}

fn entry(title: String, facts: Vec<(&str, String)>, description: &str) -> String {
    let facts = facts.into_iter().filter(|(_, text)| !text.is_empty());
    let facts = facts.map(|(label, text)| format!("  {:24}{}\n", format!("{label}:"), printable(&text)));
    let description = description.lines().map(|line| format!("  {}\n", printable(&line.replace('\t', " "))));
    [printable(&title) + "\n"].into_iter().chain(description).chain(facts).collect()
}

fn common_facts(variable: &Variable) -> Vec<(&'static str, String)> {
    let items: Vec<String> = variable.enumeration.iter().map(|(value, name)| format!("{name} ({value})")).collect();
    vec![
        ("type", variable.datatype.clone()),
        ("values", items.join(", ")),
        ("bound to", variable.binding.clone()),
        ("verbosity", variable.verbosity.clone()),
        ("index", variable.index.to_string()),
    ]
}

pub fn descriptions(catalog: &Catalog) -> String {
    let control = catalog.control_variables.iter().map(|it| {
        let writing = if it.is_writable() { "--cvar can try to set it" } else { "--cvar cannot set it" };
        let own = vec![("value", it.value.clone().unwrap_or_default()), ("scope", format!("{}; {writing}", it.scope))];
        let title = format!("{}: a control variable of {}", it.variable.name, catalog.library);
        entry(title, [own, common_facts(&it.variable)].concat(), &it.variable.description)
    });
    let performance = catalog.performance_variables.iter().map(|it| {
        let traits = [(it.readonly, "read-only"), (it.continuous, "continuous"), (it.atomic, "atomic")];
        let traits: Vec<&str> = traits.into_iter().filter_map(|(holds, word)| holds.then_some(word)).collect();
        let own = vec![("class", it.class.clone()), ("properties", traits.join(", "))];
        let title = format!("{}: a performance variable of {}", it.variable.name, catalog.library);
        entry(title, [own, common_facts(&it.variable)].concat(), &it.variable.description)
    });
    let categories = catalog.categories.iter().map(|it| {
        let facts = members(it).map(|(label, names)| (label, names.join(", "))).into();
        entry(format!("{}: a category of {}", it.name, catalog.library), facts, &it.description)
    });
    control.chain(performance).chain(categories).collect::<Vec<_>>().join("\n")
}
