use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::{CommandLine, Loss};
use crate::model::activity::GapCause;
use crate::model::spelling::{count, some_of};
use crate::model::{Issue, Place, Selection, VersionId};

const NOT_THEIRS_ALONE: &str = "that somebody or something else has changed too";

/// Something that the user should know, although the command went on.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// What an adapter passed to `ctx.warn`, or a world written in Rust has to say.
    Text(String),

    /// These objects are in the world's data, but their adapter cannot make sense of them. By id, the cause if it gave one.
    Unreadable(BTreeMap<String, Option<String>>),
    /// The addon that carried this adapter has been removed, so its objects are not looked at.
    AddonRemoved(String),
    /// This table or pattern of files looks like placed things, and nothing captures it.
    StoreNotCovered(String),
    /// Created objects differ from their records in these fields, which their adapters cannot write.
    ReadOnlyDiffers(Vec<Issue>),
    /// An adapter says that nothing is saved yet, where the Version has objects.
    #[non_exhaustive]
    SourceLost {
        /// Its id.
        adapter: String,
        /// The file or table that it did not find.
        source: String,
        /// How many objects the Version has.
        objects: usize,
    },
    /// The steps of a dry run failed on the scratch copy, or did not verify there.
    #[non_exhaustive]
    WouldFail {
        /// The error.
        cause: String,
        /// How the copy did not read back as planned.
        issues: Vec<Issue>,
    },
    /// The world has no adapter, so its Version is empty.
    NoAdapters,
    /// Most of an adapter's objects were gone at this capture.
    #[non_exhaustive]
    Vanished {
        /// Where it happened.
        place: Place,
        /// What selects that place.
        selection: Selection,
        /// Whose objects they are.
        adapter: String,
        /// How many are gone.
        gone: usize,
        /// How many there were.
        of: usize,
        /// The last Version that has them all.
        restore_from: VersionId,
    },
    /// These adapters need the running game, so their objects were neither read nor written.
    AdaptersSkipped(Vec<String>),
    /// A capture went on without an adapter.
    #[non_exhaustive]
    AdapterFailed {
        /// Its id, or its file if that did not load.
        adapter: String,
        /// Where it failed in this way.
        maps: Vec<String>,
        /// Why.
        cause: String,
    },
    /// A tag names one Version, which lacks adapters that `latest` borrows from earlier ones.
    #[non_exhaustive]
    TagLacksAdapters {
        /// The Version that was tagged.
        version: VersionId,
        /// Their ids.
        adapters: Vec<String>,
    },
    /// The Version is of this other world of the project, which was not selected.
    OfAnotherWorld(String),
    /// This operation has written since the last capture, so no Version has what it left.
    OperationUncaptured(String),
    /// The Version of a recovery was captured after most of an adapter's objects were lost.
    #[non_exhaustive]
    CapturedAfterLoss {
        /// That Version.
        version: VersionId,
        /// Whose objects they are.
        adapter: String,
        /// How many it lacks.
        gone: usize,
        /// How many there were.
        of: usize,
        /// The last Version before the loss.
        restore_from: VersionId,
    },
    /// The agent in the game was installed by another release.
    AgentOfAnotherRelease,

    /// The filter selects no object on either side, for these reasons as far as they are known.
    NothingSelected(Vec<String>),
    /// The filter selects something, but a part of it names nothing, or a spot that was not looked at.
    PartlySelected(String),
    /// The selected map is not in the project file, and no Version has objects on it.
    #[non_exhaustive]
    UnknownMap {
        /// The map as it was typed.
        map: String,
        /// A known map that it resembles.
        nearest: Option<String>,
    },

    /// The request was of one map, and the world has these too.
    #[non_exhaustive]
    MapsLeftOut {
        /// Their names.
        maps: Vec<String>,
        /// Whether it went through a running game, which is on one map.
        is_live: bool,
    },
    /// The command is always of one map, and the history has these too.
    OtherMaps(Vec<String>),
    /// The request was of all maps, but a Version that it names has no counterpart on these.
    MapsWithoutVersion(Vec<String>),
    /// An undo on one map leaves what the same operation wrote to these.
    UndoneInPart(Vec<String>),
    /// For this reason, the database could not say which maps it has.
    MapsUnknown(String),
    /// A page is of one map, so it lacks the changes on these.
    MapsNotOnPage(Vec<String>),

    /// This Version was taken over a fixture, and is about to be written to a world that has none.
    OverFixture(VersionId),
    /// The steps wrote to no file and no row, so what they did ends with this call.
    OnlyInMemory,
    /// The snapshot with this name was taken over several server steps.
    Sliced(String),
    /// The records are of another version of their adapter, and cannot be upgraded.
    #[non_exhaustive]
    AdapterVersionsDiffer {
        /// The adapter's id.
        adapter: String,
        /// The version that captured them.
        recorded: u32,
        /// The version that the world has.
        installed: u32,
    },
    /// A migration would put objects where others are. Each entry names such a pair.
    Overlaps(Vec<String>),
    /// A restore that keeps added objects would overwrite these, which may be new ones under reused ids.
    MayBeNewWork(Vec<String>),
    /// These objects changed, although no step names them.
    SideEffects(Vec<String>),
    /// An adapter wrote TEXT into this column, which holds BLOBs.
    TextInPlaceOfBlobs(String),
    /// A delta had an edit that does not fit its baseline.
    #[non_exhaustive]
    DeltaSkipped {
        /// The delta.
        file: PathBuf,
        /// The edit.
        issue: Issue,
    },

    /// An adapter failed with this message, and its source was taken as empty.
    TakenAsEmpty(String),
    /// A recovery has no step for this adapter, so nothing builds its source anew.
    NotRebuilt(String),
    /// A recovery replaces a damaged database with what still reads of it.
    #[non_exhaustive]
    DatabaseRebuilt {
        /// The database.
        file: PathBuf,
        /// What does not.
        losses: Vec<Loss>,
    },
    /// Another process has the database open, and may be a running server.
    #[non_exhaustive]
    DatabaseOpen {
        /// The database.
        file: PathBuf,
        /// The process's name and id.
        holder: String,
    },
    /// The files that a recovery replaced are in this folder.
    FilesKept(PathBuf),
    /// An undo puts back the files that a recovery replaced.
    PutsFilesBack,
    /// A recovery rebuilt one map of a world that has several.
    OnlyOneMapRecovered,

    /// A commit that a crash interrupted was completed.
    InterruptedAndCompleted,
    /// A commit that a crash interrupted was rolled back.
    InterruptedAndRolledBack,
    /// A commit was interrupted, and nothing tells any more how far it came.
    InterruptedAndUncertain,
    /// A commit had reached the world, and only its entry in the log was missing.
    InterruptedAndLogged,
    /// An interrupted commit could be neither completed nor rolled back.
    #[non_exhaustive]
    StillInterrupted {
        /// The world's name.
        world: String,
        /// Why not.
        cause: String,
    },
    /// Another program rewrote a file of an interrupted commit.
    #[non_exhaustive]
    RewrittenSinceInterrupted {
        /// The file, relative to the world's folder.
        file: PathBuf,
        /// The folder that has its content from before the commit.
        kept: PathBuf,
    },
    /// The world is written, but for this reason the log does not say so yet.
    NotLogged(String),
    /// The change is made, and this went wrong afterwards.
    FailedAfterCommit(String),

    /// The log cannot show these Versions, or with none named, perhaps the newest ones.
    LogIncomplete(Vec<VersionId>),
    /// The history's folder lets in people who may not read the world's data, and this user cannot change that.
    #[non_exhaustive]
    HistoryTooOpen {
        /// The folder.
        folder: PathBuf,
        /// Why not.
        cause: String,
    },
    /// A prune could not make the store's file smaller, for this reason.
    NotShrunk(String),

    /// The `areas` mod keeps its areas in another file than the one that its adapter would use on saved data.
    #[non_exhaustive]
    AreasFileMoved {
        /// The settings file that says so.
        settings: PathBuf,
        /// The file, as that names it.
        file: PathBuf,
        /// Its path in the world's folder, if it is in there.
        in_world: Option<PathBuf>,
    },
    /// The server's database names no map.
    NoMapYet,
    /// This settings file makes DarkRP keep its data in MySQL.
    DarkRpUsesMySql(PathBuf),

    /// The clock shows an earlier time than it did for a stored Version.
    #[non_exhaustive]
    ClockWentBack {
        /// That Version.
        version: VersionId,
        /// How much earlier.
        by: Duration,
    },
    /// This Version was stored while the clock was behind, and what a time names depends on it.
    TimeInDoubt(VersionId),
    /// One backup of a folder or a zip could not be read, for this reason.
    BackupPassedOver(String),
    /// This backup's date is yet to come.
    BackupFromFuture(PathBuf),
    /// These backups differ, and yet have nearly the same time.
    BackupsOfOneTime(Vec<PathBuf>),
    /// A backup has objects on these maps, for which newer backups and captures were stored without looking.
    MapsNewToHistory(Vec<String>),
    /// A backup that stands for a Version has objects, but none on the selected map.
    #[non_exhaustive]
    BackupOfOtherMaps {
        /// The backup.
        backup: PathBuf,
        /// The selected map.
        map: String,
        /// The maps that it has objects on.
        others: Vec<String>,
    },
    /// An adapter failed on a backup with this message, and so does not cover it.
    AdapterLeftOut(String),
    /// A warning that is about a backup, and not about the world.
    #[non_exhaustive]
    InBackup {
        /// The backup.
        backup: PathBuf,
        /// What there is to say of it.
        warning: Box<Warning>,
    },

    /// This Luanti world does not use `luanti_map`. With a backend's name, it cannot.
    MapNotCovered(Option<String>),
    /// `luanti_nodes` has no `regions`, and so has nothing to do beside `luanti_map`.
    NodesNeedRegions,
    /// The world is set to be live, but has no agent, so its saved data is used.
    NoAgentYet,
    /// A server runs on the world and did not save in time, so its newest changes may not have been read.
    MapNotSaved,
    /// These map blocks cannot be decoded.
    UndecodableBlocks(Vec<String>),
    /// Map blocks that the last capture had are deleted, or cannot be decoded.
    #[non_exhaustive]
    BlocksLost {
        /// How many.
        blocks: usize,
        /// The boxes that they are in, as `--box` takes them.
        places: Vec<String>,
        /// The last Version that has them.
        restore_from: VersionId,
    },
    /// The Version, by this name, has no whole map, so no node is restored.
    MapNotRecorded(String),
    /// Lava or fire stays so near to the restored nodes that it may reach them.
    #[non_exhaustive]
    HazardNearby {
        /// How many nodes of it.
        nodes: usize,
        /// The name and the position of the first.
        first: String,
    },
    /// So many nodes have changed again since what is being taken back, and keep that later work.
    LaterWorkKept(usize),
    /// These nodes were written, but had changed again by the time that the server saved them.
    NodesMovedOn(Vec<String>),
    /// An undo does not delete the map blocks that the operation brought back.
    BlocksStay,
    /// Nodes were written to a stopped server's map, and there is no agent to mend their light.
    LightNotMended,
    /// What there was of a damaged map is now in this file.
    DamagedMapKept(PathBuf),
    /// This command does not look into whole maps.
    MapNotSearched,

    /// So many nodes that the selected players touched are left out, in whole or in part.
    NodesNotTheirsAlone(usize),
    /// The same for these objects.
    ObjectsNotTheirsAlone(Vec<String>),
    /// For these reasons, not all that was done in the time in question was noted.
    ActivityGaps(Vec<GapCause>),
    /// The notes of who did what could not be used, for this reason.
    ActivityUnavailable(String),
    /// The running agent started with other settings for activity or `/ml` than the project has.
    AgentSettingsDiffer,
    /// What became of taking items back from a player who was away.
    ItemsSettled(String),
    /// The restore is done, but its items were not taken back or returned, for this reason.
    ItemsNotSettled(String),
    /// An alert did not reach the webhook, for this reason.
    AlertNotSent(String),
    /// A backup on the schedule failed, for this reason.
    BackupFailed(String),
    /// The web app listens beyond this machine, and nothing says that TLS is in front of it.
    ServedInTheClear,
}

impl Warning {
    /// The warning as a terminal shows it.
    pub fn words(&self, line: &CommandLine) -> String {
        match self {
            Self::Text(text) => text.clone(),

            Self::Unreadable(causes) => {
                let objects = count(causes.len(), "unreadable object");
                let named = causes.iter().map(|(id, cause)| match cause {
                    Some(cause) => format!("{id} ({cause:.120})"),
                    None => id.clone(),
                });
                format!("{objects}, which restoring a good Version mends: {}", some_of(&named.collect::<Vec<_>>()))
            }
            Self::StoreNotCovered(source) => {
                format!(
                    "{source} looks like placed things, and is not captured; {} takes it in",
                    line.quote("survey --add")
                )
            }
            Self::AddonRemoved(file) => format!(
                "{file} is gone with its addon, so its objects are not looked at. \
                 If that is for good, take it out of `adapters` in mapledger.toml"
            ),
            Self::ReadOnlyDiffers(issues) => {
                format!("some fields are read-only, and did not come back as recorded: {}", some_of(issues))
            }
            Self::SourceLost { adapter, source, objects } => {
                format!("{source} is gone, and with it {} of {adapter}", count(*objects, "object"))
            }
            Self::WouldFail { cause, issues } if issues.is_empty() => {
                format!("this would fail, and change nothing: {cause}")
            }
            Self::WouldFail { issues, .. } => format!("this would not verify, and change nothing: {}", some_of(issues)),
            Self::NoAdapters => "this world has no adapter installed, so there is nothing in this Version".into(),
            Self::Vanished { place, adapter, gone, of, .. } => {
                format!("{gone} of {} of {adapter} vanished from {place}", count(*of, "object"))
            }
            Self::AdaptersSkipped(adapters) => {
                format!("skipped {}, which only the running game can read and write", adapters.join(", "))
            }
            Self::AdapterFailed { adapter, maps, cause } => {
                format!("nothing of {adapter} was captured on {}: {cause}", some_of(maps))
            }
            Self::TagLacksAdapters { version, adapters } => {
                format!("the tag names Version {version} alone, which was captured without {}", adapters.join(", "))
            }
            Self::OfAnotherWorld(world) => format!("that Version is of the world {world}, which --world selects"),
            Self::OperationUncaptured(operation) => {
                format!("nothing has been captured since the {operation}, so no Version has what that wrote")
            }
            Self::CapturedAfterLoss { version, adapter, gone, of, restore_from } => format!(
                "Version {version} was captured after {gone} of {} of {adapter} were lost. \
                 Version {restore_from} is the last before that, and {} brings them back",
                count(*of, "object"),
                line.quote(&format!("restore {restore_from} --recover"))
            ),
            Self::AgentOfAnotherRelease => format!(
                "the agent in the game is of another release: run {}, and restart the server",
                line.quote("agent install")
            ),

            Self::NothingSelected(reasons) if reasons.is_empty() => {
                "the filter selects nothing: no object meets all of its conditions".into()
            }
            Self::NothingSelected(reasons) => format!("the filter selects nothing: {}", reasons.join("; ")),
            Self::PartlySelected(reason) => reason.clone(),
            Self::UnknownMap { map, nearest } => {
                let suggestion = nearest.as_ref().map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
                format!("the map `{map}` is not in mapledger.toml, and no Version has objects on it{suggestion}")
            }

            Self::MapsLeftOut { maps, is_live } => {
                let flags = if *is_live { "--all-maps --offline" } else { "--all-maps" };
                format!("left out {}: {}. {flags} covers them", count(maps.len(), "other map"), maps.join(", "))
            }
            Self::OtherMaps(maps) => {
                format!("left out {}: {}. --map chooses one", count(maps.len(), "other map"), maps.join(", "))
            }
            Self::MapsWithoutVersion(maps) => format!(
                "left out {}, with no Version from then: {}. A time such as @2h names each map's newest by then",
                count(maps.len(), "map"),
                maps.join(", ")
            ),
            Self::UndoneInPart(maps) => {
                format!("that operation also wrote to {}, which only an undo with --map takes back", maps.join(", "))
            }
            Self::MapsUnknown(cause) => format!("a map that is new in the database may have been left out: {cause}"),
            Self::MapsNotOnPage(maps) => {
                format!("a page shows one map, so it lacks the changes on {}; --map chooses", maps.join(", "))
            }

            Self::OverFixture(version) => {
                format!("Version {version} was taken over a fixture, so its objects may be made up")
            }
            Self::OnlyInMemory => "the adapters wrote to no file and no row, \
                 so only their memory or the fixture's changed, and that is gone now"
                .into(),
            Self::Sliced(name) => format!(
                "{name} was taken over several server steps, so something that moved meanwhile may be in it twice"
            ),
            Self::AdapterVersionsDiffer { adapter, recorded, installed } => {
                let cause = if recorded < installed { "has no `upgrade`" } else { "cannot read newer records" };
                format!(
                    "the versions of adapter {adapter} differ: {recorded} was recorded, \
                     and {installed} is installed and {cause}"
                )
            }
            Self::Overlaps(pairs) => {
                format!(
                    "{} would overlap what is already there: {}",
                    count(pairs.len(), "placed object"),
                    some_of(pairs)
                )
            }
            Self::MayBeNewWork(ids) => format!(
                "this overwrites {} that may be new work under a reused id: {}. \
                 --keep-both leaves such an object, and restores the old one beside it",
                count(ids.len(), "object"),
                some_of(ids)
            ),
            Self::SideEffects(ids) => {
                format!("{} that no step names changed too: {}", count(ids.len(), "object"), some_of(ids))
            }
            Self::TextInPlaceOfBlobs(column) => format!(
                "{column} is a column of BLOBs, and was given TEXT with the same bytes; \
                 its adapter should bind them with ctx.blob"
            ),
            Self::DeltaSkipped { file, issue } => format!("{}: {issue}", file.display()),

            Self::TakenAsEmpty(cause) => format!("taken as empty: {cause}"),
            Self::NotRebuilt(adapter) => format!(
                "the data of {adapter} stays missing or damaged, since no object of it is put back. \
                 Restore a Version that has one, or move a damaged file away and let the game make a new one"
            ),
            Self::DatabaseRebuilt { file, losses } if losses.is_empty() => {
                format!("{} is damaged, and will be rebuilt with all of its rows", file.display())
            }
            Self::DatabaseRebuilt { file, losses } => {
                let losses: Vec<String> = losses.iter().map(Loss::to_string).collect();
                format!(
                    "{} is damaged, and will be rebuilt from what still reads. Lost, unless the plan puts it back: {}",
                    file.display(),
                    losses.join("; ")
                )
            }
            Self::DatabaseOpen { file, holder } => format!(
                "{holder} has {} open. If that is the server, it may overwrite or ignore these changes: stop it first",
                file.display()
            ),
            Self::FilesKept(folder) => format!("any files that were replaced are kept in {}", folder.display()),
            Self::PutsFilesBack => {
                "this puts whole files back as they were; what they hold now is kept, and a second undo returns it"
                    .into()
            }
            Self::OnlyOneMapRecovered => {
                "only this map was restored; restore the others, with --all-maps or --map, before the next capture"
                    .into()
            }

            Self::InterruptedAndCompleted => "an interrupted restore was completed".into(),
            Self::InterruptedAndRolledBack => "an interrupted restore was rolled back".into(),
            Self::InterruptedAndUncertain => format!(
                "a restore was interrupted, and the database has been written since, so it may be there only in part: \
                 {} shows what is there, and {} takes it back",
                line.quote("status"),
                line.quote("undo")
            ),
            Self::InterruptedAndLogged => {
                "an interrupted restore had already been written in full, and is now logged as done".into()
            }
            Self::StillInterrupted { world, cause } => {
                format!("an interrupted restore of {world} is still open: {cause}")
            }
            Self::RewrittenSinceInterrupted { file, kept } => format!(
                "{} has been rewritten since, and was left alone; what it held before is in {}",
                file.display(),
                kept.display()
            ),
            Self::FailedAfterCommit(cause) => format!("the change is made, but something failed after it: {cause}"),
            Self::NotLogged(cause) => {
                format!("the world is written, but the next command will have to log it: {cause}")
            }

            Self::LogIncomplete(damaged) => {
                let missing = if damaged.is_empty() {
                    "the newest Versions".to_owned()
                } else {
                    format!("Version {}", some_of(damaged))
                };
                format!("the store is damaged, so this list may lack {missing}; {} says more", line.quote("verify"))
            }
            Self::HistoryTooOpen { folder, cause } => format!(
                "{} is open to users who may not read the world's data, and its owner will have to close it: {cause}",
                folder.display()
            ),
            Self::NotShrunk(cause) => format!("the file keeps its size: {cause}"),

            Self::AreasFileMoved { settings, file, in_world } => {
                let consequence = match in_world {
                    Some(path) => format!(
                        "so the mod does not use the file that luanti_areas does; set its option `file` to '{}'",
                        path.display()
                    ),
                    None => "outside the world's folder, so luanti_areas covers the mod's areas only in a running \
                             server, and never with --offline"
                        .to_owned(),
                };
                format!("{} sets areas.filename to {}, {consequence}", settings.display(), file.display())
            }
            Self::NoMapYet => "sv.db names no map yet, so set `map` in mapledger.toml to the server's".into(),
            Self::DarkRpUsesMySql(file) => format!(
                "{} sets EnableMySQL, so DarkRP keeps its doors and spawns in MySQL; those in sv.db are not the game's",
                file.display()
            ),

            Self::ClockWentBack { version, by } => format!(
                "the clock has gone back: it is {} behind the time of Version {version}. \
                 Versions keep their order, but check the clock",
                roughly(*by)
            ),
            Self::TimeInDoubt(version) => format!(
                "Version {version} was stored after the clock had gone back, so it may be from before or after that time"
            ),
            Self::BackupPassedOver(cause) => format!("passed over: {cause}"),
            Self::BackupFromFuture(backup) => {
                format!("the date of {} is yet to come, so either it or the clock is wrong", backup.display())
            }
            Self::BackupsOfOneTime(backups) => format!(
                "{} differ, but were written within a minute, as when copying loses the times. {} dates one",
                some_of(&backups.iter().map(|backup| backup.display().to_string()).collect::<Vec<_>>()),
                line.quote("import PATH --at TIME")
            ),
            Self::MapsNewToHistory(maps) => format!(
                "the newer Versions do not say what became of {}. Import any newer backups again, and run {}",
                some_of(maps),
                line.quote("capture --all-maps")
            ),
            Self::BackupOfOtherMaps { backup, map, others } => {
                format!("{} has no objects on {map}; --map chooses among {}", backup.display(), some_of(others))
            }
            Self::AdapterLeftOut(cause) => format!("not covered: {cause}"),
            Self::InBackup { backup, warning } => format!("{}: {}", backup.display(), warning.words(line)),

            Self::MapNotCovered(None) => format!(
                "plain nodes, such as a house's walls, are not captured. {} covers the whole map; \
                 ignore = [\"luanti_map\"] in mapledger.toml ends this warning",
                line.quote("adapter add luanti_map")
            ),
            Self::MapNotCovered(Some(backend)) => {
                format!(
                    "plain nodes are not captured: luanti_map reads only sqlite3 and postgresql, and this map is kept in {backend}"
                )
            }
            Self::NodesNeedRegions => "luanti_nodes now works only where `regions` is set. \
                 Set it to restore the chests and signs of older Versions"
                .into(),
            Self::NoAgentYet => format!(
                "this world has no agent, so its saved data is used. To restore it while it runs, run {} and restart it",
                line.quote("agent install")
            ),
            Self::MapNotSaved => {
                "a server runs on this world and has not saved, so its newest changes may be missing".into()
            }
            Self::UndecodableBlocks(blocks) => format!(
                "{} cannot be decoded, which restoring a good Version mends: {}",
                count(blocks.len(), "map block"),
                some_of(blocks)
            ),
            Self::BlocksLost { blocks, places, restore_from } => format!(
                "{} of Version {restore_from} can no longer be read, in {}. If that was not meant, {} brings them back",
                count(*blocks, "map block"),
                some_of(&places.iter().map(|place| format!("[{place}]")).collect::<Vec<_>>()),
                line.quote(&format!("restore {restore_from} --box={}", places[0]))
            ),
            Self::MapNotRecorded(version) => {
                format!("{version} was captured without luanti_map, so plain nodes stay as they are")
            }
            Self::HazardNearby { nodes, first } => format!(
                "lava or fire stays just outside the selection, and may spread back in: {}, such as {first}. Select more",
                count(*nodes, "node")
            ),
            Self::LaterWorkKept(nodes) => format!("later work stays in {}, which changed again", count(*nodes, "node")),
            Self::NodesMovedOn(nodes) => format!(
                "{} changed again before the server saved, as liquids, fire and machines do: {}",
                count(nodes.len(), "written node"),
                some_of(&nodes.iter().map(|pos| format!("({pos})")).collect::<Vec<_>>())
            ),
            Self::BlocksStay => "the map blocks that were brought back stay, since map is never removed".into(),
            Self::LightNotMended => format!(
                "light around the restored nodes may be wrong. After {}, the server mends it when it starts",
                line.quote("agent install")
            ),
            Self::DamagedMapKept(file) => format!("what there was of the old map is now {}", file.display()),
            Self::NodesNotTheirsAlone(nodes) => {
                format!("left out in whole or in part: {} {NOT_THEIRS_ALONE}", count(*nodes, "node"))
            }
            Self::ObjectsNotTheirsAlone(ids) => format!("left out: {} {NOT_THEIRS_ALONE}", some_of(ids)),
            Self::ActivityGaps(causes) => format!(
                "not all of that time was noted, so some changes may be missing or unknown: {}. {} shows when",
                causes.iter().map(GapCause::to_string).collect::<Vec<_>>().join("; "),
                line.quote("activity")
            ),
            Self::ActivityUnavailable(cause) => format!("who did what is not known: {cause}"),
            Self::AgentSettingsDiffer => format!(
                "the running server has other settings for activity or /ml than the project. Run {}, and restart it",
                line.quote("agent install")
            ),
            Self::BackupFailed(cause) => format!("the backup failed: {cause}"),
            Self::AlertNotSent(cause) => format!("an alert did not reach the webhook: {cause}"),
            Self::ServedInTheClear => "sign-ins cross the network unencrypted. Put a proxy with TLS in front, \
                 and set `url` under [serve]"
                .into(),
            Self::ItemsSettled(report) => format!("on taking items back: {report}"),
            Self::ItemsNotSettled(cause) => format!("the player's inventory is as it was: {cause}"),
            Self::MapNotSearched => {
                format!("the nodes of luanti_map are not searched; {} has one node's past", line.quote("history X,Y,Z"))
            }
        }
    }
}

/// In its largest unit, and at least a second.
pub(crate) fn roughly(duration: Duration) -> String {
    let seconds = duration.as_secs().max(1) as usize;
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= *length).unwrap_or((1, "second"));
    count(seconds / length, unit)
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words(&CommandLine::default()))
    }
}
