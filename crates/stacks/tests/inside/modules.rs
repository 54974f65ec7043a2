use std::ffi::CString;
use std::fs;
use std::process::Command;

use mpiscope_stacks::{ModuleTable, loaded_module_paths};
use record::Frame;
use symbols::Symbolizer;
use tempfile::TempDir;

use crate::support::run;

#[test]
fn modules_follow_loading_unloading_and_replacement() {
    let folder = TempDir::new().unwrap();
    let mut table = ModuleTable::default();
    let mut name_at = |address| {
        let frame = table.frame(address)?;
        Symbolizer::default().name(table.modules(), &frame).function
    };
    for (name, build_id, is_replaced) in [("first", "sha1", false), ("second", "none", false), ("third", "none", true)]
    {
        let (source, library) = (folder.path().join("plugin.c"), folder.path().join("a plugin.so"));
        fs::write(&source, format!("void {name}(void) {{}}")).unwrap();
        let mut compiler = Command::new("cc");
        run(compiler.args(["-shared", &format!("-Wl,--build-id={build_id}")]).arg(source).arg("-o").arg(&library));
        let (path, symbol) = (CString::new(library.to_str().unwrap()).unwrap(), CString::new(name).unwrap());
        // SAFETY: the library has one empty function, which is never called.
        let (handle, address) = unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            (handle, libc::dlsym(handle, symbol.as_ptr()) as usize)
        };
        assert!(loaded_module_paths().contains(&path));
        if is_replaced {
            fs::remove_file(&library).unwrap();
            run(&mut compiler);
        }
        assert_eq!(name_at(address).as_deref(), (!is_replaced).then_some(name));
        // SAFETY: nothing of it is in use.
        unsafe { libc::dlclose(handle) };
        assert_eq!(name_at(address), None);
    }
    assert_eq!(table.modules().len(), 3);
}

#[test]
fn the_main_program_has_its_absolute_path() {
    let mut table = ModuleTable::default();
    assert!(matches!(table.frame(run as fn(_) as usize), Some(Frame::Native { module: 0, .. })));
    assert_eq!(table.modules()[0].path, std::env::current_exe().unwrap().to_str().unwrap());
    assert_eq!(loaded_module_paths()[0].as_c_str(), c"");
}
