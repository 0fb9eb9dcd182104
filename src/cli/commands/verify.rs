use clap::Args;

use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::view;

#[derive(Args)]
pub(in crate::cli) struct Verify {}

impl Verify {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let verification = context.warn(context.workspace.verify()?);
        context.out.result(&verification, |text| view::upkeep::verification(text, &verification));
        Ok(if verification.is_sound() { Exit::Done } else { Exit::Found })
    }
}
