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

/// The container that this process runs in, where its runtime leaves word of that.
pub(crate) fn sandbox() -> Option<String> {
    let read = |path: &str| std::fs::read_to_string(path).ok();
    let podman = || {
        Some(
            read("/run/.containerenv")?
                .lines()
                .find_map(|line| line.strip_prefix("engine="))
                .unwrap_or("podman")
                .trim_matches('"')
                .to_owned(),
        )
    };
    podman()
        .or_else(|| read("/.dockerenv").map(|_| "docker".into()))
        .or_else(|| Some(read("/run/systemd/container")?.trim().to_owned()))
}

/// The time zone, and whether the kernel holds its clock to be synchronised; `null` where that is not known.
pub(crate) fn clock() -> crate::Json {
    let zone = crate::environment::variable("TZ").or_else(|| iana_time_zone::get_timezone().ok());
    serde_json::json!({"time_zone": zone, "utc_offset": chrono::Local::now().offset().to_string(), "synchronised": is_synchronised()}).into()
}

#[expect(unsafe_code, reason = "no safe call reads the kernel's clock state")]
fn is_synchronised() -> Option<bool> {
    // SAFETY: all zeros is a valid `timex`, and with no modes set the call only fills it in.
    let state = unsafe { nix::libc::ntp_adjtime(&mut std::mem::zeroed()) };
    (state >= 0).then_some(state != nix::libc::TIME_ERROR)
}
