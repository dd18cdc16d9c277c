//! Starting other programs, and waiting for them.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// A process that is killed when this value is dropped.
pub struct Daemon(pub Child);

impl Daemon {
    pub fn start(command: &mut Command, log: &Path) -> Daemon {
        let log = File::create(log).unwrap();
        Daemon(spawn(command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log)))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn spawn(command: &mut Command) -> Child {
    command.spawn().unwrap_or_else(|error| {
        panic!("cannot run {:?}: {error}. The make targets install what is missing.", command.get_program())
    })
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The limit is generous: it is there to end a hang, not to time anything.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(180), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// moto's server on loopback, and its URL.
pub fn start_moto(folder: &Path) -> (Daemon, String) {
    let port = free_port();
    let mut command = Command::new("moto_server");
    command.args(["-H", "127.0.0.1", "-p", &port.to_string()]).env("AWS_EC2_METADATA_DISABLED", "true");
    command.env("MOTO_IAM_LOAD_MANAGED_POLICIES", "true");
    let daemon = Daemon::start(&mut command, &folder.join("moto.log"));
    wait_until("moto listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    (daemon, format!("http://127.0.0.1:{port}"))
}
