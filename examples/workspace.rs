//! A project driven from a program: `cargo run --example workspace`.
//!
//! It captures a staging server, deploys that to production, and prunes the history.

use std::error::Error;
use std::fs;

use mapledger::{Approval, CaptureRequest, PruneRequest, RestoreRequest, Selection, Settings, Workspace};

const PROJECT: &str = r#"
[worlds.staging]
path = "staging"
map = "village"
adapters = ["signs.lua"]

[worlds.production]
path = "production"
map = "village"
adapters = ["signs.lua"]
"#;

const ADAPTER: &str = r#"
    local function put(ctx, record) ctx.files.write(record.localId, record.properties.text) end
    return {
        id = "signs", scope = "persistent", create = put, update = put,
        capture = function(ctx)
            for _, name in ipairs(ctx.files.list(".")) do
                ctx.emit({ localId = name, type = "sign", properties = { text = ctx.files.read(name) } })
            end
        end,
    }"#;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    fs::write(root.join("mapledger.toml"), PROJECT)?;
    fs::write(root.join("signs.lua"), ADAPTER)?;
    fs::create_dir(root.join("staging"))?;
    fs::create_dir(root.join("production"))?;

    // The settings hold all that the command line takes from its environment.
    let workspace = Workspace::open(root, Settings::default().actor("release bot"))?;
    let staging = Selection::default().world("staging");

    // Every call gives an answer: a value, which serializes as `--json` prints it, and its warnings.
    for draft in ["Welcom", "Welcome", "Welcome!"] {
        fs::write(root.join("staging/gate"), draft)?;
        let capture = workspace.capture(&staging, &CaptureRequest::default().message(draft))?;
        println!("{}", serde_json::to_string(&capture)?);
        for warning in &capture.warnings {
            eprintln!("Warning: {warning}");
        }
    }

    // Writing takes two calls. Between them nothing is locked, so a person can look the proposal over.
    let proposal = workspace.propose(&staging, RestoreRequest::new("latest").deploy_to("production"))?.value;
    println!("The {} has {} step.", proposal.description(), proposal.plan().steps.len());
    if let Some(token) = proposal.drift_token() {
        return Err(format!("production has changes of its own, with the token {token}").into());
    }
    workspace.carry_out(proposal, &Approval::given())?;
    assert_eq!(fs::read_to_string(root.join("production/gate"))?, "Welcome!");

    // So does a prune.
    let proposed = workspace.propose_prune(&staging, &PruneRequest::default().keep_last(1))?.value;
    let pruned = workspace.prune(proposed)?.value;
    println!("Dropped {} Versions, and kept {}.", pruned.dropped().len(), pruned.kept());

    let log = workspace.log(&Selection::default(), 10)?.value;
    assert_eq!(log.versions.len(), 2);
    assert_eq!(log.operations[0].actor.as_deref(), Some("release bot"));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
