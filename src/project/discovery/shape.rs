//! Where in a store's documents its objects are.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::declaration::{Declaration, escape};
use super::fields::{self, holds_position, is_placed};
use super::map_names::MapNames;
use super::values::{PLAYER_ID, Spelt, is_container, is_hollow, members, name, names_player};
use super::{FoundStore, PassReason, Verdict};

/// Numbers below this are taken for the indexes of a list with holes. A map's entities have higher ones.
const LEAST_NUMERIC_ID: u64 = 1000;

/// A part of a document.
#[derive(Clone)]
pub(super) struct Part<'a> {
    pub value: &'a Json,
    /// As far as the way to it says.
    pub map: Option<String>,
    /// The same for the members of one list.
    list: String,
    pub key: String,
    is_under_player: bool,
}

impl<'a> Part<'a> {
    pub fn document(name: &str, value: &'a Json, map: Option<&str>) -> Self {
        Self { value, map: map.map(str::to_owned), list: name.to_owned(), key: String::new(), is_under_player: false }
    }

    fn members(&self) -> impl Iterator<Item = Self> {
        members(self.value).into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| Self {
            value,
            map: self.map.clone(),
            list: format!("{}/{}", self.list, self.key),
            is_under_player: self.is_under_player || PLAYER_ID.is_match(&key),
            key,
        })
    }

    fn holds_position(&self) -> bool {
        holds_position(name(&self.key), self.value)
    }
}

/// One set of objects.
pub(super) struct Shape<'a> {
    /// The steps of `objects`.
    pub steps: Vec<String>,
    pub objects: Vec<Part<'a>>,
}

impl<'a> Shape<'a> {
    pub fn each_one(documents: Vec<Part<'a>>) -> Self {
        Self { steps: Vec::new(), objects: documents }
    }

    pub fn under(mut self, step: &str) -> Self {
        self.steps.insert(0, step.to_owned());
        self
    }

    /// Each member of the documents is an object, whether or not it has a position.
    pub fn of_members(documents: &[Part<'a>]) -> Self {
        let objects = members_of(documents);
        let step = if are_indexes(&objects) { "*" } else { "{id}" };
        Self::each_one(objects).under(step)
    }

    /// The store that `found` is, given these objects.
    pub fn judge(mut self, mut found: FoundStore, names: &MapNames) -> Result<FoundStore, PassReason> {
        let values: Vec<&Json> = self.objects.iter().map(|object| object.value).collect();
        if self.objects.iter().any(|object| object.is_under_player || names_player(object.value)) {
            return Err(PassReason::PlayerData);
        }
        if most(&values, |object| fields::is_log_entry(object)) {
            return Err(PassReason::Log);
        }
        let mut declaration = found.declaration.take().unwrap_or_default();
        if self.objects.iter().any(|object| object.map.is_none()) {
            let key = fields::map_key(&values, names).ok_or(PassReason::NoMap)?;
            if !self.steps.iter().any(|step| step == "*" || step == "{id}") {
                return Err(PassReason::LonePlace);
            }
            for object in &mut self.objects {
                object.map = fields::text_at(object.value, &key).map(str::to_owned);
            }
            declaration.map = Some(escape(&key));
        }
        let mut lists: BTreeMap<(&str, String), Vec<&Json>> = BTreeMap::new();
        for object in &self.objects {
            let Some(map) = object.map.as_ref().filter(|map| !map.is_empty()) else { continue };
            *found.maps.entry(map.to_lowercase()).or_default() += 1;
            lists.entry((&object.list, map.to_lowercase())).or_default().push(object.value);
        }
        if declaration.pos.is_empty() {
            fields::declare_places(&values, &mut declaration);
        }
        declaration.objects = self.steps.join(".");
        let is_row = self.steps.is_empty() && found.files.is_empty();
        if declaration.key.is_none() && (is_row || declaration.objects.ends_with('*')) {
            declaration.key = fields::id_key(&lists.into_values().collect::<Vec<_>>(), is_row);
            declaration.kind = fields::kind_key(&values).filter(|_| declaration.key.is_none());
        }
        Ok(FoundStore { declaration: Some(declaration), ..found })
    }
}

/// The stores that the shapes are, or why the first is none.
pub(super) fn judge_all(shapes: Vec<Shape<'_>>, found: &FoundStore, names: &MapNames) -> Verdict {
    let (stores, refusals): (Vec<_>, Vec<_>) =
        shapes.into_iter().map(|shape| shape.judge(found.clone(), names)).partition(Result::is_ok);
    if stores.is_empty() && refusals.is_empty() {
        return Err(PassReason::NoPosition);
    }
    if stores.is_empty() { refusals } else { stores }.into_iter().collect()
}

pub(super) fn members_of<'a>(parts: &[Part<'a>]) -> Vec<Part<'a>> {
    parts.iter().flat_map(Part::members).collect()
}

fn are_indexes(members: &[Part<'_>]) -> bool {
    let numbers: Option<Vec<u64>> = members.iter().map(|member| member.key.parse().ok()).collect();
    numbers.and_then(|numbers| numbers.into_iter().min()).is_some_and(|least| least < LEAST_NUMERIC_ID)
}

fn most<T>(items: &[T], test: impl Fn(&T) -> bool) -> bool {
    2 * items.iter().filter(|item| test(item)).count() > items.len()
}

/// The sets of objects in documents that are alike. The outermost part that repeats is the object.
pub(super) fn shapes<'a>(parts: &[Part<'a>], names: &MapNames) -> Vec<Shape<'a>> {
    let placed: Vec<Part<'a>> = parts.iter().filter(|part| part.holds_position()).cloned().collect();
    if placed.is_empty() {
        return Vec::new();
    }
    let needs_map = placed.iter().any(|part| part.map.is_none());
    let members = members_of(parts);
    let holders: Vec<Part<'a>> = members.iter().filter(|member| member.holds_position()).cloned().collect();
    let under =
        |step: &str, parts: &[Part<'a>]| shapes(parts, names).into_iter().map(|shape| shape.under(step)).collect();

    if needs_map && most(&holders, |holder| names.is_likely(&holder.key)) {
        let on_maps: Vec<_> = members.into_iter().map(|part| Part { map: Some(part.key.clone()), ..part }).collect();
        return under("{map}", &on_maps);
    }
    if most(&placed, |part| !is_container(part.value) || Spelt::of(None, part.value).is_some() || is_placed(part.value))
    {
        return vec![Shape::each_one(placed)];
    }
    let has_map_below = needs_map && holders.iter().any(|holder| has_map_key(holder.value, names));
    if are_indexes(&members) {
        if is_wrapper(parts) {
            return under("1", &members);
        }
        return if has_map_below { under("*", &members) } else { vec![Shape::of_members(parts)] };
    }
    // Beside settings, or beside lists of other things, only the keys that lead to positions are the store's.
    let keys: BTreeSet<&str> = holders.iter().map(|holder| holder.key.as_str()).collect();
    let is_pure = members.iter().all(|member| keys.contains(member.key.as_str()));
    let are_records = most(&holders, |holder| is_record(holder.value)) && !has_map_below;
    if are_records && (is_pure || members.iter().all(|member| is_container(member.value))) {
        return vec![Shape::of_members(parts)];
    }
    let by_key = |key: &&str| -> Vec<Shape<'a>> {
        under(&escape(key), &members.iter().filter(|member| member.key == *key).cloned().collect::<Vec<_>>())
    };
    let separate: Vec<Shape<'a>> = keys.iter().flat_map(by_key).collect();
    let layouts: BTreeSet<_> = separate.iter().map(|shape| (&shape.steps[1..], own_position(shape))).collect();
    let has_spare_lists = members.iter().all(|member| keys.contains(member.key.as_str()) || is_hollow(member.value));
    let are_kinds = layouts.len() == 1 && (is_pure || has_spare_lists && keys.len() > 1);
    if are_kinds && separate.iter().all(|shape| shape.steps.len() > 1) { under("{kind}", &members) } else { separate }
}

fn own_position(shape: &Shape<'_>) -> Vec<String> {
    let mut declaration = Declaration::default();
    fields::declare_places(&shape.objects.iter().map(|object| object.value).collect::<Vec<_>>(), &mut declaration);
    declaration.pos
}

/// A position, or something with a position or with plain values of its own.
fn is_record(value: &Json) -> bool {
    let is_plain = |member: &Json| !is_container(member) && !holds_position(None, member);
    Spelt::of(None, value).is_some()
        || is_placed(value)
        || value.as_object().is_some_and(|members| members.values().any(is_plain))
}

/// Whether each is a list of one, around what can be no object.
fn is_wrapper(parts: &[Part<'_>]) -> bool {
    let is_collection = |value: &Json| {
        let members = members(value);
        let are_records = members.iter().all(|(_, member)| is_container(member) && Spelt::of(None, member).is_none());
        are_records && (value.is_array() || members.iter().all(|(_, member)| is_placed(member)))
    };
    parts.iter().all(|part| match part.value.as_array().map(Vec::as_slice) {
        Some([only]) => is_container(only) && is_collection(only),
        other => other.is_some_and(<[Json]>::is_empty),
    })
}

fn has_map_key(value: &Json, names: &MapNames) -> bool {
    let leads_to_map = |(key, member): &(String, &Json)| {
        names.is_likely(key) && holds_position(None, member) || has_map_key(member, names)
    };
    members(value).iter().any(leads_to_map)
}
