//! What `ship`, `collect` and `fleet` share.

use std::time::Duration;

use callseal::BoxError;

use crate::Outcome;
use crate::terminal::say;

pub const CREDENTIALS: &str = "Credentials come from NATS_CREDS, NATS_NKEY, or NATS_USER and NATS_PASSWORD; TLS files from NATS_CA, NATS_CERT and NATS_KEY.";

pub fn run(work: impl Future<Output = Outcome>) -> Outcome {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

/// A service waits for a broker that is down when it starts.
pub async fn patiently<T>(connect: impl AsyncFn() -> Result<T, BoxError>) -> Result<T, BoxError> {
    let mut is_told = false;
    loop {
        match connect().await {
            Err(error) if error.is::<callseal::fleet::Unreachable>() => {
                (!std::mem::replace(&mut is_told, true)).then(|| say(format_args!("{error}; trying on")));
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            outcome => return outcome,
        }
    }
}

#[derive(clap::Args)]
pub struct From {
    /// The broker, as nats://HOST:PORT or tls://HOST:PORT, with commas between servers
    #[arg(long, value_name = "URL", env = "NATS_URL", hide_env_values = true)]
    pub from: String,
}
