//! The path to a value inside a record, for diffs and messages.

use std::fmt::{self, Write};

use bstr::ByteSlice;

use super::packed::{Packed, View};

/// The way to a value, spelt `properties.slots[1].name`. It lives on the stack and costs nothing until shown.
#[derive(Clone, Copy)]
pub(crate) enum KeyPath<'a> {
    Root(&'a str),
    Name(&'a KeyPath<'a>, &'a [u8]),
    Index(&'a KeyPath<'a>, f64),
}

impl<'a> KeyPath<'a> {
    pub fn child(&'a self, key: Packed<'a>) -> Self {
        match key.view() {
            View::Number(index) => Self::Index(self, index),
            _ => Self::Name(self, key.bytes().unwrap_or_default()),
        }
    }

    /// Its names below the root, with dots between them and without list indexes, as an adapter declares a key.
    pub fn key(&self) -> String {
        match self {
            Self::Root(_) => String::new(),
            Self::Index(parent, _) => parent.key(),
            Self::Name(parent, name) => match parent.key() {
                above if above.is_empty() => name.as_bstr().to_string(),
                above => format!("{above}.{}", name.as_bstr()),
            },
        }
    }

    /// Its root and first key, for a path too long to show.
    pub fn shortened(&self) -> Self {
        match self {
            Self::Name(parent, _) | Self::Index(parent, _) if !matches!(parent, Self::Root(_)) => parent.shortened(),
            _ => *self,
        }
    }
}

impl fmt::Display for KeyPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root(name) => f.write_str(name),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
            Self::Name(parent, name) => match str::from_utf8(name) {
                Ok(name) if !name.is_empty() && !name.contains(['.', '[']) => {
                    if !matches!(parent, Self::Root("")) {
                        parent.fmt(f)?;
                        f.write_char('.')?;
                    }
                    f.write_str(name)
                }
                _ => write!(f, "{parent}[{:?}]", name.as_bstr()),
            },
        }
    }
}

/// Whether a diff's path is a declared one, or lies below it. A declared path passes through lists.
pub(crate) fn is_within(path: &str, declared: &str) -> bool {
    let is_name = |part: &&str| !part.is_empty() && part.parse::<f64>().is_err();
    let mut names = path.split(['.', '[', ']', '"']).filter(is_name);
    declared.split(['.', '[', ']', '"']).filter(is_name).all(|name| names.next() == Some(name))
}
