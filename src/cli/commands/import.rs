use std::path::PathBuf;

use clap::Args;

use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;
use crate::workspace::ImportRequest;

#[derive(Args)]
pub(in crate::cli) struct Import {
    /// A snapshot file
    file: PathBuf,
    /// Say what this Version is
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
    /// Name the Version; an existing tag moves
    #[arg(long, value_name = "NAME")]
    tag: Option<String>,
}

impl Import {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let request =
            ImportRequest { file: context.input(&self.file), message: self.message.clone(), tag: self.tag.clone() };
        context.out.answer(&context.workspace.import(&context.selection, &request)?, view::versions::imported);
        Ok(Exit::Changed)
    }
}
