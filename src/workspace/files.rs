//! Snapshots and deltas as files that leave the project.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::call::Call;
use super::json::lossy;
use super::{Answer, Query, Resolved, Selection, VersionName, VersionRange, Workspace};
use crate::advice::Warning;
use crate::changes::delta::Delta;
use crate::error::{Error, IoContext, Result};
use crate::model::Snapshot;
use crate::model::terrain::{MAP_ADAPTER, TerrainStamp};
use crate::project::{Project, is_database_or_zip};
use crate::storage::durable;
use crate::storage::format::{text, write_map_of};
use crate::storage::readers::Readers;
use crate::storage::terrain::Terrain;
use crate::worlds::saved::STATE_FOLDER;
use crate::worlds::script::require_adapters;

/// The endings of files that hold a project or a game's data.
const PRECIOUS_ENDINGS: [&str; 5] = ["db", "sqlite", "dat", "toml", "lua"];

type WriteContent = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()>>;

/// A Version that is ready to be written as a snapshot file.
pub struct Export {
    objects: usize,
    write: WriteContent,
    map: MapToWrite,
    inputs: Vec<PathBuf>,
    readers: Readers,
}

/// The whole map that follows a snapshot's records in its file, if it has one.
#[derive(Debug)]
struct MapToWrite {
    stamp: Option<TerrainStamp>,
    terrain: Terrain,
}

impl MapToWrite {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write_map_of(self.stamp, &self.terrain, out)
    }

    fn blocks(&self) -> Option<usize> {
        self.stamp.map(|stamp| stamp.blocks)
    }
}

impl Call<'_> {
    fn map_to_write(&self, stamp: Option<TerrainStamp>) -> MapToWrite {
        MapToWrite { stamp, terrain: self.terrain().clone() }
    }
}

/// A snapshot file that was written.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct SnapshotSaved {
    /// Its path.
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// How many objects it has.
    pub objects: usize,
    /// How many map blocks it has, if it has a whole map.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocks: Option<usize>,
}

/// Two Versions to make a delta of.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DeltaRequest {
    /// The Versions.
    pub range: VersionRange,
    /// The adapters whose objects it covers; none means all.
    pub adapters: Vec<String>,
}

/// A delta that is ready to be written as a file.
#[derive(Debug)]
#[non_exhaustive]
pub struct DeltaExport {
    /// The delta.
    pub delta: Delta,
    inputs: Vec<PathBuf>,
    readers: Readers,
}

/// A delta file that was written.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct DeltaSaved {
    /// Its path.
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// How many objects it creates.
    pub created: usize,
    /// How many it modifies.
    pub modified: usize,
    /// How many it destroys.
    pub destroyed: usize,
}

/// Deltas to apply to a Version.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PatchRequest {
    /// The Version to start from.
    pub base: VersionName,
    /// Delta files, each applied to the result of the last.
    pub deltas: Vec<PathBuf>,
    /// Whether to fail on anything that would be skipped.
    pub strict: bool,
    /// The adapters whose objects to start from; none means all.
    pub adapters: Vec<String>,
}

/// What deltas made of a Version.
#[derive(Debug)]
#[non_exhaustive]
pub struct Patched {
    /// The result.
    pub snapshot: Snapshot,
    map: MapToWrite,
    inputs: Vec<PathBuf>,
    readers: Readers,
}

impl Workspace {
    /// The objects of a Version that a query selects, for a snapshot file.
    pub fn export(&self, selection: &Selection, version: &VersionName, query: &Query) -> Result<Answer<Export>> {
        self.answer(selection, |call| {
            let source = call.resolve(version)?;
            call.name_other_maps(&source)?;
            match source {
                // A whole Version is written without holding all of its records at once.
                Resolved::Stored(version) if query.selects_all() && version.lenders.is_empty() => Ok(Export {
                    objects: version.objects,
                    map: call.map_to_write(version.terrain),
                    inputs: Vec::new(),
                    readers: self.readers_of(&[]),
                    write: Box::new(call.store()?.exporter(*version)?),
                }),
                source => {
                    let snapshot = call.extract(&source, query)?;
                    let inputs = files_among(&[&source]);
                    let readers = self.readers_of(&inputs);
                    Ok(Export {
                        objects: snapshot.records.len(),
                        map: call.map_to_write(snapshot.header.terrain()),
                        inputs,
                        readers,
                        write: Box::new(move |out| snapshot.write(out)),
                    })
                }
            }
        })
    }

    /// The exact difference between two Versions.
    pub fn create_delta(&self, selection: &Selection, request: &DeltaRequest) -> Result<Answer<DeltaExport>> {
        self.answer(selection, |call| {
            let earlier = call.resolve(&request.range.earlier)?;
            let later = call.resolve(&request.range.later)?;
            let before = call.load(&earlier)?;
            let after = call.load(&later)?;
            let adapters = &request.adapters;
            require_adapters(adapters, before.header.adapters.keys().chain(after.header.adapters.keys()))?;
            let [before, after] = [before, after].map(|side| side.of_adapters(adapters));
            if after.header.terrain().is_some_and(|map| before.header.terrain() != Some(map)) {
                let hint = "Name the other adapters with --adapter. `export` writes a whole map, or a part of it.";
                return Err(Error::usage(format!("a delta cannot carry the nodes of {MAP_ADAPTER}"), hint));
            }
            let delta = Delta::between(&before, &after)?;
            let inputs = files_among(&[&earlier, &later]);
            Ok(DeltaExport { delta, readers: self.readers_of(&inputs), inputs })
        })
    }

    /// Applies deltas to a Version. Nothing is stored.
    pub fn apply_deltas(&self, selection: &Selection, request: &PatchRequest) -> Result<Answer<Patched>> {
        self.answer(selection, |call| {
            let base = call.resolve(&request.base)?;
            let whole = call.load(&base)?;
            require_adapters(&request.adapters, whole.header.adapters.keys())?;
            let mut snapshot = whole.of_adapters(&request.adapters);
            for file in &request.deltas {
                let delta = Delta::read_file(file)?;
                if request.strict {
                    snapshot = delta.apply_strictly(&snapshot)?;
                } else {
                    let (next, skipped) = delta.apply(&snapshot);
                    call.warnings
                        .extend(skipped.into_iter().map(|issue| Warning::DeltaSkipped { file: file.clone(), issue }));
                    snapshot = next;
                }
            }
            let inputs = [files_among(&[&base]), request.deltas.clone()].concat();
            Ok(Patched {
                map: call.map_to_write(snapshot.header.terrain()),
                snapshot,
                readers: self.readers_of(&inputs),
                inputs,
            })
        })
    }

    /// Writes a file that a user asked for, whole or not at all. A device or a pipe is written as it is.
    ///
    /// The file is no more open than the store, or than any file among the `sources` that it is made from. What looks
    /// like a project's or a game's own file is not overwritten.
    pub fn save_file(
        &self,
        path: &Path,
        sources: &[&Resolved],
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<()> {
        let inputs = files_among(sources);
        spare_backups(path, &inputs)?;
        save_file(path, self.readers_of(&inputs), fill)
    }

    /// Who may read both the store, if there is one, and these files.
    fn readers_of(&self, files: &[PathBuf]) -> Readers {
        let of_store = self.project().map_or(Readers::Everyone, Project::store_readers);
        files.iter().map(|file| Readers::of(file)).fold(of_store, Readers::and)
    }
}

impl DeltaRequest {
    /// Covers all adapters.
    pub fn new(earlier: impl Into<VersionName>, later: impl Into<VersionName>) -> Self {
        Self { range: VersionRange::new(earlier, later), adapters: Vec::new() }
    }
}

impl PatchRequest {
    /// Covers all adapters, and skips what does not fit.
    pub fn new(base: impl Into<VersionName>, deltas: Vec<PathBuf>) -> Self {
        Self { base: base.into(), deltas, strict: false, adapters: Vec::new() }
    }
}

impl Export {
    /// Writes the snapshot file's content.
    pub fn write(self, mut out: impl Write) -> io::Result<()> {
        (self.write)(&mut out)?;
        self.map.write(&mut out)
    }

    /// Writes the file, as [`Workspace::save_file`] does.
    pub fn save(self, file: &Path) -> Result<SnapshotSaved> {
        spare_backups(file, &self.inputs)?;
        let saved = SnapshotSaved { file: file.to_owned(), objects: self.objects, blocks: self.map.blocks() };
        save_file(file, self.readers, |out| self.write(out))?;
        Ok(saved)
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export").field("objects", &self.objects).finish_non_exhaustive()
    }
}

impl DeltaExport {
    /// Writes the file, as [`Workspace::save_file`] does. It may not be one that the delta was made from.
    pub fn save(&self, file: &Path) -> Result<DeltaSaved> {
        spare_inputs(file, &self.inputs)?;
        save_file(file, self.readers, |out| self.delta.write(out))?;
        let Delta { created, modified, destroyed, .. } = &self.delta;
        Ok(DeltaSaved {
            file: file.to_owned(),
            created: created.len(),
            modified: modified.len(),
            destroyed: destroyed.len(),
        })
    }
}

impl Patched {
    /// Writes a snapshot file, as [`Workspace::save_file`] does. It may be neither the base nor a delta.
    pub fn save(&self, file: &Path) -> Result<SnapshotSaved> {
        spare_inputs(file, &self.inputs)?;
        save_file(file, self.readers, |out| self.write(out))?;
        Ok(SnapshotSaved { file: file.to_owned(), objects: self.snapshot.records.len(), blocks: self.map.blocks() })
    }

    /// Writes the snapshot file's content.
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        self.snapshot.write_unsorted(&mut out)?;
        self.map.write(&mut out)
    }
}

fn save_file(path: &Path, readers: Readers, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return File::create(path).and_then(|mut file| fill(&mut file)).when("write", path);
    }
    let fill = |draft: &mut File| readers.restrict_file(draft).and_then(|()| fill(draft));
    let Ok(existing) = dunce::canonicalize(path) else { return durable::replace(path, fill) };
    if is_precious(&existing) {
        let message = format!("{} looks like a project's or a game's own file, and is not overwritten", path.display());
        return Err(Error::usage(message, "Name another file."));
    }
    durable::replace(&existing, fill)
}

/// Reads a file with a full id on each line, for [`Filter::listed`](crate::Filter::listed).
pub fn read_ids(path: &Path) -> Result<Vec<String>> {
    let content = text::decode(&path.display().to_string(), text::read_limited(path, text::MAX_DATA_BYTES)?)?;
    // Lists that were joined with `cat` have a byte-order mark where each of them began.
    let lines = content.split(['\r', '\n', '\u{feff}']).map(str::trim);
    Ok(lines.filter(|line| !line.is_empty()).map(str::to_owned).collect())
}

fn is_precious(file: &Path) -> bool {
    let has_precious_ending =
        file.extension().is_some_and(|ending| PRECIOUS_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)));
    let has_content = file.metadata().is_ok_and(|found| found.len() > 0);
    (has_precious_ending && has_content) || is_database_or_zip(file) || file.iter().any(|part| part == STATE_FOLDER)
}

fn files_among(sources: &[&Resolved]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for source in sources {
        if let Resolved::File(path) = source {
            files.push(path.clone());
        }
    }
    files
}

/// A snapshot file may be replaced by what is made of it, as by a part of itself. A backup may not.
fn spare_backups(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    spare_inputs(output, inputs).or_else(|refusal| Snapshot::read_file(output).map(drop).map_err(|_| refusal))
}

fn spare_inputs(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let Ok(output) = dunce::canonicalize(output) else { return Ok(()) };
    for input in inputs {
        if dunce::canonicalize(input).is_ok_and(|input| input == output) {
            let message = format!("{} is an input, and inputs are never changed", input.display());
            return Err(Error::usage(message, "Name another file."));
        }
    }
    Ok(())
}
