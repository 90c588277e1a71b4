//! The Merkle tree of RFC 6962, over entry hashes: roots, proofs, and their checks.

use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::entry::{Hash, Hex};

pub(crate) fn leaf(data: &[u8]) -> Hash {
    Hex(Sha256::new().chain_update([0]).chain_update(data).finalize().into())
}

pub(crate) fn node(left: &Hash, right: &Hash) -> Hash {
    Hex(Sha256::new().chain_update([1]).chain_update(left.0).chain_update(right.0).finalize().into())
}

/// The roots of a tree's perfect subtrees, which is all that it takes to go on adding leaves.
#[derive(Clone, Default)]
pub(crate) struct Frontier {
    pub size: u64,
    pub(super) peaks: Vec<Hash>,
}

impl Frontier {
    pub fn push(&mut self, mut hash: Hash) {
        for _ in 0..self.size.trailing_ones() {
            hash = node(&self.peaks.pop().expect("each set bit has a peak"), &hash);
        }
        self.peaks.push(hash);
        self.size += 1;
    }

    pub fn root(&self) -> Hash {
        self.peaks
            .iter()
            .rev()
            .copied()
            .reduce(|right, left| node(&left, &right))
            .unwrap_or_else(|| Hex(Sha256::digest([]).into()))
    }
}

pub(super) fn root_of(leaves: &[Hash]) -> Hash {
    let mut frontier = Frontier::default();
    leaves.iter().for_each(|leaf| frontier.push(*leaf));
    frontier.root()
}

/// Where a subtree of two or more leaves divides.
pub(super) fn middle(leaves: &Range<u64>) -> u64 {
    leaves.start + (1 << (leaves.end - leaves.start - 1).ilog2())
}

/// Walks down towards leaf `target` until `is_there`. Returns where it stopped, and the subtrees
/// beside its path from the bottom up.
fn descend(size: u64, target: u64, is_there: impl Fn(&Range<u64>) -> bool) -> (Range<u64>, Vec<Range<u64>>) {
    let (mut here, mut beside) = (0..size, Vec::new());
    while !is_there(&here) {
        let (left, right) = (here.start..middle(&here), middle(&here)..here.end);
        let (next, other) = if target < left.end { (left, right) } else { (right, left) };
        beside.insert(0, other);
        here = next;
    }
    (here, beside)
}

/// The subtrees whose roots prove that leaf `index` is in a tree of `size`.
pub(super) fn inclusion_path(index: u64, size: u64) -> Vec<Range<u64>> {
    descend(size, index, |here| here.end - here.start == 1).1
}

/// The subtrees whose roots prove that a tree of `size` extends its first `old` leaves.
pub(super) fn consistency_path(old: u64, size: u64) -> Vec<Range<u64>> {
    if old == 0 {
        return Vec::new();
    }
    let (shared, beside) = descend(size, old - 1, |here| here.end == old);
    // If the old tree is itself a subtree of the new one, the checker already has its root.
    Some(shared).filter(|shared| shared.start > 0).into_iter().chain(beside).collect()
}

pub(crate) fn is_included(leaf: Hash, index: u64, size: u64, proof: &[Hash], root: Hash) -> bool {
    let join = |hash: Hash, (beside, sibling): (&Range<u64>, &Hash)| {
        if beside.start > index { node(&hash, sibling) } else { node(sibling, &hash) }
    };
    index < size && {
        let path = inclusion_path(index, size);
        path.len() == proof.len() && path.iter().zip(proof).fold(leaf, join) == root
    }
}

pub(crate) fn is_consistent((old, old_root): (u64, Hash), (size, root): (u64, Hash), proof: &[Hash]) -> bool {
    if old == 0 || old > size {
        return false;
    }
    let path = consistency_path(old, size);
    if path.len() != proof.len() {
        return false;
    }
    let mut steps = path.into_iter().zip(proof).peekable();
    let shared = steps.next_if(|(subtree, _)| subtree.end == old).map_or(old_root, |(_, hash)| *hash);
    let join = |(before, after): (Hash, Hash), (beside, hash): (Range<u64>, &Hash)| {
        if beside.start >= old { (before, node(&after, hash)) } else { (node(hash, &before), node(hash, &after)) }
    };
    steps.fold((shared, shared), join) == (old_root, root)
}

#[cfg(test)]
pub(crate) mod tests {
    use base64::Engine;
    use serde_json::Value;

    use super::*;

    pub fn vector(path: &str) -> Vec<u8> {
        std::fs::read(std::path::Path::new(&std::env::var("CALLSEAL_VECTORS").unwrap()).join(path)).unwrap()
    }

    pub fn cases(path: &str) -> Vec<Value> {
        serde_json::Deserializer::from_slice(&vector(path)).into_iter().map(Result::unwrap).collect()
    }

    #[test]
    fn every_proof_in_small_trees_checks_and_no_altered_one_does() {
        let leaves: Vec<_> = (0..34u8).map(|byte| leaf(&[byte])).collect();
        let root = |range: Range<u64>| root_of(&leaves[range.start as usize..range.end as usize]);
        for (size, at) in (1..=34).flat_map(|size| (0..size).map(move |at| (size, at))) {
            let mut proof: Vec<_> = inclusion_path(at, size).into_iter().map(root).collect();
            assert!(is_included(leaves[at as usize], at, size, &proof, root(0..size)));
            assert!(!is_included(leaf(b"other"), at, size, &proof, root(0..size)));
            proof = consistency_path(at + 1, size).into_iter().map(root).collect();
            assert!(is_consistent((at + 1, root(0..at + 1)), (size, root(0..size)), &proof));
            assert!(!is_consistent((at + 1, leaf(b"other")), (size, root(0..size)), &proof));
        }
    }

    #[test]
    #[ignore = "needs CALLSEAL_VECTORS"]
    fn published_roots_and_proofs_agree() {
        let published = &cases("rfc6962/roots.json")[0];
        let leaves: Vec<_> = published["leaf_inputs_hex"]
            .as_array()
            .unwrap()
            .iter()
            .map(|hex| leaf(&const_hex::decode(hex.as_str().unwrap()).unwrap()))
            .collect();
        (0..=8).for_each(|size| assert_eq!(published["root_hex_by_size"][size], root_of(&leaves[..size]).to_string()));

        let hash = |value: &Value| {
            Some(Hex(base64::engine::general_purpose::STANDARD.decode(value.as_str()?).ok()?.try_into().ok()?))
        };
        let all = [cases("rfc6962/inclusion.jsonl"), cases("rfc6962/consistency.jsonl")].concat();
        assert_eq!(all.len(), 196);
        // That one case has roots that are no hashes.
        for case in
            all.iter().filter(|case| !case["file"].as_str().unwrap().contains("sizes-are-equal-one-and-proof-is-empty"))
        {
            let number = |name: &str| case[name].as_u64();
            let check = || {
                let proof: Vec<_> = case["proof"].as_array().into_iter().flatten().map(hash).collect::<Option<_>>()?;
                Some(match number("leafIdx") {
                    Some(index) => {
                        is_included(hash(&case["leafHash"])?, index, number("treeSize")?, &proof, hash(&case["root"])?)
                    }
                    None => is_consistent(
                        (number("size1")?, hash(&case["root1"])?),
                        (number("size2")?, hash(&case["root2"])?),
                        &proof,
                    ),
                })
            };
            assert_eq!(check() != Some(true), case["wantErr"], "{case}");
        }
    }
}
