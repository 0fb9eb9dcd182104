//! Which keys of a store's objects are its position, its angle, its map and its id.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::declaration::{Declaration, escape};
use super::map_names::MapNames;
use super::values::{PLACE_KEY, Spelt, expressions, is_container, members, name, three};

expressions! {
    OWN_POSITION = r"(?i)(^|\.)(pos|position|origin|point|start(_?pos(ition)?)?|from|mins?|(pos|point|corner)_?1)$";
    MAP_KEY = r"(?i)^(game_?)?(map|level)(_?name)?$";
    ID_KEY = r"(?i)^(u|uu|gu|unique_?)?id$";
    KIND_KEY = r"(?i)^(class(_?name)?|type|kind)$";
    SECRET_KEY = r"(?i)^(pass(word|code)?|pin|code)$";
    DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}|^1[0-9]{9}$";
    MESSAGE_KEY = r"(?i)^(message|msg|event|action|reason|log_?\w*)$";
    /// Around the axis, what the names of three keys have in common.
    POSITION_AXES = r"(?i)^_?(|v|vec(tor)?|.*(pos(ition)?|point|origin|loc(ation)?|coord|spawn))_?$";
    ANGLE_AXES = r"(?i)^_?(a|.*(ang(les?)?|rot(ation)?))_?$";
}

/// A position or an angle in one object.
struct Spot {
    /// With `*` for each index below the object's own.
    path: String,
    /// With the indexes themselves.
    exact: String,
    spelt: Spelt,
}

fn spots(object: &Json) -> Vec<Spot> {
    if !is_container(object) {
        let spot = |spelt| Spot { path: "value".to_owned(), exact: "value".to_owned(), spelt };
        return Spelt::of(None, object).map(spot).into_iter().collect();
    }
    let mut found = Vec::new();
    add_spots(object, "", "", &mut found);
    // In a tuple of plain numbers, nothing but its place tells the angle.
    if let Json::Array(tuple) = object
        && let [first, second, ..] = found.as_mut_slice()
        && (first.path.as_str(), second.path.as_str()) == ("1", "2")
        && tuple[1].as_str().is_some_and(|text| !text.starts_with('['))
    {
        second.spelt = Spelt::Angle;
    }
    found
}

fn add_spots(container: &Json, path: &str, exact: &str, found: &mut Vec<Spot>) {
    for (key, member) in members(container) {
        let step = if name(&key).is_none() && !path.is_empty() { "*".to_owned() } else { escape(&key) };
        let (path, exact) = (format!("{path}{step}"), format!("{exact}{}", escape(&key)));
        match Spelt::of(name(&key), member) {
            Some(spelt) => found.push(Spot { path, exact, spelt }),
            None => add_spots(member, &(path + "."), &(exact + "."), found),
        }
    }
}

/// Three keys that differ in their axis alone, such as `posX`, `posY` and `posZ`.
fn axis_keys(object: &Json, axes: [&str; 3], is_stem: impl Fn(&str) -> bool) -> Option<[String; 3]> {
    let members = object.as_object()?;
    let spelt = |wanted: String| members.keys().find(|key| key.eq_ignore_ascii_case(&wanted));
    members.keys().map(|key| key.to_ascii_lowercase()).find_map(|key| {
        let before = key.strip_suffix(axes[0]).map(|stem| (stem, ""));
        let (before, after) = before.or(key.strip_prefix(axes[0]).map(|stem| ("", stem)))?;
        let keys = axes.map(|axis| spelt(format!("{before}{axis}{after}")));
        three(keys.map(|key| members.get(key?))).filter(|_| is_stem(&format!("{before}{after}")))?;
        Some(keys.map(|key| escape(key.map_or("", String::as_str))))
    })
}

fn position_keys(object: &Json) -> Option<[String; 3]> {
    axis_keys(object, ["x", "y", "z"], |stem| POSITION_AXES.is_match(stem))
}

fn angle_keys(object: &Json) -> Option<[String; 3]> {
    axis_keys(object, ["pitch", "yaw", "roll"], |_| true)
        .or_else(|| axis_keys(object, ["p", "y", "r"], |stem| ANGLE_AXES.is_match(stem)))
        .or_else(|| axis_keys(object, ["x", "y", "z"], |stem| ANGLE_AXES.is_match(stem)))
}

/// Whether there is a position anywhere in it.
pub(super) fn holds_position(key: Option<&str>, value: &Json) -> bool {
    match Spelt::of(key, value) {
        Some(spelt) => spelt.position().is_some(),
        None => {
            position_keys(value).is_some()
                || members(value).iter().any(|(key, member)| holds_position(name(key), member))
        }
    }
}

/// Whether it is one placed thing, and no collection of them. `["[1 2 3]", "[4 5 6]"]` is taken for a collection.
pub(super) fn is_placed(value: &Json) -> bool {
    let members = members(value);
    let is_position =
        |(key, member): &&(String, &Json)| Spelt::of(name(key), member).and_then(Spelt::position).is_some();
    let positions: Vec<_> = members.iter().filter(is_position).collect();
    let is_field = |(key, _): &&(String, &Json)| OWN_POSITION.is_match(key);
    let has_others = positions.len() < members.iter().filter(|(_, member)| !member.is_null()).count();
    position_keys(value).is_some() || !positions.is_empty() && (has_others || positions.iter().any(is_field))
}

/// A moment and a message. A placed thing may have either, but hardly both.
pub(super) fn is_log_entry(object: &Json) -> bool {
    const UNIX_TIMES: std::ops::Range<f64> = 1.1e9..2.2e9;
    let members = members(object);
    let is_time = |value: &Json| match value {
        Json::String(text) => DATE.is_match(text),
        _ => value.as_f64().is_some_and(|number| UNIX_TIMES.contains(&number)),
    };
    members.iter().any(|(_, value)| is_time(value)) && members.iter().any(|(key, _)| MESSAGE_KEY.is_match(key))
}

/// The key that names each object's map.
pub(super) fn map_key(objects: &[&Json], names: &MapNames) -> Option<String> {
    let keys = members(objects.first()?).into_iter().filter(|(_, member)| member.is_string()).map(|(key, _)| key);
    let names_maps = |key: &String| {
        let maps = objects.iter().filter_map(|object| text_at(object, key));
        2 * maps.filter(|map| names.is_known(map)).count() > objects.len()
    };
    let keys: Vec<String> = keys.collect();
    keys.iter().find(|key| is_map_key(key)).or(keys.iter().find(|key| names_maps(key))).cloned()
}

pub(super) fn is_map_key(key: &str) -> bool {
    MAP_KEY.is_match(key)
}

pub(super) fn text_at<'a>(object: &'a Json, key: &str) -> Option<&'a str> {
    members(object).into_iter().find(|(own, _)| own == key)?.1.as_str()
}

/// Fills in `pos`, `ang`, `positions`, `angles` and `secret`.
pub(super) fn declare_places(objects: &[&Json], declaration: &mut Declaration) {
    let spots: Vec<Vec<Spot>> = objects.iter().map(|object| spots(object)).collect();
    let own_position = likeliest(&spots, |spot| spot.spelt.position().is_some());
    let own_angle = likeliest(&spots, |spot| spot.spelt == Spelt::Angle && !spot.path.contains('*'));
    let has_angle_too = own_position.filter(|spot| matches!(spot.spelt, Spelt::Both(_)));
    let one_key = |spot: Option<&Spot>| spot.map(|spot| spot.exact.clone()).into_iter().collect();
    declaration.pos = objects.iter().find_map(|object| position_keys(object)).map_or(one_key(own_position), Vec::from);
    declaration.ang =
        objects.iter().find_map(|object| angle_keys(object)).map_or(one_key(has_angle_too.or(own_angle)), Vec::from);

    let own_keys = [declaration.pos.clone(), declaration.ang.clone()].concat();
    let mut votes: BTreeMap<&str, i64> = BTreeMap::new();
    let mut angles = BTreeSet::new();
    for of_object in &spots {
        let own = of_object.iter().find(|spot| declaration.pos.contains(&spot.exact));
        for spot in of_object.iter().filter(|spot| !own_keys.contains(&spot.path)) {
            if let Some(position) = spot.spelt.position() {
                let is_far_corner = own.is_some_and(|own| own.path.replace("min", "max") == spot.path);
                let is_place =
                    is_far_corner || is_place(&spot.path, position, own.and_then(|own| own.spelt.position()));
                *votes.entry(&spot.path).or_default() += if is_place { 1 } else { -1 };
            } else {
                angles.insert(spot.path.as_str());
            }
        }
    }
    declaration.positions =
        votes.into_iter().filter(|(_, votes)| *votes > 0).map(|(path, _)| path.to_owned()).collect();
    // An angle with no position beside it may be relative, as a bone's is.
    let parent = |path: &str| path.rsplit_once('.').map(|(parent, _)| parent.to_owned());
    angles.retain(|angle| declaration.positions.iter().any(|position| parent(position) == parent(angle)));
    declaration.angles = angles.into_iter().map(str::to_owned).collect();

    let keys = objects.iter().flat_map(|object| members(object)).map(|(key, _)| key);
    declaration.secret = keys.filter(|key| SECRET_KEY.is_match(key)).collect::<BTreeSet<_>>().into_iter().collect();
}

/// The one that is least deep, then best named, then in most objects, then first.
fn likeliest(spots: &[Vec<Spot>], is_wanted: impl Fn(&Spot) -> bool) -> Option<&Spot> {
    let wanted = || spots.iter().flatten().filter(|spot| is_wanted(spot));
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for spot in wanted() {
        *counts.entry(&spot.path).or_default() += 1;
    }
    wanted().min_by_key(|spot| {
        let rarity = std::cmp::Reverse(counts[spot.path.as_str()]);
        (spot.path.matches('.').count(), !OWN_POSITION.is_match(&spot.path), !PLACE_KEY.is_match(&spot.path), rarity)
    })
}

/// Sizes and offsets are spelt like places, but lie nearer to the origin than to their object.
fn is_place(path: &str, position: [f64; 3], own: Option<[f64; 3]>) -> bool {
    let distance = |other: [f64; 3]| position.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
    let key = path.rsplit('.').find(|step| *step != "*").unwrap_or(path);
    PLACE_KEY.is_match(key) || own.is_some_and(|own| distance(own) <= distance([0.0; 3]))
}

/// A key that is named as an id, and that tells apart the objects of each list. `may_count` allows 1, 2, 3.
pub(super) fn id_key(lists: &[Vec<&Json>], may_count: bool) -> Option<String> {
    let first = lists.iter().flatten().next()?.as_object()?;
    let is_id = |key: &&String| {
        let mut only_counts = true;
        for list in lists {
            let ids =
                list.iter().filter_map(|object| object.get(key.as_str()).filter(|id| id.is_string() || id.is_number()));
            if ids.clone().map(Json::to_string).collect::<BTreeSet<_>>().len() < list.len() {
                return false;
            }
            only_counts &= ids.clone().all(|id| id.as_f64().is_some_and(|id| id <= list.len() as f64));
        }
        may_count || !only_counts
    };
    first.keys().filter(|key| ID_KEY.is_match(key)).find(is_id).map(|key| escape(key))
}

pub(super) fn kind_key(objects: &[&Json]) -> Option<String> {
    let keys = objects.first()?.as_object()?.keys().filter(|key| KIND_KEY.is_match(key));
    keys.into_iter().find(|key| objects.iter().all(|object| text_at(object, key).is_some())).cloned()
}
