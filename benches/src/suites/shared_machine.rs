//! A neighbour process competes for the CPUs.

use std::io::{self, Read};
use std::process::{self, Child, Command, Stdio};
use std::{env, thread};

use crate::harness::Bench;
use crate::libraries::{leafcutter, rayon, serial};

pub const NEIGHBOUR_FLAG: &str = "--neighbour";

/// Long enough to span many of the OS's time slices.
macro_rules! job {
    ($lib:ident) => {
        (0..8).fold(0, |sum: u64, _| sum.wrapping_add($lib::scopes::tasks(64, 50_000)))
    };
}

/// Runs the job on the library named `load`, or else a busy loop on one CPU, until stdin closes.
pub fn be_neighbour(load: &str) {
    thread::spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        process::exit(0);
    });
    if load == "busy" {
        core_affinity::set_for_current(core_affinity::get_core_ids().expect("a CPU mask")[0]);
    }
    println!("ready");
    loop {
        std::hint::black_box(match load {
            "leafcutter" => job!(leafcutter),
            "rayon" => job!(rayon),
            _ => job!(serial),
        });
    }
}

struct Neighbour(Child);

impl Neighbour {
    fn start(load: &str) -> Box<Neighbour> {
        let mut command = Command::new(env::current_exe().expect("this program's path"));
        command.args([NEIGHBOUR_FLAG, load]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().expect("a neighbour process");
        child.stdout.as_mut().expect("a pipe").read_exact(&mut [0]).expect("its greeting");
        Box::new(Neighbour(child))
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        // This closes its stdin first.
        self.0.wait().expect("the neighbour's exit");
    }
}

pub fn run(bench: &mut Bench) {
    bench.group("shared machine");
    let case = |name| case!(name, |lib| job!(lib));
    bench.run(case("two processes at once").surrounded_by(|library| Neighbour::start(library)));
    bench.run(case("a busy loop on one CPU").surrounded_by(|_| Neighbour::start("busy")));
}
