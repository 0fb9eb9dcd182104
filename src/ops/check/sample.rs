//! Checks that need no control over Lua: a live world over real time, and any world across a restart.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::compare::{CaptureComparison, Cause};
use super::{Findings, capture, is_selected};
use crate::error::{IoContext, Result};
use crate::model::{Snapshot, same_map};
use crate::storage::durable;
use crate::worlds::World;
use crate::worlds::script::require_adapters;

/// The wait before each capture after the first. Two are long enough for `os.time` to move on.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(1100), Duration::from_millis(1300)];

/// Captures a running game a few times over some seconds, and compares each capture with the one before.
pub(crate) fn check_live(world: &mut dyn World, adapters: &[String]) -> Result<Findings> {
    let registry = world.adapters()?;
    require_adapters(adapters, registry.keys())?;
    let mut findings = Findings::default();
    findings.adapters = registry.into_keys().filter(|id| is_selected(adapters, id)).collect();
    findings.notes = vec![
        "in a running game the check cannot jump the clock, shuffle `pairs`, reseed `math.random` or restart: \
         --offline provokes the first three on saved data or a fixture, and --across-restart covers the last"
            .to_owned(),
        "whatever players or the game changed during these seconds shows as a finding too".to_owned(),
    ];
    let mut previous = capture_each(world, findings.adapters.clone(), &mut findings)?;
    for pause in PAUSES {
        std::thread::sleep(pause);
        let cause = if pause.is_zero() { Cause::Repeat } else { Cause::RealTime };
        let captures = capture_each(world, previous.keys().cloned().collect(), &mut findings)?;
        for (adapter, now) in &captures {
            CaptureComparison { findings: &mut findings, adapter, cause }.run(&previous[adapter], now);
        }
        previous = captures;
    }
    Ok(findings)
}

/// Each adapter's capture. One that fails gets a finding and is left out, so it is not asked again.
fn capture_each(
    world: &mut dyn World,
    adapters: Vec<String>,
    findings: &mut Findings,
) -> Result<BTreeMap<String, Snapshot>> {
    let mut captures = BTreeMap::new();
    for adapter in adapters {
        match capture(world, &adapter) {
            Ok(snapshot) => {
                captures.insert(adapter, snapshot);
            }
            Err(error) => findings.note_failure(&adapter, error)?,
        }
    }
    Ok(captures)
}

/// Compares the world with the capture kept in `file`, if that is of another session, and keeps a new one.
pub(crate) fn across_restart(world: &mut dyn World, file: &Path, findings: &mut Findings) -> Result<()> {
    let sound: Vec<String> =
        findings.adapters.iter().filter(|adapter| !findings.has_errors(adapter)).cloned().collect();
    if sound.is_empty() {
        return Ok(());
    }
    let now = world.read(&sound)?;
    let note = match kept_capture(file, &now.header.map)? {
        None => "a capture is kept: restart the server, and run this again",
        Some(kept) if kept.header.session == now.header.session => {
            "the server has not restarted since the kept capture: restart it, and run this again"
        }
        Some(kept) => {
            for adapter in sound.iter().filter(|adapter| kept.header.adapters.contains_key(*adapter)) {
                let only = std::slice::from_ref(adapter);
                CaptureComparison { findings, adapter, cause: Cause::Restart }
                    .run(&kept.of_adapters(only), &now.of_adapters(only));
            }
            "the ids were compared with those from before the restart"
        }
    };
    findings.notes.push(note.to_owned());
    durable::create_folders(durable::folder_of(file)).when("create", file)?;
    durable::replace(file, |out| now.write(out))
}

/// The capture in `file`, if there is one and it is of this map.
fn kept_capture(file: &Path, map: &str) -> Result<Option<Snapshot>> {
    if !file.exists() {
        return Ok(None);
    }
    let kept = Snapshot::read_file(file)?;
    Ok(Some(kept).filter(|kept| same_map(&kept.header.map, map)))
}
