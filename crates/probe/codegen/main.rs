//! Writes the probe's wrappers from the description of the API.

mod checks;
mod roles;
mod stage;
mod tool;
mod words;

use std::fmt::Write;
use std::path::PathBuf;

use mpi_api::{Parameter, Procedure};
use roles::Role;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let procedures: Vec<Procedure> = mpi_api::procedures().collect();
    let mut wrappers = String::new();
    let mut table = format!("pub static PROCEDURES: [Procedure; {}] = [\n", procedures.len());
    for (index, procedure) in procedures.iter().enumerate() {
        let (name, nesting) = (procedure.name, roles::nesting(procedure));
        writeln!(table, "Procedure::new(b\"P{name}\\0\", Nesting::{nesting}),")?;
        // Bindings and other tools call the profiling name, so both are wrapped.
        for (profiling, prefix) in ["", "P"].into_iter().enumerate() {
            wrappers += &wrapper(procedure, prefix, 2 * index + profiling);
        }
    }
    writeln!(table, "];\npub const COUNT: usize = {};", procedures.len())?;
    let folder = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(folder.join("wrappers.rs"), wrappers)?;
    std::fs::write(folder.join("specs.rs"), checks::tables(&procedures))?;
    std::fs::write(folder.join("substitutes.rs"), stage::substitutes(&procedures))?;
    std::fs::write(folder.join("procedures.rs"), table)?;
    // `stacks::hide_unbacked_exports` reads the System V table.
    println!("cargo::rustc-link-arg-cdylib=-Wl,--hash-style=both");
    println!("cargo::rerun-if-changed=codegen");
    Ok(())
}

/// Handles pass as machine words, so that one wrapper serves every ABI.
fn rust_type(c_type: &str) -> &'static str {
    match c_type.trim_start_matches("const ") {
        "int" | "MPI_Fint" | "MPI_T_cb_safety" => "i32",
        "MPI_Count" | "MPI_Offset" => "i64",
        "double" => "f64",
        _ => "usize",
    }
}

/// A parameter's names and types in Rust. `...` stands for the words that travel in registers.
fn rust_parameters(parameter: &Parameter) -> Vec<(String, &'static str)> {
    match parameter.c_type {
        "..." => (0..5).map(|word| (format!("word{word}"), "usize")).collect(),
        c_type => vec![(format!("r#{}", parameter.name), rust_type(c_type))],
    }
}

fn wrapper(procedure: &Procedure, prefix: &str, entry: usize) -> String {
    let parameters: Vec<_> = procedure.parameters.iter().flat_map(rust_parameters).collect();
    let as_i64 = |(name, rust_type): &(String, &str)| {
        format!("{name}{} as i64", if *rust_type == "usize" { " as isize" } else { "" })
    };
    let words = parameters.iter().map(as_i64).collect::<Vec<_>>().join(", ");
    let (parameters, bindings) = words::spread(procedure, parameters);
    let list = |item: &dyn Fn(&str, &str) -> String| {
        parameters.iter().map(|(name, rust_type)| item(name, rust_type)).collect::<Vec<_>>().join(", ")
    };
    let returns = rust_type(procedure.returns);
    let next_type = format!("unsafe extern \"C-unwind\" fn({}) -> {returns}", list(&|_, rust_type| rust_type.into()));
    let forward = |hook: &str| {
        let substituted = |name: &str| hook.contains(&format!("Statuses::new({}", name.trim_start_matches("r#")));
        let arguments = list(&|name, _| if substituted(name) { "hook.statuses.address()".into() } else { name.into() });
        format!("transmute::<*const (), {next_type}>(next)({arguments})")
    };
    let checked = |hook: &str| match checks::OWN_PATHS.contains(&procedure.name) {
        true => {
            format!("check::intercept_known::<{}, _, _>(entry, frame_pointer(), &mut {hook}, &[{words}])", entry / 2)
        }
        false => format!("check::intercept(entry, frame_pointer(), &mut {hook}, &[{words}])"),
    };
    let intercept = |hook: &str| {
        format!(
            "if check::may_check() {{ {} }}\n\
             else {{ intercept(entry, frame_pointer(), &mut {hook}, &move |hook| {}) }}",
            checked(hook),
            forward(hook)
        )
    };
    let body = match roles::role(procedure) {
        Role::Conversion => forward(""),
        Role::Query => match tool::arguments(procedure) {
            Some(usage) => format!("usage::intercept(entry, frame_pointer(), {usage}, &|| {})", forward("")),
            None => format!("query(entry, frame_pointer(), &|| {})", forward("")),
        },
        Role::Hot(hook) => {
            let inlined = |test: &str, standing: &str| {
                let call = format!(
                    "intercept_usual(thread, Standing::{standing}, entry, frame_pointer(), &mut {hook}, |hook| {})",
                    forward(&hook)
                );
                format!("if let Some(thread) = Thread::{test}() {{ {call} }} else ")
            };
            let traced = roles::is_hot_in_trace(procedure).then(|| inlined("usual_in_trace", "Traced"));
            inlined("usual", "Counted") + &traced.unwrap_or_default() + &intercept(&hook)
        }
        Role::Plain(hook) => intercept(&hook),
        Role::Start(hook) => format!("lifecycle::start(); {}", intercept(&hook)),
    };
    format!(
        "#[unsafe(no_mangle)]\npub unsafe extern \"C-unwind\" fn {prefix}{name}({declared}) -> {returns} {{\n\
         let entry = Entry({entry}); let next = entry.next(); {bindings}\n\
         // SAFETY: the caller keeps MPI's rules for these arguments, and `next` has this signature.\n\
         unsafe {{ {body} }}\n}}\n",
        name = procedure.name,
        declared = list(&|name, rust_type| format!("{name}: {rust_type}")),
    )
}
