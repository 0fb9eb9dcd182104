//! Real SFTP servers on loopback, and a relay in front of one that can delay, count and cut.
#![allow(dead_code, reason = "each binary uses its own part")]

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use crate::common::{Project, Run, eventually};

pub const PASSWORD: &str = "s3cret pass";

pub struct SftpServer {
    process: Child,
    /// Has its keys and settings.
    pub own: Project,
    pub relay: Relay,
    /// What an address has before a path on this machine.
    user: String,
}

fn output(command: &mut Command) -> String {
    let run = Run::of(command);
    assert_eq!(run.code, 0, "{command:?}: {run:?}");
    run.stdout
}

pub fn make_key(path: &Path, kind: &str, passphrase: &str) {
    output(Command::new("ssh-keygen").args(["-q", "-t", kind, "-N", passphrase, "-f"]).arg(path));
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Gives the command, and the user whom it lets in.
fn sshd(own: &Project, port: u16, prelude: &str, settings: &str) -> (Command, String) {
    // It wants this when it is run by root.
    _ = std::fs::create_dir("/run/sshd");
    let root = own.root().display();
    let program = format!("{prelude} exec /usr/lib/openssh/sftp-server -P posix-rename,fsync,hardlink");
    own.write(
        "sshd_config",
        format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {root}/host\nAuthorizedKeysFile {root}/key.pub\nPidFile none\n\
             StrictModes no\nPasswordAuthentication no\n{settings}\nSubsystem sftp internal-sftp\nForceCommand {program}\n"
        ),
    );
    let mut command = Command::new("/usr/sbin/sshd");
    command.args(["-D", "-e", "-f"]).arg(own.path("sshd_config"));
    (command, output(Command::new("id").arg("-un")).trim().to_owned())
}

impl SftpServer {
    /// It offers no shell, and renames onto no file. `prelude` is shell code that runs before its SFTP program.
    pub fn openssh(prelude: &str) -> Self {
        Self::start(|own, port| sshd(own, port, prelude, "UsePAM no\nKbdInteractiveAuthentication no"))
    }

    /// It takes the password only as the answer to a question. Its PAM is its own, and knows nothing of this machine's.
    pub fn openssh_that_asks() -> Self {
        Self::start(|own, port| {
            let (mut command, user) = sshd(own, port, "", "UsePAM yes\nPermitRootLogin yes");
            let libraries = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
            let module =
                format!("required {libraries}/pam_wrapper/pam_matrix.so passdb={}", own.path("users").display());
            own.write("pam/sshd", format!("auth {module}\naccount {module}\nsession {module}\n"));
            own.write("users", format!("{user}:{PASSWORD}:sshd\n"));
            command.env("LD_PRELOAD", "libpam_wrapper.so").env("PAM_WRAPPER", "1");
            command.env("PAM_WRAPPER_SERVICE_DIR", own.path("pam"));
            (command, user)
        })
    }

    /// It takes a password too, and empties any file that is opened for writing.
    pub fn rclone() -> Self {
        Self::start(|own, port| {
            let mut command = Command::new("rclone");
            command.args(["serve", "sftp", "/", "--addr", &format!("127.0.0.1:{port}"), "--dir-cache-time", "0s"]);
            command.args(["--user", "panel.1a", "--pass", PASSWORD, "--key"]).arg(own.path("host"));
            command.arg("--authorized-keys").arg(own.path("key.pub")).env("HOME", own.root());
            (command, "panel.1a".to_owned())
        })
    }

    fn start(prepare: impl FnOnce(&Project, u16) -> (Command, String)) -> Self {
        let own = Project::empty();
        for name in ["host", "key"] {
            make_key(&own.path(name), "ed25519", "");
        }
        let port = free_port();
        let (mut command, user) = prepare(&own, port);
        let log = std::fs::File::create(own.path("log")).unwrap();
        let process = command.stdin(Stdio::null()).stderr(log).spawn().expect("tests/run installs it");
        let mut server = Self { process, own, relay: Relay::to(port), user };
        eventually("it listens", || {
            assert!(server.process.try_wait().unwrap().is_none(), "{}", server.own.read("log"));
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        server
    }

    pub fn address(&self, folder: &Path) -> String {
        format!("sftp://{}@127.0.0.1:{}{}", self.user, self.relay.port, folder.display())
    }

    pub fn host_key(&self) -> String {
        let listing = output(Command::new("ssh-keygen").arg("-lf").arg(self.own.path("host.pub")));
        listing.split(' ').nth(1).unwrap().to_owned()
    }

    pub fn flags(&self) -> String {
        format!("--key {} --host-key {}", self.own.path("key").display(), self.host_key())
    }

    /// Makes the world `main`, which is in the project's `folder`, one that is reached through this server.
    pub fn take_over(&self, project: &Project, folder: &str) {
        let address = self.address(&project.path(folder));
        let ssh = format!("ssh = {{ key = '{}', host_key = '{}' }}", self.own.path("key").display(), self.host_key());
        project.edit("mapledger.toml", &format!("path = '{folder}'"), &format!("path = '{address}'\n{ssh}"));
    }
}

impl Drop for SftpServer {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// What has gone through a relay, and what it is to do.
#[derive(Default)]
pub struct Line {
    pub connections: usize,
    /// How often the client has sent something.
    pub requests: usize,
    pub bytes_up: usize,
    pub bytes_down: usize,
    /// In each direction.
    pub delay: Duration,
    /// From this request on, nothing gets through.
    pub cut_at: Option<usize>,
    /// The same once so many bytes have gone up.
    pub cut_after_bytes_up: Option<usize>,
    /// Runs once, when so many bytes have come down.
    pub on_download: Option<(usize, Box<dyn FnOnce() + Send>)>,
    /// The same for bytes that have gone up.
    pub on_upload: Option<(usize, Box<dyn FnOnce() + Send>)>,
}

pub struct Relay {
    port: u16,
    line: Arc<Mutex<Line>>,
}

impl Relay {
    fn to(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), line: Arc::default() };
        let line = relay.line.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server)) else { return };
                line.lock().unwrap().connections += 1;
                pass_on(client.try_clone().unwrap(), server.try_clone().unwrap(), line.clone(), true);
                pass_on(server, client, line.clone(), false);
            }
        });
        relay
    }

    /// Starts afresh, and gives what went through until now.
    pub fn set(&self, line: Line) -> Line {
        std::mem::replace(&mut self.line.lock().unwrap(), line)
    }

    pub fn measure(&self, work: impl FnOnce()) -> Line {
        self.set(Line::default());
        work();
        self.set(Line::default())
    }
}

impl Line {
    /// False if the line is cut.
    fn count(&mut self, bytes: usize, is_up: bool) -> bool {
        self.requests += usize::from(is_up);
        let (total, hook) = match is_up {
            true => (&mut self.bytes_up, &mut self.on_upload),
            false => (&mut self.bytes_down, &mut self.on_download),
        };
        *total += bytes;
        if let Some((_, hook)) = hook.take_if(|(at, _)| at <= total) {
            hook();
        }
        self.cut_at.is_none_or(|cut| self.requests < cut)
            && self.cut_after_bytes_up.is_none_or(|cut| self.bytes_up <= cut)
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, line: Arc<Mutex<Line>>, is_up: bool) {
    to.set_nodelay(true).unwrap();
    let (sender, underway) = mpsc::channel::<(Instant, Vec<u8>)>();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let mut line = line.lock().unwrap();
            if !line.count(length, is_up)
                || sender.send((Instant::now() + line.delay, buffer[..length].to_vec())).is_err()
            {
                _ = from.shutdown(Shutdown::Both);
                break;
            }
        }
    });
    std::thread::spawn(move || {
        for (due, bytes) in underway {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            _ = to.write_all(&bytes);
        }
        _ = to.shutdown(Shutdown::Both);
    });
}
