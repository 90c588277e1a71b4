//! Imports point from the front ends down to the parts, as ARCHITECTURE.md says.

use std::path::{Path, PathBuf};

/// Above the parts, lowest first: each tier's modules, and the names that `lib.rs` takes from them.
const TIERS: [&str; 3] = [
    "verify foreign view export fleet",
    "recorder erase Recorder RecorderBuilder Ending Health OpenCall",
    "layer run hook mcp doctor",
];

fn tier(name: &str) -> Option<usize> {
    TIERS.iter().position(|names| names.split(' ').any(|listed| listed == name))
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    path.read_dir().map_or(vec![path], |items| items.flat_map(|item| files(item.unwrap().path())).collect())
}

#[test]
fn no_module_imports_one_above_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let import = regex::Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    let (mut seen, mut upward) = (0, Vec::new());
    for file in files(source.clone()) {
        let module = file.strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap().replace(".rs", "");
        let text = std::fs::read_to_string(&file).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<String>();
        for found in import.captures_iter(&code).filter(|_| module != "bin" && module != "lib") {
            seen += 1;
            let names = found[1].split(|character: char| !character.is_alphanumeric());
            upward.extend(names.filter(|name| tier(name) > tier(&module)).map(|name| format!("{file:?}: {name}")));
        }
    }
    assert!(seen > 500);
    assert_eq!(upward, [""; 0]);
}
