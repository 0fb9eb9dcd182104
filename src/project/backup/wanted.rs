//! The files that a world's adapters ask for, by which its backups are recognised.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::kind::is_beside_database;
use super::search::{Data, Layout};
use crate::model::terrain::MAP_FILE;

/// The map that adapters are tried on. Where it turns up in a path, any map's name may stand.
pub(super) const ANY_MAP: &str = "mapledger_any_map";

/// Paths relative to the world's folder.
#[derive(Default)]
pub(super) struct Wanted {
    /// `None` if no adapter queries it.
    pub database: Option<PathBuf>,
    /// The other files, and the folders.
    pub files: BTreeSet<PathBuf>,
}

/// A file that shows where a world's folder is.
pub(super) struct Marker {
    pub world: PathBuf,
    /// Whether it is a wanted file itself. One that only lies in a wanted folder, such as `data`, is weaker evidence.
    pub is_exact: bool,
}

impl Wanted {
    pub fn names(&self) -> Vec<String> {
        self.paths().map(|path| path.display().to_string().replace(ANY_MAP, "MAP")).collect()
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.database.iter().chain(&self.files)
    }

    pub fn markers(&self, file: &Path) -> Vec<Marker> {
        let parts: Vec<&OsStr> = file.iter().collect();
        let mut markers = Vec::new();
        for wanted in self.paths() {
            let length = wanted.iter().count();
            // An adapter that lists the world's own folder can only be taken to mean the top one.
            let starts = if length == 0 { 0..1 } else { 0..parts.len() };
            for start in starts.filter(|&start| begins_with(&parts[start..], wanted)) {
                let world = parts[..start].iter().collect();
                markers.push(Marker { world, is_exact: start + length == parts.len() });
            }
        }
        markers
    }

    /// What a file that lies among others is a copy of, going by its name: `sv.db.1`, or `areas-2021.dat`.
    pub fn copied_as(&self, file: &Path) -> Option<Data> {
        let name = lower_case(file.file_name());
        if name.rsplit_once('-').is_some_and(|(database, _)| is_beside_database(name.as_ref(), database.as_ref())) {
            return None;
        }
        let resembles = |wanted: &&PathBuf| {
            let ending = format!(".{}", lower_case(wanted.extension()));
            name.contains(&lower_case(wanted.file_stem())) && (name.clone() + ".").contains(&(ending + "."))
        };
        if self.database.iter().any(|database| resembles(&database)) {
            return Some(Data::Database);
        }
        only(self.files.iter().filter(resembles)).cloned().map(Data::File)
    }

    /// What a file that the user has named is a copy of. Any name will do where only one file can be meant.
    pub fn layout_of_named(&self, file: &Path) -> Option<Layout> {
        let ending = lower_case(file.extension());
        if ending == "jsonl" {
            return None;
        }
        let data = self.copied_as(file).or_else(|| match &self.database {
            Some(database) => (ending == lower_case(database.extension())).then_some(Data::Database),
            // That is a snapshot file which another tool has saved, and its own error says more.
            None if ending == "json" => None,
            // A map is known by its first bytes.
            None => {
                only(self.files.iter().filter(|wanted| wanted.extension().is_some() && *wanted != Path::new(MAP_FILE)))
                    .cloned()
                    .map(Data::File)
            }
        });
        data.map(Layout::Data)
    }
}

/// The map for which an adapter would ask for `file`, given that it asks for `wanted` on [`ANY_MAP`].
pub(super) fn map_in<'a>(file: &'a Path, wanted: &Path) -> Option<&'a str> {
    if !begins_with(&file.iter().collect::<Vec<_>>(), wanted) {
        return None;
    }
    file.iter().zip(wanted).find_map(|(part, pattern)| map_in_part(part, pattern))
}

fn begins_with(parts: &[&OsStr], wanted: &Path) -> bool {
    let fits = |(part, pattern): (&&OsStr, &OsStr)| *part == pattern || map_in_part(part, pattern).is_some();
    parts.len() >= wanted.iter().count() && parts.iter().zip(wanted).all(fits)
}

fn map_in_part<'a>(part: &'a OsStr, pattern: &OsStr) -> Option<&'a str> {
    let (before, after) = pattern.to_str()?.split_once(ANY_MAP)?;
    part.to_str()?.strip_prefix(before)?.strip_suffix(after)
}

fn lower_case(name: Option<&OsStr>) -> String {
    name.unwrap_or_default().to_string_lossy().to_lowercase()
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    items.next().is_none().then_some(first)
}
