//! A policy's TOML, and how it becomes rules. Anything unknown or empty is an error, never ignored.

use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, Deserializer};
use toml::Spanned;

use super::argument::{ArgumentTest, ArgumentText};
use super::pattern::{Place, Wildcard};
use super::rule::{CommandTest, Conditions, PathTest, Rule};
use crate::entry::Effect;
use crate::{paths, toml_file};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PolicyText {
    #[serde(default)]
    pub extends: Vec<Spanned<String>>,
    #[serde(default)]
    pub disable: Vec<Spanned<String>>,
    #[serde(default, deserialize_with = "toml_file::word")]
    pub default: Option<Effect>,
    #[serde(default, deserialize_with = "toml_file::word")]
    pub unreadable: Option<Effect>,
    #[serde(default)]
    pub shadow: bool,
    #[serde(default)]
    pub rule: Vec<Spanned<RuleText>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RuleText {
    id: String,
    #[serde(deserialize_with = "toml_file::word")]
    effect: Option<Effect>,
    reason: Option<String>,
    tool: Several<String>,
    agent: Several<String>,
    mode: Several<String>,
    argument: Several<ArgumentText>,
    host: Several<String>,
    program: Several<String>,
    subcommand: Several<String>,
    flags: Several<String>,
    operands: Several<String>,
    runs_output_of: Several<String>,
    reads: Several<String>,
    writes: Several<String>,
    writes_evidence: bool,
    wipes: Several<String>,
    paths: Several<String>,
    except: Several<String>,
}

impl RuleText {
    /// Paths that start with `./` count from `folder`, and those with `~` from `home`.
    pub fn compile(self, folder: &Path, home: Option<&Path>) -> Result<Rule, String> {
        if self.id.trim().is_empty() {
            return Err("this rule has no `id`; give it a short name".into());
        }
        let effect = self.effect.ok_or("this rule has no `effect`; set it to deny, ask or allow")?;
        let globs = |list: Several<String>, lowercase: bool| -> Result<Vec<Wildcard>, String> {
            list.0
                .iter()
                .map(|glob| Ok(Wildcard::new(&checked(if lowercase { glob.to_lowercase() } else { glob.clone() })?)))
                .collect()
        };
        let places = |list: Several<String>| -> Result<Vec<Place>, String> {
            let place = |glob: String| {
                let relative = (glob == "." || glob.starts_with("./") || glob.starts_with("../"))
                    .then(|| folder.join(&glob).to_string_lossy().into_owned());
                // With no home, a name that nothing has keeps the rule from fitting everywhere.
                let home = home.unwrap_or(Path::new("/~"));
                Ok(Place::new(&relative.or_else(|| paths::without_tilde(&glob, Some(home))).unwrap_or(checked(glob)?)))
            };
            list.0.into_iter().map(place).collect()
        };
        if let Some(named) = self.tool.0.iter().chain(&self.program.0).find(|name| name.starts_with('/')) {
            return Err(format!("`{named}` would never match: name a program without its folder"));
        }
        if let Some(program) = self.program.0.iter().find(|program| program.contains(' ')) {
            return Err(format!("`{program}` would never match: give the rest in `subcommand`, `flags` or `operands`"));
        }
        if let Some(host) = self.host.0.iter().find(|host| host.contains('/') || host.split(':').count() == 2) {
            return Err(format!("`{host}` would never match: give the host alone, with no scheme, port or path"));
        }
        if let Some(flag) = self.flags.0.iter().flat_map(|flags| flags.split('|')).find(|flag| !flag.starts_with('-')) {
            return Err(format!("`{flag}` is no flag; write it with its dashes"));
        }
        if self.writes_evidence && effect == Effect::Allow {
            return Err("`writes_evidence` is for rules that deny or ask".into());
        }
        let has_command = [&self.program, &self.subcommand, &self.flags, &self.operands, &self.runs_output_of]
            .iter()
            .any(|list| !list.0.is_empty());
        let has_paths = [&self.reads, &self.writes, &self.wipes, &self.paths].iter().any(|list| !list.0.is_empty());
        if !has_paths && !self.except.0.is_empty() {
            return Err("`except` takes paths out of `reads`, `writes`, `wipes` or `paths`; add one of those".into());
        }
        let command = CommandTest {
            program: globs(self.program, true)?,
            subcommand: globs(self.subcommand, false)?,
            flags: self.flags.0.iter().flat_map(|flags| spellings(flags)).collect(),
            operands: globs(self.operands, false)?,
            runs_output_of: globs(self.runs_output_of, true)?,
        };
        let paths = PathTest {
            reads: places(self.reads)?,
            writes: places(self.writes)?,
            wipes: places(self.wipes)?,
            paths: places(self.paths)?,
            except: places(self.except)?,
            copies: Vec::new(),
        };
        let when = Conditions {
            tool: globs(self.tool, true)?,
            agent: globs(self.agent, true)?,
            mode: self.mode.0.iter().map(|mode| mode.parse()).collect::<Result<_, _>>()?,
            arguments: self.argument.0.into_iter().map(ArgumentTest::compile).collect::<Result<_, _>>()?,
            host: globs(self.host, true)?,
            command: has_command.then_some(command),
            paths: has_paths.then_some(paths),
            writes_evidence: self.writes_evidence,
        };
        Ok(Rule { id: self.id, effect, reason: self.reason, when })
    }
}

/// `-r|-R` is one flag with two spellings. `-rf` is two flags, since each may be typed apart.
fn spellings(flags: &str) -> Vec<Vec<String>> {
    match flags
        .strip_prefix('-')
        .filter(|letters| letters.chars().all(char::is_alphanumeric) && (2..=3).contains(&letters.len()))
    {
        Some(letters) => letters.chars().map(|letter| vec![format!("-{letter}")]).collect(),
        None => vec![flags.split('|').map(|flag| flag.trim().to_owned()).collect()],
    }
}

fn checked(glob: String) -> Result<String, String> {
    let unescaped = glob.replace("\\[", "").replace("\\{", "").replace("\\]", "").replace("\\}", "");
    let is_closed = |open: char, close: char| unescaped.matches(open).count() == unescaped.matches(close).count();
    if glob.is_empty() || !is_closed('[', ']') || !is_closed('{', '}') {
        return Err(format!("`{glob}` is no glob: it is empty, or has a bracket that is not closed"));
    }
    Ok(glob)
}

/// One value, or a list of them.
struct Several<T>(Vec<T>);

impl<T> Default for Several<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Several<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("one value in quotes, or a list")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(StrDeserializer::new(text))?])
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Vec<T>, A::Error> {
                Ok(vec![T::deserialize(MapAccessDeserializer::new(table))?])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                let list = Vec::deserialize(SeqAccessDeserializer::new(list))?;
                // It would read as "none" and act as "any".
                if list.is_empty() {
                    Err(de::Error::custom("this list is empty; fill it in, or leave the line out"))
                } else {
                    Ok(list)
                }
            }
        }
        deserializer.deserialize_any(Visitor(PhantomData)).map(Self)
    }
}
