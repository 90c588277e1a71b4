//! The rules that decide whether a call may run.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;
use toml::Spanned;

use crate::entry::{Effect, Hash};
use crate::{Error, ToolCall, toml_file};

/// A set of rules. The default has none, and allows every call.
///
/// ```
/// let policy = callseal::Policy::parse(r#"
///     [[rule]]
///     id = "no-deletes"
///     effect = "deny"
///     tool = "delete_*"
/// "#)?;
/// # Ok::<(), callseal::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Policy {
    rules: Vec<(RuleText, GlobMatcher)>,
    digest: Option<Hash>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyText {
    #[serde(default)]
    rule: Vec<RuleText>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleText {
    id: String,
    effect: Effect,
    tool: Spanned<String>,
    reason: Option<String>,
}

/// What a policy says of one call.
pub(crate) struct Ruling {
    pub effect: Effect,
    pub rule_id: Option<String>,
    pub reason: String,
}

impl Ruling {
    pub fn over_limit(reason: String) -> Self {
        Self { effect: Effect::Deny, rule_id: Some("limits".into()), reason }
    }
}

impl Policy {
    /// Reads a policy file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::compile(&toml_file::read(path.as_ref())?, path.as_ref())
    }

    /// Reads a policy from TOML text.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::compile(text, Path::new("policy"))
    }

    fn compile(text: &str, path: &Path) -> Result<Self, Error> {
        let compile = |rule: RuleText| match GlobBuilder::new(rule.tool.get_ref()).case_insensitive(true).build() {
            Ok(glob) => Ok((rule, glob.compile_matcher())),
            Err(error) => Err(toml_file::fault(text, path, Some(rule.tool.span().start), error.to_string())),
        };
        let rules =
            toml_file::parse::<PolicyText>(text, path)?.rule.into_iter().map(compile).collect::<Result<_, _>>()?;
        Ok(Self { rules, digest: Some(Hash::blake3(text.as_bytes())) })
    }

    /// How many rules it has.
    pub fn rule_count(&self) -> usize {
        self.rules.len()
    }

    pub(crate) fn digest(&self) -> Option<Hash> {
        self.digest
    }

    pub(crate) fn rule(&self, call: &ToolCall) -> Ruling {
        let matching = self.rules.iter().filter(|(_, tool)| tool.is_match(&call.tool)).map(|(rule, _)| rule);
        let strongest = matching.rev().max_by_key(|rule| rule.effect);
        Ruling {
            effect: strongest.map_or(Effect::Allow, |rule| rule.effect),
            rule_id: strongest.map(|rule| rule.id.clone()),
            reason: strongest
                .and_then(|rule| rule.reason.clone())
                .unwrap_or_else(|| "this tool may not be called".into()),
        }
    }
}
