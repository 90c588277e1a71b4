//! Arguments and results are kept faithfully, redacted, or refused clearly.

use base64::Engine;
use callseal::limits::{MAX_CONTENT, MAX_NAME, MAX_NESTING};
use callseal::{CallError, Ending, Json, Policy, ToolCall};
use serde_json::{Value, json};

use crate::common::Scratch;

fn call(scratch: &Scratch, arguments: Json, result: Json) -> Result<(), CallError> {
    let open = scratch.recorder().begin(&ToolCall::new("tool", arguments), &Policy::default());
    let finished = open.map(|open| _ = open.finish(Ending::success(&result.into())).unwrap());
    assert!(scratch.verify().ok);
    finished
}

fn nested(levels: usize) -> Json {
    Json::parse("[".repeat(levels) + &"]".repeat(levels)).unwrap()
}

#[test]
fn awkward_values_are_kept_digit_for_digit() {
    let text = r#"[9007199254740993,123456789012345678901234567890,1.0,1e-7,-0,1E+400,"\ud800","\u00e9é\/",{"a":1,"a":2,"hmac_sig":"x"}]"#;
    let scratch = Scratch::new();
    call(&scratch, Json::parse(text.replace(',', " ,\r\n\t")).unwrap(), Json::parse(text).unwrap()).unwrap();
    assert_eq!(scratch.text().matches(text).count(), 2);
    scratch.callseal(&["show", "--json"]).exits(0).says(text);
    scratch.callseal(&["show"]).exits(0).says("123456789012345678901234567890");
}

#[test]
fn random_values_come_back_equal() {
    fn value(random: &mut fastrand::Rng, depth: u8) -> Value {
        let text = |random: &mut fastrand::Rng| {
            (0..random.usize(..6))
                .map(|_| random.choice(['"', '\\', '\n', '\0', ',', ']', 'é', '😀', 'q']).unwrap())
                .collect::<String>()
        };
        match random.u8(..if depth == 0 { 4 } else { 6 }) {
            0 => json!(random.i64(..)),
            1 => json!(random.f64()),
            2 => json!(text(random)),
            3 => [json!(null), json!(true)][random.usize(..2)].clone(),
            4 => (0..random.usize(..4)).map(|_| value(random, depth - 1)).collect(),
            _ => Value::Object((0..random.usize(..4)).map(|_| (text(random), value(random, depth - 1))).collect()),
        }
    }
    let mut random = fastrand::Rng::with_seed(5);
    let values: Value = (0..500).map(|_| value(&mut random, 4)).collect();
    let scratch = Scratch::new();
    call(&scratch, values.clone().into(), Json::parse(format!("{values:#}")).unwrap()).unwrap();
    let entries = scratch.entries();
    assert_eq!([&entries[1]["body"]["arguments"], &entries[2]["body"]["result"]], [&values, &values]);
}

#[test]
fn deep_arguments_are_refused_on_the_record_and_deep_results_are_flagged() {
    let scratch = Scratch::new();
    call(&scratch, nested(MAX_NESTING), nested(MAX_NESTING)).unwrap();
    assert_eq!(scratch.verify().partial_bodies, 0);
    let built = (0..10_000).fold(json!(1), |inner, _| Value::Array(vec![inner]));
    for deep in [nested(MAX_NESTING + 1), nested(10_000), built.into()] {
        let refusal = call(&scratch, deep.clone(), nested(1)).unwrap_err();
        assert!(refusal.to_string().contains("deeper than 100 levels"), "{refusal}");
        assert_eq!(scratch.last()["outcome"], "denied");
        call(&scratch, nested(1), deep).unwrap();
        assert_eq!(scratch.last()["partial"], true);
    }
}

#[test]
fn large_arguments_are_whole_or_refused_and_large_results_are_kept_in_part() {
    let text = |size: usize| Json::parse(format!("\"{}\"", " ".repeat(size - 2))).unwrap();
    let scratch = Scratch::new();
    let refusal = call(&scratch, text(MAX_CONTENT + 1), text(2)).unwrap_err();
    assert!(refusal.to_string().contains("32 MiB"), "{refusal}");
    call(&scratch, text(MAX_CONTENT), text(MAX_CONTENT + 9)).unwrap();
    let entries = scratch.entries();
    assert_eq!(entries[2]["body"]["arguments"].as_str().unwrap().len(), MAX_CONTENT - 2);
    assert_eq!((&entries[3]["partial"], &entries[3]["body"]["result_bytes"]), (&json!(true), &json!(MAX_CONTENT + 9)));
    assert!(entries[3]["body"]["result_start"].as_str().unwrap().len() > MAX_CONTENT - 100);
}

#[test]
fn output_that_swells_when_escaped_stays_within_the_limit() {
    let scratch = Scratch::new();
    let flood = "head -c 7000000 /dev/zero; head -c 7000000 /dev/zero >&2";
    assert_eq!(scratch.callseal(&["run", "--", "sh", "-c", flood]).exits(0).out.len(), 7_000_000);
    let last = scratch.last();
    assert_eq!((&last["partial"], &last["body"]["result"]["stderr_bytes"]), (&json!(true), &json!(7_000_000)));
    assert!(scratch.verify().ok && scratch.bytes().len() < MAX_CONTENT + 9000);
}

#[test]
fn binary_output_is_kept_as_base64() {
    let scratch = Scratch::new();
    let bytes: Vec<u8> = (0..=255).collect();
    scratch.write("binary", &bytes);
    assert_eq!(scratch.command(&["run", "--", "cat", "binary"]).output().unwrap().stdout, bytes);
    let kept = scratch.last()["body"]["result"]["stdout_base64"].as_str().unwrap().to_owned();
    assert_eq!(base64::engine::general_purpose::STANDARD.decode(kept).unwrap(), bytes);
}

#[test]
fn named_secrets_go_at_any_depth_and_in_any_spelling() {
    let names = "authorization auth_user api_key api_secret bearer_token token password secret credential \
        Authorization authUser API-KEY x-api-key apiSecret BearerToken ACCESS_TOKEN db.password password2 client_secret";
    let scratch = Scratch::new();
    for name in names.split(' ') {
        let value =
            json!({"deep": [{name: "hunter2-one", "other": "stays"}], name: {"inner": [4815162342u64, "hunter2-two"]}});
        call(&scratch, value.clone().into(), value.into()).unwrap();
        assert_eq!(scratch.last()["body"]["result"]["deep"][0]["other"], "stays");
    }
    call(
        &scratch,
        Json::parse(r#"{"p\u0061ssword":"hunter2\u002done"}"#).unwrap(),
        json!({"max_tokens": 4096, "next_page_token": "abc"}).into(),
    )
    .unwrap();
    assert!(!scratch.text().contains("hunter2") && !scratch.text().contains("4815162342"));
    assert_eq!(scratch.last()["body"]["result"], json!({"max_tokens": 4096, "next_page_token": "abc"}));

    let entries = scratch.entries();
    let fingerprint = |marker: &Value| marker.as_str().unwrap().rsplit(':').next().unwrap().to_owned();
    let (first, last) = (&entries[1]["body"], &entries[entries.len() - 2]["body"]);
    assert_eq!(
        fingerprint(&first["arguments"]["deep"][0]["authorization"]),
        fingerprint(&last["arguments"]["password"])
    );
    assert_eq!(last["redacted"], json!([{"at": "/arguments/password", "kind": "password"}]));
}

#[test]
fn names_in_the_prefix_are_capped_and_cannot_forge_its_end() {
    let scratch = Scratch::new();
    let hostile = format!("\",\"hmac_sig\":\"{}\"}}\n{}", "0".repeat(64), "é".repeat(5000));
    let call = ToolCall::new(&hostile, json!({})).session(&hostile).agent(&hostile).id(&hostile).tool_version(&hostile);
    drop(scratch.recorder().begin(&call, &Policy::default()).unwrap());
    assert!(scratch.verify().ok);
    assert!(scratch.last()["tool"].as_str().unwrap().len() <= MAX_NAME);
}
