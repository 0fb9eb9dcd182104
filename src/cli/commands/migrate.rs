use clap::Args;

use crate::changes::plan::Destination;
use crate::cli::filters::{Filters, point};
use crate::cli::review::Consent;
use crate::cli::versions::Versions;
use crate::cli::{Context, Ended};
use crate::model::filter::parse_numbers;
use crate::ops::{Intent, Migration};
use crate::project::Access;

#[derive(Args)]
pub(in crate::cli) struct Migrate {
    /// The Version to take the objects from
    #[arg(value_name = "V")]
    version: String,
    /// The world to place them in
    #[arg(long, value_name = "WORLD", required_unless_present = "to_map")]
    to: Option<String>,
    /// The map to place them on, if not that world's own
    #[arg(long, value_name = "M")]
    to_map: Option<String>,
    /// Move them by this much
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = point)]
    offset: Option<[f64; 3]>,
    /// Move them so that their bottom centre lands here
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = point, conflicts_with = "offset")]
    at: Option<[f64; 3]>,
    /// Turn them about that centre
    #[arg(long, value_name = "DEG", allow_hyphen_values = true, default_value_t = 0.0, value_parser = degrees)]
    yaw: f64,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    filters: Filters,
}

fn degrees(text: &str) -> Result<f64, &'static str> {
    parse_numbers(text).map(|[degrees]| degrees).ok_or("expected a number of degrees")
}

impl Migrate {
    pub fn run(&self, context: &Context) -> Ended {
        let (project, versions) = (context.project()?, Versions::new(context));
        let world = self.to.as_ref().map_or_else(|| context.world(), |name| project.world(Some(name)))?;
        let target = versions.target(&versions.find(&self.version)?)?;
        // --map says which map the Version is of, so it is not the destination's.
        let mut opened = project.open(
            world,
            Some(&target.snapshot.header.map),
            &Access { named_map: self.to_map.clone(), ..context.access() },
        )?;
        let destination = self.at.map_or(Destination::Offset(self.offset.unwrap_or_default()), Destination::At);
        let migration =
            Migration { filter: self.filters.resolve(&versions)?, destination, yaw: self.yaw, up: world.game.up() };
        self.consent.carry_out(
            context,
            &mut opened,
            &mut versions.into_store()?,
            Intent::Migrate(target, migration),
            None,
        )
    }
}
