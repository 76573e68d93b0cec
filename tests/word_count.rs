//! The `word_count` example. Its source is compiled in, so that no stale binary can be tested.

mod common;
#[expect(dead_code, reason = "`main` only passes the process's arguments and streams to `run`")]
#[path = "../examples/word_count/main.rs"]
mod word_count;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::{fs, iter};

use common::at_each_size;
use fastrand::Rng;
use tempfile::{TempDir, tempdir};

/// The sizes at which the example cuts its reads and its tasks.
const BLOCK: usize = 64 << 10;
const PIECE: usize = 1 << 20;

/// The exit code and stderr.
fn run_into(out: &mut impl Write, args: &[&Path]) -> (ExitCode, String) {
    let (args, mut log) = (Vec::from_iter(args.iter().map(Into::into)), Vec::new());
    let code = word_count::run(&args, out, &mut log).unwrap();
    (code, String::from_utf8(log).unwrap())
}

/// The exit code, stdout and stderr.
fn run(root: &Path) -> (ExitCode, String, String) {
    let mut out = Vec::new();
    let (code, log) = run_into(&mut out, &[root]);
    (code, String::from_utf8(out).unwrap(), log)
}

fn top_of(root: &Path) -> String {
    let (code, out, log) = run(root);
    assert_eq!((code, log.lines().count()), (ExitCode::SUCCESS, 1), "{log}");
    out
}

/// A folder with each of `texts` in a file, at varying depths.
fn folder_of(texts: &[impl AsRef<[u8]>]) -> TempDir {
    let root = tempdir().unwrap();
    for (index, text) in texts.iter().enumerate() {
        let folder = root.path().join(".sub folder/".repeat(index % 4));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(index.to_string()), text).unwrap();
    }
    root
}

/// Compares the example, at each pool size, with the plainest way to count.
fn check(texts: Vec<Vec<u8>>) {
    let mut counts = BTreeMap::<_, u64>::new();
    let runs = texts.iter().flat_map(|text| text.split(|byte| !byte.is_ascii_alphabetic()));
    for word in runs.filter(|run| !run.is_empty()) {
        *counts.entry(String::from_utf8(word.to_ascii_lowercase()).unwrap()).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let lines = counts.iter().take(20).map(|(word, count)| format!("{count} {word}\n"));
    let (expected, root) = (String::from_iter(lines), folder_of(&texts));
    at_each_size(move |pool, _| {
        let top = pool.install(|| top_of(root.path()));
        assert!(top == expected, "got:\n{top:.999}\nexpected:\n{expected:.999}");
    });
}

#[test]
fn words_are_runs_of_ascii_letters_in_lower_case() {
    let texts = ["The cat's CAT-flap,\r\nthe_2nd café", "", "the", "the\0@a[Z`z{"];
    let (code, out, log) = run(folder_of(&texts).path());
    assert_eq!(out, "4 the\n2 cat\n2 z\n1 a\n1 caf\n1 flap\n1 nd\n1 s\n");
    assert_eq!(code, ExitCode::SUCCESS);
    assert!(["4 files", " s ", "MB/s", "steals"].iter().all(|part| log.contains(part)), "{log}");
}

#[test]
fn every_byte_is_classified() {
    check(vec![(0..=255).flat_map(|byte| [b'x', byte, b'y', b' ']).collect()]);
}

#[test]
fn twenty_lines_are_printed_with_ties_in_the_order_of_words() {
    let words = (0..40).rev().flat_map(|length| ["a".repeat(length), "a".repeat(length) + "b"]);
    let text = Vec::from_iter(words).join(" ") + " zz zz";
    let top = top_of(folder_of(&[text]).path());
    let ties = (1..20).map(|length| format!("1 {}\n", "a".repeat(length)));
    assert_eq!(top, String::from_iter(iter::once("2 zz\n".into()).chain(ties)));
}

#[test]
fn random_text_matches_a_plain_count() {
    let mut rng = Rng::with_seed(1);
    // Under twenty words, so that any word that is cut or merged shows.
    let lengths = [1, 2, 7, 8, 9, 15, 16, 17, 31, 63, 64, 65, 130];
    let words = lengths.map(|length| Vec::from_iter((0..length).map(|_| rng.alphabetic() as u8)));
    let mut text = |size: usize| {
        let mut text = Vec::new();
        while text.len() < size {
            text.extend(rng.choice(&words).unwrap());
            text.extend(iter::repeat_n(rng.u8(128..), rng.usize(1..3)));
        }
        text.pop();
        text
    };
    check((0..200).chain([BLOCK, 3 * PIECE + 5]).map(&mut text).collect());
}

#[test]
fn a_word_counts_once_wherever_a_boundary_falls() {
    let text = |boundary: usize, shift: usize, tail: &[u8]| {
        [&vec![b' '; boundary - shift], b"Edge".as_slice(), tail].concat()
    };
    let shifts = |boundary| (0..=5).map(move |shift| text(boundary, shift, &b" x"[..shift % 3]));
    check([BLOCK, PIECE].into_iter().flat_map(shifts).chain([text(PIECE, 4, b"")]).collect());
}

#[test]
fn a_word_may_span_several_pieces() {
    let long = Vec::from_iter(b"aBcDeFg".iter().copied().cycle().take(2 * PIECE + BLOCK + 3));
    check(vec![[b"one ", &long[..], b" two"].concat(), long.clone(), long[..PIECE].to_vec()]);
}

#[test]
fn the_root_may_be_empty_or_a_file() {
    assert_eq!(top_of(tempdir().unwrap().path()), "");
    assert_eq!(top_of(&folder_of(&["word"]).path().join("0")), "1 word\n");
}

#[test]
fn the_default_root_is_the_current_folder() {
    common::child::in_child(|| {
        let (root, mut out) = (folder_of(&["here"]), Vec::new());
        std::env::set_current_dir(&root).unwrap();
        assert_eq!(run_into(&mut out, &[]).0, ExitCode::SUCCESS);
        assert_eq!(out, b"1 here\n");
    });
}

#[test]
fn a_missing_root_is_named_and_two_roots_are_refused() {
    let missing = tempdir().unwrap().path().join("nowhere");
    let (code, out, log) = run(&missing);
    assert_eq!((code, out.as_str()), (ExitCode::FAILURE, ""));
    assert!(log.contains(missing.to_str().unwrap()), "{log}");
    let (code, log) = run_into(&mut io::sink(), &[&missing, &missing]);
    assert!(code == ExitCode::from(2) && log.starts_with("usage"), "{log}");
}

#[test]
fn a_closed_stdout_is_no_error_but_a_full_one_is() {
    let root = folder_of(&["some words"]);
    let (_, mut closed) = io::pipe().unwrap();
    let (code, log) = run_into(&mut closed, &[root.path()]);
    assert_eq!((code, log.lines().count()), (ExitCode::SUCCESS, 1), "{log}");
    let (code, log) = run_into(&mut [0; 3].as_mut_slice(), &[root.path()]);
    assert!(code == ExitCode::FAILURE && log.contains("standard output"), "{log}");
}

#[cfg(unix)]
#[test]
fn links_and_special_files_are_skipped() {
    use std::os::unix::fs::symlink;
    common::watchdog(|| {
        let (root, outside) = (folder_of(&["inside"]), folder_of(&["outside"]));
        let at = |name| root.path().join(name);
        symlink(outside.path(), at("to a folder")).unwrap();
        symlink(outside.path().join("0"), at("to a file")).unwrap();
        symlink(root.path(), at("loop")).unwrap();
        symlink("nowhere", at("dangling")).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(at("fifo")).status().unwrap().success());
        assert_eq!(top_of(root.path()), "1 inside\n");
        assert_eq!(top_of(&at("to a folder")), "1 outside\n");
        assert_eq!(run(&at("fifo")).0, ExitCode::FAILURE);
    });
}

/// Permissions do not bind root, but a path that is too long for the OS binds everyone.
#[cfg(target_os = "linux")]
#[test]
fn an_unreadable_path_is_named_and_the_rest_is_counted() {
    let (root, name) = (folder_of(&["readable"]), "n".repeat(200));
    let (outer, inner) = (root.path().join("outer"), root.path().join(&name));
    fs::create_dir(&inner).unwrap();
    for _ in 0..25 {
        fs::create_dir(&outer).unwrap();
        fs::rename(&inner, outer.join(&name)).unwrap();
        fs::rename(&outer, &inner).unwrap();
    }
    let (code, out, log) = run(root.path());
    assert_eq!((code, out.as_str()), (ExitCode::FAILURE, "1 readable\n"));
    assert!(log.contains(inner.to_str().unwrap()) && log.contains("too long"), "{log}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_file_is_shared_out_and_never_held_whole() {
    common::child::in_child(|| {
        const SIZE: u64 = 48 << 20;
        let (root, pool) = (folder_of(&["start"]), common::pool(2));
        fs::File::options()
            .append(true)
            .open(root.path().join("0"))
            .unwrap()
            .set_len(SIZE)
            .unwrap();
        let peak = || common::linux::status(rustix::process::getpid(), "VmHWM:") << 10;
        let before = peak();
        assert_eq!(pool.install(|| top_of(root.path())), "1 start\n");
        assert!(peak() - before < SIZE / 3, "memory grew by {} bytes", peak() - before);
        assert!(pool.stats().steals > 0);
    });
}
