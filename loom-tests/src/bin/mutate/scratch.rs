//! A copy of the crate and its models in which each mutant can be switched on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use walkdir::WalkDir;

use crate::Result;
use crate::sites::{self, Mutant};

/// The folders of `src` whose orderings are weakened.
const PROTOCOLS: [&str; 4] = ["sched", "task", "flow", "iter"];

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

    fn test(&self, arguments: &[&str], mutant: Option<usize>) -> Result<Output> {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["test", "--release", "--lib", "--target-dir=target", "--"]).args(arguments);
        cargo.env("LEAFCUTTER_MUTANT", mutant.map_or(String::new(), |index| index.to_string()));
        Ok(cargo.current_dir(&self.package).output()?)
    }

    /// Builds the copy, and names its models.
    pub fn models(&self) -> Result<Vec<String>> {
        let output = self.test(&["--list", "models::"], None)?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        let list = String::from_utf8(output.stdout)?;
        Ok(list.lines().filter_map(|line| line.strip_suffix(": test")).map(Into::into).collect())
    }

    pub fn passes(&self, model: &str, mutant: Option<usize>) -> Result<bool> {
        Ok(self.test(&["--exact", model], mutant)?.status.success())
    }

    /// How soon to try `model` for a mutant in `file`: first the models that are named after the
    /// file, then those that are named after its folder or mention its module.
    pub fn distance(&self, model: &str, file: &str) -> u8 {
        let group = model.split("::").nth(1).unwrap_or(model);
        let module = file.trim_end_matches(".rs").replace('/', "::");
        let text = fs::read_to_string(self.package.join(format!("src/models/{group}.rs")));
        let stem = module.rsplit("::").next().unwrap_or(&module);
        if model.contains(&format!("::{stem}")) {
            0
        } else if module.split("::").any(|part| group.starts_with(part))
            || text.is_ok_and(|text| text.contains(&module))
        {
            1
        } else {
            2
        }
    }
}
