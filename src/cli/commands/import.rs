use std::path::PathBuf;

use clap::Args;

use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;
use crate::workspace::ImportRequest;

#[derive(Args)]
pub(in crate::cli) struct Import {
    /// A snapshot file, or a game's database, folder or zip; a folder or a zip may hold several backups
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Date one backup, in place of its file's time: 2021-07-22, 2021-07-22T18:00 or 3d
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Say what these Versions are
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
    /// Name the newest of each map; an existing tag moves
    #[arg(long, value_name = "NAME")]
    tag: Option<String>,
    /// Show each backup's date and maps, and store nothing
    #[arg(long)]
    dry_run: bool,
}

impl Import {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let mut paths = self.paths.iter().map(|path| context.input(path));
        let request = ImportRequest {
            file: paths.next().expect("clap requires one"),
            more: paths.collect(),
            at: self.at.clone(),
            message: self.message.clone(),
            tag: self.tag.clone(),
        };
        let Context { workspace, selection, out, .. } = context;
        if self.dry_run {
            out.answer(&workspace.preview_import(selection, &request)?, view::import::preview);
            return Ok(Exit::Done);
        }
        out.answer(&workspace.import(selection, &request)?, view::import::imported);
        Ok(Exit::Changed)
    }
}
