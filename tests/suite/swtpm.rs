//! A software TPM on loopback, for tests and benchmarks.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub struct Swtpm {
    process: Child,
    port: u16,
}

impl Swtpm {
    /// The same `state` folder gives the same TPM again.
    pub fn start(state: &Path) -> Self {
        std::fs::create_dir_all(state).unwrap();
        for _ in 0..50 {
            // Below the ephemeral range, and its control port is always the next one.
            let port = 2 * fastrand::u16(5_000..16_000);
            if [port, port + 1].iter().any(|&port| TcpListener::bind(("127.0.0.1", port)).is_err()) {
                continue;
            }
            let socket = |port: u16| format!("type=tcp,bindaddr=127.0.0.1,port={port}");
            let mut swtpm = Command::new("swtpm");
            swtpm.args([
                "socket",
                "--tpm2",
                "--flags",
                "not-need-init,startup-clear",
                "--server",
                &socket(port),
                "--ctrl",
                &socket(port + 1),
            ]);
            swtpm.arg("--tpmstate").arg(format!("dir={}", state.display())).stderr(Stdio::null());
            let mut tpm = Self { process: swtpm.spawn().expect("swtpm is missing; run scripts/setup"), port };
            while tpm.process.try_wait().unwrap().is_none() {
                if TcpStream::connect(("127.0.0.1", port + 1)).is_ok() {
                    return tpm;
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        panic!("swtpm did not start");
    }

    pub fn tcti(&self) -> String {
        format!("swtpm:host=127.0.0.1,port={}", self.port)
    }
}

impl Drop for Swtpm {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
