//! Finds debugging information that lies outside the file it describes, in the places where GDB looks.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use crate::elf::Elf;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// The file that `objcopy --only-keep-debug` made of `binary`.
pub fn separate(binary: &Elf) -> Option<Elf> {
    let build_id = binary.build_id();
    build_id.as_deref().and_then(by_build_id).or_else(|| {
        let link = |file: &object::File| file.gnu_debuglink().ok()?.map(|(name, checksum)| (as_path(name), checksum));
        let (name, checksum) = binary.parsed(link)?;
        let belongs = |candidate: &Elf| {
            // The checksum takes reading the whole file, so a build id decides where there is one.
            let same_build = match (&build_id, candidate.build_id()) {
                (Some(wanted), Some(found)) => *wanted == found,
                _ => candidate.with_bytes(|bytes| Some(crc32fast::hash(bytes))) == Some(checksum),
            };
            same_build && candidate.has_section(".symtab")
        };
        let folder = real_folder(binary)?;
        let mirrored = Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").ok()?);
        let folders = [binary.path.parent()?.to_owned(), folder.join(".debug"), folder, mirrored];
        folders.iter().filter_map(|folder| Elf::open(&folder.join(&name))).find(belongs)
    })
}

/// The file into which `dwz` moved what `dwarf` has in common with others.
pub fn supplement(dwarf: &Elf) -> Option<Elf> {
    let link = |file: &object::File| file.gnu_debugaltlink().ok()?.map(|(name, id)| (as_path(name), id.to_vec()));
    let (name, build_id) = dwarf.parsed(link)?;
    real_folder(dwarf).and_then(|folder| open_build(&folder.join(name), &build_id)).or_else(|| by_build_id(&build_id))
}

fn by_build_id(build_id: &[u8]) -> Option<Elf> {
    let (first, rest) = build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    open_build(Path::new(&format!("{SYSTEM_FOLDER}/.build-id/{first:02x}/{rest}.debug")), build_id)
}

fn open_build(path: &Path, build_id: &[u8]) -> Option<Elf> {
    Elf::open(path).filter(|file| file.build_id().as_deref() == Some(build_id))
}

fn real_folder(file: &Elf) -> Option<PathBuf> {
    Some(file.path.canonicalize().as_ref().unwrap_or(&file.path).parent()?.to_owned())
}

fn as_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
