use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::cli::{Context, Ended, Exit};
use crate::model::Snapshot;
use crate::model::spelling::count;
use crate::storage::store::{Details, Origin};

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
    pub fn run(&self, context: &Context) -> Ended {
        let (mut store, world) = (context.store()?, context.world()?.name.clone());
        // It is not validated here, so that even a broken world's export comes back whole. A restore validates.
        let snapshot = Snapshot::read_file(context.input(&self.file))?;
        let message = self.message.clone().or(self.file.file_name().map(|name| format!("from {}", name.display())));
        let details =
            Details { origin: Origin::Import, message, tag: self.tag.clone(), world: Some(world), if_changed: false };
        let version = store.add(&snapshot, &details)?.version;
        context.out.result(
            &json!({ "version": version.id, "objects": version.objects, "map": version.place.map }),
            |text| {
                text.line(format_args!(
                    "Stored Version {} of {}: {}.",
                    version.id,
                    version.place,
                    count(version.objects, "object")
                ));
            },
        );
        Ok(Exit::Done)
    }
}
