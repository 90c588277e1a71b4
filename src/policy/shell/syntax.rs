//! The shape of a command, with only the detail that rules need.

use std::cell::OnceCell;
use std::rc::Rc;

pub(super) type Script = Vec<Pipeline>;

pub(super) struct Pipeline {
    pub commands: Vec<Command>,
    /// What joins it to the next one.
    pub then: Joint,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Joint {
    And,
    Or,
    Background,
    End,
}

pub(super) struct Command {
    pub body: Body,
    pub redirects: Vec<Redirect>,
}

pub(super) enum Body {
    Simple {
        assignments: Vec<(String, Vec<Word>)>,
        words: Vec<Word>,
    },
    Subshell(Script),
    /// Braces, which run once.
    Group(Script),
    /// `if`, `while`, `case` or a test: parts that may or may not run, after some words are expanded.
    Branches(Vec<Word>, Script),
    For(String, Vec<Word>, Script),
    Function(String, Rc<Command>),
}

pub(super) enum Redirect {
    Read(Word),
    Write(Word),
    /// A here-document, which the parser fills in once it reaches the next line, or a here-string.
    Text(Rc<OnceCell<Word>>),
}

pub(super) type Word = Vec<Part>;

pub(super) enum Part {
    /// Open to tilde, brace and file name expansion.
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        operation: Word,
        quoted: bool,
    },
    Substitution {
        script: Script,
        quoted: bool,
    },
    /// `<(…)`, or `>(…)`.
    Process {
        script: Script,
        is_written: bool,
    },
}

/// The command is not valid shell, or nests past the limit.
pub(super) struct Unparsed;
