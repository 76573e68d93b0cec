//! The `make` example. Its source is compiled in, so that no stale binary can be tested.

#[expect(dead_code, reason = "`main` only sets up Ctrl-C, and passes the arguments to `run`")]
#[path = "../../examples/make/main.rs"]
mod example;

use std::{fs, thread};

use tempfile::tempdir;

use self::example::shell::Shell;
use crate::common::{until, watchdog};

/// The exit code, stdout and stderr. `DIR` in the rules is an empty folder.
fn run(rules: impl AsRef<[u8]>, args: &[&str]) -> (u8, String, String) {
    let folder = tempdir().unwrap();
    let (file, mut out, mut log) = (folder.path().join("rules"), Vec::new(), Vec::new());
    match str::from_utf8(rules.as_ref()) {
        Ok(text) => fs::write(&file, text.replace("DIR", folder.path().to_str().unwrap())),
        Err(_) => fs::write(&file, rules),
    }
    .unwrap();
    let args = [file.clone().into()].into_iter().chain(args.iter().map(Into::into));
    let code = example::run(args, &Shell::default(), &mut out, &mut log);
    let text = |bytes| String::from_utf8(bytes).unwrap().replace(file.to_str().unwrap(), "FILE");
    (code, text(out), text(log))
}

#[test]
fn commands_run_in_dependency_order_however_the_file_was_saved() {
    let rules = ".PHONY: all\n# first\nall: b \\\n a # why\n\t@echo 3\n\n\
                 b: a DIR\n  echo 2\na:\n\techo 1\nclean:\n\tfalse";
    let expected = (0, "[a] echo 1\n1\n[b] echo 2\n2\n[all] echo 3\n3\n".into(), String::new());
    for rules in [
        rules.into(),
        format!("\u{feff}{rules}\n"),
        rules.replace('\n', " \r\n"),
        rules.replace('\n', "\r"),
    ] {
        assert_eq!(run(rules, &[]), expected);
    }
    assert_eq!(run(rules, &["-j1", "a", "a"]).1, "[a] echo 1\n1\n");
}

#[test]
fn independent_commands_run_at_once() {
    watchdog(|| {
        let rules = "all: a b\na:\n mkfifo DIR/pipe; echo met > DIR/pipe\n\
                     b:\n until [ -p DIR/pipe ]; do sleep 0.01; done; cat DIR/pipe";
        let (code, out, _) = run(rules, &["-j", "2"]);
        assert!(code == 0 && out.contains("\nmet\n"), "{out}");
    });
}

#[test]
fn a_failure_names_its_line_and_stops_what_depends_on_it() {
    let rules =
        "all: late fine\nlate: bad\n echo late\nbad:\n exit 3\n echo next\nfine:\n echo fine";
    let failure = "make: FILE:5: bad: the command failed (exit status: 3)\n";
    assert_eq!(run(rules, &["-j1"]), (1, "[bad] exit 3\n".into(), failure.into()));
    let skipped = "make: late was skipped, as bad failed\nmake: all was skipped, as bad failed\n";
    let out = "[bad] exit 3\n[fine] echo fine\nfine\n";
    assert_eq!(run(rules, &["-j1", "-k"]), (1, out.into(), format!("{failure}{skipped}")));
}

#[test]
fn bad_input_is_named_before_anything_runs() {
    let cases: [(&[u8], &[&str], &str); 13] = [
        (b"a:\n true\nb c\n", &[], "FILE:3: expected `TARGET: DEPENDENCY...`"),
        (b"\n echo\n", &[], "FILE:2: an indented line is a command"),
        (b"a:\n true\n: b\n", &[], "FILE:3: expected one target"),
        (b"CC := gcc\n", &[], "FILE:1: a rule has only plain names"),
        (b"a:\n\na:\n", &[], "FILE:3: a already has a rule, on line 1"),
        (b"a:\nb: gone\n", &[], "FILE:2: b needs \"gone\""),
        (b"a:\n echo \xff\n", &[], "FILE:2: this is not UTF-8"),
        (b"a: a\n", &[], "FILE:1: the dependencies form a cycle: a (line 1) -> a"),
        (
            b"a:\n true\nb: c\nc: d\nd: c\n",
            &[],
            "FILE:5: the dependencies form a cycle: c (line 4) -> d (line 5) -> c",
        ),
        (b"# nothing\n", &[], "FILE: it has no rules"),
        (b"a:\n", &["b"], "FILE: b has no rule"),
        (b"a:\n", &["-j0"], "-j needs a number from 1 up"),
        (b"a:\n", &["-x"], "unknown option -x"),
    ];
    for (rules, args, message) in cases {
        let (code, out, log) = run(rules, args);
        assert!(code == 2 && out.is_empty() && log.contains(message), "{code} {out} {log}");
    }
}

#[test]
fn a_long_chain_of_rules_needs_no_stack() {
    let rules: String = (0..30_000).map(|at| format!("t{at}: t{}\n", at + 1)).collect();
    assert_eq!(run(rules + "t30000:\n echo", &[]).0, 0);
}

#[test]
fn an_interrupt_ends_the_running_command_and_starts_no_other() {
    watchdog(|| {
        let (folder, shell, mut out, mut log) =
            (tempdir().unwrap(), Shell::default(), vec![], vec![]);
        let [file, started, later] = ["rules", "started", "later"].map(|it| folder.path().join(it));
        fs::write(
            &file,
            format!("b: a\n touch {later:?}\na:\n touch {started:?}; sleep 600; true"),
        )
        .unwrap();
        let code = thread::scope(|s| {
            s.spawn(|| (until(|| started.exists()), shell.interrupt()));
            example::run([file.into()].into_iter(), &shell, &mut out, &mut log)
        });
        assert_eq!((code, &log[..], later.exists()), (130, &b"make: interrupted\n"[..], false));
    });
}
