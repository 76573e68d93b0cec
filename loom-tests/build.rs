//! Finds crossbeam-deque's `deque.rs`. The published crate uses std's atomics even under
//! `--cfg crossbeam_loom`, so a model that linked it would check nothing.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

fn main() {
    let variable = |name| env::var(name).expect("cargo sets it");
    let output = Command::new(variable("CARGO"))
        .args(["metadata", "--format-version=1", "--filter-platform", &variable("TARGET")])
        .output()
        .expect("cargo runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).expect("cargo prints JSON");
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let deque =
        packages.find(|package| package["name"] == "crossbeam-deque").expect("a dependency");

    let shipped = fs::read_to_string("../Cargo.lock").expect("leafcutter has a lock file");
    let mut entry = shipped.lines().skip_while(|line| *line != r#"name = "crossbeam-deque""#);
    assert_eq!(
        entry.nth(1),
        Some(format!("version = {}", deque["version"]).as_str()),
        "the two Cargo.lock files must name the same crossbeam-deque"
    );

    let manifest = Path::new(deque["manifest_path"].as_str().expect("a path"));
    println!("cargo::rustc-env=DEQUE_RS={}", manifest.with_file_name("src/deque.rs").display());
    println!("cargo::rerun-if-changed=Cargo.lock");
    println!("cargo::rerun-if-changed=../Cargo.lock");
}
