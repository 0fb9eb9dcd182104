//! What a request says: the command line's arguments, by name.

use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use super::reply::Reply;
use crate::error::{Error, Result};
use crate::model::filter::parse_numbers;
use crate::workspace::{MapScope, Query, Selection, VersionName, VersionRange};
use crate::{Bounds, Filter};

const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIME: Duration = Duration::from_secs(30);

/// In the address of a `GET`, or as the JSON of a `POST`. Each route reads those that it has a use for.
///
/// No name of a Version is ever taken for a file. There is no `where`, with which a secret could be guessed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Params {
    pub world: Option<String>,
    pub map: Option<String>,
    pub offline: bool,
    #[serde(deserialize_with = "name_or_number")]
    pub version: Option<String>,
    /// The ends of a comparison.
    pub a: Option<String>,
    pub b: Option<String>,

    pub adapter: Vec<String>,
    pub id: Vec<String>,
    pub r#type: Vec<String>,
    pub near: Vec<String>,
    pub r#box: Vec<String>,
    pub area: Vec<String>,
    pub by: Vec<String>,
    pub since: Option<String>,
    pub changed_in: Vec<String>,
    pub text: String,

    pub n: Option<usize>,
    pub before: Option<u64>,
    pub offset: usize,
    pub limit: Option<usize>,
    /// Whether a view is to have what lies around its changes.
    pub ground: bool,

    pub message: Option<String>,
    pub tag: Option<String>,
    pub if_changed: bool,

    pub undo: bool,
    pub picked: Option<Picked>,
    pub keep_added: bool,
    pub take_back: bool,
    pub skip_refused: bool,
}

/// The rows that someone has chosen.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Picked {
    ids: Vec<String>,
    boxes: Vec<[[f64; 3]; 2]>,
}

/// A body of JSON. An empty one is `{}`.
pub(super) struct Body<T>(pub T);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Reply;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Reply> {
        serde_html_form::from_str(parts.uri.query().unwrap_or_default()).map_err(Reply::bad_request)
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Reply;

    async fn from_request(request: Request, _: &S) -> Result<Self, Reply> {
        if request.uri().query().is_some_and(|query| !query.is_empty()) {
            return Err(Reply::bad_request("a POST takes its parameters as JSON, and none in its address"));
        }
        let read = tokio::time::timeout(BODY_TIME, axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES)).await;
        let too_large = |_| {
            Reply::failure(
                StatusCode::PAYLOAD_TOO_LARGE,
                "too_large",
                "the request is larger than 1 MB",
                "Select less.",
            )
        };
        let bytes = read.map_err(|_| Reply::bad_request("the request did not arrive in time"))?.map_err(too_large)?;
        serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes }).map(Self).map_err(Reply::bad_request)
    }
}

/// Results give a Version as a number, so a request may too.
fn name_or_number<'de, D: Deserializer<'de>>(parser: D) -> Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a Version's name or number")]
    enum Named {
        Name(String),
        Number(u64),
    }
    Ok(Option::deserialize(parser)?.map(|named| match named {
        Named::Name(name) => name,
        Named::Number(number) => number.to_string(),
    }))
}

fn numbers<const N: usize>(name: &str, text: &str, example: &str) -> Result<[f64; N]> {
    parse_numbers(text)
        .ok_or_else(|| Error::usage(format!("`{text}` will not do for `{name}`"), format!("It looks like {example}.")))
}

pub(super) fn required<'a>(name: &str, value: Option<&'a String>) -> Result<&'a str> {
    value
        .map(String::as_str)
        .ok_or_else(|| Error::usage(format!("`{name}` is missing"), "docs/api.md describes each request."))
}

impl Params {
    pub fn selection(&self) -> Selection {
        Selection {
            world: self.world.clone(),
            map: self.map.clone(),
            offline: self.offline,
            scope: MapScope::AsConfigured,
        }
    }

    pub fn version_or_latest(&self) -> VersionName {
        self.version.as_deref().unwrap_or("latest").into()
    }

    pub fn query(&self) -> Result<Query> {
        let mut filter = self.adapter.iter().fold(Filter::default(), Filter::adapter);
        filter = self.r#type.iter().fold(filter, Filter::kind);
        if !self.id.is_empty() {
            filter = filter.ids(self.id.iter().map(String::as_str))?;
        }
        for text in &self.near {
            let [x, y, z, radius] = numbers("near", text, "0,-512,64,300")?;
            filter = filter.near([x, y, z], radius);
        }
        for text in &self.r#box {
            let [x1, y1, z1, x2, y2, z2] = numbers("box", text, "-8,0,-8,16,8,16")?;
            filter = filter.inside([x1, y1, z1], [x2, y2, z2]);
        }
        if let Some(Picked { ids, boxes }) = self.picked.clone() {
            filter = filter.picked(ids, boxes.into_iter().filter_map(Bounds::around));
        }
        let range = |text: &String| {
            let ends = text.split_once("..").map(|(earlier, later)| VersionRange::new(earlier, later));
            ends.ok_or_else(|| Error::usage(format!("`{text}` will not do for `changed_in`"), "It looks like 12..14."))
        };
        let changed_in = self.changed_in.iter().map(range).collect::<Result<_>>()?;
        Ok(Query { filter, changed_in, areas: self.area.clone(), by: self.by.clone(), since: self.since.clone() })
    }

    /// Its filters, for people.
    pub fn filter_words(&self) -> String {
        let since = Vec::from_iter(self.since.clone());
        let parts = [
            ("of adapter", &self.adapter),
            ("with the id", &self.id),
            ("of type", &self.r#type),
            ("near", &self.near),
            ("in the box", &self.r#box),
            ("in area", &self.area),
            ("by", &self.by),
            ("since", &since),
        ];
        let used = parts.into_iter().filter(|(_, values)| !values.is_empty());
        used.map(|(words, values)| format!("{words} {}", values.join(" or "))).collect::<Vec<_>>().join(", ")
    }
}
