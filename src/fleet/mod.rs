//! Gets many hosts' ledgers into one place, over NATS JetStream. `docs/fleet.md` is the manual.
//!
//! ```no_run
//! # async fn example() -> Result<(), callseal::BoxError> {
//! use callseal::fleet::{Broker, Shipper};
//!
//! let broker = Broker::parse("nats://127.0.0.1:4222")?;
//! let shipper = Shipper::new(&broker, callseal::Home::from_env()?).await?;
//! println!("the stream holds {} entries", shipper.once("/data/ledger".as_ref()).await?);
//! # Ok(()) }
//! ```

mod chain;
mod collect;
mod erasure;
mod mirror;
mod shelf;
mod ship;
mod source;
mod status;

pub use collect::{Collected, Collector};
pub use shelf::Share;
pub use ship::Shipper;
pub use status::{Flag, Fleet, Member, status};

use crate::BoxError;
pub use crate::stream::broker::{Broker, Streams, Unreachable};

/// Runs disk work where it holds up no other task.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Tells of a trouble once, however long it lasts.
#[derive(Default)]
struct Trouble(Option<String>);

impl Trouble {
    fn note(&mut self, outcome: Result<(), &BoxError>, tell: &dyn Fn(&str)) {
        let now = outcome.err().map(ToString::to_string);
        if now != self.0 {
            tell(&now.as_ref().map_or("it works again".to_owned(), |why| format!("{why}; trying on")));
            self.0 = now;
        }
    }
}
