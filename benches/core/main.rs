//! `cargo bench`: callseal beside the raw disk, in one run. Name sections to run only those.

mod calls;
mod scale;
mod support;

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let [mode, dir] = &wanted[..]
        && mode == scale::VERIFY_IN_CHILD
    {
        return scale::verify_in_child(dir.as_ref());
    }
    let sections: &[(&str, fn())] = &[("calls", calls::run), ("scale", scale::run)];
    for (name, run) in sections.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name)) {
        println!("\n== {name}");
        run();
    }
}
