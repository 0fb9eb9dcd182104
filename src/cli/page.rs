//! The page that `--html` writes.

use std::io::Write;
use std::path::Path;

use super::Context;
use crate::error::Result;
use crate::view::html::Page;
use crate::workspace::{Resolved, save_file};
use crate::{Snapshot, UpAxis};

/// A page whose command restores `version` onto the world of `snapshot`.
pub(super) fn start(context: &Context, title: &str, version: Option<&Resolved>, snapshot: &Snapshot) -> Page {
    // Two files are compared with no project, and so with no worlds.
    let worlds = context.workspace.worlds().unwrap_or_default();
    let own_index = worlds.iter().position(|world| world.name == snapshot.header.place().world);

    let mut command = vec!["mapledger".to_owned()];
    if let Some(index @ 1..) = own_index {
        command.push(format!("--world={}", worlds[index].name));
    }
    command.push("restore".to_owned());
    command.extend(version.map(argument));
    let up = worlds.get(own_index.unwrap_or(0)).map_or(UpAxis::Z, |world| world.up);
    Page::new(title, command, up)
}

/// A name for a Version that keeps its meaning.
fn argument(version: &Resolved) -> String {
    match version {
        Resolved::Stored(version) => version.id().to_string(),
        Resolved::File(path) => Path::new(".").join(path).display().to_string(),
    }
}

pub(super) fn save(context: &Context, path: &Path, page: &Page) -> Result<()> {
    save_file(path, |file| file.write_all(page.render().as_bytes()))?;
    context.out.remark(|text| {
        text.line(format_args!("Wrote {}", path.display()));
    });
    Ok(())
}
