use clap::Args;
use serde_json::json;

use crate::cli::{Context, Ended, Exit};
use crate::model::spelling::count;
use crate::view::styles;

#[derive(Args)]
pub(in crate::cli) struct Verify {}

impl Verify {
    pub fn run(&self, context: &Context) -> Ended {
        let verdict =
            context.store()?.verify(|done, total| context.out.progress.show("Verifying", done, Some(total)))?;
        let is_sound = verdict.damaged.is_empty() && verdict.faults.is_empty();
        context.out.result(&json!({ "checked": verdict.checked, "damaged": verdict.damaged, "faults": verdict.faults }), |text| {
            text.list(&verdict.damaged, |text, id| { text.add(styles::ERROR, format_args!("Version {id} is damaged")); });
            verdict.faults.iter().for_each(|fault| { text.labelled(styles::ERROR, "Fault", fault); });
            text.line(format_args!("Checked {}: {} damaged.", count(verdict.checked, "Version"), verdict.damaged.len()));
            if !is_sound {
                let hint = "The other Versions, and new captures, still work. Put a backup of .mapledger back if you have one; \
                            if not, `mapledger prune --drop-damaged` gives up what is lost and mends the file.";
                text.labelled(styles::NOTE, "Hint", hint);
            }
        });
        Ok(if is_sound { Exit::Done } else { Exit::Found })
    }
}
