//! The flags that narrow `log`, `report`, `view` and `export`.

use std::path::PathBuf;

use callseal::BoxError;
use callseal::entry::TraceId;
use callseal::read::{Filter, Row, Text};
use callseal::trace::TraceParent;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

#[derive(clap::Args)]
#[command(next_help_heading = "Only the calls")]
pub struct Filters {
    /// From this time on: 2h or 3d ago, 2027-01-31, or 2027-01-31T14:05; UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<DateTime<Utc>>,
    /// Before this time; a date alone includes that day
    #[arg(long, value_name = "TIME", value_parser = end_time)]
    until: Option<DateTime<Utc>>,
    /// In this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Made in this folder or under it
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Made in the current folder or under it
    #[arg(long, conflicts_with = "project")]
    here: bool,
    /// Of this tool; * and ? are wildcards
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// By this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// With one of these outcomes
    #[arg(long, value_name = "WORD", value_delimiter = ',', ignore_case = true, value_parser = Row::STATES)]
    outcome: Vec<String>,
    /// That this rule decided
    #[arg(long, value_name = "ID")]
    rule: Option<String>,
    /// In this trace, given by its id or a traceparent
    #[arg(long, value_name = "ID", value_parser = trace_id)]
    trace: Option<TraceId>,
    /// That hold this text, in any letter case
    #[arg(long, visible_alias = "grep", allow_hyphen_values = true)]
    text: Option<String>,
}

impl Filters {
    pub fn build(self) -> Result<Filter, BoxError> {
        let project = self.project.or(self.here.then(|| ".".into()));
        Ok(Filter {
            since: self.since,
            until: self.until,
            session: self.session,
            project: project
                .map(|folder| folder.canonicalize().or_else(|_| std::path::absolute(folder)))
                .transpose()?,
            tool: self.tool,
            agent: self.agent,
            outcomes: self.outcome.iter().map(|word| word.to_lowercase()).collect(),
            rule: self.rule,
            trace: self.trace,
            text: Vec::from_iter(self.text.as_deref().map(Text::new).transpose()?),
        })
    }
}

fn trace_id(typed: &str) -> Result<TraceId, String> {
    typed.parse().map(|parent: TraceParent| parent.trace_id).or_else(|_| typed.replace('-', "").parse())
}

pub fn time(typed: &str) -> Result<DateTime<Utc>, &'static str> {
    let (typed, written) = (typed.trim(), typed.trim().to_uppercase().replacen(' ', "T", 1));
    let ago = || {
        Utc::now().checked_sub_signed(
            chrono::TimeDelta::from_std(humantime::parse_duration(typed.trim_end_matches("ago").trim()).ok()?).ok()?,
        )
    };
    let zoned = || {
        written.parse().ok().or_else(|| DateTime::parse_from_str(&written, "%FT%R%#z").ok().map(|time| time.to_utc()))
    };
    let plain = || written.parse().or_else(|_| NaiveDateTime::parse_from_str(&written, "%FT%R")).ok();
    let day = || typed.parse::<NaiveDate>().ok().map(|day| day.and_time(NaiveTime::MIN));
    let found = ago().or_else(zoned).or_else(|| plain().or_else(day).map(|time| time.and_utc()));
    found.ok_or("give an age such as 2h or 3d, a date such as 2027-01-31, or a time such as 2027-01-31T14:05")
}

fn end_time(typed: &str) -> Result<DateTime<Utc>, &'static str> {
    let days = i64::from(typed.trim().parse::<NaiveDate>().is_ok());
    time(typed).map(|time| time.checked_add_signed(chrono::TimeDelta::days(days)).unwrap_or(time))
}
