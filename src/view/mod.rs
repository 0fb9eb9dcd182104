//! Values as people and scripts see them: as text, as JSON, and as a page. Nothing here prints.

pub(crate) mod html;
pub(crate) mod json;
pub(crate) mod listings;
pub(crate) mod objects;
pub(crate) mod plan;
mod text;

pub(crate) use text::{Text, styles};
