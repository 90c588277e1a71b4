//! One rule, and whether it applies to a call.
//!
//! A rule that stops a call applies if any one command, path or host fits. A rule that lets a call
//! through applies only if all of them do, so that nothing rides along on what is allowed.

use super::argument::ArgumentTest;
use super::coding_agents::OtherNames;
use super::facts::{Access, Facts, Invocation};
use super::pattern::{Place, Reach, Wildcard};
use super::shell::{UNKNOWN, is_spelling_of};
use crate::entry::{Effect, Mode};
use crate::json::Node;

#[derive(Debug)]
pub(super) struct Rule {
    pub id: String,
    pub effect: Effect,
    pub reason: Option<String>,
    pub when: Conditions,
}

/// An empty list is no condition.
#[derive(Debug, Default)]
pub(super) struct Conditions {
    pub tool: Vec<Wildcard>,
    pub agent: Vec<Wildcard>,
    pub mode: Vec<Mode>,
    pub arguments: Vec<ArgumentTest>,
    pub host: Vec<Wildcard>,
    pub command: Option<CommandTest>,
    pub paths: Option<PathTest>,
    pub writes_evidence: bool,
}

#[derive(Debug, Default)]
pub(super) struct CommandTest {
    pub program: Vec<Wildcard>,
    pub subcommand: Vec<Wildcard>,
    /// One spelling from each list must be there.
    pub flags: Vec<Vec<String>>,
    pub operands: Vec<Wildcard>,
    pub runs_output_of: Vec<Wildcard>,
}

#[derive(Debug, Default)]
pub(super) struct PathTest {
    pub reads: Vec<Place>,
    pub writes: Vec<Place>,
    pub wipes: Vec<Place>,
    pub paths: Vec<Place>,
    pub except: Vec<Place>,
    /// Places that a recursive read of a folder above them would carry off.
    pub copies: Vec<Place>,
}

/// A call as rules see it. Names are in lower case.
pub(super) struct Subject<'a> {
    pub tool: &'a str,
    pub other_names: OtherNames,
    pub agent: &'a str,
    pub arguments: &'a Node<'a>,
    pub facts: &'a Facts<'a>,
}

fn any_or_none(patterns: &[Wildcard], text: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(text))
}

impl Conditions {
    /// The conditions that are about the call as a whole.
    pub fn fit_call(&self, call: &Subject<'_>, to_allow: bool) -> bool {
        let is_named = any_or_none(&self.tool, call.tool)
            || call.other_names.all(to_allow).any(|name| any_or_none(&self.tool, name))
            || (!to_allow && self.tool.iter().any(|pattern| call.other_names.may_be(pattern)));
        is_named
            && any_or_none(&self.agent, call.agent)
            && (self.mode.is_empty() || self.mode.contains(&call.facts.scene.mode))
            && self.arguments.iter().all(|test| test.holds(call.arguments, to_allow))
    }

    /// What makes a `deny` or `ask` rule apply, in words, if it does.
    pub fn objection(&self, call: &Subject<'_>) -> Option<String> {
        let facts = call.facts;
        self.fit_call(call, false).then_some(())?;
        let mut found = Vec::new();
        if let Some(test) = &self.command {
            let command = facts.commands.iter().find(|command| test.fits(command, false));
            found.push(
                command
                    .map(|command| format!("runs {}", command.program))
                    .or_else(|| test.is_named_in(facts).then(|| "names a guarded command".into()))?,
            );
        }
        if !self.host.is_empty() {
            found.push(format!("contacts {}", facts.hosts.iter().find(|host| any_or_none(&self.host, host))?));
        }
        if let Some(test) = &self.paths {
            found.push(facts.accesses.iter().find_map(|access| test.objection(access))?);
        }
        if self.writes_evidence {
            let evidence = facts.scene.evidence.read().unwrap_or_else(std::sync::PoisonError::into_inner);
            found.push(facts.accesses.iter().find_map(|access| evidence.objection(access))?);
        }
        Some(found.join(" and ").replace(UNKNOWN, "…"))
    }

    /// Whether every host and path of the call is one that this `allow` rule lists. Commands are judged apart.
    pub fn cover_places(&self, facts: &Facts<'_>) -> bool {
        let is_listed = |host: &String| !host.contains(UNKNOWN) && any_or_none(&self.host, host);
        (self.host.is_empty() || (!facts.hosts.is_empty() && facts.hosts.iter().all(is_listed)))
            && self.paths.as_ref().is_none_or(|test| test.covers(&facts.accesses))
    }
}

impl CommandTest {
    pub fn fits(&self, command: &Invocation, to_allow: bool) -> bool {
        let has_one_of = |spellings: &Vec<String>| {
            command.flags.iter().any(|typed| spellings.iter().any(|flag| is_spelling_of(typed, flag)))
        };
        let fits_operand = |operand: &String| any_or_none(&self.operands, operand);
        let mut operands = command.operands.iter().skip(usize::from(!self.subcommand.is_empty()));
        any_or_none(&self.program, &command.program)
            && (command.is_usual || !to_allow)
            && command
                .subcommands
                .iter()
                .filter(|_| !to_allow)
                .map(String::as_str)
                .chain([command.operands.first().map_or("", String::as_str)])
                .any(|word| any_or_none(&self.subcommand, word))
            && self.flags.iter().all(has_one_of)
            && (self.operands.is_empty()
                || if to_allow { operands.all(fits_operand) } else { operands.any(fits_operand) })
            && (self.runs_output_of.is_empty()
                || command.runs_output_of.iter().any(|source| any_or_none(&self.runs_output_of, source)))
    }

    /// Whether the words of an unparsed command could add up to what this test looks for.
    fn is_named_in(&self, facts: &Facts<'_>) -> bool {
        let words = || facts.loose_words.iter();
        let is_named = |patterns: &[Wildcard]| {
            words().any(|word| {
                any_or_none(patterns, word) || any_or_none(patterns, word.rsplit('/').next().unwrap_or(word))
            })
        };
        let has_flag = |flag: &String| {
            words().any(|word| {
                word.starts_with("--")
                    || word == flag
                    || (word.starts_with('-') && word.contains(flag.trim_start_matches('-')))
            })
        };
        [&self.program, &self.subcommand, &self.operands, &self.runs_output_of]
            .into_iter()
            .all(|patterns| is_named(patterns))
            && self.flags.iter().all(|spellings| spellings.iter().any(has_flag))
    }
}

impl PathTest {
    const UNDER: Reach = Reach { under: true, above: false };

    /// The lists that bear on `access`, each with its verb and reach.
    fn lists(&self, access: &Access) -> impl Iterator<Item = (&'static str, &[Place], Reach)> {
        let touch = access.touch;
        let lists = [
            (touch.wipes, "removes all of", &self.wipes, Reach { under: false, above: true }),
            (touch.writes, "writes", &self.writes, Reach { under: true, above: true }),
            (touch.reads, "reads", &self.reads, Self::UNDER),
            (touch.reads && touch.is_tree, "reads all of", &self.copies, Reach { under: false, above: true }),
            (true, "touches", &self.paths, Reach { under: true, above: touch.writes }),
        ];
        lists
            .into_iter()
            .filter(|(applies, _, places, _)| *applies && !places.is_empty())
            .map(|(_, verb, places, reach)| (verb, &places[..], reach))
    }

    fn objection(&self, access: &Access) -> Option<String> {
        [Some(&access.resolved), access.named.as_ref()].into_iter().flatten().find_map(|path| {
            let (verb, ..) = self
                .lists(access)
                .find(|(_, places, reach)| places.iter().any(|place| place.holds(path, access, *reach)))?;
            (!self.is_excepted(path, access)).then(|| format!("{verb} {path}"))
        })
    }

    fn covers(&self, accesses: &[Access]) -> bool {
        let is_within = |access: &Access| {
            // Allowing reads of a folder must not let a write through.
            let lists: &[_] = if access.touch.writes {
                &[&self.writes, &self.wipes, &self.paths]
            } else {
                &[&self.reads, &self.paths]
            };
            let path = &access.resolved;
            let is_listed = lists.iter().copied().flatten().any(|place| place.holds(path, access, Self::UNDER));
            is_listed && !path.contains(UNKNOWN) && !self.is_excepted(path, access)
        };
        let is_judged = |access: &&Access| {
            access.resolved != "/dev/null" && (access.touch.writes || !self.reads.is_empty() || !self.paths.is_empty())
        };
        let mut judged = accesses.iter().filter(is_judged).peekable();
        judged.peek().is_some() && judged.all(is_within)
    }

    fn is_excepted(&self, path: &str, access: &Access) -> bool {
        self.except.iter().any(|place| place.holds(path, access, Self::UNDER))
    }
}
