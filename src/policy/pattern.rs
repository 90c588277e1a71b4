//! Globs for names, and for paths. Neither needs compiling, so a policy costs little to load.

use std::borrow::Cow;
use std::path::Path;

use super::facts::Access;
use crate::paths;

const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

/// A path glob: `*` stays within one name, and `**` crosses folders.
pub(super) fn glob(pattern: &str, text: &str) -> bool {
    // To the library, a leading `!` means "not".
    if pattern.starts_with('!') {
        fast_glob::glob_match(format!("\\{pattern}"), text)
    } else {
        fast_glob::glob_match(pattern, text)
    }
}

/// A glob over text, in which `*` matches anything, slashes included.
#[derive(Debug, Clone)]
pub(super) struct Wildcard {
    pattern: String,
    /// How many bytes at its start are plain, which settles most comparisons.
    plain: usize,
    /// Whether it has one `*` and nothing else that is special.
    is_suffix: bool,
}

impl Wildcard {
    pub fn new(pattern: &str) -> Self {
        Self {
            plain: pattern.find(SPECIAL).unwrap_or(pattern.len()),
            is_suffix: pattern.matches(SPECIAL).eq(["*"]),
            pattern: pattern.to_owned(),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.pattern
    }

    pub fn matches(&self, text: &str) -> bool {
        fn unslashed(text: &str) -> Cow<'_, str> {
            if text.contains('/') { text.replace('/', "\0").into() } else { text.into() }
        }
        let (plain, special) = self.pattern.split_at(self.plain);
        match (text.strip_prefix(plain), special) {
            (None, _) => false,
            (Some(rest), "") => rest.is_empty(),

            (Some(rest), _) if let Some(end) = special.strip_prefix('*').filter(|_| self.is_suffix) => {
                rest.ends_with(end)
            }
            (Some(rest), _) => glob(&unslashed(special), &unslashed(rest)),
        }
    }
}

/// A file, or a folder with all that is under it.
#[derive(Debug, Clone)]
pub(super) struct Place {
    /// The part before any glob, both as written and with links followed. Empty for a glob that fits anywhere.
    stems: Vec<String>,
    /// The rest, if there is a glob.
    glob: Option<String>,
    /// Text that any match contains, in lower case.
    needle: String,
}

/// How an access may relate to a place, besides being that very place.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub under: bool,
    pub above: bool,
}

impl Place {
    /// `pattern` is absolute, or else fits at any depth.
    pub fn new(pattern: &str) -> Self {
        let pattern = pattern.trim_end_matches("/**");
        let stem_end = pattern.find(SPECIAL).map_or(pattern.len(), |at| pattern[..at].rfind('/').unwrap_or(0));
        let (mut place, rest) = match pattern.starts_with('/') || pattern.is_empty() {
            true => (Self::exactly(Path::new(&format!("{}/", &pattern[..stem_end]))), pattern[stem_end..].to_owned()),
            false => (
                Self { stems: vec![String::new()], glob: None, needle: String::new() },
                format!("/**/{}", pattern.trim_start_matches("**/")),
            ),
        };
        let before_choice = rest.split(['[', '{', '\\']).next().unwrap_or_default();
        let plain = before_choice.split(['*', '?']).max_by_key(|piece| piece.len());
        place.needle = plain.unwrap_or_default().to_lowercase();
        place.glob = Some(rest).filter(|rest| !rest.is_empty());
        place
    }

    /// A path whose every character is meant literally.
    pub fn exactly(path: &Path) -> Self {
        let mut stems = [paths::tidy(path), paths::resolve(path)]
            .map(|stem| stem.to_string_lossy().trim_end_matches('/').to_owned())
            .to_vec();
        stems.dedup();
        Self { stems, glob: None, needle: String::new() }
    }

    /// Whether `path`, one of `access`'s spellings, is this place or within `reach` of it.
    pub fn holds(&self, path: &str, access: &Access, reach: Reach) -> bool {
        let path = path.trim_end_matches('/');
        let reach = Reach { above: reach.above && access.touch.is_tree, ..reach };
        let has_capitals = |text: &str| text.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii());
        if !self.needle.is_empty() && self.needle.is_ascii() && !reach.above && !has_in_any_case(path, &self.needle) {
            return false;
        }
        self.stems.iter().any(|stem| {
            // Most stems differ early, in any letter case.
            let shared = stem.len().min(path.len());
            if !stem.as_bytes()[..shared].eq_ignore_ascii_case(&path.as_bytes()[..shared]) && stem.is_ascii() {
                return false;
            }
            let glob = self.glob.as_deref();
            self.fits(stem, glob, path, reach)
                || ([path, stem, glob.unwrap_or_default()].into_iter().any(has_capitals)
                    && self.fits(
                        &stem.to_lowercase(),
                        glob.map(str::to_lowercase).as_deref(),
                        &path.to_lowercase(),
                        reach,
                    )
                    && access.ignores_case())
        })
    }

    fn fits(&self, stem: &str, pattern: Option<&str>, path: &str, reach: Reach) -> bool {
        fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
            path.strip_prefix(folder).filter(|rest| rest.is_empty() || rest.starts_with('/'))
        }
        if reach.above && !pattern.is_some_and(|pattern| pattern.starts_with("/**")) && below(stem, path).is_some() {
            return true;
        }
        match (below(path, stem), pattern) {
            (None, _) => false,
            (Some(rest), None) => rest.is_empty() || reach.under,
            (Some(rest), Some(pattern)) => glob(pattern, rest) || (reach.under && glob(&format!("{pattern}/**"), rest)),
        }
    }
}

fn has_in_any_case(text: &str, needle: &str) -> bool {
    let (text, needle) = (text.as_bytes(), needle.as_bytes());
    let starts = memchr::memchr2_iter(needle[0], needle[0].to_ascii_uppercase(), text);
    starts.into_iter().any(|at| text.get(at..at + needle.len()).is_some_and(|found| found.eq_ignore_ascii_case(needle)))
}
