use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::cli::{Context, Ended, Exit};
use crate::error::IoContext;
use crate::model::spelling::count;
use crate::project::{PROJECT_FILE, Survey, init};
use crate::storage::durable;
use crate::view::Text;
use crate::worlds::live::Game;

#[derive(Args)]
pub(in crate::cli) struct Init {
    /// The server's folder: garrysmod/, or a Luanti world. With --world NAME it is added to the project
    #[arg(default_value = ".")]
    path: PathBuf,
}

impl Init {
    pub fn run(&self, context: &Context) -> Ended {
        let (root, globals) = (context.folder(), &context.globals);
        durable::create_folders(root).when("create", root)?;
        let server = Some(root.join(&self.path)).filter(|server| server.exists()).unwrap_or(self.path.clone());
        let survey = init(root, &server, globals.world.as_deref(), globals.map.as_deref())?;
        let maps = survey
            .maps
            .iter()
            .map(|map| json!({ "map": map.name, "objects": map.counts.iter().map(|count| count.0).sum::<usize>() }));
        let result = json!({ "path": survey.folder.to_string_lossy(), "adapters": survey.adapters, "maps": Vec::from_iter(maps), "warnings": Vec::from_iter(survey.warnings.iter().map(ToString::to_string)) });
        context.out.result(&result, |text| describe(text, &survey));
        survey.warnings.iter().for_each(|warning| context.out.warn(warning));
        Ok(Exit::Done)
    }
}

fn describe(text: &mut Text, survey: &Survey) {
    let (found, next) = match survey.game {
        Some(Game::Gmod) => ("a Garry's Mod server", "`mapledger capture`"),
        Some(Game::Luanti) => {
            ("a Luanti world", "`mapledger agent install`, restart the server, then `mapledger capture`")
        }
        None => ("neither sv.db nor world.mt", "`mapledger adapter new ID` writes a first adapter"),
    };
    text.line(format_args!("Found {found} in {}", survey.folder.display()));
    let width = survey.maps.iter().map(|map| map.name.chars().count()).max().unwrap_or(0);
    for map in survey.maps.iter().filter(|map| !map.counts.is_empty()) {
        let counts: Vec<String> = map.counts.iter().map(|(objects, noun)| count(*objects, noun)).collect();
        text.line(format_args!("  {:width$}  {}", map.name, counts.join(", ")));
    }
    let adapters = if survey.adapters.is_empty() { "no adapter".to_owned() } else { survey.adapters.join(", ") };
    text.line(format_args!("Wrote {PROJECT_FILE}, with {adapters}.")).line(format_args!("Next: {next}"));
}
