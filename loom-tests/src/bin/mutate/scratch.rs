//! A copy of the crate and its models in which each mutant can be switched on.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use crate::Result;
use crate::sites::{self, Mutant};

/// The folders of `src` whose orderings are weakened.
const PROTOCOLS: [&str; 6] = ["sched", "task", "flow", "iter", "scope_task", "graph"];

pub struct Scratch {
    /// The copy of `loom-tests`.
    package: PathBuf,
    pub mutants: Vec<Mutant>,
}

impl Scratch {
    /// Leaves unchanged files alone, so that a second run builds nothing.
    pub fn copy(repository: &Path) -> Result<Scratch> {
        let root = repository.join("loom-tests/target/mutants");
        let mut mutants = Vec::new();
        let entries = WalkDir::new(repository).sort_by_file_name().into_iter();
        let is_needed = |path: &Path| {
            ["src", "Cargo.lock", "loom-tests"].iter().any(|top| path.starts_with(top))
                && !path.starts_with("loom-tests/target")
        };
        let relative = |path: &Path| path.strip_prefix(repository).unwrap_or(path).to_owned();
        for entry in entries.filter_entry(|at| at.depth() == 0 || is_needed(&relative(at.path()))) {
            let entry = entry?;
            if !entry.file_type().is_file() {
                continue;
            }
            let (path, mut text) = (relative(entry.path()), fs::read_to_string(entry.path())?);
            if let Ok(file) = path.strip_prefix("src")
                && PROTOCOLS.iter().any(|folder| file.starts_with(folder))
                && file.extension().is_some_and(|extension| extension == "rs")
            {
                let file = file.to_string_lossy().replace('\\', "/");
                text = sites::instrument(&file, &text, &mut mutants)?;
            }
            let copy = root.join(path);
            if fs::read_to_string(&copy).ok().as_ref() != Some(&text) {
                fs::create_dir_all(copy.parent().unwrap_or(&root))?;
                fs::write(&copy, text)?;
            }
        }
        Ok(Scratch { package: root.join("loom-tests"), mutants })
    }

    /// Builds the copy.
    pub fn build(&self) -> Result<Models> {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "test",
            "--release",
            "--lib",
            "--no-run",
            "--target-dir=target",
            "--color=never",
        ]);
        let output = cargo.current_dir(&self.package).output()?;
        let log = String::from_utf8_lossy(&output.stderr);
        let line = log.lines().rfind(|line| output.status.success() && line.contains("Executable"));
        let binary = line.and_then(|line| line.rsplit_once('(')?.1.strip_suffix(')'));
        Ok(Models(self.package.join(binary.ok_or(&*log)?)))
    }
}

/// The test binary of the copy.
pub struct Models(PathBuf);

/// One run of one model.
pub struct Run {
    pub passed: bool,
    pub time: Duration,
    /// The mutants whose site it went through.
    pub reached: HashSet<usize>,
}

impl Models {
    pub fn names(&self) -> Result<Vec<String>> {
        let list = String::from_utf8(Command::new(&self.0).arg("--list").output()?.stdout)?;
        let name = |line: &str| Some(line.strip_prefix("models::")?.strip_suffix(": test")?.into());
        Ok(list.lines().filter_map(name).collect())
    }

    pub fn run(&self, model: &str, mutant: Option<usize>) -> Result<Run> {
        let (mut test, start) = (Command::new(&self.0), Instant::now());
        test.env("LEAFCUTTER_MUTANT", mutant.map_or(String::new(), |index| index.to_string()));
        let output = test.args(["--exact", &format!("models::{model}")]).output()?;
        let log = String::from_utf8_lossy(&output.stderr);
        let reached = log.lines().filter_map(|line| line.strip_prefix("reached ")?.parse().ok());
        Ok(Run {
            passed: output.status.success(),
            time: start.elapsed(),
            reached: reached.collect(),
        })
    }
}
