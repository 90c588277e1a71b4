//! Goes through a ledger's lines in order, and judges each against its key, the chain and the head.

use std::path::Path;
use std::sync::Arc;

use uuid::Uuid;

use super::anchors::{self, Growth};
use super::bodies::Bodies;
use super::chain::Chain;
use super::fetched::Fetched;
use super::findings::{Findings, Kind, Spot};
use super::report::Report;
use super::tally::Tally;
use crate::entry::{Flaw, Hex, KeyId, Line, Prefix};
use crate::key::{KeyError, Keyring, LedgerKey, VerifierKey, rotated_key};
use crate::ledger::{BadRun, Case, HeadStatus, Position, Snapshot};
use crate::read::manifest::is_bundle;

/// All that can be learnt from one line alone, so that lines can be examined in parallel.
pub(super) struct Examined {
    read: Result<Line, Flaw>,
    body: Option<Flaw>,
}

impl Examined {
    pub fn line(bytes: &[u8]) -> Self {
        let read = Line::read(bytes);
        Self { body: read.as_ref().ok().and_then(|line| line.body(bytes).err().filter(|_| line.has_body())), read }
    }
}

/// Lines that are not sound, until it is clear whether a crash or a hand left them.
struct Suspect {
    run: BadRun,
    first: Spot,
    last: Spot,
    why: String,
    ends_mid_line: bool,
}

pub(super) struct Walk<'a> {
    snapshot: &'a Snapshot,
    keys: &'a Keyring,
    head: &'a HeadStatus,
    findings: Findings<'a>,
    chain: Chain,
    growth: Growth,
    bodies: Bodies,
    tally: Tally,
    spot: Spot,
    suspect: Option<Suspect>,
    /// The ledger id as the first line gives it, whether or not that line is sound.
    claimed_id: Option<Uuid>,
    key: Option<Arc<LedgerKey>>,
    key_sought: Option<KeyId>,
    key_error: Option<(KeyError, Spot)>,
    /// The key that the sound entries so far say is in force, and its public key.
    in_force: Option<(KeyId, Hex<32>)>,
}

impl<'a> Walk<'a> {
    pub fn new(snapshot: &'a Snapshot, keys: &'a Keyring, head: &'a HeadStatus, growth: Growth) -> Self {
        Self {
            snapshot,
            keys,
            head,
            findings: Findings::new(snapshot),
            chain: Chain::default(),
            growth,
            bodies: Bodies::default(),
            tally: Tally::default(),
            spot: Spot::default(),
            suspect: None,
            claimed_id: None,
            key: None,
            key_sought: None,
            key_error: None,
            in_force: None,
        }
    }

    pub fn step(&mut self, position: Position, bytes: &[u8], examined: &Examined) {
        self.spot = self.spot.next_in(position.segment);
        if let Ok(line) = &examined.read {
            self.choose_key(line);
        }
        let judged = self.judge(examined);
        let mac = self.key.as_ref().map(|key| &key.mac);
        if let (Some(suspect), Ok(line)) = (&mut self.suspect, &judged) {
            // A whole line behind a hole may belong to the same torn commit.
            suspect.run.add(bytes, Ok(line), mac);
            if suspect.run.is_torn() && !self.chain.continues_with(line) {
                suspect.last = self.spot;
                return;
            }
        }
        match judged {
            Ok(line) => self.accept(line),
            Err(why) => {
                let last_seq = self.chain.furthest.seq;
                let past_head = self.head.known().map(|head| head.seq <= last_seq);
                let suspect = self.suspect.get_or_insert_with(|| Suspect {
                    run: BadRun::new(self.snapshot, position, last_seq, past_head),
                    first: self.spot,
                    last: self.spot,
                    why,
                    ends_mid_line: false,
                });
                suspect.run.add(bytes, examined.read.as_ref(), mac);
                suspect.last = self.spot;
                suspect.ends_mid_line = Line::is_cut_short(bytes);
            }
        }
    }

    fn judge<'e>(&self, examined: &'e Examined) -> Result<&'e Line, String> {
        let line = examined.read.as_ref().map_err(Flaw::to_string)?;
        if self.key.as_ref().is_some_and(|key| !line.is_sealed_by(&key.mac)) {
            return Err("its MAC does not match".into());
        }
        examined.body.as_ref().map_or(Ok(line), |flaw| Err(flaw.to_string()))
    }

    /// A line may name its own key only where no sound entry before it settles the matter.
    fn choose_key(&mut self, line: &Line) {
        let key_id = line.prefix.key_id;
        self.claimed_id = self.claimed_id.or(line.prefix.ledger_id);
        if self.key_sought == Some(key_id) || (self.key.is_some() && self.suspect.is_none()) {
            return;
        }
        self.key_sought = Some(key_id);
        // The head's word for the ledger id helps where the first line is the damaged one.
        for ledger_id in [self.claimed_id, self.head.known().map(|head| head.ledger_id)].into_iter().flatten() {
            match self.keys.find(ledger_id, key_id) {
                Ok(key) => return self.key = Some(key),
                Err(error) if self.key.is_none() => self.key_error = Some((error, self.spot)),
                Err(_) => {}
            }
        }
    }

    fn accept(&mut self, line: &Line) {
        let (prefix, spot, linked) = (&line.prefix, self.spot, self.chain.continues_with(line));
        if let Some(suspect) = self.suspect.take() {
            self.report_damage(&suspect, if linked { Kind::Inserted } else { Kind::Edited });
        } else if !linked {
            let both_checked = self.key.is_some() && self.tally.mac_through == self.chain.last.seq;
            self.chain.report_break(line, spot, both_checked, &mut self.findings);
        }
        self.chain.move_to(line, spot);
        self.growth.add(line);
        if self.key.is_some() {
            self.tally.mac_through = self.tally.mac_through.max(prefix.seq);
        }
        if spot.line == 1 {
            self.tally.case = Case::of(prefix);
        }
        self.tally.count(prefix, spot, &mut self.findings);
        self.bodies.count(prefix, spot, !line.has_body());
        let mac_checked = self.key.is_some();
        self.follow_key(prefix, linked);

        let Some(head) = self.head.known() else { return };
        if prefix.ledger_id.is_some_and(|id| id != head.ledger_id) && mac_checked {
            let message =
                format!("ledger {} was at this path, with {} entries; this is another", head.ledger_id, head.seq);
            self.findings.add(Kind::Rewritten, Some(spot), message);
            self.head = &HeadStatus::Missing;
        } else if prefix.seq == head.seq && line.hash != head.entry_hash {
            let message = format!(
                "entry {} is not the one that the known head names: it, or history before it, was replaced",
                head.seq
            );
            self.findings.add(Kind::Rewritten, Some(spot), message);
        } else if prefix.seq == head.seq && prefix.next_key_id == Some(head.key_id) {
            // Right after a rotation, the head is all that the new key has sealed.
            self.tally.mac_through = head.seq;
        }
    }

    /// Holds each entry to the key in force, and each rotation to the old key's signature.
    fn follow_key(&mut self, prefix: &Prefix, linked: bool) {
        // Past a break in the chain, a rotation may be among what was lost.
        if let Some((key_id, public_key)) = self.in_force.take().filter(|_| linked) {
            let is_unsigned = prefix.next_key_id.is_some()
                && self.claimed_id.and_then(|id| rotated_key(id, &public_key, prefix)).is_none();
            if prefix.key_id != key_id {
                self.findings.add(
                    Kind::Edited,
                    Some(self.spot),
                    format!("it names key {}, but key {key_id} is in force", prefix.key_id),
                );
            } else if is_unsigned {
                self.findings.add(Kind::Edited, Some(self.spot), "the key in force did not sign this rotation".into());
            } else {
                self.in_force = Some((key_id, public_key));
            }
        }
        if prefix.public_key.is_some() && prefix.next_key_id.is_none() && prefix.seq != 1 {
            self.findings.add(Kind::Edited, Some(self.spot), "it brings in a public key, and is no rotation".into());
        } else if let Some(public_key) = prefix.public_key {
            self.in_force = Some((prefix.key_after(), public_key));
        }
        if prefix.next_key_id.is_some() {
            (self.key, self.key_sought) = (None, None);
            // An error about the old key matters only until a later key vouches for its entries.
            self.key_error = self.key_error.take().filter(|_| self.tally.mac_through < prefix.seq);
        }
    }

    fn report_damage(&mut self, suspect: &Suspect, kind: Kind) {
        let verb = if kind == Kind::Inserted { "does not belong here" } else { "was changed" };
        let more = match suspect.last.line - suspect.first.line {
            0 => String::new(),
            _ => format!("; the damage runs to line {}", suspect.last.line),
        };
        self.findings.add(kind, Some(suspect.first), format!("this line {verb}: {}{more}", suspect.why));
    }

    pub fn report(mut self, fetched: Fetched, vkey: Option<&VerifierKey>) -> Report {
        self.judge_end();
        let is_altered = self
            .findings
            .listed
            .iter()
            .any(|finding| matches!(finding.kind, Kind::Edited | Kind::Inserted | Kind::Deleted | Kind::Reordered));
        // A damaged last line still counts as there: it was changed, not deleted.
        let end = self.chain.furthest.seq.max(if is_altered { self.spot.line } else { 0 });
        if self.snapshot.declared.is_some_and(|copy| copy.is_mirror) {
            let covered = fetched.local.as_ref().map_or(0, |checkpoint| checkpoint.size);
            super::mirror::check(&self.snapshot.dir, covered, end, &mut self.findings);
        }
        let judged = anchors::judge(fetched, &self.growth, end, vkey, is_altered, &mut self.findings);
        if let HeadStatus::Unchecked(stored, error) = self.head
            && stored.head.seq > self.chain.furthest.seq
            && self.tally.mac_through > 0
        {
            let message = format!(
                "the known head names entry {}, past the end, and could not be checked: {error}",
                stored.head.seq
            );
            self.findings.add(Kind::MissingKey, None, message);
        }
        let unchecked_tail = self.tally.mac_through < self.chain.furthest.seq;
        if let Some((error, spot)) = self.key_error.take().filter(|_| unchecked_tail && !judged.vouches()) {
            let kind = if matches!(error, KeyError::Wrong { .. }) { Kind::WrongKey } else { Kind::MissingKey };
            let why = match self.snapshot.declared {
                Some(copy) if copy.is_mirror => "this is a mirror; pass --vkey, or use its collector's home".into(),
                Some(_) if vkey.is_none() => {
                    "this is a bundle; pass --vkey, with the key that its sender told you".into()
                }
                _ => error.to_string(),
            };
            self.findings.add(kind, Some(spot), format!("MACs could not be checked: {why}"));
        }
        let is_bundle = is_bundle(&self.snapshot.dir)
            && self.head.known().is_none_or(|head| Path::new(&head.path) != self.snapshot.dir);
        if is_bundle {
            let last_key = self.growth.keys.last().map(|(_, key)| key);
            super::bundle::check(
                &self.snapshot.dir,
                last_key,
                self.chain.furthest,
                vkey.filter(|_| !is_altered).map(|_| judged.signed_through),
                &mut self.findings,
            );
        }
        let anchored = judged.supports.iter().map(|support| support.size).max().unwrap_or(0);
        let vouched = self.tally.mac_through.max(judged.signed_through).max(anchored);
        let may_be_withheld = self.snapshot.declared.is_some_and(|copy| copy.bodies_withheld);
        let (erased_bodies, withheld_bodies) = self.bodies.judge(vouched, may_be_withheld, &mut self.findings);
        let report = Report::new(
            self.snapshot,
            self.tally,
            self.chain.furthest,
            self.head.known(),
            self.findings,
            (&self.growth, judged),
        );
        Report {
            erased_bodies,
            withheld_bodies,
            format: if is_bundle { "callseal-bundle" } else { report.format },
            ..report
        }
    }

    fn judge_end(&mut self) {
        let (end, suspect) = (self.chain.furthest.seq, self.suspect.take());
        let cut_at = self.head.known().filter(|head| head.seq > end);
        match suspect {
            Some(Suspect { run: BadRun { unsupported: Some(detail), .. }, first, .. })
                if cut_at.is_none() || detail.starts_with("unknown") =>
            {
                let message =
                    format!("a newer callseal wrote this line ({detail}); upgrade callseal to check from here on");
                self.findings.add(Kind::Unsupported, Some(first), message);
            }
            Some(suspect) if suspect.run.is_torn() => {
                let message = format!(
                    "a write after entry {end} was cut short, as by a crash. The next writer sets it aside; a copy that ends here may be incomplete"
                );
                self.findings.add(Kind::Torn, Some(suspect.first), message);
            }
            Some(suspect) if cut_at.is_none() => {
                let is_extra = self.head.known().is_some_and(|head| head.seq == end);
                self.report_damage(&suspect, if is_extra { Kind::Inserted } else { Kind::Edited });
            }
            Some(suspect) if !(suspect.ends_mid_line && suspect.first.line == suspect.last.line) => {
                self.report_damage(&suspect, Kind::Edited)
            }
            _ => match cut_at {
                Some(head) => {
                    let spot = suspect.map_or(self.spot.next_in(self.spot.segment), |suspect| suspect.first);
                    let found =
                        if end == 0 { "no entry is left".to_owned() } else { format!("it ends at entry {end}") };
                    let message = format!(
                        "{found}, but entry {} was written: the ledger was cut, or this is an older copy",
                        head.seq
                    );
                    self.findings.add(Kind::Truncated, Some(spot), message);
                }
                None if end == 0 => {
                    let what = if self.snapshot.segments() == 0 { "there is no ledger" } else { "the ledger is empty" };
                    self.findings.add(
                        Kind::Empty,
                        None,
                        format!("{what} at {}; check the path", self.snapshot.dir.display()),
                    );
                }
                None => {}
            },
        }
    }
}
