//! What a front end that keeps running has to look out for.

use std::path::PathBuf;

use super::{Answer, CaptureRequest, Selection, Workspace};
use crate::advice::Warning;
use crate::error::{Error, IoContext, RemoteError, Result, WorldError};
use crate::project::{PROJECT_FILE, lua_files};
use crate::worlds::live::Mailbox;
use crate::worlds::script::require_adapters;

impl Workspace {
    /// Fails if a capture that is to be repeated could never work. Otherwise gives the folder of its saved data, which
    /// a running game or a remote one has none of. [`Observer::reading`](super::Observer::reading) tells which files in it matter.
    pub fn prepare_watch(&self, selection: &Selection, request: &CaptureRequest) -> Result<Answer<Option<PathBuf>>> {
        self.answer(selection, |call| {
            let world = call.world()?;
            // Signing in wrongly again and again would get this address banned.
            if let Err(Error::World(WorldError::Remote(error))) = world.fetch(&[])
                && !matches!(error, RemoteError::Unreachable { .. })
            {
                return Err(WorldError::Remote(error).into());
            }
            // Adapters that do not load now may be mended while the watch goes on.
            if let Ok(known) = call.adapters_in_host() {
                require_adapters(&request.adapters, known.keys())?;
            }
            // A history that cannot be opened now is for each capture to report.
            let maps = call.maps_not_captured().unwrap_or_default();
            if !maps.is_empty() {
                call.warnings.push(Warning::MapsLeftOut { maps, is_live: false });
            }
            Ok(if world.origin.is_remote() || selection.is_live(world) { None } else { Some(world.folder.clone()) })
        })
    }

    /// Where the selected world's players ask with `/ml`. `None` unless it is live, and has `in_game` on.
    pub fn mailbox(&self, selection: &Selection) -> Result<Option<Mailbox>> {
        let world = self.project()?.world(selection.world.as_deref())?;
        let is_served = world.in_game && world.live && !selection.offline;
        Ok(is_served.then(|| Mailbox::new(world.game.spool_folder(&world.origin))))
    }

    /// The project file, and the files and folders of the selected world's adapters and fixture.
    ///
    /// While the project file has a mistake, it is the only one.
    pub fn source_files(&self, selection: &Selection) -> Result<Vec<PathBuf>> {
        let start = dunce::canonicalize(&self.folder).when("open", &self.folder)?;
        let root = match start.ancestors().find(|folder| folder.join(PROJECT_FILE).exists()) {
            Some(root) => root,
            None => self.root()?,
        };
        let mut files = vec![root.join(PROJECT_FILE)];
        if let Ok(world) = self.project().and_then(|project| project.world(selection.world.as_deref())) {
            for entry in world.adapters.iter().chain(world.fixtures()) {
                let path = root.join(&entry.0);
                files.extend(lua_files(&path).unwrap_or_default().iter().map(|name| path.join(name)));
                files.push(path);
            }
        }
        Ok(files)
    }
}
