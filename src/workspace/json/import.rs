//! What an import stored or would store, as JSON.

use std::borrow::Cow;

use serde::{Serialize, Serializer};

use super::results::local_time;
use crate::model::VersionId;
use crate::workspace::{ImportPreview, Imported, ImportedVersion};

#[derive(Serialize)]
struct ImportJson<'a> {
    #[serde(flatten)]
    main: Option<MainJson<'a>>,
    versions: Vec<VersionJson<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    passed_over: &'a [String],
}

#[derive(Serialize)]
struct MainJson<'a> {
    version: VersionId,
    objects: usize,
    map: &'a str,
}

#[derive(Serialize)]
struct VersionJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<VersionId>,
    objects: usize,
    map: &'a str,
    time: Option<String>,
    source: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<bool>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    skipped: &'a [String],
}

impl Serialize for Imported {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let versions = self.versions.iter().map(|ImportedVersion { version, is_new, source }| VersionJson {
            version: Some(version.id),
            objects: version.objects,
            map: version.map(),
            time: Some(local_time(version.time, &self.zone)),
            source: source.to_string_lossy(),
            new: Some(*is_new),
            skipped: version.skipped(),
        });
        let main = MainJson { version: self.version.id, objects: self.version.objects, map: self.version.map() };
        ImportJson { main: Some(main), versions: versions.collect(), passed_over: &self.passed_over }.serialize(out)
    }
}

impl Serialize for ImportPreview {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let versions = self.versions.iter().map(|read| VersionJson {
            version: None,
            objects: read.objects,
            map: &read.map,
            time: read.time.map(|time| local_time(time, &self.zone)),
            source: read.source.to_string_lossy(),
            new: None,
            skipped: &read.skipped,
        });
        ImportJson { main: None, versions: versions.collect(), passed_over: &self.passed_over }.serialize(out)
    }
}
