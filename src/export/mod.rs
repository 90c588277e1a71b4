//! A ledger in forms that leave the host. Each is written as it is read, and appears whole or not at all.

mod aat;
mod bundle;
mod csv;
mod es256;
mod output;

pub use {self::csv::write_csv, aat::write_aat, bundle::write_bundle, output::to_file};

/// The ledger in `dir`, if it is fit to put a new signature on.
fn verified(dir: &std::path::Path, home: &crate::Home) -> Result<crate::read::Reader, crate::Error> {
    // Opened first, so that all that it holds gets checked.
    let reader = crate::read::Reader::open(dir, home)?;
    let report = crate::verify::verify(dir, &home.clone().with_anchors(Default::default()))?;
    match report
        .findings
        .iter()
        .find(|finding| finding.severity > crate::verify::Severity::Notice && !finding.kind.is_about_files())
    {
        Some(finding) => Err(crate::Error::Usage(format!(
            "an export vouches for its entries, and this ledger does not verify: {}. Hand over a copy of its folder, with `callseal report`",
            finding.message
        ))),
        None => Ok(reader),
    }
}
