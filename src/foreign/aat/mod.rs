//! The Agent Audit Trail, draft-sharif-agent-audit-trail: one session in each file.

mod batches;
mod fields;
pub(super) mod keys;
mod session;

use self::keys::Keys;
use self::session::{Facts, Session};
use super::record::{Gist, Record};
use super::{Format, Pass, canonical, sha256};
use crate::Error;
use crate::anchor::merkle::leaf;
use crate::entry::Hash;
use crate::json::{Form, Node, Unfit};

use crate::verify::{AatResult, Kind, Options, Status};

const USUAL_REVISION: u8 = 9;
const NEWEST_REVISION: u8 = 11;
const UNSIGNED_PARTS: [&str; 3] = ["signature", "signature_classical", "batch"];

pub(super) struct Aat {
    revision: u8,
    keys: Option<Keys>,
}

enum Signature {
    Absent,
    Unchecked,
    Good,
    Bad(String),
}

pub(super) struct Line {
    hash: Hash,
    signature: Signature,
    findings: Vec<(Kind, String)>,
    batch: Option<batches::Member>,
    facts: Facts,
}

#[derive(Default)]
pub(super) struct Chain {
    session: Session,
    epochs: batches::Epochs,
    signed: u64,
    unchecked: u64,
    /// The first tombstone that nobody signed. No later signature vouches for what stands there.
    bare_tombstone: Option<crate::verify::Spot>,
}

impl Aat {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let revision = options.aat_revision.unwrap_or(USUAL_REVISION);
        if revision > NEWEST_REVISION {
            return Err(Error::Usage(format!(
                "callseal knows the draft's revisions 00 to {NEWEST_REVISION}; choose one of those"
            )));
        }
        Ok(Self { revision, keys: options.keys_file.as_deref().map(Keys::read).transpose()? })
    }

    fn signature(&self, node: &Node<'_>, findings: &mut Vec<(Kind, String)>) -> Result<Signature, Unfit> {
        let text = |path| node.string_at(path).unwrap_or_default();
        let is_tombstone = node.at("tombstone_hash").is_some();
        let keys = match (node.at("signature"), &self.keys) {
            (None, _) => return Ok(Signature::Absent),
            // Those revisions leave the deleted record's signature in place, where it proves nothing.
            _ if is_tombstone && self.revision <= 4 => return Ok(Signature::Absent),
            (_, None) => return Ok(Signature::Unchecked),
            (_, Some(keys)) => keys,
        };
        let (signed, key_id) = (canonical(node, Form::Jcs, &UNSIGNED_PARTS)?, text("signer_kid"));
        let algorithm = node.string_at("sig_alg").unwrap_or("ES256".into());
        if !key_id.is_empty() && !keys.by_id.contains_key(&*key_id) {
            return Ok(Signature::Bad(format!("it is signed by key {key_id:.60}, which is not among yours")));
        }
        if !keys.by_id.iter().any(|(id, key)| {
            (key_id.is_empty() || *id == key_id) && key.has_signed(&algorithm, &signed, &text("signature"))
        }) {
            return Ok(Signature::Bad("its signature does not match: it was changed, or signed wrongly".into()));
        }
        let classical = keys.by_id.get(&*text("signer_kid_classical"));
        if node.at("signature_classical").is_some()
            && !classical.is_some_and(|key| key.has_signed("ES256", &signed, &text("signature_classical")))
        {
            findings.push((Kind::Warning, "the classical half of its signature does not hold".into()));
        }
        let (agent, recorder) = (text("agent_id"), text("recording_component"));
        let is_by_other = !recorder.is_empty() && recorder != agent;
        findings.extend(match keys.of_agents.get(&*agent).filter(|_| !key_id.is_empty()).map(|own| *own == key_id) {
            Some(true) if is_tombstone => Some((Kind::Warning, "the agent's own key signed this deletion".into())),
            Some(true) if is_by_other => {
                Some((Kind::Nonconforming, "a `recording_component` signed it with the agent's key".into()))
            }
            Some(false) if !is_by_other && !is_tombstone => Some((
                Kind::Nonconforming,
                "another key than the agent's signed it, and it names no `recording_component`".into(),
            )),
            _ => None,
        });
        Ok(Signature::Good)
    }

    fn rules(&self) -> String {
        let source = match self.revision {
            USUAL_REVISION => "as its author's conformance corpus for that revision has them",
            10.. => "those of the author's corpus for -09, and the two rules for L2 that the draft's abstract adds",
            _ => "those of the author's corpus for -09, less what abstracts and other implementations show came later",
        };
        format!(
            "draft-sharif-agent-audit-trail-{:02}, an individual Internet-Draft: {source}. They were not checked against its full text",
            self.revision
        )
    }
}

impl Format for Aat {
    type Examined = Line;
    type Chain = Chain;

    fn examine(&self, record: &Record<'_>) -> Result<Line, Unfit> {
        let node = &record.node;
        let hashed = canonical(node, Form::Jcs, &["batch"])?;
        node.at("batch").map(|batch| canonical(batch, Form::Jcs, &[])).transpose()?;
        let mut findings: Vec<_> =
            fields::faults(node, self.revision).into_iter().map(|fault| (Kind::Nonconforming, fault)).collect();
        let of_bytes = [
            (str::from_utf8(record.bytes).is_err(), Kind::Nonconforming, "it is not UTF-8"),
            (record.text.len() > 256 << 10, Kind::Nonconforming, "it is over 256 KiB"),
            ((64 << 10..=256 << 10).contains(&(record.text.len() - 1)), Kind::Warning, "it is over 64 KiB"),
        ];
        findings.extend(
            of_bytes.into_iter().filter(|(applies, ..)| *applies).map(|(_, kind, message)| (kind, message.to_owned())),
        );
        let (signature, facts) = (self.signature(node, &mut findings)?, Facts::of(node));
        // A tombstone's batch is that of the record that it replaced.
        let batch = node
            .at("batch")
            .filter(|_| facts.tombstone.is_none())
            .map(|batch| batches::Member::new(batch, leaf(&hashed)));
        Ok(Line { hash: facts.tombstone.unwrap_or_else(|| sha256(&[&hashed])), signature, findings, batch, facts })
    }

    fn follow(&self, chain: &mut Chain, line: Option<Line>, pass: &mut Pass<'_>) {
        if pass.blank_lines > 0 && pass.tip.seq > 0 {
            pass.find(Kind::Nonconforming, "a blank line comes before this record; take it out");
        }
        let Some(line) = line else {
            chain.session.lose_track();
            return pass.advance(Hash::default());
        };
        match line.signature {
            Signature::Good => {
                chain.signed += 1;
                pass.vouch();
            }
            Signature::Unchecked => chain.unchecked += 1,
            Signature::Absent if line.facts.tombstone.is_some() => {
                (chain.bare_tombstone, pass.has_hole) = (chain.bare_tombstone.or(Some(pass.spot)), true)
            }
            Signature::Absent => {}
            Signature::Bad(why) => pass.find(Kind::BadSignature, why),
        }
        line.findings.into_iter().for_each(|(kind, message)| pass.find(kind, message));
        line.batch.into_iter().for_each(|member| chain.epochs.add(member));
        chain.session.follow(line.facts, pass);
        pass.advance(line.hash);
    }

    fn conclude(&self, chain: Chain, pass: &mut Pass<'_>) {
        let (end, signed) = (pass.tip.seq, chain.signed + chain.unchecked);
        if let Some(spot) = chain.bare_tombstone.filter(|_| signed > 0) {
            let kind = if self.revision <= 4 { Kind::Warning } else { Kind::BadSignature };
            pass.findings.add(kind, Some(spot), "nobody signed this deletion, so anyone could have made it".into());
        }
        if chain.unchecked > 0 {
            let signatures = crate::text::count(chain.unchecked, "signature", "signatures");
            pass.findings
                .note(Kind::MissingKey, format!("{signatures} could not be checked; name the public keys with --keys"));
        } else if (1..end).contains(&pass.shown.keyed_through) && pass.status() != Status::Damaged {
            pass.findings.note(
                Kind::Unsigned,
                format!(
                    "no signature vouches for all that follows record {}, so anyone could have written some of it",
                    pass.shown.keyed_through
                ),
            );
        }
        let merkle = chain.epochs.result();
        (merkle == "fail")
            .then(|| pass.findings.note(Kind::Warning, "a Merkle batch does not match its records".into()));

        let (is_closed, is_signed) = (chain.session.is_closed, pass.shown.keyed_through == end);
        pass.shown.end_mark = (is_closed && is_signed)
            .then_some((end, "a signed session_end; the key's holder could sign an earlier one"));
        pass.shown.no_end = if is_closed {
            "it has a session_end, but no signature that was checked covers that"
        } else {
            "it has no session_end, so it is still open or was cut"
        };
        (pass.shown.is_public_key, pass.shown.raise_by) = (
            true,
            if signed > 0 { "name the signers' public keys with --keys" } else { "have its writer sign each record" },
        );
        let (verdict, completeness) = match pass.status() {
            Status::Damaged | Status::Nonconforming => ("reject", "n/a"),
            Status::Unchecked => ("unchecked", "n/a"),
            _ if chain.session.has_gaps => ("accept", "gaps"),
            _ => ("accept", if is_closed { "complete" } else { "inconclusive" }),
        };
        pass.report.closed_at = is_closed.then_some(end);
        pass.report.aat =
            Some(AatResult { revision: self.revision, rules: self.rules(), verdict, completeness, merkle });
    }

    fn gist(record: &Record<'_>) -> Gist {
        let node = &record.node;
        let tool = node
            .string_at("action_detail.tool_name")
            .filter(|_| node.string_at("action_type").as_deref() == Some("tool_call"));
        Gist {
            tool: tool.map(Into::into),
            outcome: node.string_at("outcome").and_then(|word| word.parse().ok()),
            paths: ["timestamp", "session_id", "action_detail"],
            kind: "action_type",
        }
    }

    /// Nobody can sign with public keys, but the draft lets the signatures be taken off.
    fn rehashed(&self, records: &[Record<'_>]) -> Result<Vec<String>, Unfit> {
        let (mut links, mut lines) = (Vec::<Hash>::new(), Vec::new());
        for record in records {
            let stripped =
                canonical(&record.node, Form::Jcs, &[&UNSIGNED_PARTS[..], &["sig_alg", "signer_kid"]].concat())?;
            let mut line = String::from_utf8_lossy(&stripped).into_owned();
            record.set_hash(&mut line, "prev_hash", links.last().copied());
            if record.node.at("action_detail.session_hash").is_some() {
                record.set_hash(
                    &mut line,
                    "action_detail.session_hash",
                    Some(sha256(&links.iter().map(|link| &link.0[..]).collect::<Vec<_>>())),
                );
            }
            links.push(record.node.hash_at("tombstone_hash").unwrap_or_else(|| sha256(&[line.as_bytes()])));
            lines.push(line);
        }
        Ok(lines)
    }
}
