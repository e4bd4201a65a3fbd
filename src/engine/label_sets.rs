//! A multilabel pair counts once as a whole, and once more for each label that either side has.
//!
//! A label's part is a pair of classes: the label itself on each side that has it, and `NONE` on the other.

use super::change::{Change, Detail, Fact};
use super::journal::Journal;
use super::minutes::Label;

/// The number of the class `NO_LABEL`. That of a label is its bit's position, plus one.
pub const NONE: u16 = 0;

/// The actual set, and the predicted one.
pub type Sets = [u64; 2];

fn parts(sets: Sets) -> impl Iterator<Item = [u16; 2]> {
    let mut left = sets[0] | sets[1];
    std::iter::from_fn(move || {
        let bit = (left != 0).then(|| left.trailing_zeros())?;
        left &= left - 1;
        Some(sets.map(|set| if set >> bit & 1 == 1 { bit as u16 + 1 } else { NONE }))
    })
}

/// A label that was missed, or else one that was wrongly given.
#[inline(never)]
pub fn first_mistake([actual, predicted]: Sets) -> Option<[u16; 2]> {
    parts([actual & !predicted, 0]).chain(parts([0, predicted & !actual])).next()
}

impl Journal {
    /// Adds the parts of the last change.
    #[inline(never)]
    pub(super) fn split_change(&mut self, sets: Sets) {
        let Some(whole) = self.changes.last_mut().filter(|whole| whole.fact != Fact::Withheld) else { return };
        whole.detail = Detail::Set { is_right: sets[0] == sets[1] };
        let whole = *whole;
        for [actual, predicted] in parts(sets) {
            let fact = match whole.fact {
                Fact::Pair(_) => Fact::Pair(actual),
                other => other,
            };
            self.changes.push(Change { fact, predicted, detail: Detail::Label, ..whole });
        }
    }

    /// Adds the parts of the last label, if the task has sets.
    #[inline(always)]
    pub fn split_label(&mut self, sets: Sets) {
        if let Some(&whole) = self.labels.last().filter(|_| self.has_label_sets) {
            for [actual, predicted] in parts(sets) {
                self.labels.push(Label { actual, predicted, ..whole });
            }
        }
    }
}
