use std::fmt;

use super::CommandLine;

/// A next step. Each one that takes a command or a flag has a variant of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// Advice that reads the same in every front end.
    Text(String),

    /// The world and the history are as they were.
    NothingChanged,
    /// Some steps may have reached the world.
    ChangedInPart,
    /// Ask for the same again, or undo what was done of it.
    FinishOrUndo,
    /// Mend the disk, and run any command, which rolls back or completes what a commit left.
    EndInterruptedCommit,
    /// Use the saved data, which has every map.
    AllMapsOffline,
    /// Of several maps, the failure was on this one.
    OnMap(String),
    /// Approve the plan.
    Confirm,
    /// Approve the steps that are not refused.
    SkipRefused,
    /// Approve overwriting the drift.
    AcknowledgeDrift {
        /// Stands for exactly the drift that was shown.
        token: String,
    },
    /// Say which side of a merge wins.
    PreferSide,
    /// Migrate the objects, since they are of another map.
    Migrate,
    /// Deploy the Version, since it is of another world.
    DeployTo {
        /// The world that the Version is of.
        from: String,
        /// The world that was to be restored.
        to: String,
    },
    /// Restore with a lost or damaged source taken as empty.
    Recover,
    /// Capture although a source is gone.
    AcceptLoss,
    /// Choose the world and map that an operation wrote to.
    ChooseWhereToUndo,

    /// Stop the server, or go through its agent.
    StopServer,
    /// Start the server, or work on its saved data.
    StartServer,
    /// Install the agent, and restart the server.
    InstallAgent,
    /// Install the edited adapters.
    InstallAdapters,

    /// Check the adapter, since one key drifts on most objects.
    CheckAdapter {
        /// The key, spelt as in a diff.
        path: String,
    },
    /// Check the adapters' writes.
    CheckRoundTrip,
    /// Check saved data instead of the running game.
    CheckOffline,
    /// Mend an adapter's file, and load it again.
    MendAdapter,
    /// Compare an adapter with a newly written one.
    CompareWithNewAdapter,
    /// Wait for an adapter's source, or leave the adapter out.
    WaitOrLeaveOut,

    /// Capture, since a place has no capture yet.
    CaptureFirst {
        /// Such as `main/gm_construct`.
        place: String,
    },
    /// Look a Version's number up.
    ListVersions,
    /// Choose a Version that was not pruned.
    ListUnpruned,
    /// Look the times of the captures up.
    ListTimes,
    /// Look a tag up.
    ListTags,
    /// Look an object's id up.
    ListIds,
    /// Store a file as a Version before tagging it.
    ImportFirst,
    /// Name one backup, or import them all by their own times.
    NameOneBackup,
    /// Find out which Versions are damaged.
    VerifyStore,
    /// Put a backup of the store back, or give up what is damaged.
    DropDamaged,
    /// Use the delta's own baseline, or let it skip what does not fit.
    RelaxDelta,

    /// Start a project, or name one.
    InitOrNameProject,
    /// Add the server to the project under a new name.
    InitAnotherWorld,
    /// Add a world to the project file, or start again.
    AddWorld,
    /// Say which map is meant.
    NameMap,
}

impl Hint {
    /// The hint as a terminal shows it.
    pub fn words(&self, line: &CommandLine) -> String {
        match self {
            Self::Text(text) => text.clone(),

            Self::NothingChanged => "Nothing was changed.".into(),
            Self::ChangedInPart => "The world may have changed in part.".into(),
            Self::FinishOrUndo => format!("Run the command again to finish, or {}.", line.quote("undo")),
            Self::EndInterruptedCommit => format!(
                "Keep the server stopped, see that the disk has room and can be written, and run {}: \
                 it first rolls the change back, or completes it, and says which.",
                line.quote("status")
            ),
            Self::AllMapsOffline => "Add --offline to use the saved data; stop the server first to write to it.".into(),
            Self::OnMap(map) => format!("This was on the map {map}."),
            Self::Confirm => "Answer y at the prompt, or pass --yes.".into(),
            Self::SkipRefused => "--skip-refused applies the rest.".into(),
            Self::AcknowledgeDrift { token } => format!("To overwrite the drift, add --ack-drift {token}."),
            Self::PreferSide => {
                "To decide, add --prefer version or --prefer world, with filters to do it in parts.".into()
            }
            Self::Migrate => "To place objects on another map, use `mapledger migrate`.".into(),
            Self::DeployTo { from, to } => {
                format!("To make another world match it, use {}.", line.quote_deploy(from, to))
            }
            Self::Recover => format!("If its data is lost or damaged, {} rebuilds it.", line.quote_recovery()),
            Self::AcceptLoss => {
                format!("If it is meant to be gone, {} stores that.", line.quote("capture --accept-loss"))
            }
            Self::ChooseWhereToUndo => {
                format!("{} lists the operations; --world and --map choose where to undo.", line.quote("log"))
            }

            Self::StopServer => "Stop the server first, or go through its agent: live = true, and no --offline.".into(),
            Self::StartServer => format!(
                "Start the server; after {}, restart it. For a stopped server, add --offline.",
                line.quote("agent install")
            ),
            Self::InstallAgent => format!("Run {}, and restart the server.", line.quote("agent install")),
            Self::InstallAdapters => format!(
                "Run {} to bring the edit in. If this comes again, restart the server.",
                line.quote("agent install")
            ),

            Self::CheckAdapter { path } => {
                format!("{path} drifts on most objects, so the adapter may be at fault: run {}.", line.quote("check"))
            }
            Self::CheckRoundTrip => {
                // A running game has no scratch copy, and on saved data the flag does no harm.
                let check = line.about(&line.in_hand().clone().offline(true)).quote("check --roundtrip");
                format!("{check} shows what an adapter fails to write.")
            }
            Self::CheckOffline => "Add --offline to try it on the saved data and the fixture.".into(),
            Self::MendAdapter => format!("Mend the adapter's file; {} loads it again.", line.quote("adapter list")),
            Self::CompareWithNewAdapter => {
                format!("{} writes an adapter to compare with.", line.quote("adapter new ID"))
            }
            Self::WaitOrLeaveOut => "Try again when its source has loaded, or leave it out with --adapter.".into(),

            Self::CaptureFirst { place } => format!("{place} has no capture yet. Run {}.", line.quote("capture")),
            Self::ListVersions => format!("{} lists the Versions.", line.quote("log")),
            Self::ListUnpruned => format!("It was pruned. {} lists the rest.", line.quote("log")),
            Self::ListTimes => format!("{} gives the times.", line.quote("log --all")),
            Self::ListTags => format!("{} shows the tags.", line.quote("log")),
            Self::ListIds => format!("An id looks like `permaprops:12`; {} lists them.", line.quote("show latest")),
            Self::ImportFirst => format!("Store it first: {}.", line.quote("import FILE --tag NAME")),
            Self::NameOneBackup => {
                format!("Name one of them. {} stores them all, each by its file's time.", line.quote("import PATH..."))
            }
            Self::VerifyStore => {
                format!("{} names the Versions affected. The others can be used by number.", line.quote("verify"))
            }
            Self::DropDamaged => format!(
                "The other Versions, and new captures, still work. Put a backup of .mapledger back if you have one; \
                 if not, {} gives up what is lost and mends the file.",
                line.quote("prune --drop-damaged")
            ),
            Self::RelaxDelta => "Apply it to the snapshot that it was made from, or leave out --strict.".into(),

            Self::InitOrNameProject => {
                format!("Run {} with the server's folder, or name the project with -C DIR.", line.quote("init PATH"))
            }
            Self::InitAnotherWorld => format!(
                "Edit it, or add another server to it with {} and a new name.",
                line.quote("init PATH --world NAME")
            ),
            Self::AddWorld => format!("Add a [worlds.main] table, or delete the file and run {}.", line.quote("init")),
            Self::NameMap => "Add `map = \"...\"` to mapledger.toml, or pass --map.".into(),
        }
    }
}

/// Several hints as one paragraph.
pub(crate) fn sentences(hints: &[Hint], line: &CommandLine) -> String {
    let sentences: Vec<String> = hints.iter().map(|hint| hint.words(line)).collect();
    sentences.join(" ")
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words(&CommandLine::default()))
    }
}

impl From<String> for Hint {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Hint {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}
