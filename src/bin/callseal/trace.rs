//! `callseal trace`

use std::process::ExitCode;

use callseal::text::count;
use callseal::trace::{push, push_one};
use callseal::{Receipt, Recorder};

use crate::terminal::{print, say};
use crate::{Options, Outcome};

#[derive(clap::Subcommand)]
pub enum Trace {
    /// Send the spans of recorded calls, going on from where the last push stopped
    #[command(
        after_help = "The collector is named by OTEL_EXPORTER_OTLP_ENDPOINT, or by LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY."
    )]
    Push {
        /// Start again from the first call
        #[arg(long)]
        all: bool,
        /// Send only the call that this entry belongs to
        #[arg(long, value_name = "N", conflicts_with = "all")]
        seq: Option<u64>,
    },
}

impl Trace {
    pub fn execute(self, options: &Options) -> Outcome {
        let Self::Push { all, seq } = self;
        let home = options.home()?;
        let reader = options.reader(&home)?;
        let spans = match seq {
            Some(seq) => push_one(&reader, &home, seq).map(|()| 1)?,
            None => {
                let pushed = push(&reader, &home, all)?;
                if pushed.rejected > 0 {
                    say(format_args!(
                        "the collector rejected {}; its own log may say why",
                        count(pushed.rejected, "span", "spans")
                    ));
                }
                pushed.spans
            }
        };
        print(|out| Ok(writeln!(out, "Sent {}.", count(spans, "span", "spans"))?))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Leaves a call's span to a process of its own, so that no collector can hold up our exit.
pub fn send_in_background(options: &Options, recorder: &Recorder, receipt: &Receipt) {
    if recorder.has_span_for(receipt) {
        options.in_background(recorder, &["trace", "push", "--seq", &receipt.seq.to_string()]);
    }
}
