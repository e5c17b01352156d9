//! The real operator, with only the permissions that the chart gives it.

use std::fs;
use std::ops::{Deref, DerefMut};
use std::process::{Command, ExitStatus};

use tempfile::TempDir;

use super::http::{HTTP, Reply, send};
use super::process::{Process, binary, command};
use super::{Hub, Metrics, Namespace, Proxy, until};

/// How to run an operator: see [`super::Rig::operator`].
#[must_use = "call start()"]
pub struct Launch {
    command: Command,
    home: TempDir,
    namespace: Namespace,
    token: String,
}

impl Launch {
    /// An operator whose own namespace is `namespace`, and that watches all of them.
    pub fn new(namespace: &Namespace, token: &str, hub: &Hub) -> Self {
        let home = TempDir::with_prefix("rollseq-operator-").unwrap();
        let mut command = command(binary("rollseq-operator"), home.path());
        // As variables, so that a test's flags take their place.
        command
            .env("KUBECONFIG", home.path().join("kubeconfig"))
            .env("HOSTNAME", "operator")
            .env("GCE_METADATA_HOST", hub.address())
            .env("ROLLSEQ_HUB_ENDPOINT", hub.url())
            .env("ROLLSEQ_LISTEN", "127.0.0.1:0")
            .env("ROLLSEQ_RESYNC", "2s")
            .env("ROLLSEQ_POLL", "1s")
            .env("ROLLSEQ_SETTLE", "30s");
        Self { command, home, namespace: namespace.clone(), token: token.to_owned() }
            .api_server_at(namespace.cluster.address())
    }

    pub fn args(mut self, args: &[&str]) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, key: &str, value: &str) -> Self {
        self.command.env(key, value);
        self
    }

    /// Also watches this namespace. To be served, it must be a tenant in the configuration.
    pub fn watch(self, namespace: &Namespace) -> Self {
        self.args(&["--watch-namespace", &namespace.name])
    }

    /// The text of its `--config` file.
    pub fn config(mut self, yaml: &str) -> Self {
        let path = self.home.path().join("config.yaml");
        fs::write(&path, yaml).unwrap();
        self.command.arg("--config").arg(path);
        self
    }

    /// Reaches the API server through a proxy.
    pub fn through(self, proxy: &Proxy) -> Self {
        self.api_server_at(&proxy.address)
    }

    fn api_server_at(self, address: &str) -> Self {
        let path = self.home.path().join("kubeconfig");
        self.namespace.cluster.write_kubeconfig(&path, address, &self.namespace.name, &self.token);
        self
    }

    /// Starts it, and waits for `/readyz`.
    #[track_caller]
    pub fn start(self) -> Operator {
        let mut operator = self.spawn();
        operator.wait_until_ready();
        operator
    }

    /// Starts it without waiting, for a start that is meant to fail or to be slow.
    pub fn spawn(self) -> Operator {
        Operator { process: Process::spawn(&self.command), launch: self }
    }
}

/// A running operator. It is also a [`Process`], with `log`, `signal` and `wait_for_exit`.
#[must_use = "dropping the operator kills it"]
pub struct Operator {
    process: Process,
    launch: Launch,
}

impl Operator {
    /// Where it serves health and metrics. A restart changes it.
    #[track_caller]
    pub fn address(&mut self) -> String {
        self.wait_for_address("listening")
    }

    /// A GET of `/healthz`, `/readyz` or `/metrics`.
    #[track_caller]
    pub fn get(&mut self, path: &str) -> Reply {
        send(HTTP.get(format!("http://{}{path}", self.address())))
    }

    #[track_caller]
    pub fn metrics(&mut self) -> Metrics {
        Metrics::parse(&self.get("/metrics").text)
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        until("the operator is ready", || self.get("/readyz").status == 200);
    }

    /// SIGTERM, then waits for it to end.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal("TERM");
        self.wait_for_exit()
    }

    /// SIGKILL, then waits for it to end.
    pub fn kill(&mut self) {
        self.process.stop();
    }

    /// Kills it if it is running, and starts it again with the same settings and an empty log.
    #[track_caller]
    pub fn restart(&mut self) {
        self.kill();
        // Shown only if the test fails.
        eprintln!("--- the operator, before a restart\n{}", self.log());
        self.process = Process::spawn(&self.launch.command);
        self.wait_until_ready();
    }
}

impl Deref for Operator {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Operator {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
