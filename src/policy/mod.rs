//! The rules that decide whether a call may run. `docs/policy.md` describes the file.

mod approval;
mod argument;
mod coding_agents;
mod facts;
mod gather;
mod pattern;
mod rule;
mod ruling;
mod scene;
mod shell;
mod source;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use approval::{Answer, Question};
pub(crate) use approval::{Approver, boxed};
pub use ruling::{Explanation, Ruling};
pub use scene::Scene;
pub(crate) use shell::SHELLS;
use toml::Spanned;

use self::pattern::Place;
use self::rule::{PathTest, Rule};
use self::source::PolicyText;
use crate::entry::{Effect, Hash};
use crate::{Error, paths, toml_file};

const PRESETS: [(&str, &str); 2] =
    [("coding", include_str!("presets/coding.toml")), ("forensic", include_str!("presets/forensic.toml"))];

/// A set of rules. The default has only those that are always on, which guard callseal's own files.
///
/// ```
/// let policy = callseal::Policy::parse(r#"
///     extends = ["coding"]
///
///     [[rule]]
///     id = "large-refunds"
///     effect = "ask"
///     tool = "refund"
///     argument = { path = "amount", above = 500 }
/// "#)?
/// .with_approver(|question| async move {
///     // Show `question.shown_arguments` to a person here.
///     callseal::policy::Answer::refused("night shift")
/// });
/// # Ok::<(), callseal::Error>(())
/// ```
#[derive(Default)]
pub struct Policy {
    rules: Vec<Rule>,
    /// Guards the file that the policy came from.
    own_guard: Option<Rule>,
    disabled: Vec<String>,
    default: Option<Effect>,
    unreadable: Option<Effect>,
    shadow: bool,
    pub(crate) text: Option<Arc<Text>>,
    pub(crate) approver: Option<Approver>,
}

/// The preset that `path` is the name of.
pub fn preset(path: &Path) -> Option<&'static str> {
    PRESETS.iter().map(|(name, _)| *name).find(|name| path.as_os_str() == *name)
}

/// What the ledger keeps of a policy: its own text and that of its presets, which releases may change.
pub(crate) struct Text {
    pub own: String,
    pub presets: BTreeMap<&'static str, &'static str>,
    pub digest: Hash,
}

impl Policy {
    /// Reads a policy file. A preset's name, such as `coding`, stands for a policy that only extends it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if let Some(name) = preset(path) {
            return Self::parse(&format!("extends = [\"{name}\"]\n"));
        }
        if !path.to_string_lossy().contains(['.', '/']) && !path.exists() {
            let presets = PRESETS.map(|(name, _)| name).join(", ");
            return Err(Error::Usage(format!(
                "the policy `{}` is no file, and none of the presets: {presets}",
                path.display()
            )));
        }
        let text = toml_file::read(path)?;
        if text.trim().is_empty() {
            // A failed copy or a full disk leaves this, and it must not switch the rules off.
            return Err(toml_file::fault(
                &text,
                path,
                None,
                "it is empty; add rules, or write `default = \"allow\"` if you mean none".into(),
            ));
        }
        let mut policy = Self::compile(&text, path)?;
        let file = Place::exactly(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        policy.own_guard =
            Some(scene::guard("protect-policy", scene::on(PathTest { writes: vec![file], ..PathTest::default() })));
        Ok(policy)
    }

    /// Writes a first policy to `path`: the `coding` preset, for the user to add to.
    pub fn start(path: &Path) -> Result<(), Error> {
        crate::disk::create_dirs(&path.with_file_name(""))?;
        crate::disk::replace(
            path,
            b"# Add [[rule]] tables below, and check them with `callseal policy check`.\nextends = [\"coding\"]\n",
        )
    }

    /// Reads a policy from TOML text.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::compile(text, Path::new("policy"))
    }

    /// Sends each call that an `ask` rule holds back to `approver`. With none, such calls are denied.
    ///
    /// [`Recorder::begin`](crate::Recorder::begin) blocks on the future, outside any runtime.
    pub fn with_approver<F>(self, approver: impl Fn(Question) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        Self { approver: Some(boxed(approver)), ..self }
    }

    /// Each rule's id and effect, presets first. Those that are always on are not among them.
    pub fn rules(&self) -> impl Iterator<Item = (&str, Effect)> {
        self.rules.iter().map(|rule| (rule.id.as_str(), rule.effect))
    }

    /// What happens to a call that no rule applies to.
    pub fn default_effect(&self) -> Effect {
        self.default.unwrap_or(Effect::Allow)
    }

    /// Whether it only records what it would have stopped.
    pub fn is_shadow(&self) -> bool {
        self.shadow
    }

    fn compile(text: &str, path: &Path) -> Result<Self, Error> {
        let source: PolicyText = toml_file::parse(text, path)?;
        let fault = |at: std::ops::Range<usize>, problem: String| toml_file::fault(text, path, Some(at.start), problem);
        let unknown = |what: &str, typed: &Spanned<String>, known: &mut dyn Iterator<Item = &str>| {
            let known: Vec<_> = known.map(|name| format!("`{name}`")).collect();
            fault(
                typed.span(),
                toml_file::with_suggestion(&format!(
                    "unknown {what} `{}`, expected one of {}",
                    typed.get_ref(),
                    known.join(", ")
                )),
            )
        };
        let (mut texts, mut presets) = (Vec::new(), BTreeMap::new());
        for name in &source.extends {
            let preset = PRESETS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.get_ref()));
            let &(name, preset) =
                preset.ok_or_else(|| unknown("preset", name, &mut PRESETS.iter().map(|(name, _)| *name)))?;
            if presets.insert(name, preset).is_none() {
                texts.extend(toml_file::parse::<PolicyText>(preset, Path::new(name))?.rule);
            }
        }
        let (folder, home) = (paths::locate(path)?.with_file_name(""), std::env::home_dir());
        let (mut rules, inherited) = (Vec::<Rule>::new(), texts.len());
        for text in texts.into_iter().chain(source.rule) {
            let span = text.span();
            let rule =
                text.into_inner().compile(&folder, home.as_deref()).map_err(|problem| fault(span.clone(), problem))?;
            if rules.len() >= inherited
                && rules.iter().map(|other| other.id.as_str()).chain(scene::GUARDS).any(|id| id == rule.id)
            {
                return Err(fault(span, format!("another rule has the id `{}`; choose a new one", rule.id)));
            }
            rules.push(rule);
        }
        let ids = || rules.iter().map(|rule| rule.id.as_str()).chain(scene::GUARDS);
        if let Some(stray) = source.disable.iter().find(|id| ids().all(|known| known != id.get_ref())) {
            return Err(unknown("rule", stray, &mut ids()));
        }
        let disabled: Vec<_> = source.disable.into_iter().map(Spanned::into_inner).collect();
        rules.retain(|rule| !disabled.contains(&rule.id));
        let digest = Hash::blake3([text].into_iter().chain(presets.values().copied()).collect::<String>().as_bytes());
        let text = Some(Arc::new(Text { own: text.to_owned(), presets, digest }));
        Ok(Self {
            rules,
            disabled,
            default: source.default,
            unreadable: source.unreadable,
            shadow: source.shadow,
            text,
            ..Self::default()
        })
    }
}

impl std::fmt::Debug for Policy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Policy").field("rules", &self.rules().collect::<Vec<_>>()).finish_non_exhaustive()
    }
}
