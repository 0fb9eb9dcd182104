use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::versions::{Named, Versions};
use crate::cli::{Context, Ended, Exit};
use crate::error::Result;
use crate::model::Snapshot;
use crate::view::{json, listings, objects};
use crate::worlds::script::require_adapters;

#[derive(Args)]
pub(in crate::cli) struct Show {
    /// The Version to show
    #[arg(value_name = "V", default_value = "latest")]
    version: String,
    #[command(flatten)]
    filters: Filters,
}

/// What the filters select of a Version.
pub(super) fn selection(versions: &Versions<'_>, named: &Named, filters: &Filters) -> Result<Snapshot> {
    let (snapshot, filter) = (versions.load(named)?, filters.resolve(versions)?);
    require_adapters(filter.adapters(), snapshot.header.adapters.keys())?;
    Ok(filter.extract(&snapshot))
}

impl Show {
    pub fn run(&self, context: &Context) -> Ended {
        let versions = Versions::new(context);
        let named = versions.find(&self.version)?;
        let snapshot = selection(&versions, &named, &self.filters)?;
        let title = match &named {
            Named::Stored(version) => {
                let message = version.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
                format!("{} of {}, {}{message}", named.title(), version.place, listings::local_time(version.time))
            }
            Named::File(_) => format!("{} of {}", named.title(), snapshot.header.map),
        };
        context.out.result(&json::snapshot(&snapshot), |text| objects::snapshot(text, &title, &snapshot));
        Ok(Exit::Done)
    }
}
