//! Builds the test programs as shared objects, and loads them.

use std::ffi::CString;
use std::path::Path;
use std::process::Command;

use mpiscope_rewriter::Module;

use crate::modules;

pub const LEVELS: [&str; 3] = ["-O0", "-O2", "-O3 -march=native"];

/// It stays loaded.
pub struct Library {
    handle: usize,
    /// How it has been built.
    pub command: String,
}

impl Library {
    /// `command` is a compiler with its options, and `source` a path, or a name in `programs`.
    pub fn build(command: &str, source: impl AsRef<Path>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let library = folder.path().join("program.so");
        let mut words = command.split(' ');
        let mut compiler = Command::new(words.next().unwrap());
        compiler.args(words).args(["-shared", "-fPIC", "-o"]).arg(&library).current_dir(&folder);
        compiler.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(source));
        assert!(compiler.status().unwrap().success(), "{compiler:?}");
        let path = CString::new(library.to_str().unwrap()).unwrap();
        // SAFETY: the programs have no constructors of their own.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
        assert!(!handle.is_null());
        Self { handle: handle as usize, command: command.to_owned() }
    }

    pub fn assemble(code: &str) -> Self {
        let file = tempfile::Builder::new().suffix(".s").tempfile().unwrap();
        std::fs::write(&file, format!(".intel_syntax noprefix\n.section .note.GNU-stack\n.text\n{code}")).unwrap();
        Self::build("gcc", &file)
    }

    /// With each compiler at each level.
    pub fn builds(compilers: &[&str], source: &str) -> Vec<Self> {
        let commands = compilers.iter().flat_map(|compiler| LEVELS.map(|level| format!("{compiler} {level}")));
        commands.map(|command| Self::build(&command, source)).collect()
    }

    pub fn symbol(&self, name: &str) -> usize {
        // SAFETY: the library is loaded.
        let address = unsafe { libc::dlsym(self.handle as *mut _, CString::new(name).unwrap().as_ptr()) };
        assert!(!address.is_null(), "{name}");
        address as usize
    }

    pub fn module(&self, symbol: &str) -> Module {
        modules::around(self.symbol(symbol)).unwrap().0
    }
}

/// All functions of the programs take up to four words, and return one.
pub fn call(function: usize, arguments: &[usize]) -> usize {
    let argument = |index| arguments.get(index).copied().unwrap_or(0);
    // SAFETY: each test passes what its function expects.
    let function: extern "C-unwind" fn(usize, usize, usize, usize) -> usize = unsafe { std::mem::transmute(function) };
    function(argument(0), argument(1), argument(2), argument(3))
}
