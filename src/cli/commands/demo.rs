use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clap::Args;
use serde_json::json;

use crate::cli::sample_server::SampleServer;
use crate::cli::{Context, Exit};
use crate::error::{Error, IoContext, Result};
use crate::view::styles;

#[derive(Args)]
pub(in crate::cli) struct Demo {
    /// A new or empty folder [default: mapledger-demo]
    dir: Option<PathBuf>,
}

fn is_free(folder: &Path) -> bool {
    !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none())
}

fn free_name(base: &Path) -> PathBuf {
    let mut name = PathBuf::from("mapledger-demo");
    let mut number = 1;
    while !is_free(&base.join(&name)) {
        number += 1;
        name = format!("mapledger-demo-{number}").into();
    }
    name
}

impl Demo {
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let name = self.dir.clone().unwrap_or_else(|| free_name(context.folder()));
        let folder = match &context.globals.folder {
            Some(base) => base.join(name),
            None => name,
        };
        if !is_free(&folder) {
            return Err(Error::usage(format!("{} is not empty", folder.display()), "Name a new folder for the demo."));
        }
        let server = SampleServer::create(&folder.join("server/garrysmod"))?;
        let tour = Tour { context, folder: &folder };
        tour.step(
            "A small Garry's Mod server keeps its town square in PermaProps, and its traders in a file.",
            &["init", "server/garrysmod"],
        )?;
        tour.step("Store it as a Version.", &["capture", "-m", "before the event"])?;
        server.grief()?;
        tour.step("Overnight, someone wrecks the square.", &["status", "--html", "changes.html"])?;
        tour.step("Keep the evidence.", &["capture", "-m", "the morning after"])?;
        server.build()?;
        tour.step(
            "A builder has added a bench since. Undo only that night, and keep the bench.",
            &["restore", "1", "--changed-in", "1..2", "--yes"],
        )?;
        tour.step("Only the honest work differs now.", &["status", "1"])?;
        tour.step("Every object has a past.", &["history", "permaprops:2"])?;
        tour.step("So has the world.", &["log"])?;
        context.out.result(&json!({ "folder": folder.to_string_lossy() }), |text| {
            text.line(format_args!(
                "The folder {} is yours to play in: try `mapledger undo` there, or open changes.html.",
                folder.display()
            ));
        });
        Ok(Exit::Changed)
    }
}

struct Tour<'a> {
    context: &'a Context<'a>,
    folder: &'a Path,
}

impl Tour<'_> {
    /// Runs the real command, as a process of its own.
    fn step(&self, story: &str, arguments: &[&str]) -> Result<()> {
        let out = &self.context.out;
        let typed: Vec<String> = arguments
            .iter()
            .map(|word| if word.contains(' ') { format!("{word:?}") } else { (*word).to_owned() })
            .collect();
        out.text(|text| {
            text.add(styles::NOTE, format_args!("# {story}"))
                .end()
                .add(styles::BOLD, format_args!("$ mapledger {}", typed.join(" ")))
                .end();
        });
        let program = std::env::current_exe().when("find", Path::new("mapledger"))?;
        let output = if out.is_json { Stdio::null() } else { Stdio::inherit() };
        let status = Command::new(&program).args(arguments).current_dir(self.folder).stdout(output).status();
        out.text(|text| {
            text.end();
        });
        let status = status.when("run", &program)?;
        if !status.success() {
            return Err(std::io::Error::other(format!("`{}` ended with {status}", arguments[0]))).when("run", &program);
        }
        Ok(())
    }
}
