use std::path::PathBuf;

use clap::Args;

use super::diff::{new_page, write_page};
use crate::cli::{Context, Ended, Exit};
use crate::model::{Place, same_map};
use crate::view::{json, listings};

#[derive(Args)]
pub(in crate::cli) struct History {
    /// The full id of an object or a resource, such as permaprops:12
    id: String,
    /// Also write a page with the object's trail
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl History {
    pub fn run(&self, context: &Context) -> Ended {
        let (store, globals) = (context.store()?, &context.globals);
        let allowed = |place: &Place| {
            globals.world.as_ref().is_none_or(|world| *world == place.world)
                && globals.map.as_ref().is_none_or(|map| same_map(map, &place.map))
        };
        let events = store.history_in(&self.id, Some(&context.place(&store)?), allowed)?;
        if let Some((path, last)) = self.html.as_ref().zip(events.last()) {
            let (world, title) =
                (store.snapshot(&last.version)?, format!("History of {} on {}", self.id, last.version.place));
            write_page(context, path, &new_page(context, &title, None, &world).of_history(&self.id, &events, &world))?;
        }
        context.out.result(&json::history(&self.id, &events), |text| listings::history(text, &self.id, &events));
        Ok(Exit::Done)
    }
}
