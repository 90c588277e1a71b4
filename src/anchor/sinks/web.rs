//! What the sinks that speak HTTP share: their options, and one exchange.

use std::collections::HashMap;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use ureq::http::{HeaderMap, Request};

use crate::BoxError;

pub(super) struct Web {
    agent: ureq::Agent,
    options: HashMap<String, String>,
}

pub(super) struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Web {
    /// Splits `kind+ADDRESS#name=value&…`. Only the options in `known`, and `ca`, are taken.
    pub fn parse<'a>(place: &'a str, known: &[&str]) -> Result<(&'a str, Self), String> {
        let (address, options) = place.split_once('#').unwrap_or((place, ""));
        let option = |pair: &str| match pair.split_once('=') {
            Some((name, value)) if name == "ca" || known.contains(&name) => {
                Ok((name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned()))
            }
            _ => Err(format!(
                "takes only these options after `#`, as name=value with `&` between: {}, ca",
                known.join(", ")
            )),
        };
        let options: HashMap<_, _> =
            options.split('&').filter(|pair| !pair.is_empty()).map(option).collect::<Result<_, _>>()?;
        let agent = crate::http::agent(Duration::from_secs(30), options.get("ca").map(AsRef::as_ref))?;
        let scheme_end = address.find("://").unwrap_or(0);
        Ok((&address[address[..scheme_end].find('+').map_or(0, |plus| plus + 1)..], Self { agent, options }))
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    pub fn send(&self, method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Reply, BoxError> {
        let request = headers
            .iter()
            .fold(Request::builder().method(method).uri(url), |request, (name, value)| request.header(*name, *value));
        let sent =
            if method == "GET" { self.agent.run(request.body(())?) } else { self.agent.run(request.body(body)?) };
        let (head, mut body) = sent.map_err(|cause| format!("it did not answer: {cause}"))?.into_parts();
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, body: body.read_to_vec()? })
    }
}

impl Reply {
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    pub fn ok(self) -> Result<Self, BoxError> {
        if self.status == 200 {
            Ok(self)
        } else {
            Err(format!("it answered {}: {:.200}", self.status, self.text().trim()).into())
        }
    }
}
