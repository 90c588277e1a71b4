//! Agentmetry's trail, with its sidecar, its anchor log and its rotated parts.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::record::{Gist, Record, trimmed};
use super::{Format, Log, Pass, canonical, sha256};
use crate::anchor::merkle::{Frontier, leaf};
use crate::entry::Hash;
use crate::error::During;
use crate::json::{Form, Node, Unfit};
use crate::verify::{Kind, PlaceReport, Status, Tree};
use crate::{Error, Home};

pub(super) struct Agentmetry {
    /// The last `seq` and hash, as the writer noted them beside the trail.
    sidecar: Option<Sidecar>,
    anchor_logs: Vec<(PathBuf, Vec<Result<Anchor, String>>)>,
    /// The anchor log that lies with the trail.
    beside: Option<PathBuf>,
    sizes: std::collections::BTreeSet<u64>,
}

#[derive(Deserialize)]
struct Sidecar {
    seq: u64,
    last_sha256: Hash,
}

#[derive(Deserialize)]
struct Anchor {
    tree_size: u64,
    root_sha256: Hash,
    #[serde(default)]
    trail_name: String,
}

pub(super) enum Line {
    /// From before the writer chained its records.
    Unchained,
    Chained {
        seq: Option<u64>,
        previous: Option<Hash>,
        declared: Option<Hash>,
        hash: Hash,
        leaf: Hash,
    },
}

#[derive(Default)]
pub(super) struct Chain {
    /// The `seq` and hash that the last line claims for itself, so that one edit is one finding.
    claimed: Option<(u64, Hash)>,
    is_lost: bool,
    unchained: u64,
    frontier: Frontier,
    roots: BTreeMap<u64, Hash>,
    at_sidecar: Option<Hash>,
}

fn genesis() -> Hash {
    sha256(&[b"AGENTMETRY_TRAIL_GENESIS_v1"])
}

fn record_hash(previous: Option<Hash>, event: &[u8]) -> Hash {
    sha256(&[previous.unwrap_or_default().digits().as_bytes(), b"\n", event])
}

impl Agentmetry {
    pub fn new(log: &Log, home: &Home) -> Result<Self, Error> {
        let sidecar =
            std::fs::read_to_string(log.path.with_added_extension("chain")).ok().filter(|_| !log.ignores_sidecar);
        let places = home.places().ok().filter(|places| !places.from_settings).unwrap_or_default();
        let beside = Some(log.path.with_added_extension("anchors.jsonl")).filter(|path| path.is_file());
        let mut anchor_logs = Vec::new();
        for path in places.sinks.iter().map(|sink| PathBuf::from(sink.name())).chain(beside.clone()) {
            anchor_logs.push((path.clone(), read_anchors(&path, &log.path)?));
        }
        let sizes =
            anchor_logs.iter().flat_map(|(_, anchors)| anchors).flatten().map(|anchor| anchor.tree_size).collect();
        Ok(Self {
            sidecar: sidecar.and_then(|text| serde_json::from_str(trimmed(&text)).ok()),
            anchor_logs,
            beside,
            sizes,
        })
    }

    fn judge_anchors(&self, chain: &Chain, pass: &mut Pass<'_>) {
        for (path, anchors) in &self.anchor_logs {
            let weak = Some(path) == self.beside.as_ref();
            let name = if weak { path.file_name().unwrap_or_default() } else { path.as_os_str() }.display().to_string();
            let mut place = PlaceReport { place: name.clone(), checkpoints: 0, through: 0, weak };
            if !weak && anchors.is_empty() {
                pass.findings.note(Kind::AnchorMissing, format!("{name} holds no anchor"));
            }
            for anchor in anchors {
                let (kind, message) = match anchor {
                    Err(problem) => (Kind::BadAnchor, problem.clone()),
                    Ok(Anchor { tree_size, .. }) if *tree_size > pass.tip.seq => (
                        Kind::Truncated,
                        format!("records were deleted: it covers {tree_size}, and the trail has {}", pass.tip.seq),
                    ),
                    Ok(anchor) if pass.has_hole && !chain.roots.contains_key(&anchor.tree_size) => continue,
                    Ok(anchor) if chain.roots.get(&anchor.tree_size) == Some(&anchor.root_sha256) => {
                        (place.checkpoints, place.through) =
                            (place.checkpoints + 1, place.through.max(anchor.tree_size));
                        continue;
                    }
                    Ok(anchor) => (
                        Kind::Rewritten,
                        format!("history was rewritten: it has another root for records 1–{}", anchor.tree_size),
                    ),
                };
                pass.findings.note(kind, format!("{name}: {message}"));
            }
            pass.shown.anchored_through = pass.shown.anchored_through.max(place.through);
            pass.report.anchors.push(place);
        }
    }
}

/// Each line is JSON, or the statement that Agentmetry prints for pasting elsewhere.
fn read_anchors(path: &Path, trail: &Path) -> Result<Vec<Result<Anchor, String>>, Error> {
    let statement = |line: &str| {
        let field =
            |name: &str| line.strip_prefix("agentmetry-anchor ")?.split(' ').find_map(|word| word.strip_prefix(name));
        Some(Anchor {
            tree_size: field("tree_size=")?.parse().ok()?,
            root_sha256: field("root=")?.parse().ok()?,
            trail_name: field("trail=")?.to_owned(),
        })
    };
    let mut anchors = Vec::new();
    for (index, line) in
        std::io::BufReader::new(std::fs::File::open(path).during("open", path)?).split(b'\n').enumerate()
    {
        let line = String::from_utf8_lossy(&line.during("read", path)?).into_owned();
        anchors.push(match serde_json::from_str(trimmed(&line)).ok().or_else(|| statement(trimmed(&line))) {
            None if trimmed(&line).is_empty() => continue,
            Some(Anchor { tree_size: 0, .. }) => continue,
            None => Err(format!("line {} is no anchor", index + 1)),
            Some(Anchor { trail_name, .. })
                if !trail_name.is_empty() && trail.file_name().is_none_or(|name| name != &*trail_name) =>
            {
                Err(format!(
                    "line {} is for a trail named {trail_name}; if this is that trail, give it that name",
                    index + 1
                ))
            }
            Some(anchor) => Ok(anchor),
        });
    }
    Ok(anchors)
}

impl Format for Agentmetry {
    type Examined = Line;
    type Chain = Chain;

    fn examine(&self, record: &Record<'_>) -> Result<Line, Unfit> {
        let node = &record.node;
        let (Some(trail @ Node::Object(_)), Some(event @ Node::Object(_))) = (node.at("trail"), node.at("event"))
        else {
            return Ok(Line::Unchained);
        };
        // Only to refuse a repeated member in the envelope.
        canonical(node, Form::Python, &["event"])?;
        let previous = trail.hash_at("prev_sha256");
        let hash = record_hash(previous, &canonical(event, Form::Python, &[])?);
        Ok(Line::Chained {
            seq: trail.number_at("seq"),
            previous,
            declared: trail.hash_at("record_sha256"),
            hash,
            leaf: leaf(&hash.0),
        })
    }

    fn follow(&self, chain: &mut Chain, line: Option<Line>, pass: &mut Pass<'_>) {
        let (seq, previous, declared, hash, leaf) = match line {
            Some(Line::Chained { seq, previous, declared, hash, leaf }) => (seq, previous, declared, hash, leaf),
            Some(Line::Unchained) if pass.tip.seq == 0 => return chain.unchained += 1,
            Some(Line::Unchained) => {
                return pass.find(Kind::Inserted, "this line does not belong here: it is not chained");
            }
            None => {
                chain.is_lost = true;
                return pass.advance(Hash::default());
            }
        };
        let (last_seq, last_hash) = chain.claimed.unwrap_or_else(|| (0, genesis()));
        match seq.map(|seq| seq.cmp(&last_seq.saturating_add(1))) {
            _ if declared != Some(hash) => {
                pass.find(Kind::Edited, "this line was changed: its content does not match its hash")
            }
            _ if chain.is_lost => {}
            Some(std::cmp::Ordering::Greater) if previous != Some(last_hash) => {
                pass.find(Kind::Deleted, format!("records are missing after record {last_seq}"))
            }
            Some(std::cmp::Ordering::Equal) if previous == Some(last_hash) => {}
            _ => pass.find(Kind::Edited, format!("this record does not follow record {last_seq}")),
        }
        (chain.claimed, chain.is_lost) = (Some((seq.unwrap_or_default(), declared.unwrap_or(hash))), false);
        pass.advance(hash);
        chain.frontier.push(leaf);
        chain.roots.extend(
            (self.sizes.contains(&pass.tip.seq) && !pass.has_hole).then(|| (pass.tip.seq, chain.frontier.root())),
        );
        if self.sidecar.as_ref().is_some_and(|sidecar| Some(sidecar.seq) == seq) {
            chain.at_sidecar = declared;
        }
    }

    fn conclude(&self, chain: Chain, pass: &mut Pass<'_>) {
        self.judge_anchors(&chain, pass);
        let end = chain.claimed.map_or(0, |(seq, _)| seq).max(pass.tip.seq);
        match &self.sidecar {
            Some(sidecar) if sidecar.seq > end => pass.findings.note(
                Kind::Truncated,
                format!("it ends at record {end}, and its sidecar says that record {} was written", sidecar.seq),
            ),
            Some(sidecar) if chain.at_sidecar.is_some_and(|hash| hash != sidecar.last_sha256) => {
                pass.findings
                    .note(Kind::Rewritten, format!("record {} is not the one that its sidecar names", sidecar.seq));
            }
            Some(sidecar) => {
                pass.shown.end_mark =
                    Some((sidecar.seq, "the sidecar, which whoever can write the trail can rewrite too"))
            }
            None => {
                let anchored = Some(pass.shown.anchored_through).filter(|through| *through > 0);
                pass.shown.end_mark =
                    anchored.map(|through| (through, "the anchor log; records after its last anchor could be cut"));
            }
        }
        if chain.unchained > 0 {
            let lines = crate::text::count(chain.unchained, "line", "lines");
            pass.findings
                .note(Kind::Unchained, format!("no hash covers the first {lines}, from before the chain began"));
        }
        pass.report.tree =
            (pass.status() != Status::Damaged && end > 0).then(|| Tree { size: end, root: chain.frontier.root() });
        pass.shown.no_end = "there is no readable sidecar or anchor, and a chain says nothing of its own end";
        if pass.report.anchors.iter().all(|place| place.weak) {
            pass.shown.raise_by = "keep the anchor log on another host, and name that copy with --anchors";
        }
    }

    fn gist(record: &Record<'_>) -> Gist {
        let event = record.node.at("event").unwrap_or(&record.node);
        Gist {
            tool: event.string_at("tool.qualified").or_else(|| event.string_at("tool.name")).map(Into::into),
            outcome: event.string_at("action.outcome").and_then(|word| word.parse().ok()),
            paths: ["event.timestamp_utc", "event.session_id", "event.tool.arguments"],
            kind: "event.action.type",
        }
    }

    fn rehashed(&self, records: &[Record<'_>]) -> Result<Vec<String>, Unfit> {
        let (mut previous, mut lines) = (genesis(), Vec::new());
        for event in records.iter().filter_map(|record| record.node.at("event")) {
            let event = canonical(event, Form::Python, &[])?;
            let (seq, hash) = (lines.len() + 1, record_hash(Some(previous), &event));
            let trail = format!(r#"{{"v":1,"seq":{seq},"prev_sha256":"{previous}","record_sha256":"{hash}"}}"#);
            lines.push(format!(r#"{{"trail":{trail},"event":{}}}"#, String::from_utf8_lossy(&event)));
            previous = hash;
        }
        Ok(lines)
    }
}
