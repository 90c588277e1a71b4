//! From an entry to its page in a tracing dashboard. The ledger stores ids, never links.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;

use crate::entry::Prefix;
use crate::environment::variable;
use crate::toml_file;
use crate::words::words;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

words! {
    /// The dashboards whose links callseal knows.
    Dashboard {
        /// Needs `project`.
        Langfuse = "langfuse",
        /// Arize Phoenix.
        Phoenix = "phoenix",
        /// Jaeger.
        Jaeger = "jaeger",
        /// Grafana with Tempo. Needs `datasource`.
        Grafana = "grafana",
    }
}

/// The `[trace]` table of the settings.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TraceSettings {
    #[serde(deserialize_with = "toml_file::word")]
    pub dashboard: Option<Dashboard>,
    pub url: Option<String>,
    pub project: Option<String>,
    pub datasource: Option<String>,
    pub link: Option<String>,
    pub content: bool,
}

impl TraceSettings {
    pub fn apply_env(&mut self) {
        self.link = variable("CALLSEAL_TRACE_LINK").or(self.link.take());
        if let Some(project) =
            variable("LANGFUSE_PROJECT_ID").filter(|_| matches!(self.dashboard, None | Some(Dashboard::Langfuse)))
        {
            (self.dashboard, self.project) = (Some(Dashboard::Langfuse), Some(project));
            self.url.get_or_insert_with(langfuse_url);
        }
    }

    /// What a named dashboard still needs.
    fn lacks(&self) -> Option<&'static str> {
        match self.dashboard? {
            _ if self.url.is_none() => Some("url"),
            Dashboard::Langfuse if self.project.is_none() => Some("project"),
            Dashboard::Grafana if self.datasource.is_none() => Some("datasource"),
            _ => None,
        }
    }

    pub fn link_to(&self, entry: &Prefix) -> Result<Option<String>, crate::Error> {
        match self.lacks().filter(|_| self.link.is_none()) {
            Some(setting) => Err(crate::Error::Usage(format!(
                "for a link, this dashboard needs `{setting}` under [trace] in the settings"
            ))),
            None => Ok(self.build_link(entry)),
        }
    }

    fn build_link(&self, entry: &Prefix) -> Option<String> {
        let (trace, span) = (entry.trace_id?.to_string(), entry.span_id?.to_string());
        let encoded = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        if let Some(template) = &self.link {
            return Some(
                template
                    .replace("{trace_id}", &trace)
                    .replace("{span_id}", &span)
                    .replace("{session_id}", &encoded(&entry.session_id)),
            );
        }
        let base = self.url.as_ref()?.trim_end_matches('/');
        Some(match self.dashboard? {
            Dashboard::Langfuse => format!("{base}/project/{}/traces/{trace}", encoded(self.project.as_ref()?)),
            Dashboard::Phoenix => format!("{base}/redirects/traces/{trace}"),
            Dashboard::Jaeger => format!("{base}/trace/{trace}"),
            Dashboard::Grafana => {
                let hours_off = |hours: i64| (entry.timestamp_utc.0.timestamp_millis() + hours * 3_600_000).to_string();
                let panes = json!({"a": {
                    "datasource": self.datasource.as_ref()?,
                    "queries": [{"refId": "A", "queryType": "traceql", "query": trace}],
                    "range": {"from": hours_off(-1), "to": hours_off(1)},
                }});
                format!("{base}/explore?schemaVersion=1&panes={}", encoded(&panes.to_string()))
            }
        })
    }
}

pub(super) fn langfuse_url() -> String {
    variable("LANGFUSE_BASE_URL")
        .or_else(|| variable("LANGFUSE_HOST"))
        .unwrap_or_else(|| "https://cloud.langfuse.com".into())
}
