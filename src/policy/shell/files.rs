//! What well-known programs do to the files and hosts that they name.
//!
//! A program that is not known here is taken to read its operands, and to write where a flag such
//! as `--output` says.

use super::UNKNOWN;
use super::expand::Argument;
use super::options::{Options, is_listed};
use super::walk::{Shell, Stream, merge};
use crate::policy::facts::{Invocation, Touch};

/// What a program does to its operands.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Looks at names, or uses a key without showing it.
    Names,
    Reads,
    /// Reads all but the first, which is a pattern or a script.
    Searches,
    /// Reads all but the last, and writes that.
    Copies,
    Writes,
    /// Reads and writes.
    Edits,
    Removes,
    /// Writes the first, and reads the rest.
    Packs,
    Fetches,
}

/// Programs, their role, the flags that take a value, and those of them whose value is written to.
const PROGRAMS: &[(&str, Role, &str, &str)] = &[
    (
        "ls stat test [ du df tree file wc basename dirname type hash kill pkill man sleep seq mktemp ps virtualenv",
        Role::Names,
        "",
        "",
    ),
    ("ssh-add ssh-keygen ssh-copy-id lsblk blkid umount smartctl unset findmnt lsof", Role::Names, "", ""),
    ("rm rmdir unlink trash trash-put srm rimraf", Role::Removes, "", ""),
    ("touch mkdir tee truncate fallocate mkfifo mknod sponge", Role::Writes, "-s -l -m -d -t -r", ""),
    ("chmod chown chgrp chattr setfacl setfattr", Role::Writes, "", ""),
    (
        "shred wipefs blkdiscard mkswap mkfs mke2fs mkdosfs mkntfs newfs sgdisk sfdisk gdisk cfdisk fdisk parted",
        Role::Writes,
        "",
        "",
    ),
    (
        "fsck e2fsck tune2fs resize2fs ntfsfix xfs_repair cryptsetup pvcreate badblocks hdparm nvme diskutil",
        Role::Writes,
        "",
        "",
    ),
    ("vi vim nvim nano emacs ed ex hexedit sqlite3 patch dos2unix unix2dos strip", Role::Edits, "", ""),
    ("gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd lz4", Role::Edits, "-o", "-o"),
    ("cp install mv ln", Role::Copies, "-t --target-directory -m -S", "-t --target-directory"),
    ("rsync", Role::Copies, "-e --exclude --include --filter --exclude-from --log-file", "--log-file"),
    ("scp", Role::Copies, "-i -P -o -F -J", ""),
    ("ffmpeg convert magick", Role::Copies, "", ""),
    ("ewfacquire ewfexport", Role::Reads, "-t -l", "-t -l"),
    ("ddrescue tsk_recover", Role::Copies, "-o -f -i -b", ""),
    (
        "grep egrep fgrep zgrep rg ag ack",
        Role::Searches,
        "-e -f -A -B -C -m -g -t --regexp --include --exclude --exclude-dir --glob",
        "",
    ),
    ("sed", Role::Searches, "-e -f --expression", ""),
    ("awk gawk mawk", Role::Searches, "-F -v -f -e --source", ""),
    ("jq yq", Role::Searches, "-F -v -f", ""),
    ("perl ruby", Role::Reads, "-e -E -I -M", ""),
    ("zip", Role::Packs, "-x -P", ""),
    ("unzip", Role::Reads, "-d -P -x", "-d"),
    ("tcpdump tshark", Role::Reads, "-w -r -i", "-w"),
    ("cut", Role::Reads, "-d -f", ""),
    ("strings xxd od hexdump cat head tail fls icat istat mmls fsstat mount", Role::Reads, "", ""),
    (
        "curl",
        Role::Fetches,
        "-o -d -H -X -u -F -T -A -b -c -e -w -m -x -D -K --output --data --data-binary --data-raw --data-urlencode \
        --header --request --user --form --upload-file --json --retry --max-time --connect-timeout --proto --cacert",
        "-o --output -c -D",
    ),
    (
        "wget fetch aria2c http https",
        Role::Fetches,
        "-O -o -P -U -T -t --output-document --header --post-file --post-data",
        "-O -o -P --output-document",
    ),
];

const USUAL_OUTPUT: &str = "-o --output --out -out --outfile --out-file --output-file --outdir --out-dir --output-dir --output-directory \
    --dest --destination --dump-dir --log --logfile --log-file --write --save --csv --storage-file";
/// Flags that hand a credential to a program that does not show it, or that name what is left out.
const NOT_READ: &str = "--env-file --env_file --kubeconfig --exclude --ignore --include --glob --private-key --key-file --identity-file \
    --exclude-dir --filter -x -g -e --regexp --expression -m --message --title --body --jq";

impl Shell<'_, '_> {
    pub(super) fn ordinary(
        &mut self,
        program: &str,
        arguments: &[Argument],
        input: &Stream,
        invocation: &mut Invocation,
    ) -> Stream {
        match program {
            "find" => return self.find(arguments, invocation),
            "git" => return self.apart(|shell| shell.git(arguments, invocation)),
            "tar" | "bsdtar" => return self.tar(arguments, invocation),
            _ => {}
        }
        let family = program
            .split(['.', '_'])
            .next()
            .filter(|family| matches!(*family, "mkfs" | "fsck" | "newfs"))
            .unwrap_or(program);
        let known = PROGRAMS.iter().find(|(names, ..)| is_listed(names, family));
        let (role, valued, written) =
            known.map_or((Role::Reads, "", USUAL_OUTPUT), |&(_, role, valued, written)| (role, valued, written));
        let valued = match program {
            "ssh" | "sftp" | "nc" | "ncat" | "telnet" => "-i -o -p -l -F -J -L -R -D -w".to_owned(),
            _ if known.is_none() => format!("{USUAL_OUTPUT} {NOT_READ}"),
            _ => valued.to_owned(),
        };
        let options = Options::read(arguments, &valued);
        invocation.describe(&options, None);
        invocation.subcommands = subcommands(arguments);
        let is_recursive = options.has("-R --recursive")
            || (options.has("-r") && program != "chmod")
            || is_listed("rimraf trash trash-put mv rg ag", program);
        if program == "rm" {
            // So that a rule needs only one spelling.
            invocation.flags.extend(
                [("-r", is_recursive), ("-f", options.has("--force"))]
                    .into_iter()
                    .filter(|(_, set)| *set)
                    .map(|(flag, _)| flag.into()),
            );
        }
        arguments
            .iter()
            .filter(|argument| argument.text.contains("://"))
            .for_each(|argument| self.facts.add_url(&argument.text));
        if role == Role::Names
            || arguments.iter().take(2).any(|argument| argument.text == "venv")
                && !is_listed("rm mv cp", program)
                && known.is_none()
        {
            return Stream::default();
        }
        let mut output = Stream { text: None, sources: input.sources.clone() };
        merge(&mut output.sources, &[program.to_owned()]);
        for (flag, value) in options.flags.iter().filter_map(|(flag, value)| Some((flag, (*value)?))) {
            if is_listed(written, flag) {
                self.touch(value, Touch::WRITE);
                self.fill(value, &output);
            } else if program.ends_with("awk") && is_listed("-e --source", flag) {
                self.awk_code(value);
            } else if role == Role::Searches && is_listed("--include --glob -g", flag) {
                self.touch(value, Touch::READ);
            } else if !is_listed(NOT_READ, flag) && flag != "-i" {
                // `-d @file` and `-F name=@file` send a file.
                self.touch(value.rsplit_once('@').map_or(value, |(_, file)| file), Touch::READ);
            }
        }
        self.operands(
            program,
            role,
            &options,
            is_recursive || (role == Role::Copies && options.has("-a --archive")),
            &output,
        );
        match (program, &options.operands[..]) {
            ("tee", _) | ("cat", []) => return input.clone(),
            ("cat", [file]) => return self.content(file),
            (_, files) => files.iter().for_each(|file| merge(&mut output.sources, &self.content(file).sources)),
        }
        output
    }

    fn operands(&mut self, program: &str, role: Role, options: &Options<'_>, is_tree: bool, output: &Stream) {
        let texts = options.texts();
        // A search from the working folder or above is too common to count as reading all that is there.
        let is_sweeping = role == Role::Searches
            && texts
                .last()
                .is_none_or(|root| self.folders[0].starts_with(crate::paths::tidy(&self.folders[0].join(root))));
        let (read, write) =
            (Touch { is_tree: is_tree && !is_sweeping, ..Touch::READ }, Touch { is_tree, ..Touch::WRITE });
        let in_place = (is_listed("sed perl ruby yq gawk", program) && options.has("-i --in-place"))
            || (program == "exiftool" && options.flags.iter().any(|(_, value)| value.is_some()));
        let only_looks = match role {
            Role::Writes if is_listed("fdisk sfdisk gdisk sgdisk parted diskutil nvme hdparm cryptsetup", program) => {
                options.has("-l --list -p --print -d --dump -I")
                    || texts.iter().any(|word| is_listed("print list info status smart-log luksDump", word))
            }
            Role::Writes => {
                (program.contains("fsck") && options.has("-n -N"))
                    || (program == "badblocks" && !options.has("-w -n"))
                    || (program == "wipefs" && !options.has("-a --all -o"))
            }
            Role::Edits => options.has("-c --stdout -l -t -readonly --readonly"),
            _ => false,
        };
        let edit = Touch { reads: true, ..write };
        for (index, &text) in texts.iter().enumerate() {
            let is_target = index + 1 == texts.len() && index > 0 && !options.has("-t --target-directory");
            let touch = match role {
                _ if is_listed("dd dcfldd dc3dd", program) => {
                    let Some((name, path)) = text.split_once('=') else { continue };
                    self.touch(path, if is_listed("of hof log hashlog", name) { Touch::WRITE } else { Touch::READ });
                    continue;
                }
                _ if index == 0 && is_listed("ssh sftp nc ncat telnet ping", program) => {
                    return self.facts.add_address(text);
                }
                _ if only_looks => Touch::READ,
                Role::Fetches => {
                    self.facts.add_address(text);
                    // `curl -O` and `wget` save under the URL's last name.
                    if if program == "curl" {
                        options.has("-O --remote-name")
                    } else {
                        !options.has("-O --output-document --spider")
                    } {
                        let name = text.rsplit('/').next().unwrap_or_default();
                        self.touch(name, Touch::WRITE);
                        self.fill(name, output);
                    }
                    continue;
                }
                Role::Searches if index == 0 && !options.has("-e -f --regexp --expression --source") => {
                    if program.ends_with("awk") {
                        self.awk_code(text);
                    }
                    continue;
                }
                Role::Copies
                    if is_listed("scp rsync", program)
                        && let Some((host, _)) = text.split_once(':').filter(|(host, _)| !host.contains('/')) =>
                {
                    self.facts.add_address(host);
                    continue;
                }
                Role::Copies if is_target => {
                    self.copy_into(text, &texts[..index]);
                    if options.has("--delete") { Touch::WIPE } else { Touch::WRITE }
                }
                Role::Copies if program == "mv" || options.has("--remove-source-files") => edit,
                // A hard link is a second name that a write could go through.
                Role::Copies if program == "ln" => Touch { writes: !options.has("-s --symbolic"), ..Touch::READ },
                Role::Removes if is_tree => Touch::WIPE,
                Role::Removes | Role::Writes => {
                    self.fill(text, output);
                    write
                }
                Role::Packs if index == 0 => Touch::WRITE,
                Role::Edits => edit,
                _ if in_place || (program == "xxd" && index == 1) => edit,
                _ if program == "mount"
                    && !options.has("-r --read-only")
                    && !texts.iter().any(|list| list.split(',').any(|option| option == "ro")) =>
                {
                    // Mounting a disk is no raw write, but mounting an image changes it.
                    if text.starts_with("/dev/") { Touch::READ } else { edit }
                }
                _ => read,
            };
            self.touch(text, touch);
        }
        let unpacks =
            is_listed("7z 7za unrar", program) && matches!(texts.first(), Some(&("x" | "e"))) && !options.has("-o");
        if unpacks || (program == "unzip" && !options.has("-d -l -p -t -v -Z")) {
            self.touch(&format!("./{UNKNOWN}"), Touch::WRITE);
        }
    }

    /// If `target` is a folder, each source lands in it under its own name.
    fn copy_into(&mut self, target: &str, sources: &[&str]) {
        if target.ends_with(['/', '.']) || self.folders[0].join(target).is_dir() {
            for name in sources
                .iter()
                .filter_map(|source| source.rsplit('/').next())
                .filter(|name| !matches!(*name, "" | "." | ".." | "*"))
            {
                self.touch(&format!("{target}/{name}"), Touch { is_tree: true, ..Touch::WRITE });
            }
        }
    }
}

/// The operands up to the first one that no flag could have taken as its value.
fn subcommands(arguments: &[Argument]) -> Vec<String> {
    let (mut found, mut may_be_value) = (Vec::new(), false);
    for word in arguments.iter().map(|argument| &argument.text) {
        if !word.starts_with(['-', '+']) {
            found.push(word.clone());
            if !may_be_value {
                break;
            }
        }
        may_be_value = word.starts_with('-') && !word.contains('=');
    }
    found
}
