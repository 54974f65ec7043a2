//! A module's source files. Their text is not kept, only what it says.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use super::evidence::{Evidence, Lines};
use super::library::Header;
use super::tokens::Tokens;
use super::unit::Place;
use super::vocabulary::Vocabulary;
use super::{c, fortran};
use crate::source;

pub type FileId = u32;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Language {
    C,
    Cpp,
    Fortran,
    /// Such as assembly, or any when the debug information is split.
    #[default]
    Unstated,
}

#[derive(Clone, Copy)]
pub enum Origin {
    Library(Header),
    User,
}

/// How a unit's files are to be read. Most units of a program share one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// With the index of its vocabulary.
    C(usize),
    Fortran,
    Foreign,
}

pub struct Files {
    built: u64,
    ids: HashMap<PathBuf, FileId>,
    files: Vec<File>,
    vocabularies: Vec<Vocabulary>,
    /// `None` if the file is missing, or newer than the module.
    lines: HashMap<(Dialect, FileId), Option<Lines>>,
}

struct File {
    path: PathBuf,
    key: u64,
    origin: Origin,
    outline: Option<Outline>,
}

/// Enough of a C file to tell whether it is worth reading again.
#[derive(Default)]
struct Outline {
    is_telling: bool,
    /// The sorted hashes of its words.
    words: Box<[u32]>,
    includes: Vec<String>,
    /// Those that have been found, which is tried for the first unit only.
    included: Option<Vec<FileId>>,
}

impl Files {
    pub fn new(built: u64) -> Self {
        Self { built, ids: HashMap::new(), files: Vec::new(), vocabularies: Vec::new(), lines: HashMap::new() }
    }

    pub fn id(&mut self, path: PathBuf) -> FileId {
        *self.ids.entry(path).or_insert_with_key(|path| {
            let origin = Header::of(path).map_or(Origin::User, Origin::Library);
            let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(path);
            self.files.push(File { path: path.clone(), key, origin, outline: None });
            self.files.len() as FileId - 1
        })
    }

    pub fn origin(&self, file: FileId) -> Origin {
        self.files[file as usize].origin
    }

    pub fn line_key(&self, Place { file, line, .. }: Place) -> u64 {
        if line == 0 { 0 } else { (self.files[file as usize].key << 24 | 1 << 63) ^ u64::from(line) }
    }

    pub fn dialect(&mut self, language: Language, files: &[FileId]) -> Dialect {
        let by_name = || files.iter().take(2).map(|&file| language_of(&self.files[file as usize].path)).next_back();
        let language = if language == Language::Unstated { by_name().unwrap_or_default() } else { language };
        let vocabulary = match language {
            Language::Fortran => return Dialect::Fortran,
            Language::Unstated => return Dialect::Foreign,
            Language::C | Language::Cpp => self.vocabulary(language == Language::Cpp, files),
        };
        Dialect::C(self.vocabularies.iter().position(|known| *known == vocabulary).unwrap_or_else(|| {
            self.vocabularies.push(vocabulary);
            self.vocabularies.len() - 1
        }))
    }

    /// `None` unless it is the user's source as it was built.
    pub fn evidence(&mut self, dialect: Dialect, place: Place) -> Option<Evidence> {
        Some(self.lines(dialect, place.file)?.at(place.line))
    }

    pub fn has_moves(&mut self, dialect: Dialect, file: FileId) -> bool {
        self.lines(dialect, file).is_some_and(|lines| lines.has_moves)
    }

    fn lines(&mut self, dialect: Dialect, id: FileId) -> Option<&Lines> {
        let read = || {
            let file = Some(&self.files[id as usize]).filter(|file| matches!(file.origin, Origin::User))?;
            let (text, _) = read(&file.path).filter(|&(_, modified)| modified <= self.built)?;
            match dialect {
                Dialect::C(index) => Some(c::lines(&Tokens::of(&text), &self.vocabularies[index])),
                Dialect::Fortran => Some(fortran::lines(&text, is_fixed_form(&file.path, &text))),
                Dialect::Foreign => None,
            }
        };
        self.lines.entry((dialect, id)).or_insert_with(read).as_ref()
    }

    fn vocabulary(&mut self, is_cpp: bool, files: &[FileId]) -> Vocabulary {
        let files = self.with_includes(files);
        let mut vocabulary = Vocabulary::new(is_cpp);
        let mut texts = HashMap::new();
        loop {
            let known: Vec<u32> = vocabulary.words().map(|word| hash(word)).collect();
            let mut has_grown = false;
            // Headers come first, so that one round mostly does.
            for &id in files.iter().rev() {
                let File { path, outline: Some(outline), .. } = &self.files[id as usize] else { continue };
                if outline.is_telling || known.iter().any(|word| outline.words.binary_search(word).is_ok()) {
                    let (text, _) = texts.entry(id).or_insert_with(|| read(path).unwrap_or_default());
                    has_grown |= vocabulary.learn(&Tokens::of(text));
                }
            }
            if !has_grown {
                return vocabulary;
            }
        }
    }

    /// The line table lacks a header that has only macros or `extern` declarations, and the compiler's search path.
    fn with_includes(&mut self, listed: &[FileId]) -> Vec<FileId> {
        let mut seen = HashSet::new();
        let is_own = |file: &File| matches!(file.origin, Origin::User) && !is_of_libc(&file.path);
        let mut files: Vec<FileId> =
            listed.iter().copied().filter(|&id| is_own(&self.files[id as usize]) && seen.insert(id)).collect();
        let mut folders: Vec<PathBuf> = Vec::new();
        for folder in files.iter().filter_map(|&id| self.files[id as usize].path.parent()) {
            let near = folder.ancestors().take(3).flat_map(|folder| [folder.to_owned(), folder.join("include")]);
            for folder in near {
                if !folders.contains(&folder) {
                    folders.push(folder);
                }
            }
        }
        let mut next = 0;
        while let Some(&id) = files.get(next) {
            files.extend(self.included(id, &folders).into_iter().filter(|&id| seen.insert(id)));
            next += 1;
        }
        files
    }

    fn included(&mut self, id: FileId, folders: &[PathBuf]) -> Vec<FileId> {
        let file = &mut self.files[id as usize];
        let outline = file.outline.get_or_insert_with(|| Outline::of(&file.path));
        if let Some(known) = &outline.included {
            return known.clone();
        }
        let find = |name: String| {
            let folders = file.path.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
            // The real path ends a cycle of includes that go through `..`.
            let found = folders.map(|folder| folder.join(&name)).find(|path| path.is_file())?.canonicalize().ok()?;
            Some(found).filter(|path| !is_of_libc(path) && Header::of(path).is_none())
        };
        let paths: Vec<PathBuf> = std::mem::take(&mut outline.includes).into_iter().filter_map(find).collect();
        let included: Vec<FileId> = paths.into_iter().map(|path| self.id(path)).collect();
        self.files[id as usize].outline.get_or_insert_default().included.insert(included).clone()
    }
}

impl Outline {
    fn of(path: &Path) -> Self {
        let (text, _) = read(path).unwrap_or_default();
        let tokens = Tokens::of(&text);
        let all = tokens.code.iter().chain(tokens.directives.iter().flat_map(|(words, _)| words));
        let words: HashSet<&str> = all.filter(|token| token.is_word()).map(|token| token.text).collect();
        let mut hashes: Box<[u32]> = words.iter().map(|word| hash(word)).collect();
        hashes.sort_unstable();
        let includes = tokens.directives.iter().filter_map(|(words, _)| {
            let (_, name) = words.split_first().filter(|(first, _)| first.text == "include")?;
            Some(name.iter().map(|token| token.text.trim_matches(['"', '<', '>'])).collect())
        });
        let is_telling = words.iter().any(|word| c::is_telling(word));
        Self { is_telling, words: hashes, includes: includes.collect(), included: None }
    }
}

fn read(path: &Path) -> Option<(String, u64)> {
    let source::Source { text, modified } = source::read(path)?;
    Some((text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text), modified))
}

fn hash(word: &str) -> u32 {
    word.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// Every unit lists dozens of these, and they define no atomics.
fn is_of_libc(path: &Path) -> bool {
    let Some(path) = path.to_str().filter(|path| path.starts_with("/usr/")) else { return false };
    let is_at_top = path.strip_prefix("/usr/include/").is_some_and(|name| !name.contains('/'));
    let folders = ["/bits/", "/sys/", "/linux/", "/lib/gcc/", "/lib/clang/"];
    is_at_top && !path.contains("atomic_ops") || folders.iter().any(|folder| path.contains(folder))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().into_owned()
}

fn language_of(path: &Path) -> Language {
    match extension(path).as_str() {
        "c" => Language::C,
        "C" | "cc" | "cpp" | "cxx" | "c++" | "h" | "hpp" => Language::Cpp,
        other if other.starts_with(['f', 'F']) => Language::Fortran,
        _ => Language::Unstated,
    }
}

/// An option or an `include` can give any file either form, so the text counts for more than the name.
pub fn is_fixed_form(path: &Path, text: &str) -> bool {
    let starts_early = |line: &str| {
        let is_comment = line.starts_with(['c', 'C', '*', '#']) || line.trim_start().starts_with('!');
        !is_comment && line.chars().take(5).take_while(|&character| character != '\t').any(char::is_alphabetic)
    };
    !matches!(extension(path).to_ascii_lowercase().as_str(), "f90" | "f95" | "f03" | "f08")
        && !text.lines().any(starts_early)
}
