//! `callseal demo`

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use callseal::anchor::{Places, anchor};
use callseal::key::Provider;
use callseal::read::Reader;
use callseal::run::CommandLine;
use callseal::verify::verify;
use callseal::{BoxError, CallError, Ending, Home, Policy, ToolCall};
use serde_json::json;

use crate::Outcome;
use crate::terminal::{STRONG, print};
use crate::verify::{write_report, write_verdict};

const POLICY: &str = r#"
[[rule]]
id = "keep-the-notes"
effect = "deny"
tool = "rm"
reason = "nothing is deleted in this case"
"#;

#[derive(clap::Args)]
pub struct Demo {
    /// Keep the scratch folder, and print where it is
    #[arg(long)]
    keep: bool,
}

impl Demo {
    pub fn execute(self) -> Outcome {
        let scratch = tempfile::Builder::new().prefix("callseal-demo-").disable_cleanup(self.keep).tempdir()?;
        std::env::set_current_dir(scratch.path())?;
        let home = Home::for_command(Some("home".as_ref()), &[])?.with_provider(Provider::Software);
        print(|out| {
            record(out, &home)?;
            heading(out, "2. The ledger has them all, and not the secret: callseal log")?;
            let mut table = crate::table::Table::new(out, false);
            Reader::open("ledger", &home)?.each(&Default::default(), |row| table.add(&row, None))?;
            heading(out, "3. What it proves: callseal verify")?;
            write_report(out, &verify("ledger", &home)?)?;

            let text = fs::read_to_string("ledger/ledger.jsonl")?;
            heading(out, "4. Someone edits a copy, so that the denied call reads as a success")?;
            tamper(out, &home, "edited", &text.replace(r#""outcome":"denied""#, r#""outcome":"success""#))?;
            heading(
                out,
                "5. Someone cuts the last call off a copy. Its chain still links, but the known head shows the cut",
            )?;
            let lines: Vec<_> = text.split_inclusive('\n').collect();
            tamper(out, &home, "cut", &lines[..lines.len() - 1].concat())?;
            rewrite(out, &home, &lines)?;
            if self.keep {
                writeln!(
                    out,
                    "\nKept. Try: CALLSEAL_HOME={0}/home callseal show --ledger {0}/ledger",
                    scratch.path().display()
                )?;
            }
            Ok(())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn record(out: &mut dyn Write, home: &Home) -> Result<(), BoxError> {
    let (recorder, policy) = (home.clone().recorder().case_id("demo").open("ledger")?, Policy::parse(POLICY)?);
    fs::write("notes.txt", "Refund order 17.\n")?;
    writeln!(out, "{STRONG}1. An agent makes four calls in a scratch folder{STRONG:#}")?;

    writeln!(out, "sign_in, with a password")?;
    let open =
        recorder.begin(&ToolCall::new("sign_in", json!({"user": "demo", "password": "correct horse"})), &policy)?;
    fs::write("session", "demo")?;
    open.finish(Ending::success(&json!({"signed_in": true}).into()))?;

    for [program, file] in [["cat", "notes.txt"], ["cat", "missing.txt"], ["rm", "notes.txt"]] {
        writeln!(out, "$ {program} {file}")?;
        out.flush()?;
        let command = CommandLine::new(program, [file]);
        match command.run(&recorder, &policy, &command.call()) {
            Err(CallError::Denied(denial)) => writeln!(out, "{denial}")?,
            other => drop(other?),
        }
    }
    Ok(())
}

/// The thief needs no tool of their own: a cut copy with no head beside it takes new, authentic entries.
fn rewrite(out: &mut dyn Write, home: &Home, lines: &[&str]) -> Result<(), BoxError> {
    let outside = || Places::parse(["outside-anchors.txt"]);
    anchor("ledger", &home.clone().with_anchors(outside()?))?;
    heading(
        out,
        "6. The ledger is anchored. Then someone with the key rewrites a copy from entry 3 on, with a new known head",
    )?;
    fs::create_dir_all("stolen/home")?;
    std::os::unix::fs::symlink("../../home/keys", "stolen/home/keys")?;
    let stolen = Home::for_command(Some("stolen/home".as_ref()), &[])?;
    fs::create_dir("stolen/ledger")?;
    fs::write("stolen/ledger/ledger.jsonl", lines[..2].concat())?;
    let recorder = stolen.clone().recorder().open("stolen/ledger")?;
    for _ in 0..lines.len() / 2 {
        let open = recorder.begin(&ToolCall::new("ls", json!({})), &Policy::default())?;
        open.finish(Ending::success(&json!("nothing to see").into()))?;
    }
    let report = verify("stolen/ledger", &stolen)?;
    writeln!(out, "$ callseal verify")?;
    write_verdict(out, &report)?;
    writeln!(
        out,
        "  but `unaltered` is only {}: {}",
        report.claims.unaltered.verdict, report.claims.unaltered.rests_on
    )?;
    writeln!(
        out,
        "$ callseal verify --anchors outside-anchors.txt   # in earnest: a witness, a locked bucket or a git remote"
    )?;
    write_verdict(out, &verify("stolen/ledger", &stolen.clone().with_anchors(outside()?))?)?;

    heading(out, "7. They cut a copy's end instead, and remove the known head")?;
    fs::remove_dir_all("stolen/home/heads")?;
    writeln!(out, "$ callseal verify")?;
    tamper(out, &stolen, "shorter", &lines[..lines.len() - 1].concat())?;
    writeln!(out, "$ callseal verify --anchors outside-anchors.txt")?;
    Ok(write_verdict(out, &verify("shorter", &stolen.with_anchors(outside()?))?)?)
}

fn tamper(out: &mut dyn Write, home: &Home, name: &str, text: &str) -> Result<(), BoxError> {
    fs::create_dir(name)?;
    fs::write(Path::new(name).join("ledger.jsonl"), text)?;
    Ok(write_verdict(out, &verify(name, home)?)?)
}

fn heading(out: &mut dyn Write, text: &str) -> std::io::Result<()> {
    writeln!(out, "\n{STRONG}{text}{STRONG:#}")
}
