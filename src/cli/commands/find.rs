use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;
use crate::workspace::FindRequest;

#[derive(Args)]
pub(in crate::cli) struct Find {
    /// A part of an id, a label or a text property, in any letter case
    text: String,
    #[command(flatten)]
    filters: Filters,
}

impl Find {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let Context { workspace, selection, out, .. } = context;
        let request = FindRequest::new(&self.text).query(self.filters.query(context)?);
        let answer = workspace.find(selection, &request)?;
        let found = &answer.value;
        out.result(&found.to_json(&out.command_line()), |text| view::find::found(text, found));
        out.warn_all(&answer.warnings);
        Ok(if found.is_damaged { Exit::Failed } else { Exit::Done })
    }
}
