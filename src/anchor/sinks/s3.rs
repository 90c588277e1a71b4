//! An S3 bucket with Object Lock: one locked object per checkpoint.

use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use rusty_s3::{Bucket, Credentials, Method, UrlStyle};
use sha2::{Digest, Sha256};

use super::web::{Reply, Web};
use super::{ledger_name, shown_now};
use crate::BoxError;
use crate::anchor::{AnchorSink, Held, Publication, Stored, Trust};
use crate::environment::variable;

const MODE: &str = "x-amz-object-lock-mode";
const UNTIL: &str = "x-amz-object-lock-retain-until-date";
const READERS: usize = 8;

pub(crate) struct S3Sink {
    bucket: Bucket,
    prefix: String,
    retention: TimeDelta,
    web: Web,
}

impl S3Sink {
    pub fn parse(place: &str) -> Result<Self, String> {
        let (address, web) = Web::parse(place, &["endpoint", "region", "days"])?;
        let (bucket, prefix) = address[5..].split_once('/').unwrap_or((&address[5..], ""));
        let setting = |name: &str, variables: [&str; 2]| {
            web.option(name).map(str::to_owned).or_else(|| variables.into_iter().find_map(variable))
        };
        let region = setting("region", ["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or("us-east-1".into());
        let (endpoint, style) = match setting("endpoint", ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]) {
            Some(endpoint) => (endpoint, UrlStyle::Path),
            // A dot in the name would not match the certificate.
            None => (
                format!("https://s3.{region}.amazonaws.com"),
                if bucket.contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost },
            ),
        };
        let bucket = endpoint
            .parse()
            .ok()
            .filter(|_| !bucket.is_empty())
            .and_then(|url| Bucket::new(url, style, bucket.to_owned(), region).ok());
        let days =
            web.option("days").map_or(Some(365), |days| days.parse().ok().filter(|days| (1..=36_500).contains(days)));
        Ok(Self {
            bucket: bucket.ok_or("needs a bucket, and an endpoint that is an http or https URL")?,
            prefix: prefix.split('/').filter(|part| !part.is_empty()).map(|part| format!("{part}/")).collect(),
            retention: TimeDelta::days(days.ok_or("needs `days` to be from 1 to 36500")?),
            web,
        })
    }

    /// `query` and `headers` are in the order of their names, as the signature needs.
    fn send(
        &self,
        method: Method,
        key: &str,
        query: &[(&str, &str)],
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Reply, BoxError> {
        let credentials = Credentials::from_env().ok_or("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")?;
        let (id, secret, token) = (credentials.key(), credentials.secret(), credentials.token());
        let (now, url) = (SystemTime::now().try_into()?, self.bucket.object_url(key));
        let signed = rusty_s3::signing::sign(
            &now,
            method,
            url,
            id,
            secret,
            token,
            self.bucket.region(),
            300,
            query.iter().copied(),
            headers.iter().copied(),
        );
        let reply = self.web.send(method.to_str(), signed.as_str(), headers, body)?;
        if reply.status == 200 {
            return Ok(reply);
        }
        // Only these two parts: the rest of an error may repeat the credentials.
        let text = reply.text();
        let part = |name| {
            roxmltree::Document::parse(&text)
                .ok()
                .and_then(|error| child(error.root_element(), name))
                .unwrap_or_default()
        };
        Err(format!("it answered {} {}: {}", reply.status, part("Code"), part("Message")).into())
    }

    /// Every version's key and id. Delete markers are passed over, so they hide nothing.
    fn versions(&self, prefix: &str) -> Result<Vec<(String, String)>, BoxError> {
        let (mut versions, mut after) = (Vec::new(), [String::new(), String::new()]);
        loop {
            let query =
                [("key-marker", &*after[0]), ("prefix", prefix), ("version-id-marker", &after[1]), ("versions", "")];
            let query: Vec<_> =
                query.into_iter().filter(|(name, value)| !value.is_empty() || *name == "versions").collect();
            let text = self.send(Method::Get, "", &query, &[], &[])?.text().into_owned();
            let document = roxmltree::Document::parse(&text)?;
            let list = Some(document.root_element())
                .filter(|list| list.has_tag_name("ListVersionsResult"))
                .ok_or("its answer is no list of versions")?;
            versions.extend(
                list.children()
                    .filter(|node| node.has_tag_name("Version"))
                    .filter_map(|node| child(node, "Key").zip(child(node, "VersionId"))),
            );
            if child(list, "IsTruncated").as_deref() != Some("true") {
                return Ok(versions);
            }
            let next = ["NextKeyMarker", "NextVersionIdMarker"].map(|name| child(list, name).unwrap_or_default());
            after = Some(next).filter(|next| *next != after).ok_or("its list of versions does not advance")?;
        }
    }

    fn read(&self, (key, version): &(String, String)) -> Result<Vec<Result<Held, String>>, BoxError> {
        let reply = self.send(Method::Get, key, &[("versionId", version)], &[], &[])?;
        let header = |name: &str| reply.headers.get(name).and_then(|value| value.to_str().ok());
        let is_held = header(UNTIL)
            .and_then(|until| DateTime::parse_from_rfc3339(until).ok())
            .is_some_and(|until| until > Utc::now());
        let is_locked = header(MODE) == Some("COMPLIANCE") && is_held;
        let trust = if is_locked {
            Trust::Independent
        } else {
            Trust::Conditional("who may delete from the bucket, since no compliance lock shows".into())
        };
        Ok(shown_now(&reply.body, &trust))
    }
}

fn child(parent: roxmltree::Node<'_, '_>, name: &str) -> Option<String> {
    Some(parent.children().find(|node| node.has_tag_name(name))?.text()?.to_owned())
}

impl AnchorSink for S3Sink {
    fn name(&self) -> String {
        format!(
            "s3://{}/{} at {}",
            self.bucket.name(),
            self.prefix,
            self.bucket.object_url("").origin().ascii_serialization()
        )
    }

    fn publish(&self, publication: &Publication<'_>) -> Result<Vec<u8>, BoxError> {
        let (checkpoint, note) = (publication.checkpoint, publication.checkpoint.to_string());
        let key = format!("{}{}/{:020}.checkpoint", self.prefix, ledger_name(&checkpoint.origin), checkpoint.size);
        let (checksum, until) = (
            BASE64.encode(Sha256::digest(&note)),
            (Utc::now() + self.retention).to_rfc3339_opts(SecondsFormat::Secs, true),
        );
        // S3 refuses a lock on an upload that has no checksum.
        let headers = [
            ("x-amz-checksum-sha256", &*checksum),
            (MODE, "COMPLIANCE"),
            (UNTIL, &until),
            ("x-amz-sdk-checksum-algorithm", "SHA256"),
        ];
        self.send(Method::Put, &key, &[], &headers, note.as_bytes()).map(|_| Vec::new())
    }

    fn fetch(&self, origin: &str, _: Vec<Stored>) -> Result<Vec<Result<Held, String>>, BoxError> {
        let versions = self.versions(&format!("{}{}/", self.prefix, ledger_name(origin)))?;
        std::thread::scope(|scope| {
            let read_all = |share: &[_]| share.iter().map(|version| self.read(version)).collect::<Result<Vec<_>, _>>();
            let readers: Vec<_> = versions
                .chunks(versions.len() / READERS + 1)
                .map(|share| scope.spawn(move || read_all(share)))
                .collect();
            let shares = readers.into_iter().map(|reader| reader.join().expect("reading does not panic"));
            Ok(shares.collect::<Result<Vec<_>, _>>()?.concat().concat())
        })
    }
}
