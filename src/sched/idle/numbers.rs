//! A set of small numbers in a few cache lines, as it changes hands with a lock.

const BITS: usize = u64::BITS as usize;

#[derive(Default)]
pub(super) struct Numbers(Vec<u64>);

impl Numbers {
    fn word(&self, at: usize) -> u64 {
        self.0.get(at).copied().unwrap_or(0)
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub(super) fn contains(&self, number: usize) -> bool {
        self.word(number / BITS) >> (number % BITS) & 1 == 1
    }

    pub(super) fn insert(&mut self, number: usize) {
        self.0.resize(self.0.len().max(number / BITS + 1), 0);
        self.0[number / BITS] |= 1 << (number % BITS);
    }

    pub(super) fn remove(&mut self, number: usize) {
        if let Some(word) = self.0.get_mut(number / BITS) {
            *word &= !(1 << (number % BITS));
        }
    }

    /// The lowest number that is not in the set.
    pub(super) fn first_gap(&self) -> usize {
        let at = self.0.iter().take_while(|&&word| word == u64::MAX).count();
        at * BITS + self.word(at).trailing_ones() as usize
    }

    /// The highest number below `bound` that is not in the set.
    pub(super) fn last_gap(&self, bound: usize) -> Option<usize> {
        (0..bound.div_ceil(BITS)).rev().find_map(|at| {
            let below_bound = u64::MAX >> ((at + 1) * BITS).saturating_sub(bound);
            Some(at * BITS + (!self.word(at) & below_bound).checked_ilog2()? as usize)
        })
    }
}

#[test]
fn gaps_are_found_across_words() {
    let mut numbers = Numbers::default();
    assert_eq!((numbers.first_gap(), numbers.last_gap(70)), (0, Some(69)));
    (0..130).for_each(|number| numbers.insert(number));
    assert_eq!((numbers.first_gap(), numbers.last_gap(128), numbers.len()), (130, None, 130));
    numbers.remove(3);
    numbers.remove(64);
    assert_eq!((numbers.first_gap(), numbers.last_gap(130)), (3, Some(64)));
    assert_eq!((numbers.last_gap(64), numbers.contains(64)), (Some(3), false));
}
