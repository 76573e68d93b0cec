//! Runs commands, and stops them with all that they have started.

use std::collections::HashSet;
use std::io::{self, Read, Seek};
use std::process::{ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard};

use leafcutter::CancelToken;

/// The commands of one run.
#[derive(Default)]
pub struct Shell {
    /// Cancelled by `interrupt`.
    pub token: CancelToken,
    /// Process ids. The lock is held while one starts, so that `interrupt` misses none.
    running: Mutex<HashSet<u32>>,
}

impl Shell {
    /// Returns the command's output in one piece, so that it does not mix with that of others.
    pub fn run(&self, command: &str) -> io::Result<(ExitStatus, Vec<u8>)> {
        // Not a pipe, which a process that is left in the background would keep open.
        let mut file = tempfile::tempfile()?;
        let mut command = os::shell(command);
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file.try_clone()?);
        let mut child = {
            let mut running = self.running();
            if self.token.is_cancelled() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            command.spawn().inspect(|child| _ = running.insert(child.id()))?
        };
        let status = child.wait();
        self.running().remove(&child.id());
        let mut output = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut output)?;
        // The progress bar would overwrite a last line that has no end.
        output.extend(output.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
        Ok((status?, output))
    }

    /// Asks the running commands to end, and lets no more start. A second call kills them.
    pub fn interrupt(&self) {
        let (running, insists) = (self.running(), self.token.is_cancelled());
        self.token.cancel();
        running.iter().for_each(|&id| os::stop(id, insists));
    }

    fn running(&self) -> MutexGuard<'_, HashSet<u32>> {
        self.running.lock().expect("nothing panics under this lock")
    }
}

#[cfg(unix)]
mod os {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    /// In a process group of its own, so that one signal reaches all that it starts.
    pub fn shell(command: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(command).process_group(0);
        shell
    }

    pub fn stop(group: u32, insists: bool) {
        // SAFETY: the call takes no pointer.
        unsafe {
            libc::killpg(group as libc::pid_t, if insists { libc::SIGKILL } else { libc::SIGTERM })
        };
    }
}

#[cfg(windows)]
mod os {
    use std::os::windows::process::CommandExt;
    use std::process::Command;

    pub fn shell(command: &str) -> Command {
        let mut shell = Command::new("cmd");
        shell.arg("/C").raw_arg(command);
        shell
    }

    /// The console has sent Ctrl-C to each of its processes.
    pub fn stop(_: u32, _: bool) {}
}
