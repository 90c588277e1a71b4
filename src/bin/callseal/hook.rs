//! `callseal hook`

use std::io::{Read, Write};
use std::process::ExitCode;
use std::time::Duration;

use callseal::BoxError;
use callseal::hook::{Event, Host, Reply, Tripwire, record};
use callseal::limits::MAX_MESSAGE;

use crate::terminal::say;
use crate::{Options, Outcome};

#[derive(clap::Args)]
#[command(
    after_help = "Reads one event from standard input. Exits 2 to block the tool, also when it cannot record it."
)]
pub struct Hook {
    /// claude, codex, gemini or cursor
    agent: Host,
    /// Block the tool if it is not recorded by then; keep this below the agent's own timeout
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, default_value = "8s")]
    deadline: Duration,
}

impl Hook {
    pub fn execute(self, options: &Options) -> Outcome {
        let tripwire = Tripwire::set(self.agent, self.deadline);
        self.answer(options, tripwire).or_else(|error| tripwire.fail(error))
    }

    fn answer(&self, options: &Options, tripwire: Tripwire) -> Result<ExitCode, BoxError> {
        let mut input = Vec::with_capacity(8 << 10);
        std::io::stdin().take(MAX_MESSAGE as u64 + 1).read_to_end(&mut input)?;
        let event = Event::parse(self.agent, &input)?;
        if !event.holds_a_tool() {
            tripwire.tool_has_run();
        }
        let mut reply = Reply::Neutral;
        if event.is_recorded() {
            let home = options.home()?.with_key_cache();
            let recorder = options.recorder(home.clone())?;
            let ended;
            (reply, ended) = record(&event, &recorder, || options.policy(&home))?;
            ended.iter().for_each(|receipt| crate::trace::send_in_background(options, &recorder, receipt));
        }
        if let Reply::Deny(denial) = &reply {
            say(format_args!("{denial} (entry {})", denial.receipt.seq));
            return Ok(2.into());
        }
        if let Some(answer) = event.host.answer(&reply).filter(|_| event.holds_a_tool()) {
            writeln!(std::io::stdout(), "{answer}")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
