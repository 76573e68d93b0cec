//! Reads a piece of a file in blocks, and keeps words whole across both kinds of boundary.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;

use super::counts::Counts;

/// Bytes in one read. They stay in the L2 cache until they are counted.
const BLOCK: usize = 64 << 10;
/// Bytes in the first read past a piece's end, which nearly always hold the rest of its last word.
const OVERHANG: usize = 256;

#[derive(Default)]
pub struct Reader {
    block: Vec<u8>,
}

impl Reader {
    /// Counts the words that start within `piece` of a newly opened file, wherever they end.
    /// Returns how many bytes the piece has.
    pub fn count(
        &mut self,
        mut file: File,
        piece: Range<u64>,
        counts: &mut Counts,
    ) -> io::Result<u64> {
        self.block.resize(BLOCK, 0);
        // A word that is under way at the start belongs to an earlier piece.
        let mut is_skipping = piece.start > 0 && {
            file.seek(SeekFrom::Start(piece.start - 1))?;
            letters_at_start(read(&mut file, &mut self.block[..1])?) == 1
        };
        let mut open_word = Vec::new();
        let mut rest = file.take(piece.end - piece.start);
        while let block @ [_, ..] = read(&mut rest, &mut self.block)? {
            let (head, body) = block.split_at(letters_at_start(block));
            if !is_skipping {
                open_word.extend_from_slice(head);
            }
            if let Some(last_gap) = body.iter().rposition(|byte| !byte.is_ascii_alphabetic()) {
                counts.add_word(&open_word);
                counts.add_text(&body[..last_gap]);
                open_word.clear();
                open_word.extend_from_slice(&body[last_gap + 1..]);
                is_skipping = false;
            }
        }
        let length = piece.end - piece.start - rest.limit();
        if rest.limit() == 0 && !open_word.is_empty() {
            self.finish_word(rest.into_inner(), &mut open_word)?;
        }
        counts.add_word(&open_word);
        Ok(length)
    }

    fn finish_word(&mut self, mut file: File, word: &mut Vec<u8>) -> io::Result<()> {
        let mut size = OVERHANG;
        loop {
            let block = read(&mut file, &mut self.block[..size])?;
            let letters = letters_at_start(block);
            word.extend_from_slice(&block[..letters]);
            if letters == 0 || letters < block.len() {
                return Ok(());
            }
            size = BLOCK;
        }
    }
}

fn letters_at_start(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()
}

/// The next bytes of `source`. Empty at its end.
fn read<'a>(source: &mut impl Read, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
    loop {
        match source.read(buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            outcome => return Ok(&buffer[..outcome?]),
        }
    }
}
