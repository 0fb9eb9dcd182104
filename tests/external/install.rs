use std::path::Path;
use std::process::Command;

use crate::common::*;

#[test]
fn installed_from_its_package_it_runs_the_demo_with_no_sources_at_hand() {
    let (elsewhere, source) = (Project::empty(), env!("CARGO_MANIFEST_DIR"));
    // A folder of its own, so that the binary that the other tests run is left alone.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    let cargo = |arguments: &[&str]| {
        let run =
            Run::of(Command::new(env!("CARGO")).args(arguments).env("CARGO_TARGET_DIR", &target).current_dir(source));
        assert_eq!(run.code, 0, "{}", run.stderr);
    };
    cargo(&["package", "--locked", "--allow-dirty", "--no-verify"]);
    let name = concat!("mapledger-", env!("CARGO_PKG_VERSION"));
    let mut unpack = Command::new("tar");
    assert!(
        unpack
            .arg("xzf")
            .arg(target.join(format!("package/{name}.crate")))
            .current_dir(elsewhere.root())
            .status()
            .unwrap()
            .success()
    );

    let (unpacked, root) = (elsewhere.path(name), elsewhere.path("installed"));
    let unoptimised = ["--config", "profile.dev.package.\"*\".opt-level=0"];
    cargo(
        &[
            &["install", "--locked", "--debug", "--path", unpacked.to_str().unwrap(), "--root", root.to_str().unwrap()],
            &unoptimised[..],
        ]
        .concat(),
    );
    std::fs::remove_dir_all(unpacked).unwrap();
    let demo = Run::of(Command::new(root.join("bin/mapledger")).arg("demo").current_dir(elsewhere.root()));
    assert_eq!(demo.code, 0, "{demo:?}");
    assert_has(demo.stdout, "Applied and verified");
}
