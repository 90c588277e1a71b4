//! Weighs the rules against one call: deny beats ask, which beats allow, which beats the default.

use serde::Serialize;

use super::coding_agents::OtherNames;
use super::facts::Facts;
use super::gather::gather;
use super::rule::{Rule, Subject};
use super::shell::UNKNOWN;
use super::{Policy, Scene};
use crate::entry::{Effect, Unread};
use crate::json::Node;
use crate::{Redactor, ToolCall};

/// What a policy says of one call.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Ruling {
    /// Whether the call may run.
    pub effect: Effect,
    /// The rule that decided; `None` if the call is allowed by default.
    pub rule_id: Option<String>,
    /// Why it is stopped. It may quote the call, unredacted.
    pub reason: String,
    /// Whether the policy is a shadow, so that the call runs whatever the effect.
    pub shadow: bool,
    /// Whether a command in the call could not be followed to the end.
    pub unread: Option<Unread>,
}

impl Ruling {
    pub(crate) fn over_limit(reason: String) -> Self {
        Self::new(Effect::Deny, "limits", reason)
    }

    pub(crate) fn new(effect: Effect, rule_id: &str, reason: String) -> Self {
        Self { effect, rule_id: Some(rule_id.to_owned()), reason, shadow: false, unread: None }
    }
}

/// A ruling, and what the call was taken to do.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The ruling.
    #[serde(flatten)]
    pub ruling: Ruling,
    /// Each program, path and host that was found, such as "writes /tmp/x".
    pub findings: Vec<String>,
}

impl Policy {
    /// Rules on `call` without recording or running it.
    pub fn rule(&self, call: &ToolCall, scene: &Scene) -> Ruling {
        self.rule_parsed(call, &call.arguments.node(), scene)
    }

    /// [`Policy::rule`], with what went into the ruling, and with secrets taken out by `redactor`.
    pub fn explain(&self, call: &ToolCall, scene: &Scene, redactor: &Redactor) -> Explanation {
        let mut facts = Facts::new(scene);
        gather(&mut facts, call, &call.arguments.node());
        let commands = facts.commands.iter().map(|command| {
            let words = [&command.program]
                .into_iter()
                .chain(command.operands.first().filter(|_| command.program == "git"))
                .map(|word| crate::text::shell_word(word));
            let fed =
                command.runs_output_of.first().map(|source| format!(", on code from {source}")).unwrap_or_default();
            format!("runs {}{fed}", words.collect::<Vec<_>>().join(" "))
        });
        let paths = facts.accesses.iter().map(|access| {
            let verbs = [(access.touch.wipes, "wipes"), (access.touch.writes, "writes"), (access.touch.reads, "reads")];
            format!(
                "{} {}",
                verbs.into_iter().find(|(does, _)| *does).map_or("names", |(_, verb)| verb),
                access.resolved
            )
        });
        let mut findings: Vec<_> = commands
            .chain(paths)
            .chain(facts.hosts.iter().map(|host| format!("contacts {host}")))
            .map(|line| redactor.mask(&line.replace(UNKNOWN, "…")))
            .collect();
        findings.dedup();
        let ruling = self.rule(call, scene);
        Explanation { ruling: Ruling { reason: redactor.mask(&ruling.reason), ..ruling }, findings }
    }

    pub(crate) fn rule_parsed(&self, call: &ToolCall, arguments: &Node<'_>, scene: &Scene) -> Ruling {
        if let Some(ruling) = &call.ruling {
            return (**ruling).clone();
        }
        let mut facts = Facts::new(scene);
        gather(&mut facts, call, arguments);
        if facts.is_exhausted() {
            return Ruling::over_limit(
                "it holds too many commands and paths, or nests too deep, to be ruled on; split it up".into(),
            );
        }
        let (tool, agent) = (call.tool.to_lowercase(), call.agent.as_deref().unwrap_or_default().to_lowercase());
        let other_names = OtherNames::of(&tool, &agent, call);
        let call = Subject { tool: &tool, other_names, agent: &agent, arguments, facts: &facts };
        let guards = scene.guards.iter().chain(&self.own_guard).filter(|guard| !self.disabled.contains(&guard.id));
        let weighed = self.weigh(&call);
        // A shadow is for trying rules out, and does not lower the guard on the record itself.
        let guarded = (weighed.effect != Effect::Deny || self.shadow).then(|| first_objection(guards, &call)).flatten();
        let ruling = guarded.unwrap_or(Ruling { shadow: self.shadow && weighed.effect != Effect::Allow, ..weighed });
        Ruling { unread: facts.unread, ..ruling }
    }

    fn weigh(&self, call: &Subject<'_>) -> Ruling {
        let of = |effect| self.rules.iter().filter(move |rule| rule.effect == effect);
        let unreadable = |effect| {
            let why = unread_reason(call.facts.unread.filter(|_| self.unreadable == Some(effect))?);
            Some(Ruling::new(effect, "unreadable", format!("{why}; write it out plainly")))
        };
        let stopped = [Effect::Deny, Effect::Ask]
            .into_iter()
            .find_map(|effect| first_objection(of(effect), call).or_else(|| unreadable(effect)));
        stopped.or_else(|| permission(of(Effect::Allow), call)).unwrap_or_else(|| match self.default_effect() {
            Effect::Allow => Ruling { rule_id: None, ..Ruling::new(Effect::Allow, "", String::new()) },
            effect => Ruling::new(
                effect,
                "default",
                match &call.facts.commands[..] {
                    [] => "no rule allows this call".into(),
                    commands => {
                        let programs: Vec<_> =
                            commands.iter().take(8).map(|command| command.program.replace(UNKNOWN, "…")).collect();
                        format!("no rule allows all of this call, which runs {}", programs.join(", "))
                    }
                },
            ),
        })
    }
}

fn unread_reason(unread: Unread) -> &'static str {
    match unread {
        Unread::Unparsed => "the command could not be parsed",
        Unread::Dynamic => "what the command runs is known only at run time",
    }
}

fn first_objection<'a>(mut rules: impl Iterator<Item = &'a Rule>, call: &Subject<'_>) -> Option<Ruling> {
    let (rule, found) = rules.find_map(|rule| Some((rule, rule.when.objection(call)?)))?;
    let why = rule.reason.as_deref().unwrap_or(if rule.effect == Effect::Ask {
        "this call needs approval"
    } else {
        "this call is not allowed"
    });
    let reason = match call.facts.unread {
        _ if found.is_empty() => why.to_owned(),
        Some(unread @ Unread::Unparsed) => format!("{why} ({}, and it seems that it {found})", unread_reason(unread)),
        _ => format!("{why} (it {found})"),
    };
    Some(Ruling::new(rule.effect, &rule.id, reason))
}

/// A rule about commands allows a call only if such rules, between them, allow each of its commands.
fn permission<'a>(rules: impl Iterator<Item = &'a Rule>, call: &Subject<'_>) -> Option<Ruling> {
    let facts = call.facts;
    let is_readable = |rule: &&Rule| {
        facts.unread.is_none()
            || (rule.when.command.is_none() && rule.when.paths.is_none() && rule.when.host.is_empty())
    };
    let fitting: Vec<_> = rules
        .filter(is_readable)
        .filter(|rule| rule.when.fit_call(call, true) && rule.when.cover_places(facts))
        .collect();
    let allowing =
        |command| fitting.iter().find(|rule| rule.when.command.as_ref().is_some_and(|test| test.fits(command, true)));
    let by_commands = || {
        let commands = facts.commands.iter().filter(|command| !(command.is_transparent && command.is_usual));
        commands.map(allowing).collect::<Option<Vec<_>>>()?.pop()
    };
    let rule = fitting.iter().find(|rule| rule.when.command.is_none()).or_else(by_commands)?;
    Some(Ruling::new(Effect::Allow, &rule.id, String::new()))
}
