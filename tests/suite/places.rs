//! Real anchor places on loopback: git's daemon, OpenSSL as an authority, aics-witness and MinIO.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use crate::common::{Ran, Run, Scratch, wait_until};

pub const S3_KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "tester"), ("AWS_SECRET_ACCESS_KEY", "only-for-tests")];

/// A running place, with a scratch folder of its own.
pub struct Place {
    /// As `--anchors` takes it.
    pub address: String,
    pub port: u16,
    process: Option<Child>,
    server: Option<Arc<tiny_http::Server>>,
    pub scratch: Scratch,
}

impl Drop for Place {
    fn drop(&mut self) {
        self.stop();
    }
}

fn peer(path: &str) -> String {
    format!("{}/target/peers/{path}", env!("CARGO_MANIFEST_DIR"))
}

impl Place {
    fn new() -> Self {
        // Below the ephemeral range and apart from swtpm's, so that nothing takes it meanwhile.
        let port = std::iter::repeat_with(|| fastrand::u16(2_000..10_000))
            .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
            .unwrap();
        Self { address: String::new(), port, process: None, server: None, scratch: Scratch::new() }
    }

    fn serve(&mut self, mut command: Command) {
        self.process = Some(
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("a peer is missing; run scripts/setup"),
        );
        wait_until(|| TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    pub fn stop(&mut self) {
        self.server.take().inspect(|server| server.unblock());
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    pub fn shell(&self, script: &str) -> Ran {
        self.scratch.program("sh").args(["-ec", script]).ran().exits(0)
    }

    pub fn file() -> Self {
        let mut place = Self::new();
        place.address = place.scratch.path("anchors.txt").display().to_string();
        place
    }

    pub fn git() -> Self {
        let mut place = Self::new();
        place.shell("git init -q --bare remote.git; git -C remote.git config receive.denyNonFastForwards true");
        let mut daemon = place.scratch.program(&format!("{}/git-daemon", place.shell("git --exec-path").out.trim()));
        daemon.args([
            "--listen=127.0.0.1",
            &format!("--port={}", place.port),
            "--base-path=.",
            "--export-all",
            "--enable=receive-pack",
            "--reuseaddr",
        ]);
        place.serve(daemon);
        place.address = format!("git://127.0.0.1:{}/remote.git", place.port);
        place
    }

    /// `key` is as for `openssl req -newkey`, and `settings` go into the authority's configuration.
    pub fn authority(key: &str, usage: &str, settings: &str) -> Self {
        let mut place = Self::new();
        let basics = "[tsa]\ndefault_tsa=t\n[t]\nserial=serial\nsigner_cert=tsa.pem\nsigner_key=tsa.key\ndefault_policy=1.2.3.4\ndigests=sha256";
        place.scratch.write("tsa.cnf", format!("{basics}\n{settings}\n"));
        place.shell(&format!(
            "echo 01 >serial; openssl req -x509 -newkey {key} -nodes -keyout root.key -out root.pem -subj /CN=root
            openssl req -x509 -newkey {key} -nodes -keyout tsa.key -out tsa.pem -subj /CN=tsa -CA root.pem -CAkey root.key \
                -addext extendedKeyUsage={usage} -addext basicConstraints=CA:FALSE"
        ));
        let (server, folder) = (Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap()), place.scratch.root.clone());
        place.address =
            format!("tsa+http://{}/#root={}", server.server_addr(), place.scratch.path("root.pem").display());
        place.server = Some(server.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                std::io::copy(request.as_reader(), &mut std::fs::File::create(folder.join("query")).unwrap()).unwrap();
                let mut openssl = Command::new("openssl");
                // With a file named `replay` there, the last answer is given again.
                if !folder.join("replay").exists() {
                    openssl
                        .args(["ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query", "-out", "reply"])
                        .current_dir(&folder)
                        .ran()
                        .exits(0);
                }
                request.respond(tiny_http::Response::from_data(std::fs::read(folder.join("reply")).unwrap())).unwrap();
            }
        });
        place
    }

    pub fn witness(ledger_vkey: &str) -> Self {
        let mut place = Self::new();
        let program = peer("python/bin/aics-witness");
        let made =
            place.shell(&format!("{program} init --name example.org/witness --listen 127.0.0.1:{}", place.port)).out;
        let vkey = made.split_whitespace().find(|word| word.starts_with("example.org/witness+")).unwrap();
        place.address = format!("witness+http://127.0.0.1:{}#key={vkey}", place.port);
        place.shell(&format!(
            "{program} add-log --origin {} --vkey {ledger_vkey}",
            ledger_vkey.split('+').next().unwrap()
        ));
        let mut serve = place.scratch.program(&program);
        serve.arg("serve");
        place.serve(serve);
        place
    }

    pub fn s3() -> Self {
        let mut place = Self::new();
        let mut minio = place.scratch.program(&peer("minio/bin/minio"));
        minio
            .args(["server", "--address", &format!("127.0.0.1:{}", place.port), "data"])
            .envs([("MINIO_ROOT_USER", S3_KEYS[0].1), ("MINIO_ROOT_PASSWORD", S3_KEYS[1].1)]);
        minio.envs(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|name| (name, "off")));
        place.serve(minio);
        wait_until(|| place.s3_request("PUT", "locked", "x-amz-bucket-object-lock-enabled: true", "") == "200");
        place.address = format!("s3://locked/anchors#endpoint=http://127.0.0.1:{}&days=1", place.port);
        place
    }

    /// One request by curl, which signs it apart from the code under test. Returns the status.
    pub fn s3_request(&self, method: &str, path: &str, header: &str, body: &str) -> String {
        let mut curl = self.scratch.program("curl");
        curl.args([
            "-s",
            "-o",
            "/dev/null",
            "-w",
            "%{http_code}",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            &format!("{}:{}", S3_KEYS[0].1, S3_KEYS[1].1),
        ]);
        curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-H", header, "-X", method, "--data-binary", body]);
        curl.arg(format!("http://127.0.0.1:{}/{path}", self.port)).ran().out
    }
}
