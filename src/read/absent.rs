//! Why an entry may lack its body: an authentic erasure names it, or the ledger is a copy made without bodies.

use super::Reader;
use crate::entry::{Hex, Line, Ranges};
use crate::read::manifest::Manifest;
use crate::words::words;

words! {
    /// Why an entry has no body.
    Absence {
        /// An `erasure` entry names it.
        Erased = "erased",
        /// It was left out of this bundle or mirror.
        Withheld = "withheld",
    }
}

impl Reader {
    pub(super) fn absence(&self, seq: u64) -> Option<Absence> {
        self.erased().contains(seq).then_some(Absence::Erased).or_else(|| self.withholds().then_some(Absence::Withheld))
    }

    /// A bundle's word for it counts only under its ledger's signature.
    fn withholds(&self) -> bool {
        *self.withholds.get_or_init(|| {
            let is_signed =
                || self.last_public_key().is_some_and(|key| Manifest::signed_by(self.dir(), &key).is_some());
            self.snapshot.declared.is_some_and(|copy| copy.bodies_withheld && (copy.is_mirror || is_signed()))
        })
    }

    fn last_public_key(&self) -> Option<Hex<32>> {
        let seq = self.snapshot.latest().ok()?.rotation.unwrap_or(1);
        self.snapshot.line(seq).ok()?.1.prefix.public_key
    }

    /// The entries that erasures name, leaving out any whose MAC is wrong.
    pub(crate) fn erased(&self) -> &Ranges {
        self.erased.get_or_init(|| {
            let is_forged =
                |line: &Line| self.key_of(line).is_some_and(|key| key.is_ok_and(|key| !line.is_sealed_by(&key.mac)));
            let newest = self.snapshot.latest().unwrap_or_default().erasure;
            let erasures = self
                .snapshot
                .standing(newest, |prefix| prefix.last_erasure)
                .flatten()
                .filter(|(_, line)| !is_forged(line));
            erasures.flat_map(|(_, line)| line.prefix.erased_runs().collect::<Vec<_>>()).collect::<Vec<_>>().into()
        })
    }
}
