//! Seals lines as someone who holds the root key could, from docs/format.md and not from the crate.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;

fn hmac(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    Hmac::<sha2::Sha256>::new_from_slice(key).unwrap().chain_update(parts.concat()).finalize().into_bytes().to_vec()
}

pub struct Forger {
    mac_key: Vec<u8>,
}

impl Forger {
    pub fn new(key_file: &std::path::Path, first_line: &str) -> Self {
        let root = const_hex::decode(std::fs::read_to_string(key_file).unwrap().trim()).unwrap();
        let first: Value = serde_json::from_str(first_line).unwrap();
        let secret = hmac(&root, &[b"callseal/1 ledger\n", first["ledger_id"].as_str().unwrap().as_bytes()]);
        Self { mac_key: hmac(&secret, &[b"callseal/1 mac key"]) }
    }

    /// `head`, changed to name the last of `lines`.
    pub fn head(&self, head: &str, lines: &[String]) -> String {
        let mut record: Value = serde_json::from_str(head.lines().next().unwrap()).unwrap();
        (record["seq"], record["entry_hash"]) = (lines.len().into(), entry_hash(&lines[lines.len() - 1]).into());
        format!(
            "{record}\n{}\n",
            const_hex::encode(hmac(&self.mac_key, &[b"callseal/1 head\n", format!("{record}\n").as_bytes()]))
        )
    }

    /// Chains and seals `lines` again from index `from` on.
    pub fn reseal(&self, lines: &mut [String], from: usize) {
        for at in from..lines.len() {
            let previous = entry_hash(&lines[at - 1]);
            let (prefix, rest) = lines[at].split_once(",\"hmac_sig\":\"").unwrap();
            let prefix = format!("{}{previous}\"", &prefix[..prefix.len() - 65]);
            let mac = hmac(&self.mac_key, &[b"callseal/1 entry\n", blake3::hash(prefix.as_bytes()).as_bytes()]);
            lines[at] = format!("{prefix},\"hmac_sig\":\"{}{}", const_hex::encode(mac), &rest[64..]);
        }
    }
}

pub fn entry_hash(line: &str) -> String {
    blake3::hash(format!("{}}}\n", line.split_once(",\"body\":").unwrap().0).as_bytes()).to_string()
}
