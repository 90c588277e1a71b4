//! Redaction's throughput on ordinary and hostile text, and the time that a ruling takes.

use std::hint::black_box;

use callseal::policy::Scene;
use callseal::{Mode, Policy, Redactor, ToolCall};
use serde_json::json;

use crate::support::{beside, home, rate, scratch};

fn megabytes_per_second(text: &str) -> f64 {
    let redactor = Redactor::default();
    rate(text.len(), || drop(black_box(redactor.secrets_in(text.as_bytes())))) / 1e6
}

fn output_of(script: &str) -> String {
    String::from_utf8_lossy(&std::process::Command::new("sh").args(["-c", script]).output().unwrap().stdout)
        .into_owned()
}

pub fn redaction() {
    for (name, script) in [
        ("source code", "cat src/ledger/*.rs src/layer/*.rs src/policy/shell/*.rs"),
        ("code about keys", "cat src/key/*.rs src/redact/*.rs"),
        ("prose", "cat LICENSE ARCHITECTURE.md docs/forensics.md"),
        ("shell output", "ls -lR /usr/lib | head -c 2000000"),
        ("JSON", "cat fixtures/intact/ledger.jsonl tests/corpus/main/everyday.jsonl"),
        ("base64", "head -c 1000000 /dev/urandom | base64"),
    ] {
        let text = output_of(script);
        let text = text.repeat(8_000_000 / text.len());
        println!("{name:16} {:5.0} MB/s", beside(5, || megabytes_per_second(&text), || 1.0)[0]);
    }
    let hostile = [
        "token=",
        "token=\"",
        "password: ",
        "sk-",
        "eyJ",
        "eyJ.",
        "://",
        "://a:",
        "curl -u ",
        "a,password\n",
        "password '",
        "|sudo -S",
        ":5432:",
        "PRIVATE KEY-----",
        "Cookie: a=b;",
        "Bearer ",
        "key ",
        "8Q~",
        "token=$",
        "mysql -p",
        "password=${",
        "curl -b=a=1;\t",
        "a,password\n\"\n",
    ];
    let (mut slowest, mut steepest) = ((f64::MAX, ""), 0f64);
    for unit in hostile {
        let [large, small] = [2_000_000, 250_000].map(|size| unit.repeat(size / unit.len()));
        let [speed, _, ratio] = beside(3, || megabytes_per_second(&large), || megabytes_per_second(&small));
        (slowest, steepest) = (if speed < slowest.0 { (speed, unit) } else { slowest }, steepest.max(1.0 / ratio));
    }
    println!(
        "hostile text: at worst {:.1} MB/s ({:?} repeated); 8 times the size costs at most {steepest:.1} times as much a byte",
        slowest.0, slowest.1
    );
}

pub fn policy() {
    let conditions = [
        "tool = 'admin_N_*'",
        "tool = 'refund'\nargument = { path = 'order.amount', above = 5N }",
        "writes = '/srv/data-N'",
        "program = 'toolN'\nflags = '-f'",
        "host = '*.site-N.example.org'",
    ];
    let rule = |number: usize| {
        format!(
            "[[rule]]\nid = 'r{number}'\neffect = 'deny'\n{}\n",
            conditions[number % 5].replace('N', &number.to_string())
        )
    };
    let policy = Policy::parse(&format!("extends = ['coding']\n{}", (0..94).map(rule).collect::<String>())).unwrap();
    let dir = scratch();
    let scene = Scene::new(&dir.path().join("ledger"), Mode::Cloud, &home(dir.path()));
    for (name, call) in [
        ("plain arguments", ToolCall::new("refund", json!({"order": {"amount": 40, "id": "A-17"}}))),
        ("a URL", ToolCall::new("fetch", json!({"url": "https://docs.example.org/guide?page=2"}))),
        ("a file's path", crate::support::call()),
        (
            "a shell command",
            ToolCall::new(
                "Bash",
                json!({"command": "cd src && grep -rn 'fn main' . | head -20 > /tmp/found.txt; git status --short"}),
            ),
        ),
    ] {
        let micros = || 1e6 / rate(2000, || (0..2000).for_each(|_| drop(black_box(policy.rule(&call, &scene)))));
        println!("{} rules, {name:16} {:5.1} µs", policy.rules().count(), beside(9, micros, || 1.0)[0]);
    }
}
