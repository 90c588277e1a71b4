//! Many processes and threads on one ledger.

use std::collections::HashSet;

use callseal::Recorder;
use callseal::verify::Kind;

use crate::common::{BINARY, Scratch, files, record};

#[test]
fn thirty_two_processes_make_one_chain_while_verify_raises_no_alarm() {
    const LOOP: &str = r#"for i in $(seq 50); do "$0" run --session "$1-$i" -- true 2>>stderr || exit; done"#;
    let scratch = Scratch::new();
    scratch.write("home/settings.toml", "segment_bytes = 100000");
    let spawn = |number: u32| scratch.program("sh").args(["-c", LOOP, BINARY, &number.to_string()]).spawn().unwrap();
    let mut shells: Vec<_> = (0..32).map(spawn).collect();
    let mut checks = 0;
    while shells.iter_mut().any(|shell| shell.try_wait().unwrap().is_none()) {
        let report = scratch.verify();
        let expected = |kind| matches!(kind, Kind::Unfinished | Kind::NoCalls) || (kind == Kind::Empty && checks == 0);
        assert!(report.findings.iter().all(|finding| expected(finding.kind)), "{report:#?}");
        checks += u32::from(report.entries > 0);
    }
    assert!(checks > 0 && shells.iter_mut().all(|shell| shell.wait().unwrap().success()));

    let (code, report) = scratch.verdict();
    assert_eq!((code, &report["entries"], &report["findings"]), (0, &3201.into(), &serde_json::json!([])));
    let sessions: HashSet<_> = scratch.entries()[1..].iter().map(|entry| entry["session_id"].to_string()).collect();
    assert_eq!(sessions.len(), 1600);
    assert!(files(&scratch.path("ledger")).len() > 10, "segments changed");
    assert_eq!(std::fs::read_to_string(scratch.path("stderr")).unwrap().lines().count(), 1, "one process started it");
    assert_eq!(files(&scratch.path("home/keys")).len(), 1);
}

#[test]
fn threads_share_commits_across_two_recorders() {
    let scratch = Scratch::new();
    let open = || Recorder::builder().home(scratch.home()).segment_bytes(50_000).open(scratch.path("ledger")).unwrap();
    let recorders = [open(), open()];
    std::thread::scope(|scope| {
        for recorder in recorders.iter().cycle().take(32) {
            scope.spawn(|| record(recorder, 25));
        }
    });
    let report = scratch.verify();
    assert_eq!((report.entries, report.findings.len()), (1601, 0));
    assert!(scratch.entries().iter().any(|entry| entry["batch"] != entry["seq"]));
}
