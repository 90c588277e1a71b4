//! What each key provider, and tracing, costs beside a plain recorder.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use callseal::trace::Endpoint;

use crate::support::{beside, home, on_tasks, rate, recorder, scratch};

pub const PROVIDER_IN_CHILD: &str = "provider-in-child";

pub fn keys() {
    let dir = scratch();
    // A child process each, since gpg and the TPM are found through the environment.
    let measure = |provider: &str, variable: &str, value: &str| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        assert!(
            child
                .arg(PROVIDER_IN_CHILD)
                .arg(dir.path().join(provider))
                .arg(provider)
                .env(variable, value)
                .status()
                .unwrap()
                .success()
        );
    };
    let gnupg = tempfile::tempdir().unwrap();
    let gpg = |program: &str, arguments: &[&str]| {
        assert!(Command::new(program).args(arguments).env("GNUPGHOME", gnupg.path()).output().unwrap().status.success())
    };
    gpg("gpg", &["--batch", "--passphrase", "", "--quick-generate-key", "bench@example.org", "future-default"]);
    measure("software", "GNUPGHOME", gnupg.path().to_str().unwrap());
    measure("gpg", "GNUPGHOME", gnupg.path().to_str().unwrap());
    gpg("gpgconf", &["--kill", "all"]);
    #[cfg(feature = "tpm")]
    {
        let tpm = crate::swtpm::Swtpm::start(&dir.path().join("swtpm"));
        measure("tpm", "TPM2TOOLS_TCTI", &tpm.tcti());
    }
    #[cfg(not(feature = "tpm"))]
    println!("tpm: not measured; add `--features tpm`");
}

pub fn provider_in_child(dir: &Path, provider: &str) {
    std::fs::create_dir_all(dir.join("home")).unwrap();
    std::fs::write(dir.join("home/settings.toml"), "key.gpg_recipient = 'bench@example.org'").unwrap();
    let open = || home(dir).with_provider(provider.parse().unwrap()).recorder().open(dir.join("ledger")).unwrap();
    let (ours, plain) = (open(), recorder(&dir.join("plain")));
    let [_, _, ratio] = beside(41, || on_tasks(&ours, 64, 50), || on_tasks(&plain, 64, 50));
    let opening = 1e3 / rate(10, || (0..10).for_each(|_| drop(open())));
    println!("{provider:8}: opening takes {opening:5.1} ms; then {ratio:.2} of a software key's rate with 64 callers");
}

pub fn tracing() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let endpoint = Endpoint::new(format!("http://{}", server.server_addr())).unwrap();
    std::thread::spawn(move || {
        for mut request in server.incoming_requests() {
            std::io::copy(request.as_reader(), &mut std::io::sink()).unwrap();
            request.respond(tiny_http::Response::empty(200)).unwrap();
        }
    });
    for (callers, each) in [(1, 500), (64, 150)] {
        let dir = scratch();
        let (traced, plain) = (
            home(dir.path()).with_endpoint(endpoint.clone()).recorder().open(dir.path().join("traced")).unwrap(),
            recorder(dir.path()),
        );
        let with_spans = || {
            rate(callers * each, || {
                on_tasks(&traced, callers, each);
                assert!(traced.shutdown(Duration::from_secs(60)));
            })
        };
        let [calls, _, ratio] = beside(21, with_spans, || rate(callers * each, || _ = on_tasks(&plain, callers, each)));
        println!("{callers:2} callers, every span delivered: {calls:.0} calls/s; {ratio:.2} of the rate without spans");
    }
}
