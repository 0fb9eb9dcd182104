//! Checks that need no control over Lua: a live world over real time, and any world across a restart.

use std::path::Path;
use std::time::Duration;

use super::compare::{Cause, Comparison};
use super::{Findings, capture};
use crate::error::{IoContext, Result};
use crate::model::{Snapshot, same_map};
use crate::storage::durable;
use crate::worlds::World;
use crate::worlds::script::require_adapters;

/// Each long enough for `os.time` to move on.
const PAUSES: [(Cause, Duration); 3] = [
    (Cause::Repeat, Duration::ZERO),
    (Cause::RealTime, Duration::from_millis(1100)),
    (Cause::RealTime, Duration::from_millis(1300)),
];

pub(crate) fn check_live(world: &mut dyn World, adapters: &[String]) -> Result<Findings> {
    let registry = world.adapters()?;
    require_adapters(adapters, registry.keys())?;
    let mut findings = Findings::default();
    findings.adapters = registry.into_keys().filter(|id| adapters.is_empty() || adapters.contains(id)).collect();
    findings.notes = vec![
        "in a running game the check cannot jump the clock, shuffle `pairs`, reseed `math.random` or restart: \
         --offline provokes the first three on saved data or a fixture, and --across-restart covers the last"
            .to_owned(),
        "whatever players or the game changed during these seconds shows as a finding too".to_owned(),
    ];
    let mut previous: Vec<(String, Option<Snapshot>)> =
        findings.adapters.iter().map(|adapter| (adapter.clone(), None)).collect();
    for (cause, pause) in std::iter::once(PAUSES[0]).chain(PAUSES) {
        std::thread::sleep(pause);
        for (adapter, earlier) in std::mem::take(&mut previous) {
            match capture(world, &adapter) {
                Ok(now) => {
                    earlier.inspect(|earlier| {
                        Comparison { findings: &mut findings, adapter: &adapter, cause }.run(earlier, &now)
                    });
                    previous.push((adapter, Some(now)));
                }
                Err(error) => findings.note_failure(&adapter, error)?,
            }
        }
    }
    Ok(findings)
}

/// Compares the world with the capture kept in `file`, if that is of another session, and keeps a new one.
pub(crate) fn across_restart(world: &mut dyn World, file: &Path, findings: &mut Findings) -> Result<()> {
    let sound: Vec<String> =
        findings.adapters.iter().filter(|adapter| !findings.has_errors(adapter)).cloned().collect();
    if sound.is_empty() {
        return Ok(());
    }
    let now = world.read(&sound)?;
    let kept = file
        .exists()
        .then(|| Snapshot::read_file(file))
        .transpose()?
        .filter(|kept| same_map(&kept.header.map, &now.header.map));
    let note = match &kept {
        None => "a capture is kept: restart the server, and run this again",
        Some(kept) if kept.header.session == now.header.session => {
            "the server has not restarted since the kept capture: restart it, and run this again"
        }
        Some(kept) => {
            for adapter in sound.iter().filter(|adapter| kept.header.adapters.contains_key(*adapter)) {
                let [before, after] = [kept, &now].map(|snapshot| snapshot.of_adapters(std::slice::from_ref(adapter)));
                Comparison { findings, adapter, cause: Cause::Restart }.run(&before, &after);
            }
            "the ids were compared with those from before the restart"
        }
    };
    findings.notes.push(note.to_owned());
    durable::create_folders(durable::folder_of(file)).when("create", file)?;
    durable::replace(file, |out| now.write(out))
}
