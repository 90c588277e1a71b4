//! `cargo bench`: callseal beside the raw disk, in one run. Name sections to run only those.

mod agents;
mod anchors;
mod calls;
mod extras;
mod fleet;
mod reading;
mod rules;
mod scale;
mod sizes;
mod support;
#[cfg(feature = "tpm")]
#[path = "../../tests/suite/swtpm.rs"]
mod swtpm;

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match &wanted[..] {
        [mode, program, arguments @ ..] if mode == support::MEASURE_IN_CHILD => {
            return support::measure_in_child(program, arguments);
        }
        [mode, dir, provider] if mode == extras::PROVIDER_IN_CHILD => {
            return extras::provider_in_child(dir.as_ref(), provider);
        }
        [mode] if mode == agents::SERVER_IN_CHILD => return agents::server_in_child(),
        _ => {}
    }
    let sections: &[(&str, fn())] = &[
        ("calls", calls::run),
        ("python", calls::python),
        ("large", calls::large),
        ("scale", scale::run),
        ("reading", reading::ledger),
        ("foreign", reading::agentmetry),
        ("fleet", fleet::run),
        ("hook", agents::hook),
        ("proxy", agents::proxy),
        ("redaction", rules::redaction),
        ("policy", rules::policy),
        ("anchors", anchors::run),
        ("keys", extras::keys),
        ("tracing", extras::tracing),
    ];
    for (name, run) in sections.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name)) {
        println!("\n== {name}");
        run();
    }
}
