//! A ledger's Merkle tree. The roots of whole blocks and all above them are cached; the rest is read
//! from the ledger when it is needed, so the work is in proportion to what is new.

use std::collections::HashMap;
use std::ops::Range;

use super::merkle::{self, leaf, middle, node, root_of};
use crate::entry::{Hash, Line};
use crate::error::{Breach, Error};
use crate::ledger::{Snapshot, Tip, scan};

const BLOCK: u64 = 256;

pub(super) struct Tree<'a> {
    snapshot: &'a Snapshot,
    /// The tree over whole blocks, each node after its children.
    pub nodes: Vec<Hash>,
    blocks: u64,
    /// Leaves that have been read, by the first one's index.
    leaves: HashMap<u64, Vec<Hash>>,
}

fn nodes_for(blocks: u64) -> usize {
    (2 * blocks - u64::from(blocks.count_ones())) as usize
}

impl<'a> Tree<'a> {
    /// Takes from `cached` what lies before the block of entry `size`, if it reaches that far.
    ///
    /// That entry is always read from the ledger. Its hash covers the chain, so a rewrite shows.
    pub fn new(snapshot: &'a Snapshot, mut cached: Vec<Hash>, size: u64) -> Self {
        let blocks =
            Some(size.saturating_sub(1) / BLOCK).filter(|&blocks| nodes_for(blocks) <= cached.len()).unwrap_or(0);
        cached.truncate(nodes_for(blocks));
        Self { snapshot, nodes: cached, blocks, leaves: HashMap::new() }
    }

    /// Adds the entries through `size`, checking that they link. Returns the last of them.
    pub fn grow_to(&mut self, size: u64) -> Result<Tip, Error> {
        let (snapshot, first) = (self.snapshot, self.blocks * BLOCK + 1);
        let (mut tip, mut block, mut is_broken) = (None::<Tip>, Vec::new(), false);
        let examine = |bytes: &[u8]| {
            Line::read(bytes).ok().map(|line| (Tip::of(&line), line.prefix.prev_entry_hash, leaf(&line.hash.0)))
        };
        let from = if first == 1 { Default::default() } else { snapshot.line(first)?.0 };
        scan(snapshot, from, examine, |_, _, examined| match *examined {
            _ if is_broken || tip.is_some_and(|tip| tip.seq == size) => {}
            Some((this, previous, leaf))
                if tip.map_or(this.seq == first, |tip| (tip.seq + 1, tip.hash) == (this.seq, previous)) =>
            {
                if block.len() as u64 == BLOCK {
                    self.push(root_of(&std::mem::take(&mut block)));
                }
                block.push(leaf);
                tip = Some(this);
            }
            _ => is_broken = true,
        })?;
        self.leaves.insert(self.blocks * BLOCK, block);
        let reached = tip.map_or(first - 1, |tip| tip.seq);
        tip.filter(|_| reached == size)
            .ok_or_else(|| Error::Breached { dir: snapshot.dir.clone(), breach: Breach::Damaged(reached) })
    }

    fn push(&mut self, root: Hash) {
        self.nodes.push(root);
        for level in 0..self.blocks.trailing_ones() {
            let right = self.nodes.len() - 1;
            self.nodes.push(node(&self.nodes[right + 1 - (2 << level)], &self.nodes[right]));
        }
        self.blocks += 1;
    }

    /// The root of the subtree over `leaves`.
    pub fn root(&mut self, leaves: Range<u64>) -> Result<Hash, Error> {
        let count = leaves.end - leaves.start;
        if count >= BLOCK && count.is_power_of_two() && leaves.end <= self.blocks * BLOCK {
            return Ok(self.nodes[nodes_for(leaves.end / BLOCK - 1) + (count / BLOCK).ilog2() as usize]);
        }
        if count > BLOCK {
            let middle = middle(&leaves);
            return Ok(node(&self.root(leaves.start..middle)?, &self.root(middle..leaves.end)?));
        }
        let start = leaves.start / BLOCK * BLOCK;
        if !self.leaves.contains_key(&start) {
            self.leaves.insert(start, self.read_block(start)?);
        }
        let within = (leaves.start - start) as usize..(leaves.end - start) as usize;
        self.leaves[&start].get(within).map(root_of).ok_or_else(|| self.snapshot.damaged())
    }

    fn read_block(&self, start: u64) -> Result<Vec<Hash>, Error> {
        let (mut lines, mut leaves) = (self.snapshot.lines(self.snapshot.line(start + 1)?.0), Vec::new());
        while (leaves.len() as u64) < BLOCK
            && let Some(Ok(line)) = lines.next()?.map(|(_, bytes)| Line::read(bytes))
        {
            leaves.push(leaf(&line.hash.0));
        }
        Ok(leaves)
    }

    pub fn inclusion(&mut self, index: u64, size: u64) -> Result<Vec<Hash>, Error> {
        merkle::inclusion_path(index, size).into_iter().map(|subtree| self.root(subtree)).collect()
    }

    pub fn consistency(&mut self, old: u64, size: u64) -> Result<Vec<Hash>, Error> {
        merkle::consistency_path(old, size).into_iter().map(|subtree| self.root(subtree)).collect()
    }
}

/// What it takes to go on from the first `size` entries, if they have the root `root`.
#[cfg(feature = "fleet")]
pub(crate) fn frontier_at(snapshot: &Snapshot, size: u64, root: Hash) -> Result<Option<merkle::Frontier>, Error> {
    let store = super::Store::of(&snapshot.dir);
    // The root tells whether the cache was right.
    for cached in [store.nodes(), Vec::new()] {
        let blocks = (0..=cached.len() as u64).rfind(|&blocks| nodes_for(blocks) <= cached.len()).unwrap_or(0);
        let mut tree = Tree::new(snapshot, cached, size.min(blocks * BLOCK + 1));
        let kept = tree.nodes.len();
        tree.grow_to(size)?;
        let subtrees =
            (0..u64::BITS).rev().filter(|bit| size >> bit & 1 == 1).map(|bit| (size >> bit << bit, 1 << bit));
        let peaks = subtrees.map(|(end, leaves)| tree.root(end - leaves..end)).collect::<Result<_, _>>()?;
        let frontier = merkle::Frontier { size, peaks };
        if frontier.root() == root {
            // Only a cache, and the ledger may lie on read-only media.
            let _ = store.keep_nodes(&tree.nodes, kept);
            return Ok(Some(frontier));
        } else if kept == 0 {
            break;
        }
    }
    Ok(None)
}
