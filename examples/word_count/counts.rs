//! Finds the words in text, and counts them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The longest word that is kept as a number, which needs no allocation and compares at once.
const SHORT: usize = 16;
/// Bytes that are classified together, one for each bit of a mask.
const STRIDE: usize = 64;

/// For each length, the bits of a short word's key.
const KEY_MASKS: [u128; SHORT + 1] = {
    let mut masks = [0; SHORT + 1];
    let mut length = 1;
    while length <= SHORT {
        masks[length] = masks[length - 1] << 8 | 0xff;
        length += 1;
    }
    masks
};

#[derive(Default)]
pub struct Counts {
    /// By the word's lower-case bytes, padded with zeros, as a little-endian number.
    short: FxHashMap<u128, u64>,
    long: FxHashMap<Vec<u8>, u64>,
}

impl Counts {
    /// Counts every run of letters in `text`.
    pub fn add_text(&mut self, text: &[u8]) {
        let mut masks = text.chunks(STRIDE).map(letter_mask);
        let (mut before, mut letters) = (0, masks.next().unwrap_or(0));
        for offset in (0..text.len()).step_by(STRIDE) {
            let after = masks.next().unwrap_or(0);
            let gaps = !(u128::from(after) << STRIDE | u128::from(letters));
            let mut starts = letters & !(letters << 1 | before >> (STRIDE - 1));
            while starts != 0 {
                let start = starts.trailing_zeros() as usize;
                starts &= starts - 1;
                let length = ((gaps >> start) as u64).trailing_zeros() as usize;
                let rest = &text[offset + start..];
                match rest.first_chunk() {
                    Some(bytes) if length <= SHORT => self.add_short(bytes, length),
                    _ => self.add_first_word(rest),
                }
            }
            (before, letters) = (letters, after);
        }
    }

    #[inline(always)]
    fn add_short(&mut self, bytes: &[u8; SHORT], length: usize) {
        let lower_case = u128::from_le_bytes(*bytes) | u128::from_le_bytes([0x20; SHORT]);
        *self.short.entry(lower_case & KEY_MASKS[length]).or_default() += 1;
    }

    #[cold]
    fn add_first_word(&mut self, text: &[u8]) {
        self.add_word(text.split(|byte| !byte.is_ascii_alphabetic()).next().unwrap_or_default());
    }

    /// Counts `letters` as one word, unless it is empty.
    pub fn add_word(&mut self, letters: &[u8]) {
        match letters.len() {
            0 => {}
            1..=SHORT => self.add_short(&padded(letters), letters.len()),
            _ => *self.long.entry(letters.to_ascii_lowercase()).or_default() += 1,
        }
    }

    pub fn absorb(&mut self, other: Counts) {
        add_up(&mut self.short, other.short);
        add_up(&mut self.long, other.long);
    }

    /// Up to `limit` counts with their words: the highest first, and ties in the order of words.
    pub fn most_frequent(&self, limit: usize) -> Vec<(u64, String)> {
        let mut best: BinaryHeap<(Reverse<u64>, Vec<u8>)> = BinaryHeap::new();
        let mut offer = |word: &[u8], count: u64| {
            let beats = |worst: &(_, Vec<u8>)| (Reverse(count), word) < (worst.0, &worst.1);
            if best.len() < limit || best.peek().is_some_and(beats) {
                best.push((Reverse(count), word.to_vec()));
                if best.len() > limit {
                    best.pop();
                }
            }
        };
        for (key, &count) in &self.short {
            offer(&key.to_le_bytes()[..SHORT - key.leading_zeros() as usize / 8], count);
        }
        self.long.iter().for_each(|(word, &count)| offer(word, count));
        let entry = |(Reverse(count), word)| (count, String::from_utf8(word).expect("ASCII"));
        best.into_sorted_vec().into_iter().map(entry).collect()
    }
}

fn add_up<K: Hash + Eq>(sum: &mut FxHashMap<K, u64>, mut other: FxHashMap<K, u64>) {
    if sum.len() < other.len() {
        std::mem::swap(sum, &mut other);
    }
    // Keys arrive in the order of their hashes, which would crowd one end of a table that is full.
    sum.reserve(other.len());
    other.into_iter().for_each(|(word, count)| *sum.entry(word).or_default() += count);
}

fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let mut padded = [0; N];
    padded[..bytes.len()].copy_from_slice(bytes);
    padded
}

/// Bit `i` says whether byte `i` of up to `STRIDE` is a letter. It has no branch for each byte,
/// as those on word boundaries cannot be predicted.
#[inline(always)]
fn letter_mask(bytes: &[u8]) -> u64 {
    let bytes: [u8; STRIDE] = bytes.try_into().unwrap_or_else(|_| padded(bytes));
    let flags = bytes.map(|byte| u8::from((byte | 0x20).wrapping_sub(b'a') < 26));
    // The product gathers the low bits of eight bytes in its top byte.
    let gather =
        |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | gather(eight))
}
