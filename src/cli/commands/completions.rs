use std::io::Write;

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use serde_json::json;

use crate::cli::{Cli, Context, Exit};
use crate::error::Result;

#[derive(Args)]
pub(in crate::cli) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "mapledger", &mut script);
        if context.out.is_json {
            context.out.result(&json!({ "script": String::from_utf8_lossy(&script) }), |_| {});
        } else {
            context.out.raw(|out| out.write_all(&script));
        }
        Ok(Exit::Done)
    }
}
