//! Compresses standard input to standard output on all cores, in constant memory.
//!
//! ```text
//! cargo run --release --example compress -- [LEVEL] < big.log > big.log.gz
//! ```
//!
//! Each block becomes a gzip member of its own. `gzip -d` reads such members as one file.

use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;
use std::{env, iter};

use flate2::Compression;
use flate2::write::GzEncoder;

/// Bytes per member. Each member starts with an empty 32 KiB dictionary, which costs little at
/// this size.
const BLOCK: usize = 1 << 20;

const USAGE: &str = "usage: compress [LEVEL] < input > output.gz";

fn main() -> ExitCode {
    match level().and_then(compress) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            // Not `eprintln`, which panics if standard error is the same closed pipe.
            let _ = writeln!(io::stderr(), "compress: {message}");
            ExitCode::FAILURE
        }
    }
}

fn level() -> Result<Compression, String> {
    match &env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => Ok(Compression::default()),
        [level] => match level.to_str().and_then(|level| level.parse().ok()) {
            Some(level @ 0..=9) => Ok(Compression::new(level)),
            _ => Err(format!("the level must be from 0 to 9, not {level:?}\n{USAGE}")),
        },
        _ => Err(format!("too many arguments\n{USAGE}")),
    }
}

fn compress(level: Compression) -> Result<(), String> {
    let mut output = io::stdout().lock();
    if output.is_terminal() {
        return Err(format!("will not write compressed data to a terminal\n{USAGE}"));
    }
    let cannot_write = |error| format!("cannot write to standard output: {error}");
    leafcutter::stream(blocks(io::stdin().lock()))
        .map(|block| match block {
            Ok(block) => gzip(&block, level).map_err(|error| format!("cannot compress: {error}")),
            Err(error) => Err(format!("cannot read standard input: {error}")),
        })
        .try_for_each(|member| output.write_all(&member?).map_err(cannot_write))?;
    output.flush().map_err(cannot_write)
}

/// Ends after an error or a short block. An empty input gives one empty block, as a gzip file
/// needs at least one member.
fn blocks(mut input: impl Read) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let (mut is_first, mut has_ended) = (true, false);
    iter::from_fn(move || {
        if has_ended {
            return None;
        }
        let mut block = Vec::with_capacity(BLOCK);
        let read = input.by_ref().take(BLOCK as u64).read_to_end(&mut block);
        has_ended = !matches!(read, Ok(BLOCK));
        let is_needed = std::mem::take(&mut is_first) || !matches!(read, Ok(0));
        is_needed.then(|| read.map(|_| block))
    })
}

fn gzip(block: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(block)?;
    encoder.finish()
}
