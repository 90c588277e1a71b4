//! Tests of the library and of the real binary. One program, so that it links once.

mod anchors;
mod cases;
mod collector;
mod common;
mod concurrency;
mod content;
mod corpus;
mod crashes;
mod damage;
mod disk_faults;
mod erasure;
mod exports;
mod finding;
mod foreign;
mod forge;
mod format;
mod fuzz;
mod gpg;
mod heads;
mod hooks;
mod install;
mod key_files;
mod layers;
mod places;
mod policy;
mod proofs;
mod reading;
mod redaction;
mod rotation;
mod run;
mod services;
mod shell_rules;
#[cfg(feature = "tpm")]
mod swtpm;
mod tpm;
mod traces;
