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
pub(crate) fn check_live(world: &mut dyn World, adapters: &[String], findings: &mut Findings) -> Result<()> {
    let registry = world.adapters()?;
    require_adapters(adapters, registry.keys())?;
    findings.adapters = registry.into_keys().filter(|id| is_selected(adapters, id)).collect();
    findings.notes.extend([
        "in a running game the check cannot jump the clock, shuffle `pairs`, reseed `math.random` or restart: \
         --offline provokes the first three on saved data or a fixture, and --across-restart covers the last"
            .to_owned(),
        "whatever players or the game changed during these seconds shows as a finding too".to_owned(),
    ]);
    let mut previous = capture_each(world, findings.adapters.clone(), findings)?;
    for (adapter, first) in &previous {
        findings.note_captured(adapter, first);
    }
    for pause in PAUSES {
        std::thread::sleep(pause);
        let cause = if pause.is_zero() { Cause::Repeat } else { Cause::RealTime };
        let captures = capture_each(world, previous.keys().cloned().collect(), findings)?;
        for (adapter, now) in &captures {
            CaptureComparison { findings, adapter, cause }.run(&previous[adapter], now);
        }
        previous = captures;
    }
    Ok(())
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
///
/// An adapter that is at fault, or was not checked, keeps its old capture, so that running again cannot clear it.
pub(crate) fn across_restart(world: &mut dyn World, file: &Path, findings: &mut Findings) -> Result<()> {
    let installed = world.adapters()?;
    let is_sound = |adapter: &&String| installed.contains_key(*adapter) && !findings.has_errors(adapter);
    let sound: Vec<String> = findings.adapters.iter().filter(is_sound).cloned().collect();
    if sound.is_empty() {
        return Ok(());
    }
    let now = world.read(&sound)?;
    let kept = kept_capture(file, &now.header.map)?;
    let (note, is_spent) = match &kept {
        None => ("a capture is kept: restart the server, and run this again", true),
        Some(kept) if kept.header.session == now.header.session => {
            ("the server has not restarted since the kept capture: restart it, and run this again", true)
        }
        Some(kept) => {
            for adapter in sound.iter().filter(|adapter| kept.header.adapters.contains_key(*adapter)) {
                let only = std::slice::from_ref(adapter);
                CaptureComparison { findings, adapter, cause: Cause::RealRestart }
                    .run(&kept.of_adapters(only), &now.of_adapters(only));
            }
            let has_failed = findings.adapters.iter().any(|adapter| findings.has_errors(adapter));
            ("the ids were compared with those from before the restart", !has_failed)
        }
    };
    findings.notes.push(note.to_owned());
    if !is_spent {
        let note =
            format!("the capture from before the restart is kept; once the ids are mended, delete {}", file.display());
        findings.notes.push(note);
        return Ok(());
    }
    let newest = match kept {
        Some(kept) => now.joined(kept.without_adapters(&sound)),
        None => now,
    };
    durable::create_folders(durable::folder_of(file)).when("create", file)?;
    durable::replace(file, |out| newest.write(out))
}

/// The capture in `file`, if there is one and it is of this map.
fn kept_capture(file: &Path, map: &str) -> Result<Option<Snapshot>> {
    if !file.exists() {
        return Ok(None);
    }
    let kept = Snapshot::read_file(file)?;
    Ok(Some(kept).filter(|kept| same_map(&kept.header.map, map)))
}
