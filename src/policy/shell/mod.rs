//! Reads a shell command as bash would, to learn what it runs and touches. Nothing is executed.

mod expand;
mod files;
mod launch;
mod options;
mod parse;
mod special;
mod syntax;
mod walk;
mod words;

pub(crate) use launch::SHELLS;
pub(super) use options::is_spelling_of;
pub(super) use walk::Shell;

/// Stands for text that is known only at run time.
pub(super) const UNKNOWN: char = '\u{e000}';
