//! Lists, pipelines, compound commands and redirections. `words.rs` has the words.

use std::cell::OnceCell;
use std::rc::Rc;

use super::syntax::{Body, Command, Joint, Part, Pipeline, Redirect, Script, Unparsed, Word};
use crate::limits::MAX_SHELL_NESTING;

/// Words that only structure a compound command.
const CONNECTIVES: [&str; 5] = ["then", "elif", "else", "do", "!"];
const CLOSERS: [&str; 4] = ["fi", "done", "esac", "}"];

pub(super) struct Parser<'a> {
    pub rest: &'a str,
    depth: usize,
    here_documents: Vec<HereDocument>,
}

struct HereDocument {
    delimiter: String,
    strips_tabs: bool,
    expands: bool,
    text: Rc<OnceCell<Word>>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, depth: usize) -> Self {
        Self { rest: text, depth, here_documents: Vec::new() }
    }

    /// A parser for text that is nested in this one's.
    pub fn within<'b>(&self, text: &'b str) -> Parser<'b> {
        Parser::new(text, self.depth)
    }

    pub fn whole(mut self) -> Result<Script, Unparsed> {
        let script = self.script()?;
        if self.rest.is_empty() { Ok(script) } else { Err(Unparsed) }
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T, Unparsed>) -> Result<T, Unparsed> {
        self.depth += 1;
        let parsed = if self.depth > MAX_SHELL_NESTING { Err(Unparsed) } else { parse(self) };
        self.depth -= 1;
        parsed
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Result<(), Unparsed> {
        self.eat(token).then_some(()).ok_or(Unparsed)
    }

    pub fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|character| !keep(character)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        self.rest.strip_prefix(keyword).is_some_and(|rest| rest.chars().next().is_none_or(super::words::ends_word))
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.at_keyword(keyword) && self.eat(keyword)
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\r") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take_while(|character| character != '\n');
        }
    }

    fn skip_lines(&mut self) -> Result<(), Unparsed> {
        self.skip_blanks();
        while self.eat("\n") {
            std::mem::take(&mut self.here_documents)
                .into_iter()
                .try_for_each(|document| self.here_document(document))?;
            self.skip_blanks();
        }
        Ok(())
    }

    fn here_document(&mut self, document: HereDocument) -> Result<(), Unparsed> {
        let (all, mut length) = (self.rest, 0);
        self.rest = "";
        for line in all.split_inclusive('\n') {
            let bare = if document.strips_tabs { line.trim_start_matches('\t') } else { line };
            // Inside `$(…)`, bash also takes `EOF)` as the end.
            let after = bare
                .strip_prefix(&document.delimiter)
                .filter(|after| matches!(*after, "" | "\n" | "\r\n") || (self.depth > 1 && after.starts_with(')')));
            if let Some(after) = after {
                self.rest = &all[length + line.len() - if after.starts_with(')') { after.len() } else { 0 }..];
                break;
            }
            length += line.len();
        }
        let text = &all[..length];
        let word = if document.expands { self.within(text).quoted(None)? } else { vec![Part::Quoted(text.to_owned())] };
        document.text.get_or_init(|| word);
        Ok(())
    }

    /// Pipelines, up to whatever closes the construct that they are in.
    pub fn script(&mut self) -> Result<Script, Unparsed> {
        self.nested(|parser| {
            let mut script = Script::new();
            loop {
                parser.skip_lines()?;
                if CONNECTIVES.iter().any(|word| parser.eat_keyword(word)) {
                    continue;
                }
                let is_closed = [")", ";;", ";&"].iter().any(|token| parser.rest.starts_with(token));
                if parser.rest.is_empty() || is_closed || CLOSERS.iter().any(|word| parser.at_keyword(word)) {
                    let dangles = script.last().is_some_and(|last| matches!(last.then, Joint::And | Joint::Or));
                    return if dangles { Err(Unparsed) } else { Ok(script) };
                }
                script.push(parser.pipeline()?);
            }
        })
    }

    fn pipeline(&mut self) -> Result<Pipeline, Unparsed> {
        let mut commands = vec![self.command()?];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines()?;
            commands.push(self.command()?);
        }
        let joints = [("&&", Joint::And), ("||", Joint::Or), ("&", Joint::Background)];
        let then = joints.into_iter().find(|(token, _)| self.eat(token)).map_or(Joint::End, |(_, joint)| joint);
        if then == Joint::End && !self.rest.starts_with(";;") && !self.rest.starts_with(";&") {
            self.eat(";");
        }
        Ok(Pipeline { commands, then })
    }

    fn command(&mut self) -> Result<Command, Unparsed> {
        self.skip_blanks();
        let mut redirects = Vec::new();
        let Some(body) = self.compound()? else {
            return Ok(Command { body: self.simple(&mut redirects)?, redirects });
        };
        while self.redirect(&mut redirects)? {}
        Ok(Command { body, redirects })
    }

    fn until(&mut self, closer: &str) -> Result<Script, Unparsed> {
        let script = self.script()?;
        self.expect(closer).map(|()| script)
    }

    fn compound(&mut self) -> Result<Option<Body>, Unparsed> {
        if ["time (", "time {"].iter().any(|timed| self.rest.starts_with(timed)) {
            self.eat("time ");
        }
        Ok(Some(if let Some(sum) = self.arithmetic("((")? {
            Body::Branches(vec![sum], Script::new())
        } else if self.eat("(") {
            Body::Subshell(self.until(")")?)
        } else if self.eat_keyword("{") {
            Body::Group(self.until("}")?)
        } else if self.eat_keyword("if") {
            Body::Branches(Vec::new(), self.until("fi")?)
        } else if self.eat_keyword("while") || self.eat_keyword("until") {
            Body::Branches(Vec::new(), self.until("done")?)
        } else if self.eat_keyword("for") || self.eat_keyword("select") {
            self.for_loop()?
        } else if self.eat_keyword("case") {
            self.case()?
        } else if self.eat_keyword("[[") {
            Body::Branches(self.words_until("]]")?, Script::new())
        } else if self.eat_keyword("function") {
            self.skip_blanks();
            let name = self.take_while(|character| !super::words::ends_word(character)).to_owned();
            self.function(name)?
        } else {
            return Ok(None);
        }))
    }

    fn function(&mut self, name: String) -> Result<Body, Unparsed> {
        self.skip_blanks();
        if self.eat("(") {
            self.skip_blanks();
            self.expect(")")?;
        }
        self.skip_lines()?;
        Ok(Body::Function(name, Rc::new(self.nested(Self::command)?)))
    }

    fn for_loop(&mut self) -> Result<Body, Unparsed> {
        self.skip_blanks();
        let mut words = Vec::from_iter(self.arithmetic("((")?);
        let name = self.take_while(super::words::is_name).to_owned();
        self.skip_lines()?;
        if self.eat_keyword("in") {
            self.words(&mut words)?;
        }
        self.eat(";");
        Ok(Body::For(name, words, self.until("done")?))
    }

    fn case(&mut self) -> Result<Body, Unparsed> {
        let (mut words, mut script) = (self.words_until("in")?, Script::new());
        loop {
            self.skip_lines()?;
            if self.eat_keyword("esac") {
                return Ok(Body::Branches(words, script));
            }
            self.eat("(");
            self.words(&mut words)?;
            while self.eat("|") {
                self.words(&mut words)?;
            }
            self.expect(")")?;
            script.extend(self.script()?);
            let _ = self.eat(";;&") || self.eat(";;") || self.eat(";&");
        }
    }

    fn words(&mut self, words: &mut Vec<Word>) -> Result<(), Unparsed> {
        loop {
            self.skip_blanks();
            let Some(word) = self.word()? else { return Ok(()) };
            words.push(word);
        }
    }

    /// Words up to `keyword`, with any operators between them passed over.
    fn words_until(&mut self, keyword: &str) -> Result<Vec<Word>, Unparsed> {
        let mut words = Vec::new();
        loop {
            self.skip_lines()?;
            if !words.is_empty() && self.eat_keyword(keyword) {
                return Ok(words);
            }
            match self.word()? {
                Some(word) => words.push(word),
                None if self.take_while(|character| "()<>|&".contains(character)).is_empty() => return Err(Unparsed),
                None => {}
            }
        }
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>) -> Result<Body, Unparsed> {
        let (mut assignments, mut words, start) = (Vec::new(), Vec::<Word>::new(), self.rest.len());
        loop {
            if self.redirect(redirects)? {
                continue;
            }
            let declares = |first: &Word| matches!(&first[..], [Part::Bare(name)] if ["export", "local", "declare", "readonly", "typeset"].contains(&name.as_str()));
            if words.first().is_none_or(declares)
                && let Some(assignment) = self.assignment()?
            {
                assignments.push(assignment);
            } else if let Some(word) = self.word()? {
                words.push(word);
            } else {
                break;
            }
        }
        match (&words[..], self.rest.starts_with('(')) {
            ([name], true) if let [Part::Bare(name)] = &name[..] => self.function(name.clone()),
            (_, false) if self.rest.len() < start => Ok(Body::Simple { assignments, words }),
            _ => Err(Unparsed),
        }
    }

    fn assignment(&mut self) -> Result<Option<(String, Vec<Word>)>, Unparsed> {
        let before = self.rest;
        let name = self.take_while(super::words::is_name).to_owned();
        if self.eat("[") {
            self.take_while(|character| super::words::is_name(character) || "$\"'-".contains(character));
            self.eat("]");
        }
        if name.is_empty() || !(self.eat("=") || self.eat("+=")) {
            self.rest = before;
            return Ok(None);
        }
        let mut values = Vec::new();
        if !self.eat("(") {
            values.push(self.word()?.unwrap_or_default());
            return Ok(Some((name, values)));
        }
        while !self.eat(")") {
            let before = self.rest.len();
            self.words(&mut values)?;
            self.skip_lines()?;
            if self.rest.len() == before {
                return Err(Unparsed);
            }
        }
        Ok(Some((name, values)))
    }

    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Result<bool, Unparsed> {
        self.skip_blanks();
        let before = self.rest;
        self.take_while(|character| character.is_ascii_digit());
        let is_process = self.rest.starts_with("<(") || self.rest.starts_with(">(");
        let operators = ["<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">|", ">&", ">"];
        let Some(operator) = operators.into_iter().find(|operator| !is_process && self.eat(operator)) else {
            self.rest = before;
            return Ok(false);
        };
        self.skip_blanks();
        let target = self.word()?.ok_or(Unparsed)?;
        let names_descriptor = matches!(&target[..], [Part::Bare(text)] if text.chars().all(|character| character.is_ascii_digit() || character == '-'));
        redirects.push(match operator {
            "<&" | ">&" if names_descriptor => return Ok(true),
            "<<<" => Redirect::Text(Rc::new(OnceCell::from(target))),
            "<<" | "<<-" => {
                let literal = |part: &Part| {
                    if let Part::Bare(text) | Part::Quoted(text) = part { Ok(text.clone()) } else { Err(Unparsed) }
                };
                let delimiter = target.iter().map(literal).collect::<Result<_, _>>()?;
                let (expands, text) = (matches!(&target[..], [Part::Bare(_)]), Rc::<OnceCell<Word>>::default());
                self.here_documents.push(HereDocument {
                    delimiter,
                    strips_tabs: operator == "<<-",
                    expands,
                    text: text.clone(),
                });
                Redirect::Text(text)
            }
            "<" | "<&" => Redirect::Read(target),
            _ => Redirect::Write(target),
        });
        Ok(true)
    }
}
