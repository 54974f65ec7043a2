//! Turns addresses of this process into places in files, which other processes can resolve.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use record::{Frame, Module};

use crate::images::{Image, Images};

/// Numbers the modules in which addresses have been found.
#[derive(Default)]
pub struct ModuleTable {
    images: Images,
    /// The loaded images that have a number.
    numbered: Vec<(Image, u32)>,
    modules: Vec<Module>,
}

impl ModuleTable {
    pub(crate) fn of(images: Images) -> Self {
        Self { images, ..Self::default() }
    }

    /// `None` for an address in no module, such as generated code. It takes the loader's lock.
    pub fn frame(&mut self, address: usize) -> Option<Frame> {
        if self.images.refresh() {
            self.numbered.retain(|(image, _)| self.images.containing(image.range.start) == Some(image));
        }
        let image = self.images.containing(address)?;
        let known = self.numbered.iter().find(|(known, _)| known.range == image.range).map(|&(_, number)| number);
        let module = known.unwrap_or_else(|| {
            let module = identify(image, self.images.is_foreign());
            let number = self.modules.iter().position(|known| *known == module).unwrap_or_else(|| {
                self.modules.push(module);
                self.modules.len() - 1
            });
            self.numbered.push((image.clone(), number as u32));
            number as u32
        });
        Some(Frame::Native { module, address: address.wrapping_sub(image.bias) as u64 })
    }

    /// The image around an address, as of the last call of [`Self::frame`].
    pub fn image(&self, address: usize) -> Option<&Image> {
        self.images.containing(address)
    }

    /// What the frames' numbers refer to. It only ever grows.
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }
}

/// The names of another process's images are the kernel's already.
fn identify(image: &Image, is_foreign: bool) -> Module {
    let name = image.name.to_string_lossy();
    // Only the kernel knows what a relative name meant, and whether the file has been replaced since.
    let ask_kernel = !is_foreign && (!name.starts_with('/') || image.build_id.is_empty());
    let path = ask_kernel.then(|| mapped_file(image.range.start)).flatten().unwrap_or_else(|| name.into_owned());
    let (path, file) = match path.strip_suffix(" (deleted)") {
        Some(replaced) => (replaced, image.name.is_empty().then_some("/proc/thread-self/exe")),
        None => (path.as_str(), Some(path.as_str())),
    };
    let metadata = file.and_then(|file| fs::metadata(file).ok());
    let nanoseconds =
        |file: &fs::Metadata| (file.mtime() as u64).wrapping_mul(1_000_000_000).wrapping_add(file.mtime_nsec() as u64);
    Module {
        path: path.to_owned(),
        build_id: image.build_id.clone(),
        size: metadata.as_ref().map_or(0, |file| file.len()),
        modified: metadata.as_ref().map_or(0, nanoseconds),
    }
}

fn mapped_file(address: usize) -> Option<String> {
    let mut named = mappings(crate::emulator::own_folder()).filter(|mapping| !mapping.path.is_empty());
    named.find(|mapping| mapping.range.contains(&address)).map(|mapping| mapping.path)
}

pub struct Mapping {
    pub range: Range<usize>,
    pub is_code: bool,
    /// It begins at the start of its file.
    pub is_first: bool,
    pub path: String,
}

/// Those of the process with this folder in `/proc`.
pub fn mappings(folder: impl Display) -> impl Iterator<Item = Mapping> {
    let file = File::open(format!("{folder}/maps")).into_iter();
    file.flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok)).filter_map(|line| {
        let line = String::from_utf8_lossy(&line);
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        Some(Mapping {
            range: usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?,
            is_code: fields.next()?.contains('x'),
            is_first: u64::from_str_radix(fields.next()?, 16) == Ok(0),
            path: fields.nth(2)?.trim_start().to_owned(),
        })
    })
}
