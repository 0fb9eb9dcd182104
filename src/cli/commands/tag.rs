use clap::Args;
use serde_json::json;

use crate::cli::versions::{Named, Versions};
use crate::cli::{Context, Ended, Exit};
use crate::error::{Error, StoreError};

#[derive(Args)]
pub(in crate::cli) struct Tag {
    /// The tag; an existing one moves
    name: String,
    /// The Version to name
    #[arg(value_name = "V", default_value = "latest")]
    version: String,
    /// Delete the tag. Its Version stays
    #[arg(short, long, conflicts_with = "version")]
    delete: bool,
}

impl Tag {
    pub fn run(&self, context: &Context) -> Ended {
        let (versions, name) = (Versions::new(context), &self.name);
        let version = match (!self.delete).then(|| versions.find(&self.version)).transpose()? {
            Some(Named::File(_)) => {
                return Err(Error::usage(
                    "a file cannot be tagged",
                    "Store it first: `mapledger import FILE --tag NAME`.",
                ));
            }
            Some(Named::Stored(version)) => Some(version.id),
            None => None,
        };
        let existed = versions.into_store()?.set_tag(name, version)?;
        let done = match version {
            Some(version) => format!("{name} now names Version {version}"),
            None if existed => format!("Deleted the tag {name}"),
            None => {
                return Err(StoreError::not_found(name, vec![crate::advice::Hint::ListTags]).into());
            }
        };
        context.out.result(&json!({ "tag": name, "version": version }), |text| {
            text.line(done);
        });
        Ok(Exit::Done)
    }
}
