//! Tests of the library and of the real binary. One program, so that it links once.

mod common;
mod concurrency;
mod content;
mod crashes;
mod damage;
mod disk_faults;
mod format;
mod heads;
mod key_files;
mod layers;
mod reading;
mod run;
