//! Removes bodies for good, and leaves the chain, its anchors and its proofs as they were.
//!
//! ```no_run
//! use callseal::erase::{Plan, Selection};
//!
//! let plan = Plan::new("/data/ledger", &callseal::Home::from_env()?, &Selection::Session("chat-204".into()))?;
//! println!("{} bodies", plan.entries.count());
//! plan.carry_out("the customer asked", || {})?;
//! # Ok::<(), callseal::Error>(())
//! ```

mod retention;

use std::collections::BTreeSet;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
pub use retention::{apply_retention, retention_is_due, retention_plan};

use crate::entry::{EventType, Ranges};
use crate::error::During;
use crate::ledger::{Snapshot, strip_segment, take_erasers_turn, torn_name, torn_seq};
use crate::read::{Entry, Integrity, Reader, Text};
use crate::{Error, Home, disk};

/// Whose bodies to erase.
#[derive(Debug, Clone)]
pub enum Selection {
    /// These entries, and the results of the calls among them.
    Entries(Ranges),
    /// This session's calls, results and notes.
    Session(String),
    /// The calls and results from before this time.
    Before(DateTime<Utc>),
    /// Every entry whose body holds this.
    Holding(Text),
}

/// What an erasure would do. Making one changes nothing.
#[derive(Debug)]
pub struct Plan {
    /// The entries that would lose their bodies now.
    pub entries: Ranges,
    /// The size of those bodies.
    pub bytes: u64,
    /// How many files of torn bytes would go. They can hold any part of any call.
    pub torn_files: u64,
    /// Entries that an interrupted erasure names, and that still have their bodies.
    pub pending: Ranges,
    /// Calls among `entries` that have no result yet. One that comes later is recorded whole.
    pub open_calls: Ranges,
    /// What was asked for and cannot be erased, each with why.
    pub out_of_reach: Vec<String>,
    segments: BTreeSet<usize>,
    /// If torn bytes are to go too: the entry after which a writer will move them to a file.
    torn_after: Option<u64>,
    dir: PathBuf,
    ledger_id: uuid::Uuid,
    home: Home,
    text: Option<Text>,
}

impl Plan {
    /// Reads the whole ledger in `dir`.
    pub fn new(dir: impl AsRef<Path>, home: &Home, selection: &Selection) -> Result<Self, Error> {
        let reader = Reader::open(dir, home)?;
        let text = if let Selection::Holding(text) = selection { Some(text.clone()) } else { None };
        let (dir, ledger_id, erased) = (reader.dir().to_owned(), reader.case()?.ledger_id, reader.erased());
        let (entries, pending, open_calls) = Default::default();
        let mut plan = Self {
            entries,
            bytes: 0,
            torn_files: 0,
            pending,
            open_calls,
            torn_after: None,
            out_of_reach: Vec::new(),
            segments: BTreeSet::new(),
            dir,
            ledger_id,
            home: home.clone(),
            text: text.clone(),
        };
        let ([mut in_names, mut of_evidence, mut unsound], mut open_calls, mut torn) =
            (<[Ranges; 3]>::default(), BTreeSet::new(), Vec::new());
        let (mut has_damage, mut has_match) = (false, false);
        let takes_results = matches!(selection, Selection::Entries(_));
        let examine =
            |entry: &Entry| (selection.holds(entry), text.as_ref().is_some_and(|text| text.is_in_names(entry)));
        reader.each_entry(examine, |position, entry, (is_named, is_in_names)| {
            let (seq, event_type) = (entry.prefix.seq, entry.prefix.event_type);
            let ends_chosen = entry.prefix.call_seq.is_some_and(|call| open_calls.remove(&call));
            let is_chosen = is_named || (takes_results && ends_chosen);
            open_calls.extend((is_named && entry.awaits_result()).then_some(seq));
            has_match |= is_named;
            has_damage |= entry.is_damaged();
            is_in_names.then(|| in_names.add(seq));
            match entry.body.as_ref() {
                _ if is_chosen && entry.integrity != Integrity::Sound => return unsound.add(seq),
                None => return,
                Some(_) if erased.contains(seq) => plan.pending.add(seq),
                Some(_)
                    if event_type == EventType::Recovery
                        && !is_chosen
                        && !matches!(selection, Selection::Before(_)) =>
                {
                    return torn.extend((entry.integrity == Integrity::Sound).then_some((seq, position.segment)));
                }
                Some(_) if !is_chosen => return,
                Some(_) if event_type == EventType::Evidence => return of_evidence.add(seq),
                Some(body) => {
                    plan.entries.add(seq);
                    plan.bytes += body.as_str().len() as u64;
                    plan.torn_files += u64::from(event_type == EventType::Recovery);
                }
            }
            plan.segments.insert(position.segment);
        })?;

        if let Selection::Session(session) = selection
            && !has_match
            && !has_damage
        {
            return Err(Error::Usage(format!(
                "the ledger has no session `{session}`; `callseal log --json` shows the ids"
            )));
        }
        open_calls.into_iter().filter(|seq| plan.entries.contains(*seq)).for_each(|seq| plan.open_calls.add(seq));
        if let Some((_, tail)) = reader.torn_tail()?.filter(|_| !matches!(selection, Selection::Before(_)))
            && (!plan.entries.is_empty() || text.as_ref().is_some_and(|text| text.is_in_bytes(&tail)))
        {
            (plan.torn_after, plan.torn_files) = (Some(reader.end()?), plan.torn_files + 1);
        }
        for (seq, segment) in torn {
            if !plan.entries.is_empty()
                || text.as_ref().is_some_and(|text| is_in_file(text, &plan.dir.join(torn_name(seq))))
            {
                plan.entries.add(seq);
                plan.segments.insert(segment);
                plan.torn_files += 1;
            }
        }
        let reasons = [
            (in_names, "hold the text in a name, such as the tool's or the session's, which can never be erased"),
            (of_evidence, "describe registered evidence, which the case needs"),
            (unsound, "are damaged or cannot be checked, and erasing them would hide that; run `callseal verify`"),
        ];
        plan.out_of_reach.extend(
            reasons
                .into_iter()
                .filter(|(entries, _)| !entries.is_empty())
                .map(|(entries, why)| format!("Some entries {why}: {entries}")),
        );
        plan.out_of_reach.extend(
            (has_damage && text.is_some())
                .then(|| "The ledger has damaged lines, which were not searched; run `callseal verify`".into()),
        );
        let traces = match selection {
            Selection::Session(session) => Some(Text::new(session)?),
            Selection::Before(_) => Some(Text::new("\"body\":")?),
            _ => text,
        };
        plan.out_of_reach.extend(traces.iter().flat_map(|text| set_aside_holding(text, &plan.dir)));
        Ok(plan)
    }

    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty() && self.torn_after.is_none()
    }

    /// Records the erasure with `reason`, and then removes the bodies. Returns the `erasure` entries.
    ///
    /// Writers carry on meanwhile. `waiting` is called if a reader holds it up. If it is interrupted, the next erasure finishes it.
    pub fn carry_out(mut self, reason: &str, waiting: impl Fn()) -> Result<Ranges, Error> {
        if reason.trim().is_empty() || self.text.as_ref().is_some_and(|text| text.is_in_bytes(reason.as_bytes())) {
            return Err(Error::Usage(
                "the reason is empty, or holds the very text that is to be erased; give another".into(),
            ));
        }
        let recorder = self.home.clone().recorder().existing().no_retention().open(&self.dir)?;
        let _turn = take_erasers_turn(&self.dir)?;
        if recorder.case().ledger_id != self.ledger_id {
            return Err(Error::Usage(
                "the ledger was replaced meanwhile, so nothing was erased; run this again".into(),
            ));
        }
        self.add_recovered()?;
        let recorded = recorder.record_erasure(&self.entries, reason)?;
        self.segments.last().map(|&last| recorder.close_segment(last)).transpose()?;
        let erased = Ranges::from([self.entries.runs(), self.pending.runs()].concat());
        // Before their entries' bodies, which are what shows an erasure as unfinished.
        for item in std::fs::read_dir(&self.dir).during("list", &self.dir)?.flatten() {
            if item.file_name().to_str().and_then(torn_seq).is_some_and(|seq| erased.contains(seq)) {
                disk::remove(&item.path())?;
            }
        }
        // A reader who has only the public key believes an erasure once a checkpoint covers it.
        if crate::anchor::Store::of(&self.dir).checkpoint().is_some() {
            let _ = crate::anchor::checkpoint(&self.dir, &self.home);
        }
        for (done, &segment) in self.segments.iter().enumerate() {
            strip_segment(&self.dir, segment, &erased, &waiting)?;
            self.home.report_progress(done as u64 + 1, self.segments.len() as u64);
        }
        Ok(recorded)
    }

    /// Opening the ledger has moved a torn write to a file, which an entry now stands for.
    fn add_recovered(&mut self) -> Result<(), Error> {
        let Some(end) = self.torn_after else { return Ok(()) };
        let snapshot = Snapshot::at(&self.dir)?;
        let (position, line) = snapshot.line(end + 1)?;
        if line.prefix.event_type == EventType::Recovery {
            self.entries.add(end + 1);
            self.segments.insert(position.segment);
        }
        Ok(())
    }
}

impl Selection {
    fn holds(&self, entry: &Entry) -> bool {
        use EventType::{Note, Recovery, ToolCall, ToolResult};
        let prefix = &entry.prefix;
        match self {
            Self::Entries(entries) => entries.contains(prefix.seq),
            Self::Session(session) => {
                prefix.session_id == *session && matches!(prefix.event_type, ToolCall | ToolResult | Note)
            }
            Self::Before(time) => {
                prefix.seq > 0
                    && prefix.timestamp_utc.0 < *time
                    && matches!(prefix.event_type, ToolCall | ToolResult | Recovery)
            }
            Self::Holding(text) => entry.body.as_ref().is_some_and(|body| text.is_in_body(body)),
        }
    }
}

fn is_in_file(text: &Text, path: &Path) -> bool {
    std::fs::File::open(path).is_ok_and(|file| {
        std::io::BufReader::new(file).split(b'\n').map_while(Result::ok).any(|line| text.is_in_bytes(&line))
    })
}

/// Ledgers that `init --replace` set aside are evidence of what went wrong, and are never written to.
fn set_aside_holding(text: &Text, dir: &Path) -> Vec<String> {
    let list = |dir: &Path| std::fs::read_dir(dir).into_iter().flatten().flatten().map(|item| item.path());
    let holding = list(dir)
        .filter(|folder| crate::ledger::is_set_aside(folder) && list(folder).any(|file| is_in_file(text, &file)));
    holding
        .map(|folder| {
            format!(
                "The ledger set aside in {} may hold it too, and is never written to; delete that folder once it is not needed as evidence",
                folder.display()
            )
        })
        .collect()
}
