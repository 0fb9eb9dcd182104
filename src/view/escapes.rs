//! Luanti marks the text that it translates or colours with escapes, which mean nothing outside the game.

use std::sync::LazyLock;

use bstr::BString;
use regex::bytes::Regex;

use crate::model::{Table, Value};

static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b(\([Tcb]@[^)\x1b]*\)|[TFE])").expect("the pattern is valid"));

pub(super) fn plain_text(text: &[u8]) -> BString {
    ESCAPE.replace_all(text, b"").into_owned().into()
}

pub(super) fn plain_value(value: Value) -> Value {
    match value {
        Value::String(text) => Value::String(plain_text(&text)),
        Value::Table(table) => {
            table.into_entries().map(|(key, value)| (key, plain_value(value))).collect::<Table>().into()
        }
        other => other,
    }
}
