//! Programs that start other programs, and the shell's own commands.

use super::UNKNOWN;
use super::expand::Argument;
use super::options::{Options, is_listed};
use super::parse::Parser;
use super::walk::{Shell, Stream, merge};
use crate::policy::facts::{Invocation, Touch};

pub(crate) const SHELLS: &str = "sh bash zsh dash ksh mksh ash fish csh tcsh";
const INTERPRETERS: &str = "python pypy node nodejs deno bun perl ruby php lua";

/// Programs that run the rest of their arguments: the flags that take a value, and how many operands come first.
const WRAPPERS: &[(&str, &str, usize)] = &[
    ("sudo doas pkexec run0", "-u -g -h -p -C -D -R -T -U --user --group --host --prompt --chdir", 0),
    ("env", "-u -C -S --unset --chdir --split-string", 0),
    ("command builtin exec nohup setsid busybox unbuffer caffeinate fakeroot coproc", "-a", 0),
    ("time", "-f -o --format --output", 0),
    ("nice ionice", "-n -c --adjustment --class", 0),
    ("npx bunx uvx", "-p --package --from --with", 0),
    ("stdbuf", "-i -o -e", 0),
    ("strace ltrace", "-e -o -p -s -u -E", 0),
    ("timeout", "-s -k --signal --kill-after", 1),
    ("flock", "-w -E --timeout", 1),
    ("chroot taskset chrt", "", 1),
    ("xargs parallel", "-I -n -P -L -d -a -E -s -j --max-args --max-procs --delimiter --arg-file", 0),
    ("watch", "-n --interval", 0),
];

impl Shell<'_, '_> {
    /// Follows one command whose words are expanded, and returns what it prints.
    pub(super) fn launch(&mut self, argv: &[Argument], input: &Stream) -> Stream {
        let Some((first, arguments)) = argv.split_first() else { return Stream::default() };
        // macOS finds `RM` as `rm`.
        let program = first.text.rsplit('/').next().unwrap_or_default().to_lowercase();
        let place = &first.text[..first.text.rfind('/').unwrap_or(0)];
        let is_usual = !self.names_are_redirected
            && matches!(
                place,
                "" | "/bin" | "/sbin" | "/usr/bin" | "/usr/sbin" | "/usr/local/bin" | "/opt/homebrew/bin"
            );
        let mut invocation = Invocation { program: program.clone(), is_usual, ..Invocation::default() };
        if program.contains([UNKNOWN, '*', '?']) {
            self.mark_dynamic();
        }
        if program.contains(UNKNOWN) {
            invocation.runs_output_of.clone_from(&first.sources);
        }
        let mut output = self.deeper(|shell| {
            if !place.is_empty() && shell.files.contains_key(&shell.folders[0].join(&first.text)) {
                let script = shell.content(first);
                shell.apart(|shell| shell.run_code(&script, input, &mut invocation));
            }
            shell.dispatch(&program, arguments, input, &mut invocation)
        });
        let mut sources = input.sources.clone();
        arguments.iter().for_each(|argument| merge(&mut sources, &argument.sources));
        merge(&mut sources, &output.sources);
        merge(&mut sources, &[program]);
        output.sources = sources;
        self.facts.commands.push(invocation);
        output
    }

    fn dispatch(
        &mut self,
        program: &str,
        arguments: &[Argument],
        input: &Stream,
        invocation: &mut Invocation,
    ) -> Stream {
        if let Some((name, body)) = self.functions.remove_entry(program) {
            // Taken out while it runs, so that recursion ends.
            self.set_positional(arguments, 1);
            let output = self.command(&body, input);
            self.functions.insert(name, body);
            return output;
        }
        if let [verb, rest @ ..] = arguments
            && is_listed("uv poetry pipenv pdm hatch conda bundle pnpm yarn mise", program)
            && is_listed("run exec dlx", &verb.text)
        {
            let (options, rest) =
                Options::read_leading(rest, "--with --project --directory --python --env-file --extra --group -n -p");
            invocation.describe(&options, Some(&verb.text));
            if rest.first().is_some_and(is_input) {
                merge(&mut invocation.runs_output_of, &input.sources);
            }
            return self.apart(|shell| shell.launch(rest, input));
        }
        let family = program.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
        if let Some((_, valued, skipped)) = WRAPPERS.iter().find(|(names, ..)| is_listed(names, program)) {
            let (options, rest) = Options::read_leading(arguments, valued);
            invocation.describe(&options, None);
            invocation.is_transparent = !is_listed(WRAPPERS[0].0, program) && program != "chroot";
            return self.wrapped(program, &options, rest.get(*skipped..).unwrap_or_default(), input, invocation);
        }
        if is_listed(SHELLS, program) || is_listed("su runuser script", program) {
            return self.apart(|shell| shell.shell(program, arguments, input, invocation));
        }
        if is_listed(INTERPRETERS, family) {
            self.interpreter(arguments, input, invocation);
        }
        let texts = || arguments.iter().map(|argument| argument.text.as_str());
        let known = |text: String| Stream { text: Some(text), sources: Vec::new() };
        invocation.is_transparent =
            is_listed("cd pushd popd eval export local declare readonly set true : trap", program);
        match program {
            "cd" | "pushd" => self.change_folder(Options::read(arguments, "").texts().first().copied()),
            "apply_patch" | "applypatch" => texts()
                .chain(input.text.as_deref())
                .flat_map(crate::policy::coding_agents::patched_files)
                .for_each(|path| self.touch(path, Touch::WRITE)),
            "popd" => self.change_folder(Some("-")),
            "eval" => return self.run_code(&joined(arguments), input, invocation),
            "trap" => return self.run_code(&joined(&arguments[..arguments.len().min(1)]), input, invocation),
            "alias" => {
                texts().filter_map(|text| text.split_once('=')).for_each(|(_, text)| drop(self.source(text, input)))
            }
            "source" | "." => {
                self.touch(texts().next().unwrap_or_default(), Touch::READ);
                self.run_file(arguments.first(), input, invocation);
            }
            "read" => {
                let lines = input
                    .text
                    .as_deref()
                    .map_or(vec![UNKNOWN.to_string()], |text| text.lines().take(256).map(str::to_owned).collect());
                let values: Vec<_> = lines
                    .into_iter()
                    .map(|text| Argument { text, sources: input.sources.clone(), content: None })
                    .collect();
                Options::read(arguments, "-p -d -n -t -u")
                    .texts()
                    .into_iter()
                    .for_each(|name| self.assign(name, values.clone()));
            }
            "set" if texts().next() == Some("--") => self.set_positional(&arguments[1..], 1),
            "echo" | "printf" | "which" | "realpath" | "readlink" => {
                invocation.describe(&Options::read(arguments, ""), None);
                return known(printed(program, &texts().collect::<Vec<_>>()));
            }
            "dirname" if let [path] = arguments => {
                return known(
                    path.text
                        .trim_end_matches('/')
                        .rsplit_once('/')
                        .map_or(".", |(parent, _)| if parent.is_empty() { "/" } else { parent })
                        .to_owned(),
                );
            }
            "pwd" => return known(self.folders[0].to_string_lossy().into_owned()),
            "whoami" => return Stream { text: self.facts.scene.variable("USER"), sources: Vec::new() },
            _ => return self.ordinary(program, arguments, input, invocation),
        }
        known(String::new())
    }

    fn wrapped(
        &mut self,
        wrapper: &str,
        options: &Options<'_>,
        rest: &[Argument],
        input: &Stream,
        invocation: &mut Invocation,
    ) -> Stream {
        if wrapper == "command" && options.has("-v -V") {
            return Stream { text: joined(rest).text, sources: Vec::new() };
        }
        if matches!(wrapper, "command" | "builtin") {
            return self.launch(rest, input);
        }
        self.apart(|shell| {
            options
                .values(if wrapper == "sudo" { "-D --chdir" } else { "-C --chdir" })
                .for_each(|folder| shell.change_folder(Some(folder)));
            options
                .values("--output -o")
                .filter(|_| wrapper != "stdbuf")
                .for_each(|file| shell.touch(file, Touch::WRITE));
            let mut rest = rest;
            while let Some((name, value)) =
                rest.first().and_then(|first| first.text.split_once('=').or((first.text == "-").then_some(("", ""))))
            {
                shell.assign(name, vec![value.into()]);
                rest = &rest[1..];
            }
            let split: Vec<Argument> = options.values("-S --split-string").map(Into::into).collect();
            match wrapper {
                "env" if !split.is_empty() => shell.run_code(&joined(&[&split, rest].concat()), input, invocation),
                "watch" => shell.run_code(&joined(rest), input, invocation),
                "flock" if rest.first().is_some_and(|first| first.text == "-c") => {
                    shell.run_code(&joined(&rest[1..]), input, invocation)
                }
                "xargs" | "parallel" => {
                    shell.launch(&with_input(rest, options.values("-I").next(), input), &Stream::default())
                }
                "sudo" if rest.is_empty() && options.has("-s -i") => {
                    shell.run_code(input, &Stream::default(), invocation)
                }
                _ => shell.launch(rest, input),
            }
        })
    }

    fn shell(&mut self, program: &str, arguments: &[Argument], input: &Stream, invocation: &mut Invocation) -> Stream {
        if !is_listed(SHELLS, program) {
            let options = Options::read(arguments, "-c --command -s -u -g");
            invocation.describe(&options, None);
            let code = options
                .values("-c --command")
                .next()
                .map(|text| Stream { text: Some(text.to_owned()), ..joined(arguments) });
            return self.run_code(code.as_ref().unwrap_or(input), input, invocation);
        }
        let (options, rest) = Options::read_leading(arguments, "-o -O --rcfile --init-file");
        invocation.describe(&options, None);
        if options.has("-n --version --help") {
            return Stream::default();
        }
        if options.has("-c") {
            invocation.is_transparent = true;
            self.set_positional(rest.get(1..).unwrap_or_default(), 0);
            return self.run_code(&joined(&rest[..rest.len().min(1)]), input, invocation);
        }
        let file = rest.first().filter(|_| !options.has("-s"));
        invocation.operands = rest.iter().map(|argument| argument.text.clone()).collect();
        rest.iter().for_each(|argument| self.touch(&argument.text, Touch::READ));
        self.run_file(file, input, invocation)
    }

    /// Runs a script file, or with none the input.
    fn run_file(&mut self, file: Option<&Argument>, input: &Stream, invocation: &mut Invocation) -> Stream {
        match file.filter(|file| !is_input(file)).map(|file| self.content(file)) {
            // A script on disk is a program like any other.
            Some(Stream { text: None, sources }) if sources.is_empty() => Stream::default(),
            Some(script) => self.run_code(&script, input, invocation),
            None => self.run_code(input, &Stream::default(), invocation),
        }
    }

    fn run_code(&mut self, code: &Stream, input: &Stream, invocation: &mut Invocation) -> Stream {
        merge(&mut invocation.runs_output_of, &code.sources);
        let Some(text) = &code.text else {
            self.mark_dynamic();
            return Stream::default();
        };
        self.source(text, input)
    }

    /// Notes where another language's code comes from.
    fn interpreter(&mut self, arguments: &[Argument], input: &Stream, invocation: &mut Invocation) {
        let inline = if invocation.program.starts_with("php") { "-r" } else { "-c -e --eval --print" };
        let (options, rest) = Options::read_leading(arguments, &format!("{inline} -m -W -X -I"));
        let code = match (
            options.values(inline).next().or(options.has("-p").then(|| rest.first().map(|code| &*code.text)).flatten()),
            rest.first(),
        ) {
            _ if options.has("-m") => return,
            (Some(text), _) => Stream {
                text: Some(text.to_owned()),
                sources: arguments
                    .iter()
                    .find(|argument| argument.text.ends_with(text))
                    .map(|code| code.sources.clone())
                    .unwrap_or_default(),
            },
            (None, Some(file)) if !is_input(file) => self.content(file),
            (None, _) => input.clone(),
        };
        merge(&mut invocation.runs_output_of, &code.sources);
        self.foreign_code(code.text.as_deref().unwrap_or_default());
    }

    fn change_folder(&mut self, target: Option<&str>) {
        let previous = self.variables.get("OLDPWD").and_then(|values| values.first()).map(|value| value.text.clone());
        let target = match target {
            None => self.facts.scene.variable("HOME"),
            Some("-") => previous,
            Some(target) => Some(target.to_owned()),
        };
        let target = target.unwrap_or(UNKNOWN.into());
        self.assign("OLDPWD", vec![Argument::from(&*self.folders[0].to_string_lossy())]);
        let before = std::mem::take(&mut self.folders);
        for folder in &before {
            self.facts.spend(256 + folder.as_os_str().len() + target.len());
            merge(&mut self.folders, &[crate::paths::tidy(&crate::policy::facts::anchored(&target, folder))]);
        }
        // If `cd` fails and nothing checks, the next command runs where the shell was.
        if !self.guards_next && !target.contains(UNKNOWN) && !self.folders[0].is_dir() {
            merge(&mut self.folders, &before);
        }
    }

    fn set_positional(&mut self, arguments: &[Argument], first: usize) {
        for (argument, number) in arguments.iter().zip(first..10) {
            self.assign(&number.to_string(), vec![argument.clone()]);
        }
        let all = arguments.get(1 - first..).filter(|all| !all.is_empty()).map_or(vec!["".into()], <[_]>::to_vec);
        self.assign("*", all.clone());
        self.assign("@", all);
    }
}

fn is_input(file: &Argument) -> bool {
    matches!(&*file.text, "-" | "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0")
}

fn joined(arguments: &[Argument]) -> Stream {
    let mut sources = Vec::new();
    arguments.iter().for_each(|argument| merge(&mut sources, &argument.sources));
    Stream {
        text: Some(arguments.iter().map(|argument| argument.text.as_str()).collect::<Vec<_>>().join(" ")),
        sources,
    }
}

/// What `echo` and its like print, near enough to follow it into a shell or `xargs`.
fn printed(program: &str, arguments: &[&str]) -> String {
    let start = arguments.iter().take_while(|argument| argument.starts_with('-') && argument.len() <= 3).count();
    match &arguments[start..] {
        [format, values @ ..] if program == "printf" && !values.is_empty() => {
            let (format, mut values) = (Parser::unescaped(format).replace('\0', "\n"), values.iter());
            let mut pieces = format.split("%s");
            let first = pieces.next().unwrap_or_default().to_owned();
            let line = pieces.fold(first, |line, piece| line + values.next().unwrap_or(&"") + piece);
            values.fold(line, |text, value| text + value + "\n")
        }
        words => Parser::unescaped(&words.join(" ")).replace('\0', "\n") + "\n",
    }
}

/// The command that `xargs` builds.
fn with_input(command: &[Argument], placeholder: Option<&str>, input: &Stream) -> Vec<Argument> {
    let unknown = UNKNOWN.to_string();
    let text = input.text.as_deref().unwrap_or(&unknown);
    let item = |text: String| Argument { text, sources: input.sources.clone(), content: None };
    let Some(placeholder) = placeholder.or(command.iter().any(|argument| argument.text == "{}").then_some("{}")) else {
        let listed = command.iter().filter(|argument| argument.text != ":::").cloned();
        return listed
            .chain(text.split_whitespace().map(|word| item(word.trim_matches(['"', '\'']).to_owned())))
            .collect();
    };
    let filled = |argument: &Argument| match argument.text.contains(placeholder) {
        true => text
            .lines()
            .take(64)
            .map(|line| item(argument.text.replacen(placeholder, &line[..line.floor_char_boundary(4096)], 8)))
            .collect(),
        false => vec![argument.clone()],
    };
    command.iter().flat_map(filled).collect()
}

impl Invocation {
    pub(super) fn describe(&mut self, options: &Options<'_>, subcommand: Option<&str>) {
        self.flags = options.flags.iter().map(|(flag, _)| flag.clone()).collect();
        self.operands = subcommand.into_iter().chain(options.texts()).map(str::to_owned).collect();
    }
}
