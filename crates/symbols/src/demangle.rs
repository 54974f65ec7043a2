//! Symbols to the names that the programmer wrote.

use cpp_demangle::DemangleOptions;

/// Beyond this many bytes, a C++ name loses its template arguments.
const LONGEST_NAME: usize = 100;

/// What compilers append to the copies and parts that they make of a function.
const CLONE_SUFFIXES: [&str; 13] = [
    "cold",
    "constprop",
    "isra",
    "part",
    "lto_priv",
    "localalias",
    "llvm",
    "__uniq",
    "specialized",
    "_omp_fn",
    "_omp_cpyfn",
    "omp_outlined",
    "omp_outlined_debug__",
];

/// `is_fortran` allows for the spellings that a C function could have as well.
pub fn demangle(symbol: &str, is_fortran: bool) -> String {
    let symbol = original(symbol);
    let rust = || rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    let mangled =
        if symbol.starts_with("_Z") || symbol.starts_with("_R") { rust().or_else(|| cpp(symbol)) } else { None };
    mangled.or_else(|| fortran(symbol, is_fortran)).unwrap_or_else(|| symbol.to_owned())
}

fn original(mut symbol: &str) -> &str {
    while let Some((rest, suffix)) = symbol.rsplit_once('.')
        && !rest.is_empty()
        && (CLONE_SUFFIXES.contains(&suffix) || suffix.parse::<u128>().is_ok())
    {
        symbol = rest;
    }
    symbol
}

fn cpp(symbol: &str) -> Option<String> {
    let options = DemangleOptions::new().no_params().no_return_type();
    let name = cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()?;
    let name = name.replace("[abi:cxx11]", "").replace("std::__cxx11::", "std::");
    Some(if name.len() > LONGEST_NAME { without_template_arguments(&name).unwrap_or(name) } else { name })
}

/// `None` if the brackets do not pair up, as with `operator<`.
fn without_template_arguments(name: &str) -> Option<String> {
    let (mut short, mut depth) = (String::new(), 0_usize);
    for character in name.chars() {
        match (character, depth) {
            ('<', 0) => short.push_str("<...>"),
            (_, 0) => short.push(character),
            _ => {}
        }
        depth = (depth + usize::from(character == '<')).checked_sub(usize::from(character == '>'))?;
    }
    (depth == 0).then_some(short)
}

fn fortran(symbol: &str, is_fortran: bool) -> Option<String> {
    let is_lower_case = |name: &str| !name.contains(char::is_uppercase);
    if matches!(symbol, "MAIN__" | "_QQmain") {
        return Some("main program".to_owned());
    }
    // GNU. A submodule follows its module after a dot.
    if let Some((module, procedure)) = symbol.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_")) {
        return is_lower_case(module).then(|| format!("{}::{procedure}", module.replace('.', "::")));
    }
    // LLVM puts a capital before each scope.
    if let Some(scopes) = symbol.strip_prefix("_Q").and_then(|rest| rest.strip_prefix(['M', 'F', 'P'])) {
        let names: Vec<_> = scopes.split(['M', 'S', 'F', 'P']).filter(|name| !name.is_empty()).collect();
        return Some(names.join("::")).filter(|name| !name.is_empty() && is_lower_case(name));
    }
    // Intel's module and internal procedures, and everybody's external ones.
    let name = symbol.strip_suffix('_').filter(|name| is_fortran && name.starts_with(char::is_lowercase))?;
    Some(name.replacen("_mp_", "::", 1).replacen("_IP_", "::", 1)).filter(|name| is_lower_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_tell_their_language() {
        for (symbol, name) in [
            ("solve", "solve"),
            ("solve.constprop.0.isra.0.cold", "solve"),
            ("solve._omp_fn.12", "solve"),
            (".omp_outlined.", ".omp_outlined."),
            ("_ZN4grid4Halo8exchangeEiRKd", "grid::Halo::exchange"),
            ("_ZN4grid4Halo8exchangeEiRKd.part.0", "grid::Halo::exchange"),
            ("_Z3sumIdET_PKS0_m", "sum<double>"),
            ("_Z4nameB5cxx11v", "name"),
            (
                "_ZNSt8_Rb_treeIiSt4pairIKiiESt10_Select1stIS2_ESt4lessIiESaIS2_EE8_M_eraseEPSt13_Rb_tree_nodeIS2_E",
                "std::_Rb_tree<...>::_M_erase",
            ),
            ("_ZN6solver4step17h0123456789abcdefE", "solver::step"),
            ("_RNvCs1234_6solver4step", "solver::step"),
            ("_Zebra", "_Zebra"),
            ("__halo_MOD_exchange", "halo::exchange"),
            ("__halo.impl_MOD_pack._omp_fn.0", "halo::impl::pack"),
            ("_QMhaloPexchange", "halo::exchange"),
            ("_QPsolve", "solve"),
            ("MAIN__", "main program"),
            ("MAIN__._omp_fn.0", "main program"),
        ] {
            assert_eq!(demangle(symbol, false), name);
            assert_eq!(demangle(symbol, true), name);
        }
    }

    #[test]
    fn names_that_a_c_function_could_have() {
        for (symbol, name) in [("dgemm_", "dgemm"), ("halo_mp_exchange_", "halo::exchange"), ("Cblacs_", "Cblacs_")] {
            assert_eq!(demangle(symbol, true), name);
            assert_eq!(demangle(symbol, false), symbol);
        }
    }
}
