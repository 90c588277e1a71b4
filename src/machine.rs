//! Who is recording, and where.

use nix::sys::utsname::uname;
use smol_str::{SmolStr, format_smolstr};

/// What an entry says where nobody measured or declared a value.
pub(crate) const UNKNOWN: SmolStr = SmolStr::new_static("unknown");

/// The effective user, from the system's records: `USER` is only a claim.
pub(crate) fn actor() -> SmolStr {
    let uid = nix::unistd::geteuid();
    match nix::unistd::User::from_uid(uid) {
        Ok(Some(user)) => user.name.into(),
        _ => format_smolstr!("uid {uid}"),
    }
}

pub(crate) fn host() -> SmolStr {
    uname().map_or(UNKNOWN, |system| system.nodename().to_string_lossy().into())
}

pub(crate) fn kernel_version() -> SmolStr {
    uname().map_or(UNKNOWN, |system| format_smolstr!("{} {}", system.sysname().display(), system.release().display()))
}
