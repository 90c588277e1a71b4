//! The one HTTP client's settings.

use std::path::Path;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

/// A client that trusts the system's roots, or only those in `roots`.
///
/// It follows no redirect, which could carry credentials to another host.
pub(crate) fn agent(limit: Duration, roots: Option<&Path>) -> Result<Agent, String> {
    let roots = roots.map_or(Ok(RootCerts::PlatformVerifier), read_roots)?;
    let config = Agent::config_builder()
        .timeout_global(Some(limit))
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent(concat!("callseal/", env!("CARGO_PKG_VERSION")))
        .tls_config(TlsConfig::builder().root_certs(roots).build());
    Ok(config.build().into())
}

fn read_roots(path: &Path) -> Result<RootCerts, String> {
    let pem = std::fs::read(path).map_err(|cause| format!("could not read {}: {cause}", path.display()))?;
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    let roots: Vec<_> = parse_pem(&pem).filter_map(certificate).collect();
    if roots.is_empty() { Err(format!("{} holds no PEM certificate", path.display())) } else { Ok(roots.into()) }
}
