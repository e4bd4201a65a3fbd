use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU16, Ordering};

use tempfile::NamedTempFile;

use super::eventually;

/// Below the ports that the system hands to clients, and never the same one twice.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 12_000 + (std::process::id() % 20) as u16 * 500;
    let candidates = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Ordering::Relaxed));
    candidates.into_iter().find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let done = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&done.stdout);
    assert!(done.status.success(), "{command:?} failed:\n{stdout}{}", String::from_utf8_lossy(&done.stderr));
    stdout.into()
}

/// A child that is killed when dropped, and whose output is shown if the test fails.
pub struct Process {
    child: Mutex<Child>,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let to_log = || File::options().append(true).open(log.path()).unwrap();
        let child = command.stdin(Stdio::null()).stdout(to_log()).stderr(to_log()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")).into(), log }
    }

    pub fn id(&self) -> u32 {
        self.child.lock().unwrap().id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        eventually(text, || {
            let ended = self.child.lock().unwrap().try_wait().unwrap().is_some();
            let found = self.log().contains(text);
            assert!(found || !ended, "the process ended without saying {text:?}");
            found.then_some(()).ok_or("it is not in the log".into())
        });
    }

    pub fn signal(&self, name: &str) {
        output(Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.id())]));
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process to end", || {
            self.child.get_mut().unwrap().try_wait().unwrap().ok_or("it is running".into())
        })
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        assert_eq!(self.child.get_mut().unwrap().try_wait().unwrap(), None, "the process has ended");
    }

    pub fn usage(&self) -> Usage {
        Usage(self.id())
    }
}

/// What the process with this id has used so far.
pub struct Usage(pub u32);

impl Usage {
    pub fn cpu_seconds(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap();
        let user_and_system = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
        user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
    }

    /// `VmRSS` for now, or `VmHWM` for the peak.
    pub fn memory_bytes(&self, field: &str) -> f64 {
        self.try_memory_bytes(field).unwrap()
    }

    pub fn try_memory_bytes(&self, field: &str) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).ok()?;
        let line = status.lines().find(|line| line.starts_with(field))?;
        Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? * 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let child = self.child.get_mut().unwrap();
        child.kill().ok();
        child.wait().ok();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- process {}\n{}", self.id(), lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}
