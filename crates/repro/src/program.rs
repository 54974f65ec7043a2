//! The C file around the recorded calls.

use std::fmt::Write;

use record::ThreadLevel;

use crate::translate::Demands;

/// Parts are separated by empty lines. The first line of each is the name by which the rest of the file uses it.
const SUPPORT: &str = include_str!("support.txt");
const COMMENT_COLUMNS: usize = 110;

pub struct Program<'a> {
    pub ranks: usize,
    pub thread_level: ThreadLevel,
    pub demands: &'a Demands,
    pub caveats: &'a [String],
    pub tables: &'a str,
    pub recorded: &'a str,
    /// Empty if the job had finished.
    pub ending: &'a str,
}

fn mentions(text: &str, name: &str) -> bool {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    text.match_indices(name).any(|(at, _)| !text[..at].ends_with(is_word))
}

fn comment(paragraphs: &[String]) -> String {
    let mut text = String::from("/*");
    for (index, paragraph) in paragraphs.iter().enumerate() {
        let mut line = String::from(if index == 0 { "" } else { " *\n *" });
        for word in paragraph.replace("*/", "* /").replace("/*", "/ *").split(' ') {
            if line.len() + word.len() > COMMENT_COLUMNS {
                let _ = writeln!(text, "{}", std::mem::replace(&mut line, " *".into()));
            }
            let _ = write!(line, " {word}");
        }
        let _ = writeln!(text, "{line}");
    }
    text + " */\n"
}

impl Program<'_> {
    pub fn text(&self) -> String {
        let Self { ranks, demands, tables, recorded, ending, .. } = *self;
        let mut functions = format!("static void recorded_calls(void) {{\n{recorded}}}\n\n");
        if !ending.is_empty() {
            functions +=
                "/* The recording ends here. This completes what it had begun, so that a sound run can end. */\n";
            let _ = write!(functions, "static void complete_the_rest(void) {{\n{ending}}}\n\n");
        }
        functions += &self.main();
        let mut support = Vec::new();
        for (name, part) in SUPPORT.rsplit("\n\n").filter_map(|part| part.split_once('\n')) {
            if mentions(&functions, name) || support.iter().any(|later: &&str| mentions(later, name)) {
                support.push(part.trim_end());
            }
        }
        support.reverse();

        let introduction = format!(
            "The MPI communication of a recorded job, with zeros for its data. Written by `mpiscope repro`. \
             Build it with `mpicc -o repro FILE`, and run it with `mpirun -n {ranks} ./repro`."
        );
        let mut text = comment(&[&[introduction], self.caveats].concat());
        text += "#include <mpi.h>\n#include <stdio.h>\n#include <stdlib.h>\n\n";
        let _ = writeln!(text, "#define RANKS {ranks}\n#define LARGEST {} /* bytes */", demands.largest.max(1));
        for (name, count) in [("REQUESTS", demands.requests), ("COMMUNICATORS", demands.communicators)] {
            text.extend(
                (count > 0 || mentions(&support.concat(), name)).then(|| format!("#define {name} {}\n", count.max(1))),
            );
        }
        let _ = write!(text, "\nstatic int rank;\nstatic char *out, *in;\n{tables}\n{}\n\n", support.join("\n\n"));
        text + &functions
    }

    fn main(&self) -> String {
        let mut text = String::from("int main(int argc, char **argv) {\n    int size;\n");
        text += &match self.thread_level {
            ThreadLevel::Single => "    MPI_Init(&argc, &argv);\n".into(),
            level => {
                let level = format!("{level:?}").to_uppercase();
                format!("    int provided;\n    MPI_Init_thread(&argc, &argv, MPI_THREAD_{level}, &provided);\n")
            }
        };
        text += r#"    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != RANKS) {
        fprintf(stderr, "this needs %d ranks\n", RANKS);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    out = zeros(LARGEST);
    in = zeros(LARGEST);
"#;
        if self.demands.requests > 0 {
            text += "    for (int i = 0; i < REQUESTS; i++) req[i] = MPI_REQUEST_NULL;\n";
        }
        if let buffered @ 1.. = self.demands.buffered.min(i32::MAX as u64) {
            let _ = writeln!(text, "    MPI_Buffer_attach(zeros({buffered}), {buffered});");
        }
        text += "    recorded_calls();\n";
        text += if self.ending.is_empty() { "" } else { "    complete_the_rest();\n" };
        text + "    MPI_Finalize();\n    if (rank == 0) puts(\"passed\");\n    return 0;\n}\n"
    }
}
