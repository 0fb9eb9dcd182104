//! What a front end that keeps running has to look out for.

use std::path::{Path, PathBuf};

use super::{Answer, CaptureRequest, Selection, Workspace};
use crate::error::{IoContext, Result};
use crate::project::PROJECT_FILE;
use crate::storage::durable::folder_of;
use crate::worlds::saved::STATE_FOLDER;
use crate::worlds::script::require_adapters;

/// Where a change calls for a new capture.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct WatchScope {
    /// The folder of the saved data. A running game has none to watch, since its files lag behind it.
    pub folder: Option<PathBuf>,
}

impl WatchScope {
    /// Whether a change to this file may be a change to the world.
    pub fn is_data(&self, path: &Path) -> bool {
        // Reading a database in WAL mode touches its -shm file.
        !path.iter().any(|part| part == STATE_FOLDER) && !path.to_string_lossy().ends_with("-shm")
    }
}

impl Workspace {
    /// What to watch in order to repeat a capture when it is due. It fails if the request could never work.
    pub fn watch_scope(&self, selection: &Selection, request: &CaptureRequest) -> Result<Answer<WatchScope>> {
        self.answer(selection, |call| {
            let world = call.world()?;
            // Adapters that do not load now may be mended while the watch goes on.
            if let Ok(known) = call.adapters_in_host() {
                require_adapters(&request.adapters, known.keys())?;
            }
            let folder = if selection.is_live(world) { None } else { Some(call.project()?.world_folder(world)) };
            Ok(WatchScope { folder })
        })
    }

    /// The folders of the project file and of the selected world's adapters and fixture.
    ///
    /// While the project file has a mistake, that is only its own folder.
    pub fn source_folders(&self, selection: &Selection) -> Result<Vec<PathBuf>> {
        let start = dunce::canonicalize(&self.folder).when("open", &self.folder)?;
        let root = match start.ancestors().find(|folder| folder.join(PROJECT_FILE).exists()) {
            Some(root) => root,
            None => self.root()?,
        };
        let mut folders = vec![root.to_owned()];
        if let Ok(world) = self.project().and_then(|project| project.world(selection.world.as_deref())) {
            for entry in world.adapters.iter().chain(&world.fixture) {
                let path = root.join(&entry.0);
                folders.push(if path.is_dir() { path } else { folder_of(&path).to_owned() });
            }
        }
        Ok(folders)
    }

    /// Whether a file in one of the [`Workspace::source_folders`] may be such a source.
    pub fn is_source(path: &Path) -> bool {
        path.ends_with(PROJECT_FILE) || path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("lua"))
    }
}
