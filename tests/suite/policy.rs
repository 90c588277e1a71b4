//! Effects, conditions, approvals, the policy's own record, and the `policy` commands.

use std::io::Write;
use std::process::Stdio;

use callseal::entry::Effect::{self, Allow, Ask, Deny};
use callseal::policy::{Answer, Scene};
use callseal::{Json, Mode, Policy, ToolCall};
use serde_json::json;

use crate::common::{BINARY, Run, Scratch, record, wait_until};
use crate::shell_rules::scene;

const ASKS: &str = "[[rule]]\nid = 'check'\neffect = 'ask'\nreason = 'it costs money'";

#[track_caller]
fn check(policy: &str, rows: &[(&str, &str, Effect)]) {
    let (scene, policy) = (scene(&Scratch::new()), Policy::parse(policy).unwrap());
    for (tool, arguments, effect) in rows {
        assert_eq!(
            policy.rule(&ToolCall::new(*tool, Json::parse(*arguments).unwrap()), &scene).effect,
            *effect,
            "{tool} {arguments}"
        );
    }
}

#[test]
fn deny_beats_ask_beats_allow_beats_the_default_in_any_order() {
    let mut rules = [
        "{ id = 'a', effect = 'allow', tool = 'db/*' }",
        "{ id = 'b', effect = 'Ask', tool = '*write*' }",
        "{ id = 'c', effect = 'deny', tool = '*drop' }",
    ];
    for _ in 0..3 {
        rules.rotate_left(1);
        check(
            &format!("default = 'deny'\nrule = [{}]", rules.join(",")),
            &[("DB/read", "1", Allow), ("db/write", "1", Ask), ("db/write_drop", "1", Deny), ("mail", "1", Deny)],
        );
    }
}

#[test]
fn an_argument_is_judged_exactly_and_in_every_reading() {
    let refunds =
        "[[rule]]\nid = 'r'\neffect = 'deny'\ntool = 'refund'\nargument = { path = 'order.amount', above = 500 }";
    for (amount, effect) in [
        ("500", Allow),
        ("5e2", Allow),
        ("-900", Allow),
        ("0.5e3", Allow),
        ("500.000000000000000001", Deny),
        ("\"501\"", Deny),
        ("\"$900\"", Deny),
        ("1e999", Deny),
        ("[1,900]", Deny),
        ("1,\"amount\":900", Deny),
        ("1,\"\\u0041mount\":900", Deny),
    ] {
        check(refunds, &[("refund", &format!(r#"{{"order":{{"amount":{amount}}}}}"#), effect)]);
    }
    let mail = "default = 'deny'\n[[rule]]\nid = 'm'\neffect = 'allow'\nargument = [{ path = 'to', glob = '*@example.org' }, { path = 'n', equals = [1, 2] }]
        [[rule]]\nid = 's'\neffect = 'deny'\nargument = { path = '**', regex = '(?i)drop\\s+table' }";
    check(
        mail,
        &[
            ("t", r#"{"to":["a@example.org"],"n":2.0}"#, Allow),
            ("t", r#"{"to":["a@example.org","b@example.com"],"n":1}"#, Deny),
            ("t", r#"{"n":1}"#, Deny),
            ("t", r#"{"to":"a@example.org","n":1,"deep":[{"q":"DROP\n TABLE x"}]}"#, Deny),
        ],
    );
}

#[test]
fn a_host_is_read_as_clients_read_it() {
    let policy = "[[rule]]\nid = 'h'\neffect = 'deny'\nhost = ['*.example.net', '192.0.2.1']";
    for (url, effect) in [
        ("https://A.Example.NET.:8443/x", Deny),
        ("http://example.org@a.example.net", Deny),
        ("http://0xc0000201/", Deny),
        ("a.example.net/x", Deny),
        ("http://example.org\\@a.example.net", Deny),
        ("https://example.org/a.example.net", Allow),
        ("https://a.example.net.example.org", Allow),
    ] {
        check(
            policy,
            &[
                ("fetch", &json!({"url": url}).to_string(), effect),
                ("Bash", &json!({"command": format!("curl -s '{url}'")}).to_string(), effect),
            ],
        );
    }
}

#[test]
fn a_tools_paths_are_read_or_written_by_its_name_and_its_members() {
    check(
        "extends = ['forensic', 'coding']",
        &[
            ("Write", r#"{"file_path":"/out/../evidence/x","content":"a"}"#, Deny),
            ("mcp__fs__editFile", r#"{"path":"x","cwd":"/evidence"}"#, Deny),
            ("move_file", r#"{"source":"/evidence/a","destination":"/out/a"}"#, Deny),
            ("carve", r#"{"image":"/evidence/a","output_dir":"/evidence/b"}"#, Deny),
            ("delete", r#""file:///evid%65nce/a""#, Deny),
            ("apply_patch", r#"{"command":"*** Begin Patch\n*** Add File: /evidence/a\n+x\n*** End Patch"}"#, Deny),
            ("exec", r#"{"command":"touch","args":["/evidence/a"]}"#, Deny),
            ("Read", r#"{"file_path":"~/.aws/credentials"}"#, Deny),
            ("str_replace_editor", r#"{"command":"view","path":"~/.ssh/id_rsa"}"#, Deny),
            ("str_replace_editor", r#"{"command":"view","path":"/evidence/a"}"#, Allow),
            ("carve", r#"{"image":"/evidence/a","output_dir":"/out"}"#, Allow),
            ("copy_file", r#"{"source":"/evidence/a","destination":"/out/a"}"#, Allow),
            ("Write", r#"{"file_path":"/out/x","content":"/evidence/x"}"#, Allow),
            ("Read", r#"{"file_path":".env.example"}"#, Allow),
            ("Write", r#"{"file_path":"/EVIDENCE/x"}"#, if cfg!(target_os = "macos") { Deny } else { Allow }),
        ],
    );
    check(
        "default = 'deny'\n[[rule]]\nid = 'w'\neffect = 'allow'\nreads = '/srv'\nwrites = '/srv/out'",
        &[
            ("copy", r#"{"source":"/srv/a","destination":"/srv/out/a"}"#, Allow),
            ("copy", r#"{"source":"/etc/a","destination":"/srv/out/a"}"#, Deny),
            ("write", r#"{"path":"/srv/out/../a"}"#, Deny),
            ("other", "{}", Deny),
        ],
    );
}

#[test]
fn agent_and_mode_are_conditions() {
    let (scratch, policy) = (
        Scratch::new(),
        Policy::parse("[[rule]]\nid = 'r'\neffect = 'deny'\nagent = 'intern*'\nmode = 'airgap'").unwrap(),
    );
    let effect = |agent: &str, mode| {
        policy
            .rule(
                &ToolCall::new("t", json!({})).agent(agent),
                &Scene::new(&scratch.path("ledger"), mode, &scratch.home()),
            )
            .effect
    };
    assert_eq!(
        [effect("Intern-2", Mode::Airgap), effect("lead", Mode::Airgap), effect("intern", Mode::Cloud)],
        [Deny, Allow, Allow]
    );
}

#[tokio::test]
async fn each_answer_to_an_ask_is_recorded() {
    let scratch = Scratch::new();
    let (recorder, asks) = (scratch.recorder(), || Policy::parse(ASKS).unwrap());
    let policy = asks().with_approver(|question| async move {
        assert!(
            question.call.arguments().as_str().contains("hunter2")
                && !question.shown_arguments.as_str().contains("hunter2")
        );
        match question.call.tool() {
            "yes" => Answer::approved("ada"),
            "no" => Answer::refused("ada"),
            _ => std::future::pending().await,
        }
    });
    let call = |tool: &str| ToolCall::new(tool, json!({"password": "hunter2"}));
    drop(recorder.begin(&call("yes"), &policy).unwrap());
    assert!(
        recorder
            .begin_async(&call("no"), &policy)
            .await
            .unwrap_err()
            .to_string()
            .contains("`check`: it costs money. The approver refused")
    );
    tokio::time::timeout(std::time::Duration::from_millis(5), recorder.begin_async(&call("never"), &policy))
        .await
        .unwrap_err();
    recorder.begin(&call("nobody"), &asks()).unwrap_err();
    let calls = scratch.entries().into_iter().filter(|entry| entry["ruling"] == "ask");
    let seen: Vec<_> =
        calls.map(|entry| json!([entry["approval"], entry["outcome"], entry["body"]["approver"]])).collect();
    assert_eq!(
        json!(seen),
        json!([
            ["approved", null, "ada"],
            ["refused", "denied", "ada"],
            ["unanswered", "denied", null],
            ["unanswered", "denied", null]
        ])
    );
}

#[test]
#[cfg(target_os = "linux")]
fn run_asks_at_a_terminal_and_denies_without_one() {
    let scratch = Scratch::new();
    scratch.write("home/policy.toml", ASKS);
    scratch.callseal(&["run", "--", "touch", "ran"]).exits(126).says("Nobody was there");
    for (typed, approval) in [("n\n", "refused"), ("\x03", "unanswered"), ("y\n", "approved")] {
        assert!(!scratch.path("ran").exists());
        let screen = scratch.write("screen", "");
        let mut script = scratch.program("script");
        let mut script = script
            .args(["-qfc", &format!("exec {BINARY} run -- touch ran"), "screen"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        wait_until(|| std::fs::read_to_string(&screen).unwrap().contains("[y/N]"));
        script.stdin.as_ref().unwrap().write_all(typed.as_bytes()).unwrap();
        wait_until(|| script.try_wait().unwrap().is_some());
        script.wait().unwrap();
        assert_eq!(scratch.entries().iter().rfind(|entry| entry["ruling"] == "ask").unwrap()["approval"], approval);
    }
    assert!(scratch.path("ran").exists());
}

#[test]
fn a_shadow_records_what_it_would_have_denied() {
    let scratch = Scratch::new();
    scratch.write("home/policy.toml", "shadow = true\n[[rule]]\nid = 'quiet'\neffect = 'deny'\nprogram = 'echo'");
    scratch.callseal(&["run", "--", "echo", "ran"]).exits(0).says("ran");
    scratch.callseal(&["log"]).says("(would deny)");
    assert_eq!((scratch.verify().denied_calls, &scratch.entries()[2]["rule_id"]), (0, &json!("quiet")));
}

#[test]
fn each_policys_text_is_kept_once_whoever_writes_and_however_it_was_saved() {
    let scratch = Scratch::new();
    scratch.write("home/settings.toml", "segment_bytes = 4000");
    scratch.write("a.toml", "extends = ['coding']\n# first\n");
    scratch.write("windows.toml", "\u{feff}extends = ['coding']\r\n# first\r\n");
    scratch.write("b.toml", "# second");
    let script = r#"for policy in a b windows a b windows a b; do "$0" run --policy $policy.toml -- true & done; wait"#;
    scratch.program("sh").args(["-c", script, BINARY]).ran().exits(0);
    record(&scratch.recorder(), 20);
    scratch.forget_heads();
    scratch.program("sh").args(["-c", script, BINARY]).ran().exits(0);
    let mut kept: Vec<_> = scratch.entries().into_iter().filter(|entry| entry["event_type"] == "policy").collect();
    kept.sort_by_key(|entry| entry["body"]["text"].to_string());
    let [second, first] = &kept[..] else { panic!("{kept:#?}") };
    let text =
        [&first["body"]["text"], &first["body"]["presets"]["coding"]].map(|text| text.as_str().unwrap()).concat();
    assert_eq!(
        (&first["policy_digest"], &second["body"]["text"]),
        (&json!(blake3::hash(text.as_bytes()).to_string()), &json!("# second"))
    );
    assert!(scratch.verify().ok);
}

#[test]
fn a_broken_policy_fails_closed_with_file_line_and_suggestion() {
    let scratch = Scratch::new();
    let rule = "\n[[rule]]\nid = 'a'\neffect = 'deny'\n";
    for (text, line, advice) in [
        (format!("{rule}progam = 'rm'"), 5, "did you mean `program`"),
        ("\nextends = ['codeing']".into(), 2, "did you mean `coding`"),
        ("disable = ['protect-ledgr']".into(), 1, "did you mean `protect-ledger`"),
        (rule.replace("deny", "block"), 4, "allow, ask, deny"),
        (format!("{rule}tool = []"), 5, "list is empty"),
        (format!("{rule}tool = '[a'"), 2, "not closed"),
        (format!("{rule}host = 'https://example.org'"), 2, "host alone"),
        (format!("{rule}argument = {{ path = 'a', regex = '(' }}"), 2, "regex"),
        (format!("{rule}argument = {{ path = 'a', abov = 1 }}"), 5, "did you mean `above`"),
        (format!("{rule}{rule}"), 6, "another rule has the id"),
        ("[[rule]\n".into(), 1, "]"),
    ] {
        scratch.write("home/policy.toml", text);
        scratch.callseal(&["run", "--", "touch", "ran"]).exits(125).says(&format!("policy.toml:{line}: ")).says(advice);
        scratch.callseal(&["policy", "check"]).exits(2);
    }
    assert!(!scratch.path("ran").exists());
}

#[test]
fn check_explain_and_replay_record_nothing() {
    let scratch = Scratch::new();
    scratch.callseal(&["policy", "check", "coding"]).exits(0).says("coding-force-push");
    scratch
        .callseal(&["policy", "explain", "--policy", "coding", "--", "git", "push", "-f"])
        .exits(1)
        .says("use --force-with-lease");
    scratch.callseal(&["policy", "explain", "--shell", "cd /srv && echo > ../x"]).exits(0).says("writes /x");
    assert!(!scratch.path("ledger").exists());

    scratch.write("old.toml", "[[rule]]\nid = 'old'\neffect = 'deny'\nprogram = 'false'");
    scratch.write("new.toml", "[[rule]]\nid = 'new'\neffect = 'deny'\nwrites = './made'");
    for command in [&["true"][..], &["false"], &["touch", "made"]] {
        scratch.command(&["run", "--policy", "old.toml", "--"]).args(command).ran();
    }
    let before = scratch.bytes();
    let mut replay = scratch.command(&["policy", "replay", scratch.path("new.toml").to_str().unwrap()]);
    replay.current_dir("/").ran().exits(0).says("5  deny  → allow").says("6  allow → deny   new").says("2 of 3 calls");
    assert_eq!(scratch.bytes(), before);
}
