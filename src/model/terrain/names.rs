//! What a node's name tells. Only a running game has the nodes' definitions, and saved maps must be judged alike.

use bstr::ByteSlice;

pub(crate) const AIR: &[u8] = b"air";
/// What the engine puts where it does not know the node.
pub(crate) const UNKNOWN: &[u8] = b"ignore";

fn is_fire(name: &[u8]) -> bool {
    name.starts_with(b"fire:") || name.ends_with(b":fire")
}

/// Air, fire and flowing liquid, which turn into each other with nobody's help.
pub(crate) fn is_fleeting(name: &[u8]) -> bool {
    name == AIR || name.ends_with(b"_flowing") || is_fire(name)
}

/// As [`is_fleeting`], and also a liquid's source, which can form and cool by itself.
pub(crate) fn is_fluid(name: &[u8]) -> bool {
    is_fleeting(name) || name.ends_with(b"_source")
}

/// Lava and fire.
pub(crate) fn burns(name: &[u8]) -> bool {
    is_fire(name) || is_fluid(name) && name.contains_str("lava")
}
