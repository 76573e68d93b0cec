//! The parallel part: one scope, with a task for each folder, file and piece of a large file.

use std::fs::{self, File, FileType};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use leafcutter::Scope;

use super::counts::Counts;
use super::reader::Reader;

/// Bytes of a file that one task counts: about a millisecond's work.
const PIECE: u64 = 1 << 20;

#[derive(Default)]
pub struct Totals {
    pub counts: Counts,
    pub files: u64,
    pub bytes: u64,
    pub errors: Vec<(PathBuf, io::Error)>,
}

/// What one thread works with. Aligned, so that two never share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Desk {
    totals: Totals,
    reader: Reader,
}

/// A desk for the caller and one for each worker, so that no lock is ever contended.
struct Walk(Vec<Mutex<Desk>>);

/// Counts the words under `root`. As with `grep -r`, only `root` itself may be a link.
pub fn count_words(root: &Path) -> Totals {
    let walk = Walk((0..=leafcutter::current_num_threads()).map(|_| Mutex::default()).collect());
    leafcutter::scope(|s| {
        walk.attempt(root, || {
            let kind = fs::metadata(root)?.file_type();
            walk.spawn(s, root.to_owned(), kind);
            let is_counted = kind.is_dir() || kind.is_file();
            is_counted.then_some(()).ok_or(io::Error::other("not a folder or a regular file"))
        });
    });
    merge(walk.0.into_iter().map(|desk| desk.into_inner().unwrap().totals).collect())
}

impl Walk {
    fn desk(&self) -> MutexGuard<'_, Desk> {
        self.0[leafcutter::worker_index().map_or(0, |index| index + 1)].lock().unwrap()
    }

    /// Records a failure, and lets the rest of the walk go on.
    fn attempt(&self, path: &Path, step: impl FnOnce() -> io::Result<()>) {
        if let Err(error) = step() {
            self.desk().totals.errors.push((path.to_owned(), error));
        }
    }

    fn spawn<'a>(&'a self, s: &Scope<'a>, path: PathBuf, kind: FileType) {
        if kind.is_dir() {
            s.spawn(move |s| self.attempt(&path, || self.folder(s, &path)));
        } else if kind.is_file() {
            s.spawn(move |_| self.attempt(&path, || self.file(&path)));
        }
    }

    fn folder<'a>(&'a self, s: &Scope<'a>, path: &Path) -> io::Result<()> {
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            match entry.file_type() {
                Ok(kind) => self.spawn(s, entry.path(), kind),
                Err(error) => self.attempt(&entry.path(), || Err(error)),
            }
        }
        Ok(())
    }

    fn file(&self, path: &Path) -> io::Result<()> {
        let file = File::open(path)?;
        self.desk().totals.files += 1;
        // The last piece is open-ended, as some files hold more than their size says.
        match file.metadata()?.len().div_ceil(PIECE) {
            0 | 1 => self.count(file, 0..u64::MAX),
            pieces => {
                drop(file);
                self.pieces(path, 0..pieces, pieces);
                Ok(())
            }
        }
    }

    /// Splits by halves, so that only a few pieces are pending however large the file is.
    fn pieces(&self, path: &Path, Range { start, end }: Range<u64>, all: u64) {
        if end - start > 1 {
            let middle = start.midpoint(end);
            leafcutter::join(
                || self.pieces(path, start..middle, all),
                || self.pieces(path, middle..end, all),
            );
        } else {
            let bytes = start * PIECE..if end == all { u64::MAX } else { end * PIECE };
            self.attempt(path, || self.count(File::open(path)?, bytes));
        }
    }

    fn count(&self, file: File, bytes: Range<u64>) -> io::Result<()> {
        let Desk { totals, reader } = &mut *self.desk();
        totals.bytes += reader.count(file, bytes, &mut totals.counts)?;
        Ok(())
    }
}

fn merge(mut all: Vec<Totals>) -> Totals {
    if all.len() < 2 {
        return all.pop().unwrap_or_default();
    }
    let rest = all.split_off(all.len() / 2);
    let (mut sum, other) = leafcutter::join(|| merge(all), || merge(rest));
    sum.counts.absorb(other.counts);
    sum.files += other.files;
    sum.bytes += other.bytes;
    sum.errors.extend(other.errors);
    sum
}
