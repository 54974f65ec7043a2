//! On 32-bit Arm an `MPI_Offset` or `MPI_Count` is one word in Open MPI, and an aligned pair in MPICH.
//! That moves every later argument, so such a wrapper takes and forwards plain words: those of the
//! longer form, which cover the shorter.

use mpi_api::Procedure;

type Parameters = Vec<(String, &'static str)>;

/// The wrapper's parameters, and the statements that give the standard's names their values.
pub fn spread(procedure: &Procedure, parameters: Parameters) -> (Parameters, String) {
    let is_32_bit = std::env::var("CARGO_CFG_TARGET_POINTER_WIDTH").is_ok_and(|width| width == "32");
    // No Open MPI for 32 bits has the large-count forms.
    if !is_32_bit || procedure.name.ends_with("_c") || parameters.iter().all(|&(_, rust_type)| rust_type != "i64") {
        return (parameters, String::new());
    }
    let mut bindings = "let long = crate::library::counts_are_long();".to_owned();
    let mut words = 0_usize;
    for (position, (name, rust_type)) in parameters.iter().enumerate() {
        bindings += &if *rust_type == "i64" {
            words = words.next_multiple_of(2) + 2;
            let pair = format!("(word{} as i64) << 32 | word{} as i64", words - 1, words - 2);
            format!("let {name} = if long {{ {pair} }} else {{ word{position} as isize as i64 }};")
        } else {
            words += 1;
            let cast = if *rust_type == "usize" { "" } else { " as i32" };
            let (long, short) = (format!("word{}", words - 1), format!("word{position}"));
            let word = if long == short { long } else { format!("if long {{ {long} }} else {{ {short} }}") };
            format!("let {name} = {word}{cast};")
        };
    }
    ((0..words).map(|word| (format!("word{word}"), "usize")).collect(), bindings)
}
