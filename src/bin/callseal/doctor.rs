//! `callseal doctor`

use std::process::ExitCode;

use callseal::doctor::{Level, examine};
use callseal::text::harmless;

use crate::terminal::{BAD, DOUBTFUL, GOOD, json_line, print};
use crate::{Options, Outcome};

#[derive(clap::Args)]
#[command(after_help = "Exits 1 if a check fails, and 0 otherwise.")]
pub struct Doctor {
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn execute(self, options: &Options) -> Outcome {
        let home = options.home()?;
        let checks = examine(&options.ledger(&home)?, options.policy_file(&home).as_deref(), &home);
        let ok = checks.iter().all(|check| check.level != Level::Fail);
        print(|out| {
            if self.json {
                return json_line(out, &serde_json::json!({"ok": ok, "checks": checks}));
            }
            for check in &checks {
                let style = match check.level {
                    Level::Ok => GOOD,
                    Level::Warn => DOUBTFUL,
                    Level::Fail => BAD,
                };
                writeln!(out, "{style}{:4}{style:#}  {:10}  {}", check.level, check.name, harmless(&check.message))?;
            }
            Ok(())
        })?;
        Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
