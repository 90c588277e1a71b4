//! Other tools' logs, held to the same five claims. `docs/foreign.md` says what each can prove.

mod aat;
mod agentmetry;
mod claims;
mod detect;
mod record;
mod verdict;

pub(crate) use aat::keys::thumbprint;
#[cfg(feature = "cli")]
pub(crate) use detect::trail_of_part;
pub(crate) use detect::{Log, Style, logs_in, refuse_unknown, unknown_in};

use self::record::{Gist, Record};
use crate::entry::{Hash, Hex};
use crate::json::{Form, Unfit};
use crate::ledger::{Position, Snapshot, Tip, scan};
use crate::read::{Integrity, Row};
use crate::verify::{Findings, Kind, Options, Report, Severity, Spot, Status};
use crate::{Error, Home};

/// One log format. Its lines are examined in parallel, and then followed in order.
trait Format: Sync {
    /// All that can be learnt from one record alone.
    type Examined;
    type Chain: Default + Send;

    fn examine(&self, record: &Record<'_>) -> Result<Self::Examined, Unfit>;
    /// `None` stands for a line that could not be read, after which the next link says nothing new.
    fn follow(&self, chain: &mut Self::Chain, examined: Option<Self::Examined>, pass: &mut Pass<'_>);
    fn conclude(&self, chain: Self::Chain, pass: &mut Pass<'_>);
    fn gist(record: &Record<'_>) -> Gist;
    /// `lines` with their links made good again, as by someone who has what this reader has.
    fn rehashed(&self, lines: &[Record<'_>]) -> Result<Vec<String>, Unfit>;
}

/// What a pass over a log has established so far.
struct Pass<'a> {
    findings: Findings<'a>,
    spot: Spot,
    /// The last record, and how many there are.
    tip: Tip,
    /// What vouches for the current record.
    integrity: Integrity,
    /// Whether a link so far is broken or could not be checked. No later key vouches across that.
    has_hole: bool,
    /// Blank lines since the last record.
    blank_lines: u64,
    shown: claims::Shown,
    report: Report,
}

impl Pass<'_> {
    fn find(&mut self, kind: Kind, message: impl Into<String>) {
        let message = message.into();
        if kind.severity() == Severity::Damage {
            (self.integrity, self.has_hole) = (Integrity::Damaged(message.clone()), true);
        }
        self.findings.add(kind, Some(self.spot), message);
    }

    /// The reader's key holds for the record that comes next.
    fn vouch(&mut self) {
        self.integrity = Integrity::Sound;
        if !self.has_hole {
            self.shown.keyed_through = self.tip.seq + 1;
        }
    }

    fn advance(&mut self, hash: Hash) {
        self.tip = Tip { seq: self.tip.seq + 1, hash };
    }
}

type Visit<'a> = &'a mut (dyn FnMut(Row) + Send);

/// Runs `$work` with `$format` as the log's reader.
macro_rules! with_format {
    ($log:expr, $home:expr, $options:expr, $format:ident => $work:expr) => {
        match $log.style {
            Style::Aat => {
                let $format = aat::Aat::new($options)?;
                $work
            }
            Style::Agentmetry => {
                let $format = agentmetry::Agentmetry::new($log, $home)?;
                $work
            }
            Style::VerdictBlake3 | Style::VerdictSha256 => {
                let $format = verdict::Verdict::new($log.style, $options)?;
                $work
            }
        }
    };
}

impl Log {
    /// Checks every record. `visit` gets each as a row.
    pub fn verify(&self, home: &Home, options: &Options, visit: Option<Visit<'_>>) -> Result<Report, Error> {
        options.refuse_unused_keys(self.style.as_str())?;
        let names_places = home.places().is_ok_and(|places| !places.is_empty() && !places.from_settings);
        if options.max_unanchored.is_some() || (names_places && self.style != Style::Agentmetry) {
            let flag = if options.max_unanchored.is_some() { "--max-unanchored" } else { "--anchors" };
            return Err(Error::Usage(format!(
                "{flag} cannot be checked on a log of format {}; leave it out",
                self.style
            )));
        }
        let mut report =
            with_format!(self, home, options, format => self.pass(&format, &self.snapshot.reporting_to(home), visit)?);
        options.hold(&mut report);
        Ok(report)
    }

    #[cfg(feature = "cli")]
    pub fn rehashed(&self, lines: &[Vec<u8>], home: &Home, options: &Options) -> Result<Vec<Vec<u8>>, Error> {
        let texts: Vec<_> = lines.iter().map(|line| String::from_utf8_lossy(line)).collect();
        let records: Vec<_> = texts.iter().filter_map(|text| Record::parse(text.as_bytes(), text)).collect();
        let rehashed = with_format!(self, home, options, format => format.rehashed(&records));
        let lines = rehashed.map_err(|unfit| Error::Usage(format!("a record cannot be rehashed: {unfit}")))?;
        Ok(lines.into_iter().map(|line| format!("{line}\n").into_bytes()).collect())
    }

    fn pass<F: Format>(&self, format: &F, snapshot: &Snapshot, mut visit: Option<Visit<'_>>) -> Result<Report, Error> {
        let (report, unchecked) = (Report::blank(self.style.as_str(), &self.path), || {
            Integrity::Unchecked("no key vouches for this record".into())
        });
        let mut pass = Pass {
            findings: Findings::new(snapshot),
            spot: Spot::default(),
            tip: Tip::default(),
            integrity: unchecked(),
            has_hole: false,
            blank_lines: 0,
            shown: Default::default(),
            report,
        };
        let (mut chain, wants_rows) = (F::Chain::default(), visit.is_some());
        let examine = |bytes: &[u8]| {
            let text = simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
            if record::trimmed(&text).is_empty() {
                return None;
            }
            Some(Record::parse(bytes, &text).map(|record| {
                let gist = F::gist(&record);
                let counts = (gist.tool.is_some(), gist.is_denial());
                (Some(format.examine(&record)), counts, wants_rows.then(|| Box::new(gist.entry(&record))))
            }))
        };
        scan(snapshot, Position::default(), examine, |position, _, examined| {
            (pass.spot, pass.integrity) = (pass.spot.next_in(position.segment), unchecked());
            let Some(read) = examined.take() else { return pass.blank_lines += 1 };
            let (examined, (is_call, is_denial), entry) = read.unwrap_or_default();
            match &examined {
                None => pass.find(Kind::Edited, "this line is not one JSON object: it was changed, or cut short"),
                Some(Err(unfit @ Unfit::TooDeep)) => {
                    pass.find(Kind::Unsupported, format!("this record cannot be checked: {unfit}"))
                }
                Some(Err(unfit @ Unfit::Value(_))) => {
                    pass.find(Kind::Nonconforming, format!("this record has no hash: {unfit}"))
                }
                Some(Err(unfit)) => pass.find(Kind::Edited, format!("this line was changed: {unfit}")),
                Some(Ok(_)) => {}
            }
            pass.has_hole |= !matches!(examined, Some(Ok(_)));
            format.follow(&mut chain, examined.and_then(Result::ok), &mut pass);
            pass.blank_lines = 0;
            pass.report.calls += u64::from(is_call);
            pass.report.denied_calls += u64::from(is_denial);
            if let Some(visit) = &mut visit {
                let mut entry = entry.map_or_else(|| crate::read::Entry::damage(String::new()), |entry| *entry);
                (entry.prefix.seq, entry.hash, entry.integrity) =
                    (pass.spot.line, pass.tip.hash, pass.integrity.clone());
                visit(entry.into());
            }
        })?;
        format.conclude(chain, &mut pass);
        Ok(pass.into_report())
    }
}

impl Pass<'_> {
    fn status(&self) -> Status {
        match self.findings.listed.iter().map(|finding| finding.severity).max() {
            Some(Severity::Damage) => Status::Damaged,
            Some(Severity::Nonconforming) => Status::Nonconforming,
            Some(Severity::Unchecked) => Status::Unchecked,
            _ => Status::Intact,
        }
    }

    fn into_report(mut self) -> Report {
        if self.tip.seq == 0 && self.status() == Status::Intact {
            self.findings.note(Kind::Empty, "it holds no chained record".into());
        }
        if self.status() == Status::Intact && self.shown.is_bare() {
            self.findings.note(Kind::Unsigned, "nothing here is signed or anchored, so this proves little: anyone can edit such a chain and compute it again".into());
        }
        let (status, findings) = (self.status(), self.findings.into_sorted());
        let claims = self.shown.claims(&findings, self.tip.seq);
        let head = Some(self.tip).filter(|tip| tip.seq > 0);
        Report {
            ok: status == Status::Intact,
            status,
            entries: self.tip.seq,
            head,
            mac_through: self.shown.keyed_through,
            anchored_through: self.shown.anchored_through,
            findings,
            claims,
            ..self.report
        }
    }
}

fn sha256(parts: &[&[u8]]) -> Hash {
    use sha2::Digest;
    Hex(parts.iter().fold(sha2::Sha256::new(), |hasher, part| hasher.chain_update(part)).finalize().into())
}

fn canonical(node: &crate::json::Node<'_>, form: Form, without: &[&str]) -> Result<Vec<u8>, Unfit> {
    let mut out = Vec::with_capacity(2048);
    node.canonical(form, without, &mut out).map(|()| out)
}
