use clap::Args;

use crate::Destination;
use crate::cli::filters::{Filters, point};
use crate::cli::review::Consent;
use crate::cli::{Context, Exit};
use crate::error::Result;
use crate::model::filter::parse_numbers;
use crate::workspace::MigrateRequest;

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
    pub fn run(&self, context: &Context) -> Result<Exit> {
        let destination = match self.at {
            Some(point) => Destination::At(point),
            None => Destination::Offset(self.offset.unwrap_or_default()),
        };
        let request = MigrateRequest {
            version: context.version(&self.version),
            query: self.filters.query(context)?,
            to: self.to.clone(),
            to_map: self.to_map.clone(),
            destination,
            yaw: self.yaw,
        };
        self.consent.carry_out(context, request, None)
    }
}
