//! Merkle batches. They lie outside the chain and the signatures, so they never change the verdict.

use std::collections::HashMap;

use crate::anchor::merkle::{Frontier, node};
use crate::entry::Hash;
use crate::json::Node;

pub(super) struct Member {
    epoch: String,
    root: Option<Hash>,
    index: Option<u64>,
    leaf: Hash,
    /// Whether its proof reaches the root, if it has one.
    is_proved: Option<bool>,
}

impl Member {
    pub fn new(batch: &Node<'_>, leaf: Hash) -> Self {
        let root = batch.hash_at("merkle_root");
        let climb = |hash, step: &Node<'_>| match (step.hash_at("hash")?, &*step.string_at("side")?) {
            (sibling, "left") => Some(node(&sibling, &hash)),
            (sibling, "right") => Some(node(&hash, &sibling)),
            _ => None,
        };
        let is_proved = batch.at("inclusion_proof").map(
            |proof| matches!(proof, Node::Array(steps) if root.is_some() && steps.iter().try_fold(leaf, climb) == root),
        );
        Self {
            epoch: batch.string_at("epoch_id").unwrap_or_default().into(),
            root,
            index: batch.number_at("leaf_index"),
            leaf,
            is_proved,
        }
    }
}

#[derive(Default)]
pub(super) struct Epochs(HashMap<String, Vec<Member>>);

impl Epochs {
    pub fn add(&mut self, mut member: Member) {
        self.0.entry(std::mem::take(&mut member.epoch)).or_default().push(member);
    }

    /// `pass`, `fail` or `absent`. An epoch may reach past this file, and then its proofs must do.
    pub fn result(self) -> &'static str {
        let holds = |mut members: Vec<Member>| {
            members.sort_by_key(|member| member.index);
            let (mut tree, root) = (Frontier::default(), members[0].root);
            members.iter().for_each(|member| tree.push(member.leaf));
            members
                .iter()
                .all(|member| member.root == root && member.index.is_some() && member.is_proved != Some(false))
                && members.windows(2).all(|pair| pair[0].index != pair[1].index)
                && (Some(tree.root()) == root || members.iter().all(|member| member.is_proved.is_some()))
        };
        match self.0.into_values().map(holds).reduce(|all, one| all && one) {
            Some(true) => "pass",
            Some(false) => "fail",
            None => "absent",
        }
    }
}
