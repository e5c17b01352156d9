//! Child processes that cannot outlive the tests, and see nothing of the user's environment.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;

use tempfile::NamedTempFile;
use tokio::runtime::Runtime;

use super::wait::eventually;

/// Tests are plain functions. The few asynchronous parts of the harness run here.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
});

/// A path in the checkout.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn read(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

pub fn tools() -> PathBuf {
    repo(&std::env::var("ROLLSEQ_TOOLS").unwrap_or(".tools".into()))
}

/// A program that `hack/tools.sh` installs.
pub fn tool(name: &str) -> PathBuf {
    let path = tools().join("bin").join(name);
    assert!(path.exists(), "{} is missing: run `make tools`", path.display());
    path
}

/// One of the package's binaries, from `ROLLSEQ_BIN` when an installed copy is under test.
pub fn binary(name: &str) -> PathBuf {
    let built = Path::new(env!("CARGO_BIN_EXE_rollseq-emulator")).parent().unwrap();
    std::env::var_os("ROLLSEQ_BIN").map_or_else(|| built.to_owned(), PathBuf::from).join(name)
}

/// A command with an empty environment but for `PATH`, and `home` as its `HOME`.
pub fn command(program: impl AsRef<OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", home);
    command
}

/// What a finished command said.
#[derive(Debug)]
pub struct Output {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Asserts success, and returns stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.status.success(), "{} failed:\n{}{}", self.command, self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts failure, and returns stderr.
    #[track_caller]
    pub fn refused(self) -> String {
        assert!(!self.status.success(), "{} succeeded:\n{}", self.command, self.stdout);
        self.stderr
    }
}

/// Runs a command to its end.
pub fn run(command: &mut Command, stdin: &str) -> Output {
    let input = temp_file(stdin);
    let output = command
        .stdin(input.reopen().unwrap())
        .output()
        .unwrap_or_else(|error| panic!("{}: {error}", describe(command)));
    Output {
        command: describe(command),
        status: output.status,
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

pub fn temp_file(text: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

fn describe(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap();
    let words = std::iter::once(program).chain(command.get_args());
    words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
}

/// A running program. Dropping it ends it, and prints the end of its log if the test has failed.
pub struct Process {
    name: String,
    child: Child,
    log: File,
    stop_signal: &'static str,
}

impl Process {
    /// Starts a command made by [`command`], in `/` unless it names a directory.
    pub fn spawn(command: &Command) -> Self {
        Self::spawn_stopped_by("KILL", command)
    }

    /// The process gets `stop_signal` when it is dropped, or when the test binary dies in any way.
    pub fn spawn_stopped_by(stop_signal: &'static str, command: &Command) -> Self {
        // Unlinked, so that a killed test run leaves no log behind.
        let log = tempfile::tempfile().unwrap();
        let mut tethered = Command::new("setpriv");
        tethered
            .args(["--pdeathsig", stop_signal])
            .arg(command.get_program())
            .args(command.get_args())
            .env_clear()
            .envs(command.get_envs().filter_map(|(key, value)| Some((key, value?))))
            .current_dir(command.get_current_dir().unwrap_or("/".as_ref()))
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log.try_clone().unwrap());
        // The kernel signals when the spawning *thread* ends, so spawn from one that never does.
        let child = RUNTIME
            .block_on(RUNTIME.spawn(async move { tethered.spawn() }))
            .unwrap()
            .expect("setpriv, from util-linux, is needed");
        Self { name: describe(command), child, log, stop_signal }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Its stdout and stderr so far.
    pub fn log(&self) -> String {
        let mut bytes = vec![0; self.log.metadata().unwrap().len() as usize];
        std::os::unix::fs::FileExt::read_exact_at(&self.log, &mut bytes, 0).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Waits until `find` finds something in the log. Fails at once if the process has ended.
    #[track_caller]
    pub fn wait_for<T>(&mut self, what: &str, mut find: impl FnMut(&str) -> Option<T>) -> T {
        eventually(what, || {
            let exited = self.exit_status();
            let found = find(&self.log());
            if let (None, Some(status)) = (&found, exited) {
                panic!("{} ended ({status}) before {what}", self.name);
            }
            found
        })
    }

    /// Waits for a log line that has `marker`, and returns the loopback address in it.
    #[track_caller]
    pub fn wait_for_address(&mut self, marker: &str) -> String {
        self.wait_for("it gave its address", |log| {
            let mut whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            let (_, rest) = whole_lines.find(|line| line.contains(marker))?.split_once("127.0.0.1:")?;
            let port = rest.split(|c: char| !c.is_ascii_digit()).next()?;
            Some(format!("127.0.0.1:{port}"))
        })
    }

    /// Sends a signal by name: `TERM`, `KILL`, `STOP`, `CONT`.
    pub fn signal(&mut self, name: &str) {
        // Once it has been reaped, its id may be another process's.
        if self.exit_status().is_none() {
            let kill = format!("kill -s {name} {}", self.pid());
            run(Command::new("sh").args(["-c", &kill]), "").ok();
        }
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        eventually(&format!("{} exits", self.name), || self.exit_status())
    }

    /// Ends it with its stop signal.
    pub fn stop(&mut self) {
        self.signal(self.stop_signal);
        self.child.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let state = match self.exit_status() {
                None => "running".to_owned(),
                Some(status) if status.signal().is_some() => "killed".to_owned(),
                Some(status) => status.to_string(),
            };
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(60)..].join("\n");
            eprintln!("--- {} ({state})\n{tail}", self.name);
        }
        self.stop();
    }
}
