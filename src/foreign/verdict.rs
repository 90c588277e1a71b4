//! Verdict's two ledgers. The first links lines' bytes by BLAKE3; the later one links sorted JSON by SHA-256.

use super::record::{Gist, Record};
use super::{Format, Pass, Style, canonical, sha256};
use crate::entry::{Hash, MacKey, Outcome};
use crate::json::{Form, Unfit};

use crate::verify::{Kind, Options};
use crate::{Error, toml_file};

pub(super) struct Verdict {
    hashes_bytes: bool,
    key: Option<MacKey>,
}

pub(super) struct Line {
    previous: Option<Hash>,
    hash: Hash,
    /// What it says its hash is, in the format that says so.
    declared: Option<Hash>,
    is_authentic: Option<bool>,
    /// How an editor has changed its bytes, if one has.
    resaved: Option<&'static str>,
}

#[derive(Default)]
pub(super) struct Chain {
    /// `None` after a line that has been reported already.
    claimed: Option<Hash>,
    authentic: u64,
}

impl Verdict {
    pub fn new(style: Style, options: &Options) -> Result<Self, Error> {
        let read = |path: &std::path::PathBuf| {
            let digits = zeroize::Zeroizing::new(toml_file::read(path)?.split_whitespace().collect::<String>());
            let key = const_hex::decode(&*digits).ok().filter(|key| !key.is_empty()).map(zeroize::Zeroizing::new);
            key.map(|key| MacKey::new(&key)).ok_or_else(|| {
                Error::Usage(format!("{} is not a key in hex; `xxd -p KEY` turns raw bytes into that", path.display()))
            })
        };
        Ok(Self {
            hashes_bytes: style == Style::VerdictBlake3,
            key: options.hmac_key_file.as_ref().map(read).transpose()?,
        })
    }

    /// A record's hash, and what its HMAC is over.
    fn digests(&self, record: &Record<'_>) -> Result<(Hash, Vec<u8>), Unfit> {
        let node = &record.node;
        if !self.hashes_bytes {
            let hash = sha256(&[&canonical(node, Form::PythonSpaced, &["entry_hash", "hmac_sig"])?]);
            return Ok((hash, hash.digits().as_bytes().to_vec()));
        }
        // Only to refuse a repeated member.
        canonical(node, Form::Python, &["payload"])?;
        let mut signed =
            node.at("payload").map(|payload| canonical(payload, Form::Python, &[])).transpose()?.unwrap_or_default();
        ["prev_entry_hash", "entry_id"]
            .iter()
            .for_each(|name| signed.extend_from_slice(node.string_at(name).unwrap_or_default().as_bytes()));
        Ok((Hash::blake3(&[record.bytes.strip_suffix(b"\n").unwrap_or(record.bytes), b"\n"].concat()), signed))
    }
}

impl Format for Verdict {
    type Examined = Line;
    type Chain = Chain;

    fn examine(&self, record: &Record<'_>) -> Result<Line, Unfit> {
        let (node, (hash, signed)) = (&record.node, self.digests(record)?);
        let resaved = match record.bytes {
            [0xef, 0xbb, 0xbf, ..] => Some("it starts with a byte-order mark"),
            [.., b'\r', b'\n'] => Some("it ends in CRLF"),
            _ => None,
        };
        Ok(Line {
            previous: node
                .hash_at("prev_entry_hash")
                .or((!self.hashes_bytes && node.is_null_at("prev_entry_hash")).then(Hash::default)),
            hash,
            declared: if self.hashes_bytes { Some(hash) } else { node.hash_at("entry_hash") },
            is_authentic: self
                .key
                .as_ref()
                .map(|key| node.hash_at("hmac_sig").is_some_and(|mac| key.check(b"", &signed, &mac))),
            resaved: resaved.filter(|_| self.hashes_bytes),
        })
    }

    fn follow(&self, chain: &mut Chain, line: Option<Line>, pass: &mut Pass<'_>) {
        let expected = if pass.tip.seq == 0 { Some(Hash::default()) } else { chain.claimed.take() };
        let Some(line) = line else { return pass.advance(Hash::default()) };
        if pass.blank_lines > 0 && !self.hashes_bytes {
            pass.find(Kind::Nonconforming, "a blank line comes before this record; take it out");
        }
        chain.authentic += u64::from(line.is_authentic == Some(true));
        let problem = match line.resaved {
            Some(how) => Some(format!("{how}, as after an editor saved it, and this format hashes each line's bytes")),
            None if line.declared != Some(line.hash) => Some("its content does not match its hash".into()),
            None => (line.is_authentic == Some(false))
                .then(|| "its HMAC does not match, unless yours is another key".into()),
        };
        chain.claimed = problem.is_none().then_some(line.hash);
        match problem {
            Some(problem) => pass.find(Kind::Edited, format!("this line was changed: {problem}")),
            None if expected.is_some_and(|expected| line.previous != Some(expected)) => pass.find(
                Kind::Edited,
                "this line does not link to the one before it: that was changed, or lines are missing",
            ),
            None if line.is_authentic == Some(true) => pass.vouch(),
            None => {}
        }
        pass.advance(line.hash);
    }

    fn conclude(&self, chain: Chain, pass: &mut Pass<'_>) {
        match self.key {
            None => pass
                .findings
                .note(Kind::MissingKey, "the HMACs could not be checked; name the key with --hmac-key-file".into()),
            Some(_) if chain.authentic == 0 => pass
                .findings
                .note(Kind::WrongKey, "no HMAC matches: the ledger was rebuilt, or yours is another key".into()),
            Some(_) => {}
        }
        pass.shown.uncovered =
            if self.hashes_bytes { ". Of the last line it covers only the payload and id" } else { "" };
        pass.shown.no_end = "this format has no count, head or anchor, so lines cut from its end do not show";
        pass.shown.raise_by = "name the ledger's key with --hmac-key-file";
    }

    fn gist(record: &Record<'_>) -> Gist {
        let (node, is_call) = (&record.node, record.node.string_at("event_type").as_deref() == Some("tool_call"));
        let outcome = node
            .number_at("payload.exit_code")
            .map(|code: i64| if code == 0 { Outcome::Success } else { Outcome::Failure });
        let tool = is_call.then(|| node.string_at("payload.tool_name").unwrap_or("(unnamed)".into()).into());
        Gist {
            tool,
            outcome: outcome.filter(|_| is_call),
            paths: ["timestamp_utc", "case_id", "payload"],
            kind: "event_type",
        }
    }

    fn rehashed(&self, records: &[Record<'_>]) -> Result<Vec<String>, Unfit> {
        let (mut previous, mut lines) = (None, Vec::new());
        for record in records {
            let mut line = record.text.to_owned();
            let digests = |line: &str| {
                Record::parse(line.as_bytes(), line).map_or(Err(Unfit::TooDeep), |record| self.digests(&record))
            };
            record.set_hash(&mut line, "prev_entry_hash", previous);
            let (hash, signed) = digests(&line)?;
            record.set_hash(&mut line, "entry_hash", Some(hash));
            record.set_hash(&mut line, "hmac_sig", self.key.as_ref().map(|key| key.sign(b"", &signed)));
            previous = Some(digests(&line)?.0);
            lines.push(line);
        }
        Ok(lines)
    }
}
