//! Follows a script as the shell would, keeping track of the folder, the variables and the pipes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use super::expand::{Argument, Values};
use super::parse::Parser;
use super::syntax::{Body, Command, Joint, Redirect, Script};
use crate::entry::Unread;
use crate::limits::MAX_SHELL_NESTING;
use crate::policy::facts::{Facts, Touch};

/// What flows through a pipe.
#[derive(Clone, Default)]
pub(super) struct Stream {
    /// The text, where it can be known without running anything.
    pub text: Option<String>,
    /// The programs that had a hand in it.
    pub sources: Vec<String>,
}

impl Stream {
    pub fn opaque(&self) -> Self {
        Self { text: None, sources: self.sources.clone() }
    }
}

/// Adds the new ones of `more`. The list is capped, and the earliest, where data comes in, are kept.
pub(super) fn merge<T: PartialEq + Clone>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if list.len() < 32 && !list.contains(item) {
            list.push(item.clone());
        }
    }
}

pub(in crate::policy) struct Shell<'a, 's> {
    pub(super) facts: &'a mut Facts<'s>,
    /// The folders that the shell may be in; never empty.
    pub(super) folders: Vec<PathBuf>,
    pub(super) variables: Rc<HashMap<String, Values>>,
    pub(super) functions: HashMap<String, Rc<Command>>,
    /// What earlier commands put in files, by path.
    pub(super) files: HashMap<PathBuf, Stream>,
    /// Whether the next command runs only if this one succeeds.
    pub(super) guards_next: bool,
    /// Whether a variable now decides which program a name leads to.
    pub(super) names_are_redirected: bool,
    depth: usize,
}

impl<'a, 's> Shell<'a, 's> {
    pub fn new(facts: &'a mut Facts<'s>, folder: PathBuf) -> Self {
        let (variables, functions, files) = Default::default();
        Self {
            facts,
            folders: vec![folder],
            variables,
            functions,
            files,
            guards_next: false,
            names_are_redirected: false,
            depth: 0,
        }
    }

    pub fn read_text(&mut self, text: &str) {
        self.source(text, &Stream::default());
    }

    /// A program and its arguments, with no shell around them.
    pub fn read_argv(&mut self, argv: &[impl AsRef<str>]) {
        self.launch(&argv.iter().map(|word| word.as_ref().into()).collect::<Vec<_>>(), &Stream::default());
    }

    pub(super) fn source(&mut self, text: &str, input: &Stream) -> Stream {
        match Parser::new(text, self.depth).whole() {
            Ok(script) if self.facts.spend(text.len() / 2) => return self.script(&script, input),
            Ok(_) => {}
            Err(_) => self.facts.add_unparsed(text, &self.folders[0]),
        }
        input.opaque()
    }

    /// Runs `walk` one level down. Past the limit, the call is too tangled to rule on.
    pub(super) fn deeper(&mut self, walk: impl FnOnce(&mut Self) -> Stream) -> Stream {
        self.depth += 1;
        let output = if self.facts.spend(if self.depth > 2 * MAX_SHELL_NESTING { usize::MAX } else { 64 }) {
            walk(self)
        } else {
            Stream::default()
        };
        self.depth -= 1;
        output
    }

    /// Runs `walk` as a child process, whose folder and variables end with it.
    pub(super) fn apart(&mut self, walk: impl FnOnce(&mut Self) -> Stream) -> Stream {
        let outer = (self.folders.clone(), self.variables.clone());
        let output = walk(self);
        (self.folders, self.variables) = outer;
        output
    }

    pub(super) fn subshell(&mut self, script: &Script, input: &Stream) -> Stream {
        self.apart(|shell| shell.script(script, input))
    }

    fn script(&mut self, script: &Script, input: &Stream) -> Stream {
        self.deeper(|shell| {
            let (mut output, mut skipped_to) = (Stream { text: Some(String::new()), sources: Vec::new() }, Vec::new());
            for pipeline in script {
                shell.guards_next = pipeline.then == Joint::And;
                let stream = match &pipeline.commands[..] {
                    [only] if pipeline.then != Joint::Background => shell.command(only, input),
                    commands => commands
                        .iter()
                        .fold(input.clone(), |piped, command| shell.apart(|shell| shell.command(command, &piped))),
                };
                output.text = output.text.zip(stream.text).map(|(before, text)| before + &text);
                merge(&mut output.sources, &stream.sources);
                // The rest of an and-or list may be skipped, which leaves the shell where it is now.
                if matches!(pipeline.then, Joint::And | Joint::Or) {
                    merge(&mut skipped_to, &shell.folders);
                } else {
                    merge(&mut shell.folders, &std::mem::take(&mut skipped_to));
                }
            }
            output
        })
    }

    pub(super) fn command(&mut self, command: &Command, input: &Stream) -> Stream {
        self.facts.spend(input.text.as_ref().map_or(0, |text| text.len() / 8));
        let (mut input, mut written) = (input.clone(), Vec::new());
        for redirect in &command.redirects {
            match redirect {
                Redirect::Read(word) => {
                    for file in self.expand(word, true, &input) {
                        self.touch(&file.text, Touch::READ);
                        input = self.content(&file);
                    }
                }
                // `>(…)` is fed by this very command, so it waits until that is known.
                Redirect::Write(word) => written.push((word, self.folders.clone())),
                Redirect::Text(word) => {
                    let text = word.get().and_then(|word| self.expand(word, false, &input).pop()).unwrap_or_default();
                    input = Stream { text: Some(text.text), sources: text.sources };
                }
            }
        }
        let output = self.body(&command.body, &input);
        for (word, folders) in written {
            self.apart(|shell| {
                shell.folders = folders;
                for file in shell.expand(word, true, &output) {
                    shell.touch(&file.text, Touch::WRITE);
                    shell.fill(&file.text, &output);
                }
                Stream::default()
            });
        }
        output
    }

    fn body(&mut self, body: &Body, input: &Stream) -> Stream {
        match body {
            Body::Simple { assignments, words } => {
                let arguments = self.expand_all(words, input);
                for (name, words) in assignments {
                    let values: Values = words.iter().flat_map(|word| self.expand(word, false, input)).collect();
                    // Before a program, an assignment holds for that program alone.
                    let is_passing = arguments
                        .first()
                        .is_some_and(|program| !matches!(&*program.text, "export" | "local" | "declare" | "readonly"));
                    let earlier = self
                        .variables
                        .get(name)
                        .cloned()
                        .or_else(|| Some(vec![self.facts.scene.variable(name)?.as_str().into()]));
                    self.assign(name, earlier.filter(|_| is_passing).into_iter().flatten().chain(values).collect());
                }
                self.launch(&arguments, input)
            }
            Body::Subshell(script) => self.subshell(script, input),
            Body::Group(script) => self.script(script, input),
            Body::Branches(words, script) => {
                self.expand_all(words, input);
                self.perhaps(script, input)
            }
            Body::For(name, words, script) => {
                let values = self.expand_all(words, input);
                if !values.is_empty() {
                    self.assign(name, values);
                }
                self.perhaps(script, input)
            }
            Body::Function(name, body) => {
                // Read now as well, since it may be called in a way that cannot be followed.
                self.apart(|shell| shell.deeper(|shell| shell.command(body, input)));
                self.functions.insert(name.clone(), body.clone());
                Stream::default()
            }
        }
    }

    /// Follows a script that may not run: afterwards, what held before it may hold still.
    fn perhaps(&mut self, script: &Script, input: &Stream) -> Stream {
        let (folders, variables) = (self.folders.clone(), self.variables.clone());
        let output = self.script(script, input).opaque();
        merge(&mut self.folders, &folders);
        if !Rc::ptr_eq(&variables, &self.variables) && self.facts.spend(64 * variables.len()) {
            for (name, values) in Rc::make_mut(&mut self.variables) {
                let earlier = variables.get(name).into_iter().flatten();
                let lost: Values =
                    earlier.take(32).filter(|old| values.iter().all(|new| new.text != old.text)).cloned().collect();
                values.extend(lost);
            }
        }
        output
    }

    pub(super) fn assign(&mut self, name: &str, values: Values) {
        self.names_are_redirected |=
            matches!(name, "PATH" | "BASH_ENV" | "ENV") || name.starts_with("LD_") || name.starts_with("DYLD_");
        if Rc::strong_count(&self.variables) == 1 || self.facts.spend(64 * self.variables.len()) {
            Rc::make_mut(&mut self.variables).insert(name.to_owned(), values);
        }
    }

    pub(super) fn touch(&mut self, path: &str, touch: Touch) {
        for folder in &self.folders {
            self.facts.add_path(path, folder, touch);
        }
    }

    pub(super) fn fill(&mut self, path: &str, content: &Stream) {
        if !path.starts_with("/dev/") {
            self.files.insert(self.folders[0].join(path).components().collect(), content.clone());
        }
    }

    /// What reading `file` gives.
    pub(super) fn content(&self, file: &Argument) -> Stream {
        let written = if self.files.is_empty() { None } else { self.files.get(&self.folders[0].join(&file.text)) };
        written.cloned().unwrap_or_else(|| Stream { text: file.content.clone(), sources: file.sources.clone() })
    }

    pub(super) fn mark_dynamic(&mut self) {
        self.facts.unread.get_or_insert(Unread::Dynamic);
    }
}
