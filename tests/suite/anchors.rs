//! Anchors catch what the key's holder could otherwise hide, and each claim follows its evidence.

use std::fs;
use std::time::Duration;

use callseal::anchor::Places;
use serde_json::{Value, json};

use crate::common::{BINARY, Ran, Run, Scratch, files, record, wait_until};
use crate::forge::Forger;
use crate::places::{Place, S3_KEYS};

const EC: &str = "ec -pkeyopt ec_paramgen_curve:P-384";
const STAMPS: &str = "critical,timeStamping";

pub fn vkey(scratch: &Scratch) -> String {
    scratch.callseal(&["key", "show", "--json"]).json()["vkey"].as_str().unwrap().to_owned()
}

fn with(scratch: &Scratch, places: &[&Place], arguments: &[&str]) -> Ran {
    scratch.command(arguments).args(places.iter().flat_map(|place| ["--anchors", &place.address])).envs(S3_KEYS).ran()
}

/// The first letter of each claim's verdict.
fn verdicts(report: &Value) -> String {
    ["unaltered", "complete", "coverage", "authorship", "time"]
        .iter()
        .map(|name| &report["claims"][name]["verdict"].as_str().unwrap()[..1])
        .collect()
}

fn kinds(report: &Value) -> Vec<&str> {
    report["findings"].as_array().unwrap().iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

/// Someone with the key puts `lines` in place, with a head and a local checkpoint to match.
fn forge(scratch: &Scratch, mut lines: Vec<String>) {
    let forger = Forger::new(&files(&scratch.path("home/keys"))[0], &lines[0]);
    forger.reseal(&mut lines, 2);
    scratch.overwrite(lines.concat());
    fs::write(scratch.head_file(), forger.head(&fs::read_to_string(scratch.head_file()).unwrap(), &lines)).unwrap();
    fs::remove_dir_all(scratch.path("ledger/anchors")).unwrap();
    scratch.callseal(&["anchor", "--print"]).exits(0);
    let (code, report) = scratch.verdict();
    assert_eq!(
        (code, verdicts(&report), kinds(&report).contains(&"head_missing")),
        (0, "ccccu".into(), false),
        "plain verify passes, and proves nothing"
    );
}

/// Anchors twice, checks the claims, and then rewrites entry 3 and cuts the tail.
fn decisive(scratch: &Scratch, place: &Place, claims: &str) {
    with(scratch, &[place], &["anchor"]).exits(0).says("published");
    with(scratch, &[place], &["anchor"]).exits(0).says("nothing new");
    record(&scratch.recorder(), 2);
    with(scratch, &[place], &["anchor"]).exits(0);
    record(&scratch.recorder(), 1);
    with(scratch, &[place], &["verify"]).exits(0).says("1–9 anchored, 10–11 chain and MAC only").says("size 11, root");
    let report = with(scratch, &[place], &["verify", "--json"]).json();
    assert_eq!(
        (verdicts(&report), &report["anchored_through"], kinds(&report)),
        (claims.into(), &json!(9), vec![]),
        "{report:#}"
    );

    let clean = scratch.lines();
    let mut rewritten = clean.clone();
    rewritten[2] = rewritten[2].replace("success", "failure");
    for (lines, kind, claims) in [(rewritten, "rewritten", "ruuuu"), (clean[..7].to_vec(), "truncated", "r")] {
        forge(scratch, lines);
        let report = with(scratch, &[place], &["verify", "--json"]).exits(1).json();
        assert!(
            kinds(&report) == [kind] && verdicts(&report)[usize::from(kind == "truncated")..].starts_with(claims),
            "{report:#}"
        );
        with(scratch, &[place], &["doctor"]).exits(1).says("fail  anchors");
    }
}

#[test]
fn a_file_catches_a_rewrite_and_never_proves() {
    let (scratch, place) = (Scratch::with_calls(2), Place::file());
    decisive(&scratch, &place, "ccccu");
    with(&scratch, &[&place], &["verify"]).says("weak");
}

#[test]
fn git_catches_a_rewrite_even_after_a_commit_drops_the_anchors() {
    let (scratch, mut place) = (Scratch::with_calls(2), Place::git());
    decisive(&scratch, &place, "ccccu");
    with(&scratch, &[&place], &["anchor"]).exits(0);
    place.shell("git clone -q -b anchors remote.git work; cd work; git rm -q *; git -c user.name=a -c user.email=a@example.org commit -qm tidy; git push -q");
    with(&scratch, &[&place], &["verify"]).exits(1).says("entries were deleted");

    place.stop();
    let other = Scratch::with_calls(1);
    with(&other, &[&place], &["anchor"]).exits(2).says("did not take it");
    with(&other, &[&place], &["run", "--", "true"]).exits(0);
    with(&other, &[&place], &["verify"]).exits(2).says("anchor_missing");
    with(&other, &[&place], &["doctor"]).exits(0).says("warn  anchors").says("did not take the last anchor");
}

#[test]
fn many_hosts_push_to_one_remote_at_once() {
    let (place, hosts) = (Place::git(), [(); 6].map(|()| Scratch::with_calls(1)));
    std::thread::scope(|scope| {
        hosts.iter().for_each(|host| drop(scope.spawn(|| with(host, &[&place], &["anchor"]).exits(0))))
    });
    hosts.iter().for_each(|host| {
        drop(with(host, &[&place], &["verify"]).exits(0).says("1–3 anchored").says("branch protection"))
    });
}

#[test]
fn a_witness_proves_and_refuses_another_history() {
    let scratch = Scratch::with_calls(2);
    let place = Place::witness(&vkey(&scratch));
    decisive(&scratch, &place, "ppccp");
    with(&scratch, &[&place], &["anchor"]).exits(2).says("the ledger was cut");
    record(&scratch.recorder(), 3);
    with(&scratch, &[&place], &["anchor"]).exits(2).says("the ledger was rewritten");
    with(&Scratch::with_calls(1), &[&place], &["anchor"]).exits(2).says("it does not know callseal/");
}

#[test]
fn witnesses_prove_only_as_a_quorum_that_the_reader_named() {
    let scratch = Scratch::with_calls(200);
    let (first, mut second) = (Place::witness(&vkey(&scratch)), Place::witness(&vkey(&scratch)));
    with(&scratch, &[&first], &["anchor"]).exits(0);
    // The witness's size must be learnt from it once the local notes are gone.
    fs::remove_dir_all(scratch.path("ledger/anchors")).unwrap();
    record(&scratch.recorder(), 200);
    with(&scratch, &[&first, &second], &["anchor"]).exits(0);
    let empty = Place::witness(&vkey(&scratch));
    with(&scratch, &[&first, &empty], &["verify", "--quorum", "1"]).exits(0).says("serves no checkpoint");
    assert_eq!(
        verdicts(&with(&scratch, &[&first, &second], &["verify", "--json", "--vkey", &vkey(&scratch)]).json()),
        "ppcpp"
    );

    scratch.write("home/settings.toml", format!("anchors = ['{}']", first.address));
    assert_eq!(verdicts(&scratch.verdict().1), "ccccc", "settings prove nothing");
    second.stop();
    assert_eq!(verdicts(&with(&scratch, &[&first, &second], &["verify", "--json"]).exits(2).json()), "ccccc");
    for scheme in ["WITNESS+", "Witness+"] {
        let respelt = second.address.replacen("witness+", scheme, 1);
        let report = with(&scratch, &[&first], &["verify", "--json", "--anchors", &respelt]).exits(2).json();
        assert_eq!(verdicts(&report), "ccccc", "{scheme} counts toward the quorum");
    }
    with(&scratch, &[&first, &second], &["verify", "--quorum", "1", "--require", "complete"])
        .exits(0)
        .says("witness_down");
    let impostor =
        format!("{}#{}", first.address.split('#').next().unwrap(), second.address.split('#').nth(1).unwrap());
    scratch.callseal(&["verify", "--anchors", &impostor]).exits(2).says("did not cosign");
}

#[test]
fn a_locked_bucket_proves_and_a_delete_marker_hides_nothing() {
    let (scratch, place) = (Scratch::with_calls(2), Place::s3());
    decisive(&scratch, &place, "ppccu");
    let key = format!("{}/{:020}.checkpoint", scratch.entries()[0]["ledger_id"].as_str().unwrap(), 9);
    assert_eq!(place.s3_request("DELETE", &format!("locked/anchors/{key}"), "a: b", ""), "204");
    with(&scratch, &[&place], &["verify"]).exits(1).says("entries were deleted");

    assert_eq!(place.s3_request("PUT", "plain", "a: b", ""), "200");
    let unlocked = |arguments: &[&str]| {
        scratch.command(arguments).args(["--anchors", &place.address.replace("locked", "plain")]).envs(S3_KEYS).ran()
    };
    unlocked(&["anchor"]).exits(2).says("did not take it");
    assert_eq!(
        place.s3_request("PUT", &format!("plain/anchors/{key}"), "a: b", &scratch.callseal(&["anchor", "--print"]).out),
        "200"
    );
    unlocked(&["verify", "--require", "complete"]).exits(1).says("no compliance lock shows");
}

#[test]
fn a_timestamp_proves_a_date_and_nothing_of_the_end() {
    for (key, settings) in [
        ("rsa:2048", "signer_digest=sha512\ness_cert_id_alg=sha1\nclock_precision_digits=3"),
        (EC, "signer_digest=sha384\ness_cert_id_alg=sha256"),
    ] {
        let (scratch, place) = (Scratch::with_calls(2), Place::authority(key, STAMPS, settings));
        with(&scratch, &[&place], &["anchor"]).exits(0);
        assert_eq!(verdicts(&with(&scratch, &[&place], &["verify", "--json"]).exits(0).json()), "pcccp");

        let stranger = Place::authority(key, STAMPS, settings);
        let other_root =
            format!("{}#{}", place.address.split('#').next().unwrap(), stranger.address.split('#').nth(1).unwrap());
        scratch.callseal(&["verify", "--anchors", &other_root]).exits(2).says("does not chain");

        forge(&scratch, scratch.lines()[..3].to_vec());
        with(&scratch, &[&place], &["verify"]).exits(2).says("holds no anchor");
        place.scratch.write("replay", "");
        with(&scratch, &[&place], &["anchor"]).exits(2).says("for other data");
        fs::remove_file(place.scratch.path("replay")).unwrap();
        with(&scratch, &[&place], &["anchor"]).exits(0);
        with(&scratch, &[&place], &["verify"]).exits(0).says("unchanged since 2");
    }
}

#[test]
fn anchoring_refuses_a_ledger_that_no_longer_extends_its_checkpoint() {
    let (scratch, place) = (Scratch::with_calls(300), Place::file());
    with(&scratch, &[&place], &["anchor"]).exits(0);
    // A cache that was tampered with is built again, never signed.
    scratch.write("ledger/anchors/tree", [7; 96]);
    record(&scratch.recorder(), 1);
    with(&scratch, &[&place], &["anchor"]).exits(0);
    with(&scratch, &[&place], &["verify"]).exits(0).says("2 matching checkpoints");

    let (mut lines, published) = (scratch.lines(), fs::read(&place.address).unwrap());
    lines[2] = lines[2].replace("success", "failure");
    Forger::new(&files(&scratch.path("home/keys"))[0], &lines[0]).reseal(&mut lines, 2);
    scratch.forget_heads();
    for text in [lines.concat(), scratch.lines()[..99].concat()] {
        scratch.overwrite(text);
        with(&scratch, &[&place], &["anchor"]).exits(1).says("nothing was anchored");
    }
    assert_eq!(fs::read(&place.address).unwrap(), published);
}

#[test]
fn a_malformed_missing_or_foreign_anchor_is_never_a_quiet_pass() {
    let (scratch, other) = (Scratch::with_calls(1), Scratch::with_calls(1));
    let (good, foreign) = (scratch.callseal(&["anchor", "--print"]).out, other.callseal(&["anchor", "--print"]).out);
    let verify =
        |text: &str| scratch.callseal(&["verify", "--anchors", scratch.write("carried", text).to_str().unwrap()]);
    verify(&format!("\u{feff}\r\n{}{foreign}", good.replace('\n', "\r\n"))).exits(0).says("1–3 anchored");
    verify(&format!("{}\n{good}", &good[..60])).exits(2).says("bad_anchor").says("1 matching checkpoint");
    verify(&format!("{}AAAAAAA=\n", &good[..good.len() - 9])).exits(2).says("not signed");
    verify(&foreign).exits(2).says("holds no anchor");
    verify("").exits(2);
    scratch.callseal(&["verify", "--anchors", "absent"]).exits(2).says("could not be read");
    scratch.callseal(&["verify", "--anchors", "https://example.org/x"]).exits(2).says("no known kind");
    assert!(!scratch.callseal(&["doctor"]).out.contains("anchors"));

    verify(&good);
    let key = vkey(&scratch);
    ["ledger", "home"].iter().for_each(|folder| fs::remove_dir_all(scratch.path(folder)).unwrap());
    scratch.callseal(&["verify", "--anchors", "carried", "--vkey", &key]).exits(1).says("entries were deleted");
}

#[test]
fn scheduled_checks_fail_when_unmet() {
    let (scratch, place) = (Scratch::with_calls(1), Place::file());
    with(&scratch, &[&place], &["anchor"]).exits(0);
    with(&scratch, &[&place], &["verify", "--max-unanchored", "0s", "--require", "complete=conditional"]).exits(0);
    with(&scratch, &[&place], &["verify", "--require", "unaltered"]).exits(1).says("NOT MET").says("must be proved");
    record(&scratch.recorder(), 1);
    with(&scratch, &[&place], &["verify", "--max-unanchored", "1h"]).exits(0);
    with(&scratch, &[&place], &["verify", "--max-unanchored", "0s"]).exits(1).says("entry 4 has no anchor");
    forge(
        &scratch,
        scratch
            .lines()
            .iter()
            .enumerate()
            .map(|(at, line)| if at > 2 { line.replace("_utc\":\"20", "_utc\":\"21") } else { line.clone() })
            .collect(),
    );
    with(&scratch, &[&place], &["verify", "--max-unanchored", "1h"]).exits(1).says("NOT MET");
}

#[test]
fn timers_retry_a_place_that_was_down_and_anchor_at_the_end() {
    let scratch = Scratch::with_calls(1);
    let file = scratch.path("drive/anchors.txt");
    let mut every = scratch
        .program(BINARY)
        .args(["anchor", "--every", "100ms", "--anchors"])
        .arg(&file)
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| scratch.path("ledger/anchors/checkpoint").exists());
    fs::create_dir(scratch.path("drive")).unwrap();
    wait_until(|| file.exists());
    record(&scratch.recorder(), 1);
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(every.id() as i32), nix::sys::signal::SIGTERM).unwrap();
    assert!(every.wait().unwrap().success());

    let home = scratch.home().with_anchors(Places::parse([file.to_str().unwrap()]).unwrap());
    let anchored = || callseal::verify::verify(scratch.path("ledger"), &home).unwrap().anchored_through;
    assert_eq!(anchored(), 5);
    let recorder =
        home.clone().recorder().anchor_every(Duration::from_secs(3600)).open(scratch.path("ledger")).unwrap();
    record(&recorder, 1);
    assert!(recorder.shutdown(Duration::from_secs(60)));
    assert_eq!((anchored(), recorder.health().anchor_problem), (7, None));
}

#[test]
fn an_air_gap_makes_no_connection() {
    let (scratch, listener) = (Scratch::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    scratch.callseal(&["init", "--mode", "airgap"]).exits(0);
    for command in ["anchor", "verify"] {
        scratch
            .callseal(&[command, "--anchors", &format!("git://{}/x.git", listener.local_addr().unwrap())])
            .exits(2)
            .says("airgap");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
