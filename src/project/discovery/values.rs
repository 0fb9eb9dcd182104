//! What one saved value, or the name of its key, is a sign of.

use regex::Regex;
use serde_json::Value as Json;

/// Declares regular expressions, each compiled on its first use.
macro_rules! expressions {
    ($($(#[$doc:meta])* $visibility:vis $name:ident = $pattern:expr;)*) => {$(
        $(#[$doc])*
        $visibility static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("the expression is sound"));
    )*};
}
pub(super) use expressions;

expressions! {
    pub(super) PLAYER_ID = r"(?i)steam_[0-5][:_][01][:_][0-9]+|(?:^|[^0-9])7656[0-9]{13}(?:$|[^0-9])|\[U:1:[0-9]+\]";
    PLAYER_KEY = r"(?i)steam_?id|^sid(64)?$|^char(acter)?_?id$";
    pub(super) LOG_NAME = r"(?i)(^|[^a-z])(u|b|p|damage|chat|kill|death)?(logs?|history)($|[^a-z])";
    pub(super) PLACE_KEY = r"(?i)pos|point|origin|loc|coord|corner|cent(er|re)|spawn|start|dest|^(vec(tor)?|at|from|to|end)$";
    ANGLE_KEY = r"(?i:(^|_)(angs?|rot)([^a-z]|$)|^angle|angles?$|rotation)|^(ang|rot)[A-Z]|[a-z](Ang|Rot)";
    NO_PLACE_KEY = r"(?i)size|scale|colou?r|^cl?o?r$|^col$|tint|offset|normal|dir(ection)?$|^vel|velocity|^local|obb";
    SEPARATORS = r"[\s;,]+";
}

const AXES: [[&str; 3]; 2] = [["x", "y", "z"], ["X", "Y", "Z"]];
const ANGLE_AXES: [[&str; 3]; 2] = [["p", "y", "r"], ["pitch", "yaw", "roll"]];

/// What three or six numbers in one value are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Spelt {
    Position([f64; 3]),
    Angle,
    /// A position and then an angle.
    Both([f64; 3]),
}

impl Spelt {
    /// `key` is `None` in a list, or where keys are objects' names.
    pub fn of(key: Option<&str>, value: &Json) -> Option<Self> {
        // With a space in it, it is a name that someone typed.
        let key = key.filter(|key| !key.contains(' '));
        if key.is_some_and(|key| NO_PLACE_KEY.is_match(key)) {
            return None;
        }
        let is_named = |names: &Regex| key.is_some_and(|key| names.is_match(key));
        let by_name = |numbers| if is_named(&ANGLE_KEY) { Self::Angle } else { Self::Position(numbers) };
        let says_what_it_is = is_named(&PLACE_KEY) || is_named(&ANGLE_KEY);
        match value {
            Json::String(text) => match (text.as_bytes().first()?, numbers_in(text)?.as_slice()) {
                (b'{', [_, _, _]) => Some(Self::Angle),
                (b'[', &[x, y, z]) => Some(by_name([x, y, z])),
                // Plain numbers may as well be a colour or a date.
                (_, &[x, y, z]) if key.is_none() || says_what_it_is || text.contains('.') => Some(by_name([x, y, z])),
                (_, &[x, y, z, _, _, _]) => Some(Self::Both([x, y, z])),
                _ => None,
            },
            Json::Object(members) if members.len() == 3 => {
                let along = |axes: &[&str; 3]| three(axes.map(|axis| members.get(axis)));
                AXES.iter().find_map(along).map(by_name).or(ANGLE_AXES.iter().find_map(along).map(|_| Self::Angle))
            }
            Json::Array(members) if members.len() == 3 && says_what_it_is => {
                three([0, 1, 2].map(|index| members.get(index))).map(by_name)
            }
            _ => None,
        }
    }

    pub fn position(self) -> Option<[f64; 3]> {
        match self {
            Self::Position(numbers) | Self::Both(numbers) => Some(numbers),
            Self::Angle => None,
        }
    }
}

fn numbers_in(text: &str) -> Option<Vec<f64>> {
    let inside = text.trim().trim_start_matches(['[', '{', '(']).trim_end_matches([']', '}', ')', ';']);
    SEPARATORS.split(inside.trim()).take(7).map(parse_number).collect()
}

pub(super) fn parse_number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// Numbers may be held as strings.
pub(super) fn three(values: [Option<&Json>; 3]) -> Option<[f64; 3]> {
    let [x, y, z] = values.map(|value| value?.as_f64().or_else(|| parse_number(value?.as_str()?)));
    Some([x?, y?, z?])
}

/// Nothing but empty lists and objects.
pub(super) fn is_hollow(value: &Json) -> bool {
    value.is_null() || is_container(value) && members(value).iter().all(|(_, member)| is_hollow(member))
}

pub(super) fn is_container(value: &Json) -> bool {
    value.is_array() || value.is_object()
}

/// With their keys, which count from 1 in a list.
pub(super) fn members(value: &Json) -> Vec<(String, &Json)> {
    match value {
        Json::Array(list) => list.iter().enumerate().map(|(index, member)| ((index + 1).to_string(), member)).collect(),
        Json::Object(members) => members.iter().map(|(key, member)| (key.clone(), member)).collect(),
        _ => Vec::new(),
    }
}

/// A key that is a name, and no index.
pub(super) fn name(key: &str) -> Option<&str> {
    key.parse::<u64>().is_err().then_some(key)
}

pub(super) fn names_player(value: &Json) -> bool {
    match value {
        Json::String(text) => PLAYER_ID.is_match(text),
        Json::Number(number) => number.as_f64().is_some_and(|number| (7.656e16..7.657e16).contains(&number)),
        _ => members(value)
            .iter()
            .any(|(key, member)| PLAYER_ID.is_match(key) || PLAYER_KEY.is_match(key) || names_player(member)),
    }
}
