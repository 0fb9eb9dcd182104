use clap::Args;

use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;
use crate::workspace::CaptureRequest;

#[derive(Args)]
pub(in crate::cli) struct Capture {
    /// Say what this Version is
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
    /// Name the Version; an existing tag moves
    #[arg(long, value_name = "NAME")]
    tag: Option<String>,
    /// Store nothing if the world matches the latest Version
    #[arg(long)]
    if_changed: bool,
    /// Capture only this adapter
    #[arg(long, value_name = "ID")]
    adapter: Vec<String>,
    /// In a running game, take a single server step, so that nothing moves meanwhile
    #[arg(long)]
    atomic: bool,
    /// If some adapters fail, store what the others gave, and exit with 6
    #[arg(long)]
    keep_going: bool,
    /// Store a file or table that has gone since the last Version as empty
    #[arg(long)]
    accept_loss: bool,
}

impl Capture {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let request = CaptureRequest {
            message: self.message.clone(),
            tag: self.tag.clone(),
            if_changed: self.if_changed,
            adapters: self.adapter.clone(),
            atomic: self.atomic,
            keep_going: self.keep_going,
            accept_loss: self.accept_loss,
        };
        let capture = context.workspace.capture(&context.selection, &request)?;
        context.out.answer(&capture, view::versions::capture);
        Ok(if capture.value.failed.is_empty() { Exit::Changed } else { Exit::CapturedInPart })
    }
}
