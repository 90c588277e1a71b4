//! RFC 3161 requests, and the checks on a response. Revocation is not checked.
//!
//! The response is walked as plain DER: the typed decoders refuse the fractional seconds that
//! authorities send, and signatures cover the bytes as they came.

use aws_lc_rs::digest::{self, digest};
use chrono::{DateTime, NaiveDateTime, Utc};
use der::asn1::{AnyRef, ObjectIdentifier as Oid};
use der::{Decode, Encode, Reader, SliceReader, Tag, Tagged};
use rustls_pki_types::{CertificateDer, UnixTime};
use x509_cert::ext::pkix::ExtendedKeyUsage;

use crate::BoxError;

const SIGNED_DATA: Oid = Oid::new_unwrap("1.2.840.113549.1.7.2");
const TST_INFO: Oid = Oid::new_unwrap("1.2.840.113549.1.9.16.1.4");
const CONTENT_TYPE: Oid = Oid::new_unwrap("1.2.840.113549.1.9.3");
const MESSAGE_DIGEST: Oid = Oid::new_unwrap("1.2.840.113549.1.9.4");
const SIGNING_CERTIFICATE: Oid = Oid::new_unwrap("1.2.840.113549.1.9.16.2.12");
const SIGNING_CERTIFICATE_V2: Oid = Oid::new_unwrap("1.2.840.113549.1.9.16.2.47");
const TIME_STAMPING: Oid = Oid::new_unwrap("1.3.6.1.5.5.7.3.8");
const SHA256: Oid = Oid::new_unwrap("2.16.840.1.101.3.4.2.1");
const SHA384: Oid = Oid::new_unwrap("2.16.840.1.101.3.4.2.2");
const SHA512: Oid = Oid::new_unwrap("2.16.840.1.101.3.4.2.3");

/// Asks for a token over SHA-256 of `data`, with the signer's certificate in it.
pub(super) fn request(data: &[u8], nonce: &[u8]) -> Vec<u8> {
    // Every part is under 128 bytes, so its length is one byte.
    let element =
        |tag: Tag, parts: &[&[u8]]| [&[tag.octet(), parts.concat().len() as u8][..], &parts.concat()].concat();
    let algorithm =
        element(Tag::Sequence, &[&element(Tag::ObjectIdentifier, &[SHA256.as_bytes()]), &element(Tag::Null, &[])]);
    let imprint =
        element(Tag::Sequence, &[&algorithm, &element(Tag::OctetString, &[digest(&digest::SHA256, data).as_ref()])]);
    element(
        Tag::Sequence,
        &[
            &element(Tag::Integer, &[&[1]]),
            &imprint,
            &element(Tag::Integer, &[nonce]),
            &element(Tag::Boolean, &[&[0xff]]),
        ],
    )
}

fn children(parent: AnyRef<'_>) -> Result<Vec<AnyRef<'_>>, BoxError> {
    let mut reader = SliceReader::new(parent.value())?;
    Ok(std::iter::from_fn(|| (!reader.is_finished()).then(|| reader.decode())).collect::<Result<_, _>>()?)
}

/// The element that `path` leads to, by the index of a child at each level.
fn at<'a>(root: AnyRef<'a>, path: &[usize]) -> Result<AnyRef<'a>, BoxError> {
    path.iter().try_fold(root, |parent, &index| Ok(*children(parent)?.get(index).ok_or("a part of it is missing")?))
}

fn is(element: AnyRef<'_>, oid: Oid) -> bool {
    element.decode_as() == Ok(oid)
}

fn algorithm(identifier: AnyRef<'_>) -> Result<&'static digest::Algorithm, BoxError> {
    let (oid, known) =
        (at(identifier, &[0])?, [(SHA256, &digest::SHA256), (SHA384, &digest::SHA384), (SHA512, &digest::SHA512)]);
    Ok(known.into_iter().find(|(known, _)| is(oid, *known)).ok_or("it uses a hash other than SHA-2")?.1)
}

fn require(holds: bool, otherwise: &str) -> Result<(), BoxError> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// The time by which `data` existed, if an authority under one of `roots` says so in `response`.
pub(super) fn check(
    response: &[u8],
    data: &[u8],
    nonce: Option<&[u8]>,
    roots: &[CertificateDer<'_>],
) -> Result<DateTime<Utc>, BoxError> {
    let response = AnyRef::from_der(response).map_err(|_| "it is no timestamp response")?;
    require(matches!(at(response, &[0, 0])?.value(), [0 | 1]), "the authority refused")?;
    let signed = at(response, &[1, 1, 0])?;
    require(is(at(response, &[1, 0])?, SIGNED_DATA) && is(at(signed, &[2, 0])?, TST_INFO), "it holds no timestamp")?;

    let content = at(signed, &[2, 1, 0])?.value();
    let info = AnyRef::from_der(content)?;
    require(
        digest(algorithm(at(info, &[2, 0])?)?, data).as_ref() == at(info, &[2, 1])?.value(),
        "it is for other data",
    )?;
    let answered = children(info)?.into_iter().skip(5).find(|field| field.tag() == Tag::Integer).map(AnyRef::value);
    require(nonce.is_none() || nonce == answered, "it answers another request")?;
    let time = NaiveDateTime::parse_from_str(str::from_utf8(at(info, &[4])?.value())?, "%Y%m%d%H%M%S%.fZ")?.and_utc();

    let parts = children(signed)?;
    let [signer] = children(*parts.last().ok_or("it is empty")?)?[..] else {
        return Err("it does not have exactly one signer".into());
    };
    let embedded = parts
        .iter()
        .filter(|part| part.tag().octet() == 0xa0)
        .map(|list| children(*list))
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    let mut certificates = embedded
        .iter()
        .map(|certificate| Ok(certificate.to_der()?.into()))
        .collect::<Result<Vec<CertificateDer<'_>>, BoxError>>()?;
    certificates.extend(roots.iter().cloned());
    let certificate = signing_certificate(signer, content, &certificates)?;
    check_authority(certificate, &certificates, roots, time)?;
    Ok(time)
}

/// The certificate that the signed attributes name, once they are shown to cover `content` and to be signed by it.
fn signing_certificate<'a>(
    signer: AnyRef<'_>,
    content: &[u8],
    certificates: &'a [CertificateDer<'a>],
) -> Result<&'a CertificateDer<'a>, BoxError> {
    let attributes = at(signer, &[3])?;
    let attribute = |oid| -> Result<AnyRef<'_>, BoxError> {
        let found =
            children(attributes)?.into_iter().find(|attribute| at(*attribute, &[0]).is_ok_and(|name| is(name, oid)));
        at(found.ok_or("a signed attribute is missing")?, &[1, 0])
    };
    let content_digest = digest(algorithm(at(signer, &[2])?)?, content);
    require(
        is(attribute(CONTENT_TYPE)?, TST_INFO) && attribute(MESSAGE_DIGEST)?.value() == content_digest.as_ref(),
        "its signature is for other content",
    )?;

    let (hash, named) = match attribute(SIGNING_CERTIFICATE_V2).and_then(|ids| at(ids, &[0, 0])) {
        Ok(id) if at(id, &[0])?.tag() == Tag::Sequence => (algorithm(at(id, &[0])?)?, at(id, &[1])?),
        Ok(id) => (&digest::SHA256, at(id, &[0])?),
        Err(_) => (&digest::SHA1_FOR_LEGACY_USE_ONLY, at(attribute(SIGNING_CERTIFICATE)?, &[0, 0, 0])?),
    };
    let certificate = certificates.iter().find(|certificate| digest(hash, certificate).as_ref() == named.value());
    let certificate = certificate.ok_or("its signer's certificate is neither in it nor in the root file")?;

    // The attributes are signed as a SET, though they are stored under another tag.
    let (message, signature) = (AnyRef::new(Tag::Set, attributes.value())?.to_der()?, at(signer, &[5])?.value());
    let key = webpki::EndEntityCert::try_from(certificate)?;
    require(
        webpki::ALL_VERIFICATION_ALGS.iter().any(|scheme| key.verify_signature(*scheme, &message, signature).is_ok()),
        "its signature does not match",
    )?;
    Ok(certificate)
}

fn check_authority(
    certificate: &CertificateDer<'_>,
    others: &[CertificateDer<'_>],
    roots: &[CertificateDer<'_>],
    time: DateTime<Utc>,
) -> Result<(), BoxError> {
    let usage = x509_cert::Certificate::from_der(certificate)?.tbs_certificate.get::<ExtendedKeyUsage>()?;
    require(
        usage.is_some_and(|(is_critical, usage)| is_critical && usage.0 == [TIME_STAMPING]),
        "its signer's certificate is not for timestamps alone",
    )?;
    let anchors: Vec<_> = roots.iter().filter_map(|root| webpki::anchor_from_trusted_cert(root).ok()).collect();
    let (then, purpose) = (
        UnixTime::since_unix_epoch((time - DateTime::UNIX_EPOCH).to_std()?),
        webpki::KeyUsage::required_if_present(&[43, 6, 1, 5, 5, 7, 3, 8]),
    );
    let signer = webpki::EndEntityCert::try_from(certificate)?;
    let path = signer.verify_for_usage(webpki::ALL_VERIFICATION_ALGS, &anchors, others, then, purpose, None, None);
    path.map(drop).map_err(|cause| format!("its signer does not chain to the given root ({cause})").into())
}

#[cfg(test)]
mod tests {
    use rustls_pki_types::pem::PemObject;

    use super::*;
    use crate::anchor::merkle::tests::vector;

    #[test]
    #[ignore = "needs CALLSEAL_VECTORS"]
    fn the_published_token_checks_and_no_change_to_it_gives_another_time() {
        let certificates =
            ["rfc3161/root.pem", "rfc3161/tsa.pem"].map(|path| CertificateDer::from_pem_slice(&vector(path)).unwrap());
        let (response, data) = (vector("rfc3161/response.tsr"), vector("rfc3161/data.bin"));
        let time = check(&response, &data, None, &certificates).unwrap();
        assert_eq!(time.to_rfc3339(), "2025-08-06T18:51:36+00:00");
        assert!(
            check(&response, b"other", None, &certificates).is_err()
                && check(&response, &data, None, &certificates[1..]).is_err()
        );
        assert!(check(&response, &data, Some(&[1]), &certificates).is_err());
        for at in 0..response.len() {
            let mut changed = response.clone();
            changed[at] ^= 1;
            assert!(
                check(&changed, &data, None, &certificates).is_ok_and(|same| same == time)
                    || check(&changed, &data, None, &certificates).is_err()
            );
        }
    }
}
