//! What `find` found, as JSON.

use std::borrow::Cow;

use bstr::ByteSlice;
use jiff::tz::TimeZone;
use serde::{Serialize, Serializer};

use super::results::local_time;
use crate::advice::CommandLine;
use crate::model::VersionId;
use crate::storage::format::Transform;
use crate::storage::store::Version;
use crate::workspace::{Found, FoundObject};

#[derive(Serialize)]
struct FoundJson<'a> {
    objects: ObjectsJson<'a>,
}

/// Each object takes its shape as it is written, so that a long list is never held twice.
struct ObjectsJson<'a> {
    found: &'a Found,
    line: &'a CommandLine,
}

#[derive(Serialize)]
struct ObjectJson<'a> {
    id: &'a str,
    world: &'a str,
    map: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    label: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transform: Option<Transform>,
    matches: Vec<MatchJson<'a>>,
    present: bool,
    stays: Vec<StayJson>,
    lost_text: Option<WhenJson>,
    restore_from: VersionId,
    command: String,
}

#[derive(Serialize)]
struct MatchJson<'a> {
    path: &'a str,
    text: Cow<'a, str>,
}

#[derive(Serialize)]
struct StayJson {
    came: WhenJson,
    went: Option<WhenJson>,
}

#[derive(Serialize)]
struct WhenJson {
    version: VersionId,
    time: String,
}

impl Found {
    /// The result as `--json` prints it, with its commands spelt by `line`.
    pub fn to_json<'a>(&'a self, line: &'a CommandLine) -> impl Serialize + use<'a> {
        FoundJson { objects: ObjectsJson { found: self, line } }
    }
}

impl Serialize for Found {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.to_json(&CommandLine::default()).serialize(out)
    }
}

impl Serialize for ObjectsJson<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.found.objects.iter().map(|found| object(found, &self.found.zone, self.line)))
    }
}

fn object<'a>(object: &'a FoundObject, zone: &TimeZone, line: &CommandLine) -> ObjectJson<'a> {
    let when = |version: &Version| WhenJson { version: version.id, time: local_time(version.time, zone) };
    let matches = object.matches.iter().map(|found| MatchJson { path: &found.path, text: found.text.to_str_lossy() });
    let stays =
        object.stays.iter().map(|stay| StayJson { came: when(&stay.came), went: stay.went.as_deref().map(when) });
    ObjectJson {
        id: &object.id,
        world: object.version.world(),
        map: object.version.map(),
        kind: &object.kind,
        label: object.label.as_ref().map(|label| label.to_str_lossy()),
        transform: Transform::new([object.pos, None]),
        matches: matches.collect(),
        present: object.is_present(),
        stays: stays.collect(),
        lost_text: object.lost_text.as_deref().map(when),
        restore_from: object.way_back.version,
        command: object.way_back.command(line),
    }
}
