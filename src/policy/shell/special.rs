//! Programs whose arguments are a language of their own: tar, find, git, and interpreters' inline code.

use super::UNKNOWN;
use super::expand::Argument;
use super::options::{Options, is_listed};
use super::walk::{Shell, Stream};
use crate::policy::facts::{Invocation, Touch};

impl Shell<'_, '_> {
    pub(super) fn tar(&mut self, arguments: &[Argument], invocation: &mut Invocation) -> Stream {
        let mut arguments = arguments.to_vec();
        if let Some(first) = arguments.first_mut().filter(|first| !first.text.starts_with('-')) {
            first.text.insert(0, '-');
        }
        let options = Options::read(&arguments, "-f -C -T -X --file --directory --exclude");
        invocation.describe(&options, None);
        let packs = options.has("-c -r -u -A --create --append --update --delete");
        options
            .values("-f --file")
            .for_each(|archive| self.touch(archive, if packs { Touch::WRITE } else { Touch::READ }));
        let folder = options.values("-C --directory").last().unwrap_or(".");
        if options.has("-x --extract") && !options.has("-O --to-stdout") {
            self.touch(&format!("{folder}/{UNKNOWN}"), Touch::WRITE);
        }
        for member in options.texts().into_iter().filter(|_| packs) {
            let path = std::path::Path::new(folder).join(member);
            self.touch(
                &path.to_string_lossy(),
                Touch { is_tree: true, writes: options.has("--remove-files"), ..Touch::READ },
            );
        }
        Stream::default()
    }

    pub(super) fn find(&mut self, arguments: &[Argument], invocation: &mut Invocation) -> Stream {
        let texts: Vec<_> = arguments
            .iter()
            .map(|argument| argument.text.as_str())
            .skip_while(|text| is_listed("-H -L -P", text))
            .collect();
        let (roots, tests) =
            texts.split_at(texts.iter().position(|text| text.starts_with(['-', '(', '!'])).unwrap_or(texts.len()));
        invocation.operands = roots.iter().map(|root| (*root).to_owned()).collect();
        invocation.flags = tests.iter().filter(|text| text.starts_with('-')).map(|flag| (*flag).to_owned()).collect();
        // With no test it finds the whole tree; with one, something within it.
        let named = tests.iter().position(|test| is_listed("-name -iname", test));
        let is_negated = |at: usize| at > 0 && is_listed("-not !", tests[at - 1]);
        let name = named
            .and_then(|at| Some(if is_negated(at) { UNKNOWN.to_string() } else { (*tests.get(at + 1)?).to_owned() }));
        let is_picky = tests
            .iter()
            .any(|test| is_listed("-path -ipath -regex -mtime -mmin -atime -newer -size -empty -perm -user", test));
        let within = name.filter(|name| name != "*").or(is_picky.then(|| UNKNOWN.to_string()));
        let roots = if roots.is_empty() { &["."] } else { roots };
        let found: Vec<_> = roots
            .iter()
            .map(|root| within.as_ref().map_or((*root).to_owned(), |name| format!("{root}/{name}")))
            .collect();
        for (at, test) in tests.iter().enumerate() {
            if *test == "-delete" {
                found
                    .iter()
                    .for_each(|path| self.touch(path, if within.is_some() { Touch::WRITE } else { Touch::WIPE }));
            } else if is_listed("-fprint -fprintf -fls", test) {
                self.touch(tests.get(at + 1).unwrap_or(&""), Touch::WRITE);
            } else if is_listed("-exec -execdir -ok -okdir", test) {
                for path in &found {
                    let command = tests[at + 1..].iter().take_while(|word| {
                        !matches!(**word, ";" | "+") && self.facts.spend(64 + word.len() + path.len())
                    });
                    let mut argv: Vec<Argument> =
                        command.map(|word| word.replacen("{}", path, 8).as_str().into()).collect();
                    if within.is_none() && argv.first().is_some_and(|program| program.text.ends_with("rm")) {
                        argv.push("-r".into());
                    }
                    self.apart(|shell| shell.launch(&argv, &Stream::default()));
                }
            }
        }
        Stream { text: Some(found.join("\n")), sources: Vec::new() }
    }

    pub(super) fn git(&mut self, arguments: &[Argument], invocation: &mut Invocation) -> Stream {
        let (global, rest) = Options::read_leading(arguments, "-C -c --git-dir --work-tree --namespace");
        for folder in global.values("-C") {
            self.folders.iter_mut().for_each(|current| *current = crate::policy::facts::anchored(folder, current));
        }
        let Some((subcommand, rest)) = rest.split_first() else { return Stream::default() };
        if let Some(alias) =
            global.values("-c").find_map(|setting| setting.strip_prefix(&format!("alias.{}=", subcommand.text)))
        {
            let words = rest.iter().map(|word| crate::text::shell_word(&word.text)).collect::<Vec<_>>().join(" ");
            return self.source(
                &alias.strip_prefix('!').map_or(format!("git {alias} {words}"), |text| format!("{text} {words}")),
                &Stream::default(),
            );
        }
        let options = Options::read(rest, "-m --message -o --push-option -F --output -S -G --grep");
        invocation.describe(&options, Some(&subcommand.text));
        invocation.flags.extend(options.has("--force").then(|| "-f".to_owned()));
        options.values("--output").for_each(|file| self.touch(file, Touch::WRITE));
        for (index, text) in options.texts().into_iter().enumerate() {
            match &*subcommand.text {
                "clone" | "fetch" | "pull" | "push" | "remote" | "submodule" if text.contains("://") => {
                    self.facts.add_url(text)
                }
                "clone" | "fetch" | "pull" | "push"
                    if index == 0
                        && let Some((host, _)) = text.split_once(':') =>
                {
                    self.facts.add_address(host)
                }
                "rm" if options.has("--cached") => {}
                "rm" | "mv" | "checkout" | "restore" | "init" | "clean" => self.touch(text, Touch::WRITE),
                "clone" if index > 0 => self.touch(text, Touch::WRITE),
                "show" | "diff" | "blame" | "cat-file" => {
                    self.touch(text.rsplit(':').next().unwrap_or(text), Touch::READ)
                }
                _ => {}
            }
        }
        if is_listed("clean checkout reset init commit pull merge stash", &subcommand.text) {
            self.touch(&format!("./{UNKNOWN}"), Touch::WRITE);
        }
        Stream::default()
    }

    /// Code in another language cannot be followed, but a quoted path beside a verb is plain enough.
    pub(super) fn foreign_code(&mut self, code: &str) {
        for line in code.lines().filter(|line| line.len() < 4096) {
            let mentions = |verbs: &[&str]| verbs.iter().any(|verb| line.contains(verb));
            let touch = Touch {
                reads: mentions(&[
                    "open(",
                    "open ",
                    "readFile",
                    "read_text",
                    "read_bytes",
                    "File.read",
                    "file_get_contents",
                    "copy",
                ]),
                writes: mentions(&[
                    "'w",
                    "\"w",
                    "'a'",
                    "\"a\"",
                    "r+",
                    "writeFile",
                    "write_text",
                    "write_bytes",
                    "unlink",
                    "remove(",
                    "rename",
                    "truncate",
                ]),
                ..Touch::READ
            };
            let touch = if mentions(&["rmtree", "rmSync", "rm_rf"]) { Touch::WIPE } else { touch };
            let runs = mentions(&["system(", "popen(", "execSync(", "shell=True"]);
            let pieces: Vec<_> = line.split(['"', '\'']).collect();
            if line.contains("subprocess.") && !runs {
                let argv: Vec<Argument> = pieces.iter().skip(1).step_by(2).map(|word| (*word).into()).collect();
                self.apart(|shell| shell.launch(&argv, &Stream::default()));
            }
            // What is written or searched for is no path.
            let is_content = |before: &str| {
                [".write(", ".replace(", "print(", ", ", ","].iter().any(|call| before.ends_with(call))
                    && !mentions(&["copy", "rename"])
            };
            for [_, literal] in pieces.as_chunks().0.iter().filter(|[before, _]| runs || !is_content(before)) {
                let literal = *literal;
                if runs {
                    self.apart(|shell| shell.deeper(|shell| shell.source(literal, &Stream::default())));
                } else if (touch.reads || touch.writes) && literal.starts_with(['/', '~', '.']) {
                    self.touch(&self.facts.scene.without_tilde(literal).unwrap_or_else(|| literal.to_owned()), touch);
                }
            }
        }
    }

    /// The quoted files that an awk program redirects to and from, and the commands that it starts.
    pub(super) fn awk_code(&mut self, code: &str) {
        // Set aside, so that no escaped quote is taken for a string's end.
        let code = code.replace(r"\\", r"\134").replace("\\\"", r"\042");
        let pieces: Vec<_> = code.split('"').collect();
        for (index, [before, literal, after]) in pieces.array_windows().enumerate() {
            let [before, after] = [before, after].map(|code| code.replace(char::is_whitespace, ""));
            // A quote in a pattern, as in `/"/`, upsets the count, so `system(` is believed anywhere.
            let is_string = index % 2 == 0;
            let is_path = is_string && literal.contains(['/', '.']);
            let is_piped = (before.ends_with('|') && !before.ends_with("||")) || after.starts_with("|getline");
            if before.ends_with("system(") || (is_string && is_piped) {
                let command = literal.replace(r"\042", "\"").replace(r"\134", r"\");
                self.apart(|shell| shell.deeper(|shell| shell.source(&command, &Stream::default())));
            } else if is_path && before.ends_with(['>', '<']) {
                self.touch(literal, if before.ends_with('>') { Touch::WRITE } else { Touch::READ });
            }
        }
    }
}
