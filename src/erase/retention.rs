//! The `retention_days` setting. There is no daemon, so whoever writes to a ledger sees to it.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{Plan, Selection};
use crate::entry::Ranges;
use crate::{Error, Home, disk};

impl Home {
    /// How long bodies are kept, if the settings say.
    pub(crate) fn retention(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.settings.retention_days? * 86_400.0).ok()
    }

    /// How often that is seen to: each day, or more often for a short time.
    pub(crate) fn retention_interval(&self) -> Option<Duration> {
        Some((self.retention()? / 10).clamp(Duration::from_secs(1), Duration::from_secs(86_400)))
    }
}

/// Whether it is time for [`apply_retention`]. Once it has said so, it says no until the next time.
pub fn retention_is_due(dir: &Path, home: &Home) -> bool {
    home.retention_interval().is_some_and(|interval| {
        let stamp = dir.join(".retention");
        let is_fresh = stamp
            .metadata()
            .and_then(|stamp| stamp.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age < interval));
        !is_fresh && disk::private().open(&stamp).and_then(|stamp| stamp.set_modified(SystemTime::now())).is_ok()
    })
}

/// What the `retention_days` setting calls for, and the reason to record.
pub fn retention_plan(dir: &Path, home: &Home) -> Result<(Plan, String), Error> {
    let (Some(days), Some(age)) = (home.settings.retention_days, home.retention()) else {
        return Err(Error::Usage("the settings have no `retention_days`; set it, or use --older-than".into()));
    };
    let limit = SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH).max(SystemTime::UNIX_EPOCH);
    Ok((Plan::new(dir, home, &Selection::Before(limit.into()))?, format!("retention: older than {days} days")))
}

/// Erases the bodies that are older than the settings allow. Returns the `erasure` entries.
pub fn apply_retention(dir: &Path, home: &Home) -> Result<Ranges, Error> {
    let (plan, reason) = retention_plan(dir, home)?;
    if plan.is_empty() { Ok(Ranges::default()) } else { plan.carry_out(&reason, || {}) }
}
