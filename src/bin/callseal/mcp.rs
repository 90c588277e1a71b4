//! `callseal mcp`

use std::ffi::OsString;
use std::process::{Command, ExitCode};
use std::time::Duration;

use callseal::mcp::{Listener, Proxy};

use crate::terminal::say;
use crate::{Options, Outcome};

#[derive(clap::Args)]
#[command(
    after_help = "Over stdio it exits as the server does; 127 if that was not found, and 125 if callseal failed."
)]
pub struct Mcp {
    /// A server that speaks Streamable HTTP, in place of a command
    #[arg(long, value_name = "URL", conflicts_with = "server")]
    upstream: Option<String>,
    /// Where its clients connect: HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", conflicts_with = "server", default_value = "127.0.0.1:7411")]
    listen: String,
    /// A web origin that may connect besides those on loopback; may be repeated
    #[arg(long, value_name = "ORIGIN", conflicts_with = "server")]
    allow_origin: Vec<String>,
    /// The session that the calls belong to [default: one for each run, and each HTTP session]
    #[arg(long, env = "CALLSEAL_SESSION", value_name = "ID", hide_env_values = true)]
    session: Option<String>,
    /// The agent that makes the calls [default: the name that the client gives]
    #[arg(long, env = "CALLSEAL_AGENT", value_name = "NAME", hide_env_values = true)]
    agent: Option<String>,
    /// The server's command and its arguments
    #[arg(required_unless_present = "upstream", trailing_var_arg = true, value_name = "SERVER")]
    server: Vec<OsString>,
}

impl Mcp {
    pub fn execute(self, options: &Options) -> Outcome {
        let way_out = |error| {
            format!(
                "the server was not started: {error}. To go on without recording: callseal uninstall --mcp-config FILE"
            )
        };
        let home = options.home().map_err(way_out)?;
        let policy = options.policy(&home).map_err(way_out)?;
        let listener = self.upstream.map(|upstream| Listener::bind(&self.listen, &upstream)).transpose()?;
        let recorder = options.lasting_recorder(home).map_err(way_out)?;
        let proxy = self.session.into_iter().fold(Proxy::new(recorder.clone(), policy), Proxy::session);
        let proxy = self.agent.into_iter().fold(proxy, Proxy::agent);
        let served = match listener {
            Some(listener) => {
                say(format_args!("listening on {}", listener.url()));
                proxy.serve_http(self.allow_origin.iter().fold(listener, Listener::allow_origin))?;
                Ok(None)
            }
            None => proxy.serve_stdio(Command::new(&self.server[0]).args(&self.server[1..])).map(Some),
        };
        recorder.shutdown(Duration::from_secs(2));
        Ok(match served {
            Ok(status) => status.map_or(ExitCode::SUCCESS, crate::run::exit_as),
            Err(cause) => {
                say(format_args!("could not start {}: {cause}. Check the server's command", self.server[0].display()));
                crate::run::not_started(&cause)
            }
        })
    }
}
