//! Checks a set-up, and says how to mend what is wrong. It changes nothing.

use std::path::Path;

use serde::Serialize;

use crate::entry::{Line, Mode, Timestamp};
use crate::hook::{Host, Installed};
use crate::key::protection;
use crate::ledger::{self, Position, Probe, Snapshot};
use crate::text::{count, size};
use crate::verify::{Kind, verify};
use crate::words::words;
use crate::{Breach, Error, Home, Policy};

words! {
    /// How a check came out.
    Level {
        /// Nothing to do.
        Ok = "ok",
        /// Calls are recorded, but something needs attention.
        Warn = "warn",
        /// Calls fail, or the record cannot be trusted.
        Fail = "fail",
    }
}

/// One check's result.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What was checked, such as `key`.
    pub name: &'static str,
    /// How it came out.
    pub level: Level,
    /// What was found and, unless all is well, how to mend it.
    pub message: String,
}

fn check(name: &'static str, level: Level, message: impl ToString) -> Check {
    Check { name, level, message: message.to_string() }
}

/// Checks the key, the ledger in `dir`, its known head, the policy, the exporter, any anchors and hooks, and the disk.
pub fn examine(dir: &Path, policy: Option<&Path>, home: &Home) -> Vec<Check> {
    let probe = ledger::probe(dir, home);
    let mut checks = match &probe {
        Ok(probe) => vec![key(probe, home), ledger(probe), known_head(probe, home)],
        Err(Error::NoLedger(dir)) => {
            vec![
                key_to_come(home),
                check("ledger", Level::Warn, format!("none at {} yet; the first call starts one", dir.display())),
            ]
        }
        Err(error @ (Error::Key(_) | Error::Breached { breach: Breach::KeyLost(_), .. })) => {
            vec![check("key", Level::Fail, error)]
        }
        Err(error) => vec![check("ledger", Level::Fail, error)],
    };
    let hooks = hooks(home);
    checks.push(match policy.map(|path| (path, Policy::load(path))) {
        None if !hooks.is_empty() => {
            check("policy", Level::Warn, "none is named here, and hooks are installed; `callseal install` starts one")
        }
        None => {
            check("policy", Level::Ok, "none is named, so only callseal's own files are guarded; try --policy coding")
        }
        Some((path, Ok(policy))) => check(
            "policy",
            Level::Ok,
            format!("{}: {}", path.display(), count(policy.rules().count() as u64, "rule", "rules")),
        ),
        Some((_, Err(error))) => {
            check("policy", Level::Fail, format!("every call is refused until this is mended: {error}"))
        }
    });
    // Read apart from the probe: an airgap case stays offline even when its key is missing.
    let mode =
        crate::read::Reader::open(dir, home).ok().map(|reader| reader.case().map_or(Mode::Airgap, |case| case.mode));
    checks.push(exporter(mode, home));
    checks.extend(anchors(dir, home).unwrap_or_else(|error| vec![check("anchors", Level::Warn, error)]));
    checks.extend(hooks);
    checks.extend(disk(dir, probe.ok().map(|probe| probe.snapshot)));
    checks
}

fn key_to_come(home: &Home) -> Check {
    match home.keys.try_out() {
        Ok((provider, None)) => check("key", Level::Ok, format!("a new ledger gets {}", protection(&provider))),
        Ok((provider, Some(why))) => {
            check("key", Level::Warn, format!("a new ledger gets a {provider} key, because {why}"))
        }
        Err(error) => check("key", Level::Fail, format!("no ledger can be started: {error}")),
    }
}

fn key(probe: &Probe, home: &Home) -> Check {
    use std::os::unix::fs::PermissionsExt;

    let key = &probe.end.context.key;
    let is_open = |file: &std::path::PathBuf| {
        file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o077 != 0)
    };
    match home.keys.stored(key.id).map(|(_, file)| file).into_iter().chain(home.key_places()).find(is_open) {
        Some(file) => check(
            "key",
            Level::Warn,
            format!("other users may read it: run `chmod 600 {}`, then `callseal key rotate`", file.display()),
        ),
        None => check("key", Level::Ok, format!("{} is {}", key.id, protection(&key.provider))),
    }
}

fn ledger(probe: &Probe) -> Check {
    let state = format!("{} ends at entry {}", probe.snapshot.dir.display(), probe.end.tip.seq);
    if let Err(closed) = probe.end.context.refuse_if_closed() {
        return check("ledger", Level::Warn, format!("{state}; {closed}"));
    }
    match probe.end.torn_at {
        Some(_) => check("ledger", Level::Warn, format!("{state} and a torn write, which the next call sets aside")),
        None => {
            check("ledger", Level::Ok, format!("{state}, and can be written to; `callseal verify` checks all of it"))
        }
    }
}

fn known_head(probe: &Probe, home: &Home) -> Check {
    let blind = "so a cut tail would not show";
    let (level, message) = match (probe.head.known(), home.folder("heads")) {
        (Some(head), _) if head.seq == probe.end.tip.seq => (Level::Ok, "it names the last entry".to_owned()),
        (_, None) => (Level::Warn, format!("there is nowhere to keep one, {blind}; set CALLSEAL_HOME")),
        (head, Some(folder)) => {
            let state = head.map_or("there is none".to_owned(), |head| format!("it lags at entry {}", head.seq));
            (
                Level::Warn,
                format!("{state}, {blind}. The next call mends that, if {} can be written to", folder.display()),
            )
        }
    };
    check("known head", level, message)
}

fn exporter(mode: Option<Mode>, home: &Home) -> Check {
    let (level, message) = match home.endpoint() {
        None => (Level::Ok, crate::trace::Endpoint::UNNAMED.to_owned()),
        Some(_) if mode == Some(Mode::Airgap) => (Level::Ok, "off, because the case may make no connection".to_owned()),
        Some(endpoint) => match endpoint.and_then(|endpoint| endpoint.probe().map(|()| endpoint)) {
            Ok(endpoint) => (Level::Ok, format!("{} takes spans", endpoint.shown())),
            Err(problem) => (
                Level::Warn,
                format!("{problem}. Mend its address or keys, then send what it missed with `callseal trace push`"),
            ),
        },
    };
    check("exporter", level, message)
}

/// Silent with no places. With any it reads the whole ledger, as only that can show a contradiction.
fn anchors(dir: &Path, home: &Home) -> Result<Vec<Check>, Error> {
    let places = home.places()?;
    if places.is_empty() {
        return Ok(Vec::new());
    }
    let report = verify(dir, home)?;
    let found =
        report.findings.iter().filter(|finding| finding.line.is_none()).filter_map(|finding| match finding.kind {
            Kind::Rewritten | Kind::Truncated => Some(check(
                "anchors",
                Level::Fail,
                format!("{}. Keep the ledger as it is, and run `callseal verify`", finding.message),
            )),
            Kind::AnchorMissing | Kind::BadAnchor | Kind::WitnessDown | Kind::NotAnchored => {
                Some(check("anchors", Level::Warn, &finding.message))
            }
            _ => None,
        });
    let store = crate::anchor::Store::of(&report.path);
    let refused = places.sinks.iter().filter_map(|sink| {
        Some(format!(
            "{} did not take the last anchor: {}. Mend it, and run `callseal anchor`",
            sink.name(),
            store.progress(&sink.name()).error?
        ))
    });
    let mut checks: Vec<_> = found.chain(refused.map(|message| check("anchors", Level::Warn, message))).collect();
    if checks.is_empty() {
        checks.extend(report.anchors.iter().map(|place| {
            check(
                "anchors",
                Level::Ok,
                format!("{} covers {} of {} entries", place.place, place.through, report.entries),
            )
        }));
    }
    Ok(checks)
}

/// One check for each agent's settings file that starts callseal.
fn hooks(home: &Home) -> Vec<Check> {
    let judge = |installed: Installed| {
        let place = format!("{} in {}", installed.host, installed.file.display());
        let again = installed.scope.command("install", installed.host);
        let (level, state) = match installed.last_recorded(home) {
            _ if let Some(problem) = installed.problem.clone() => (Level::Fail, problem),
            _ if !installed.program().is_file() => {
                (Level::Fail, format!("{} is gone; run `callseal {again}`", installed.program().display()))
            }
            Ok(Some(time)) => (Level::Ok, format!("last recorded {time}")),
            Ok(None) | Err(Error::NoLedger(_)) => {
                (Level::Warn, format!("nothing recorded yet. {}", installed.host.next_step()))
            }
            Err(error) => (Level::Fail, error.to_string()),
        };
        check("hooks", level, format!("{place}: {state}"))
    };
    Host::ALL.into_iter().flat_map(Installed::find).map(judge).collect()
}

fn disk(dir: &Path, snapshot: Option<Snapshot>) -> Option<Check> {
    let free = ledger::free_bytes(&std::path::absolute(dir).ok()?)?;
    let growth = snapshot.and_then(|snapshot| daily_growth(&snapshot));
    let days = growth.map_or(u64::MAX, |growth| free / growth.max(1));
    let outlook = match growth {
        Some(growth) if days < 3650 => {
            format!(", which lasts {} at {} a day", count(days, "day", "days"), size(growth))
        }
        Some(growth) => format!(", and the ledger grows by {} a day", size(growth)),
        None => String::new(),
    };
    let level = match (free, days) {
        (..1_000_000, _) | (_, 0) => Level::Fail,
        (..100_000_000, _) | (_, ..30) => Level::Warn,
        _ => Level::Ok,
    };
    let step = if level == Level::Ok {
        ""
    } else {
        ". Calls stop when it is full: free some space, or move the ledger's folder"
    };
    Some(check("disk", level, format!("{} free{outlook}{step}", size(free))))
}

/// Bytes a day, over the newest segments that span a day. A younger ledger counts as a day old, so that a
/// burst is not taken for a trend.
fn daily_growth(snapshot: &Snapshot) -> Option<u64> {
    let (mut bytes, mut days) = (0, 0.0);
    for segment in (0..snapshot.segments()).rev() {
        bytes += snapshot.path(segment).metadata().ok()?.len();
        if let Some(Ok(first)) =
            snapshot.lines(Position { segment, offset: 0 }).next().ok()?.map(|(_, line)| Line::read(line))
        {
            days = (Timestamp::now().0 - first.prefix.timestamp_utc.0).as_seconds_f64() / 86_400.0;
        }
        if days >= 1.0 {
            break;
        }
    }
    Some((bytes as f64 / days.max(1.0)) as u64)
}
