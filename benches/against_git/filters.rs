//! What a long list of ids costs.

use std::fs;

use crate::rig::{Ledger, race};
use crate::{costs, plain};

const OBJECTS: usize = 20_000;

pub fn filters() {
    let ledger = Ledger::new(plain(OBJECTS));
    ledger.capture(0);
    ledger.set_round(1);
    let ids: Vec<String> = (1..=OBJECTS).map(|number| format!("props:p{number}")).collect();
    fs::write(ledger.path("ids.txt"), ids.join("\n")).unwrap();
    let flags = format!("--id {}", ids.join(" --id "));
    for command in ["status 1 --json", "plan 1 --json"] {
        for (what, filter) in [("20,000 `--id`s", flags.as_str()), ("`--ids-from` with 20,000", "--ids-from ids.txt")] {
            let filtered = format!("{command} {filter}");
            costs(
                &format!("`{command}`: {what}, against none"),
                race(|| ledger.run(&filtered), || ledger.run(command)),
            );
        }
    }
}
