//! An RFC 3161 authority. Its token shows that a checkpoint existed by some time, and nothing of later ones.

use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;

use super::token;
use super::web::Web;
use crate::BoxError;
use crate::anchor::{AnchorSink, Held, Publication, Stored, Trust};
use crate::entry::Hex;
use crate::text::unmarked;

pub(crate) struct TimestampSink {
    url: String,
    roots: Vec<CertificateDer<'static>>,
    web: Web,
}

impl TimestampSink {
    pub fn parse(place: &str) -> Result<Self, String> {
        let (url, web) = Web::parse(place, &["root"])?;
        let path = web.option("root").ok_or("needs `#root=` and a PEM file with the authority's root certificate")?;
        let pem = std::fs::read_to_string(path)
            .map_err(|cause| format!("has a root, {path}, that cannot be read: {cause}"))?;
        let roots: Vec<_> = CertificateDer::pem_slice_iter(unmarked(&pem).as_bytes()).flatten().collect();
        if roots.is_empty() {
            return Err(format!("has a root, {path}, that holds no PEM certificate"));
        }
        Ok(Self { url: url.to_owned(), roots, web })
    }
}

impl AnchorSink for TimestampSink {
    fn name(&self) -> String {
        format!("tsa+{}", crate::text::shown_url(&self.url))
    }

    fn publish(&self, publication: &Publication<'_>) -> Result<Vec<u8>, BoxError> {
        let (text, mut nonce) = (publication.checkpoint.text().as_bytes(), Hex::<12>::random().0);
        // A positive integer in its shortest form, so that it comes back byte for byte.
        nonce[0] = 1;
        let reply = self
            .web
            .send("POST", &self.url, &[("content-type", "application/timestamp-query")], &token::request(text, &nonce))?
            .ok()?;
        token::check(&reply.body, text, Some(&nonce), &self.roots)?;
        Ok(reply.body)
    }

    /// An authority keeps nothing, so this checks the stored tokens and makes no connection.
    fn fetch(&self, _: &str, receipts: Vec<Stored>) -> Result<Vec<Result<Held, String>>, BoxError> {
        let check = |Stored { checkpoint, receipt }| match token::check(
            &receipt,
            checkpoint.text().as_bytes(),
            None,
            &self.roots,
        ) {
            Ok(time) => Ok(Held { checkpoint, trust: Trust::Independent, time: Some(time), is_live: false }),
            Err(fault) => Err(format!("the timestamp of {} entries is not valid: {fault}", checkpoint.size)),
        };
        Ok(receipts.into_iter().map(check).collect())
    }
}
