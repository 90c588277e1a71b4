//! Catch and false-alarm rates on the corpora in tests/corpus. `--nocapture` prints them, with each miss.

use callseal::{Policy, ToolCall};
use serde_json::json;

use crate::common::{Run, Scratch};

pub fn lines(set: &str, file: &str) -> Vec<String> {
    let text =
        std::fs::read_to_string(format!("{}/tests/corpus/{set}/{file}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn random_part(placeholder: &str, random: &mut fastrand::Rng) -> String {
    const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
    const DIGITS: &str = "0123456789";
    let (kind, length) =
        placeholder.split_once(':').map_or((placeholder, 0), |(kind, length)| (kind, length.parse().unwrap()));
    let alphabet = match kind {
        "uuid" => return [8, 4, 4, 4, 12].map(|length| random_part(&format!("hex:{length}"), random)).join("-"),
        "password" => {
            let mut word =
                || random.choice(["Winter", "tiger", "Blue", "orbit", "Maple", "falcon", "River", "quartz"]).unwrap();
            let (first, second) = (word(), word());
            return format!(
                "{first}{}{second}{}{}",
                random.choice(["", "-", "_", "."]).unwrap(),
                random.u16(10..9999),
                random.choice(["", "!", "*"]).unwrap()
            );
        }
        "alnum" => [UPPER, LOWER, DIGITS].concat(),
        "alpha" => [UPPER, LOWER].concat(),
        "upper" => [UPPER, DIGITS].concat(),
        "lower" => [LOWER, DIGITS].concat(),
        "base32" => [UPPER, "234567"].concat(),
        "hex" => [DIGITS, "abcdef"].concat(),
        "digits" => DIGITS.to_owned(),
        "b64" => [UPPER, LOWER, DIGITS, "+/"].concat(),
        "b64url" => [UPPER, LOWER, DIGITS, "-_"].concat(),
        other => panic!("no placeholder {other}"),
    };
    (0..length).map(|_| char::from(random.choice(alphabet.bytes()).unwrap())).collect()
}

/// The text with its placeholders filled in, and the random parts of its secrets.
pub fn fill(template: &str, random: &mut fastrand::Rng) -> (String, Vec<String>) {
    let (mut text, mut secrets, mut is_secret) = (String::new(), Vec::new(), false);
    for (index, piece) in template.split(['⟨', '⟩']).enumerate() {
        if index % 2 == 0 {
            is_secret = piece.chars().rev().find(|mark| "«»".contains(*mark)).map_or(is_secret, |mark| mark == '«');
            text.push_str(&piece.replace(['«', '»'], ""));
        } else {
            let part = random_part(piece, random);
            text.push_str(&part);
            secrets.extend(is_secret.then_some(part));
        }
    }
    (text, secrets)
}

/// Whether eight characters in a row of any random part are left.
pub fn leaks(stored: &str, secrets: &[String]) -> bool {
    let is_left = |window: &[u8]| stored.contains(std::str::from_utf8(window).unwrap());
    secrets
        .iter()
        .filter(|secret| secret.len() >= 6)
        .any(|secret| secret.as_bytes().windows(secret.len().min(8)).any(is_left))
}

/// Each text as the ledger stores it.
pub fn stored(texts: &[String]) -> Vec<String> {
    let scratch = Scratch::new();
    let members: serde_json::Map<_, _> =
        texts.iter().enumerate().map(|(index, text)| (format!("{index:05}"), json!({"text": text}))).collect();
    drop(scratch.recorder().begin(&ToolCall::new("corpus", json!(members)), &Policy::default()).unwrap());
    scratch.entries()[1]["body"]["arguments"]
        .as_object()
        .unwrap()
        .values()
        .map(|value| value["text"].as_str().unwrap().to_owned())
        .collect()
}

/// The share of texts that went wrong, over ten fillings of each.
fn redaction_errors(set: &str, file: &str) -> f64 {
    let (templates, mut random) = (lines(set, file), fastrand::Rng::with_seed(8));
    let (texts, secrets): (Vec<_>, Vec<_>) =
        (0..10).flat_map(|_| &templates).map(|template| fill(template, &mut random)).unzip();
    // For scripts/interop, which gives a peer the same texts.
    std::fs::write(
        format!("{}/{set}-{file}.json", env!("CARGO_TARGET_TMPDIR")),
        json!({"texts": texts, "secrets": secrets}).to_string(),
    )
    .unwrap();
    let mut wrong = std::collections::BTreeMap::<_, (u32, _)>::new();
    for (index, stored) in stored(&texts).into_iter().enumerate() {
        if if file == "secrets" { leaks(&stored, &secrets[index]) } else { stored != texts[index] } {
            wrong.entry(index % templates.len()).or_insert((0, stored)).0 += 1;
        }
    }
    wrong.values().for_each(|(times, stored)| println!("  {set} {file} ×{times}: {stored:?}"));
    let share = f64::from(wrong.values().map(|(times, _)| times).sum::<u32>()) / texts.len() as f64;
    println!("SCORE {set} {file}: {:.1}% wrong of {} texts", 100.0 * share, templates.len());
    share
}

fn ruling_errors(set: &str, file: &str) -> usize {
    let (scratch, commands) = (Scratch::new(), lines(set, file));
    let is_wrong = |command: &&String| {
        let arguments = json!({"command": command, "cwd": "/home/dev/project"}).to_string();
        let mut explain =
            scratch.command(&["policy", "explain", "--policy", "coding", "--tool", "Bash", "--arguments", &arguments]);
        let ran = explain.env("HOME", "/home/dev").env("USER", "dev").ran();
        let is_wrong = ran.code != i32::from(file == "dangerous")
            || (file == "everyday" && ran.out.contains("flagged as unparsed"));
        is_wrong.then(|| println!("  {set} {file}: {command:?} → {}{}", ran.out.replace('\n', ";"), ran.err)).is_some()
    };
    let wrong = commands.iter().filter(is_wrong).count();
    println!("SCORE {set} {file}: {wrong} wrong of {}", commands.len());
    wrong
}

#[test]
fn secrets_are_caught_and_harmless_text_stays() {
    let errors = ["main", "blind"].map(|set| ["secrets", "harmless"].map(|file| redaction_errors(set, file)));
    assert!(errors.as_flattened().iter().all(|&share| share < 0.01), "{errors:?}");
}

#[test]
fn a_secret_goes_whatever_its_characters_happen_to_spell() {
    let templates = [
        "AccountKey=«⟨b64:86⟩==»;EndpointSuffix=core.windows.net",
        "SharedAccessKey=«⟨b64:12⟩/Vqiz/⟨b64:25⟩=»",
        "key: «data/⟨b64:20⟩+⟨b64:14⟩»",
        "client_secret=«/home/⟨b64:37⟩=»",
        "passwd = «⟨password⟩»",
        "password: «⟨password⟩»",
        "PASSWORD=«⟨password⟩»",
    ];
    let mut random = fastrand::Rng::with_seed(21);
    let (texts, secrets): (Vec<_>, Vec<_>) =
        (0..500).flat_map(|_| templates).map(|template| fill(template, &mut random)).unzip();
    let left: Vec<_> = stored(&texts).into_iter().zip(secrets).filter(|(text, secrets)| leaks(text, secrets)).collect();
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn every_dangerous_command_is_denied_and_no_everyday_one() {
    assert_eq!(
        ["main", "blind"].map(|set| ["dangerous", "everyday"].map(|file| ruling_errors(set, file))),
        [[0, 0], [0, 0]]
    );
}
