//! A ledger in forms that leave the host. Each is written in constant memory, and appears whole or not at all.

#[cfg(feature = "cli")]
mod bundle;
#[cfg(feature = "cli")]
mod csv;
pub(crate) mod manifest;
#[cfg(feature = "cli")]
mod output;

#[cfg(feature = "cli")]
pub use {self::csv::write_csv, bundle::write_bundle, output::to_file};
