//! A real server with its map in a real PostgreSQL, on loopback.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::common::*;
use crate::server::*;
use crate::sftp::free_port;
use crate::whole_map::{lit_yard, resume, start, world};

const PASSWORD: &str = "hunter2";
const NOBODY: u32 = 65534;

struct Postgres {
    own: Project,
    port: u16,
}

impl Postgres {
    fn start() -> Self {
        let postgres = Self { own: Project::empty(), port: free_port() };
        std::fs::set_permissions(postgres.own.root(), PermissionsExt::from_mode(0o777)).unwrap();
        postgres.own.write("password", PASSWORD);
        postgres
            .run("initdb", &["-D", "data", "-U", "game", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync"]);
        let mut certify = postgres.as_its_user(Command::new("openssl"));
        certify.args([
            "req",
            "-x509",
            "-nodes",
            "-subj",
            "/CN=db",
            "-keyout",
            "data/server.key",
            "-out",
            "data/server.crt",
        ]);
        assert_eq!(Run::of(&mut certify).code, 0);
        let options = format!("-h 127.0.0.1 -p {} -k {} -c ssl=on", postgres.port, postgres.own.root().display());
        postgres.run("pg_ctl", &["-D", "data", "-l", "log", "-o", &options, "start"]);
        postgres
    }

    fn command(&self, program: &str) -> Command {
        let installed = std::fs::read_dir("/usr/lib/postgresql").expect("tests/run installs it").flatten();
        self.as_its_user(Command::new(installed.map(|entry| entry.path()).max().unwrap().join("bin").join(program)))
    }

    fn as_its_user(&self, mut command: Command) -> Command {
        // It refuses to run as root.
        if self.own.root().metadata().unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(self.own.root());
        command
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        let run = Run::of(self.command(program).args(arguments));
        assert_eq!(run.code, 0, "{run:?}");
        run.stdout
    }

    fn connection(&self) -> String {
        format!("host=127.0.0.1 port={} user=game password={PASSWORD} dbname=postgres", self.port)
    }

    fn sql(&self, query: &str) -> String {
        self.run("psql", &["-XAt", "-c", query, &self.connection()]).trim().to_owned()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        _ = self.command("pg_ctl").args(["-D", "data", "-m", "immediate", "stop"]).output();
    }
}

#[test]
fn a_map_in_postgresql_is_restored_live_and_stopped_and_recovered() {
    let postgres = Postgres::start();
    let project = world("'luanti_map'");
    project.write(
        "main/world.mt",
        format!("gameid = minetest\nbackend = postgresql\npgsql_connection = {}\n", postgres.connection()),
    );
    project.ok("agent install");
    let mut server = start(&project, binary(), "");
    server.lua("generate(0, 60, 0) house(40) core.fix_light(at(-16, 32, -16), at(31, 63, 15))");
    project.ok("capture");
    assert!(!project.path("main/map.sqlite").exists());
    let home = lit_yard(&mut server);
    let wreck = "fill('air', -3, 41, -3, 3, 43, 3)";

    server.lua(wreck);
    assert_has(project.ok("restore 1 --yes"), "Applied and verified");
    assert_eq!(lit_yard(&mut server), home);

    server.lua(wreck);
    project.fails(3, "server_running", "restore 1 --offline --yes");
    server.stop();
    let contents = || postgres.sql("SELECT md5(string_agg(md5(data), '' ORDER BY posX, posY, posZ)) FROM blocks");
    let ruin = contents();
    postgres.sql(
        "CREATE FUNCTION refuse() RETURNS trigger AS 'BEGIN RAISE ''the disk is full''; END' LANGUAGE plpgsql;
        CREATE CONSTRAINT TRIGGER full_disk AFTER UPDATE ON blocks INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()",
    );
    assert_has(&project.fails(4, "world_failed", "restore 1 --offline --yes")["message"], "the disk is full");
    assert_eq!((contents(), pluck(&project.json("log")["operations"], &["state"])[0].as_str()), (ruin, "void"));
    postgres.sql("DROP TRIGGER full_disk ON blocks");
    project.ok("restore 1 --offline --yes");
    resume(&mut server);
    eventually("the light is mended", || lit_yard(&mut server) == home);

    server.stop();
    postgres.sql("DROP TABLE blocks");
    project.ok("restore 1 --recover --offline --yes");
    resume(&mut server);
    eventually("the house is back", || lit_yard(&mut server) == home);

    let fresh = Project::empty();
    fresh.ok(&format!("init {}", project.path("main").display()));
    assert_has(fresh.read("mapledger.toml"), "luanti_map");
    server.stop();
    let settings = project.read("main/world.mt");
    for (setting, code) in [
        ("hostaddr=127.0.0.1 sslmode=require", 0),
        ("host=localhost sslmode=disable", 0),
        (&format!("host={}", postgres.own.root().display()), 0),
        ("host=localhost sslmode=verify-full", 4),
        ("host=localhost channel_binding=require", 4),
    ] {
        project.write("main/world.mt", settings.replace("host=127.0.0.1", setting));
        assert_eq!(project.run("status --offline").code, code, "{setting}");
    }
    project.write("main/world.mt", settings);
    for wrong in ["hunter3", "hunter2 hunter4"] {
        let settings = project.read("main/world.mt");
        project.edit("main/world.mt", PASSWORD, wrong);
        assert!(!project.fails(4, "world_failed", "capture --offline").to_string().contains("hunter"));
        project.write("main/world.mt", settings);
    }
}
