//! A real etcd and kube-apiserver, started by `hack/control-plane.sh`.
//!
//! There is no controller manager: nothing is garbage-collected, no pod runs, and a deleted
//! namespace stays `Terminating`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use reqwest::{Certificate, Client, Method};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::http::{self, Reply};
use super::process::{Output, Process, command, read, repo, run, tool, tools};

pub struct Cluster {
    // Before `dir`, so that it stops before its files go.
    process: Mutex<Process>,
    dir: TempDir,
    url: String,
    token: String,
    client: Client,
}

impl Cluster {
    /// The one cluster of this test binary, with the CRDs. Keep to your own namespaces in it.
    pub fn shared() -> Arc<Self> {
        // A static is never dropped, so the script removes the files.
        static SHARED: LazyLock<Arc<Cluster>> = LazyLock::new(|| Cluster::launch(&["--remove"]).with_crds());
        SHARED.clone()
    }

    /// A cluster of the test's own, with the CRDs, to stop or to change as a whole.
    pub fn private() -> Arc<Self> {
        Self::empty().with_crds()
    }

    /// A cluster of the test's own, with nothing installed.
    pub fn empty() -> Arc<Self> {
        Self::launch(&[])
    }

    fn launch(options: &[&str]) -> Arc<Self> {
        let dir = TempDir::with_prefix("rollseq-cluster-").unwrap();
        let process = control_plane(dir.path(), options);
        let roots = Certificate::from_pem_bundle(read(dir.path().join("certs/apiserver.crt")).as_bytes());
        Arc::new(Self {
            process: Mutex::new(process),
            url: read(dir.path().join("ready")).trim().to_owned(),
            token: read(dir.path().join("token")),
            client: http::client(roots.unwrap()),
            dir,
        })
    }

    fn with_crds(self: Arc<Self>) -> Arc<Self> {
        self.install_crds();
        self
    }

    pub fn install_crds(&self) {
        self.kubectl(&["apply", "--server-side", "-f", repo("crds").to_str().unwrap()]).ok();
        self.wait_for_crds();
    }

    pub fn wait_for_crds(&self) {
        for plural in ["rolloutsequences", "rolloutactions"] {
            let path = format!("/apis/rollseq.dev/v1alpha1/{plural}");
            super::until("the CRDs are served", || self.request(Method::GET, &path, None).status == 200);
        }
    }

    /// Kills the API server and etcd of a private cluster.
    pub fn stop(&self) {
        self.process.lock().unwrap().stop();
    }

    /// Brings a stopped cluster back, with its data and address.
    pub fn start(&self) {
        *self.process.lock().unwrap() = control_plane(self.dir.path(), &[]);
    }

    /// The API server's `host:port`.
    pub fn address(&self) -> &str {
        self.url.trim_start_matches("https://")
    }

    /// The administrator's.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.path().join("kubeconfig")
    }

    /// Writes a kubeconfig for a token and a namespace, reaching the API server at `address`.
    pub fn write_kubeconfig(&self, path: &Path, address: &str, namespace: &str, token: &str) {
        let ca = self.dir.path().join("certs/apiserver.crt");
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
            "clusters": [{"name": "test", "cluster": {"server": format!("https://{address}"), "certificate-authority": ca}}],
            "users": [{"name": "test", "user": {"token": token}}],
        });
        fs::write(path, config.to_string()).unwrap();
    }

    /// A program that is to reach this cluster as its administrator, from the checkout's root.
    pub fn command(&self, program: PathBuf) -> Command {
        let mut command = command(program, self.dir.path());
        command.env("KUBECONFIG", self.kubeconfig()).current_dir(repo(""));
        command
    }

    pub fn kubectl(&self, args: &[&str]) -> Output {
        run(self.command(tool("kubectl")).args(args), "")
    }

    pub fn helm(&self, args: &[&str]) -> Output {
        run(self.command(tool("helm")).args(args), "")
    }

    /// Calls the API as the administrator. The body of a `PATCH` is a JSON merge patch.
    pub fn request(&self, method: Method, path: &str, body: Option<&Value>) -> Reply {
        let media = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let mut request = self.client.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token);
        if let Some(body) = body {
            request = request.header("content-type", media).body(body.to_string());
        }
        http::send(request)
    }
}

fn control_plane(dir: &Path, options: &[&str]) -> Process {
    tool("kube-apiserver");
    let mut script = command(repo("hack/control-plane.sh"), dir);
    script.env("ROLLSEQ_TOOLS", tools()).arg(dir).args(options);
    let mut process = Process::spawn_stopped_by("TERM", &script);
    process.wait_for("the API server is ready", |_| dir.join("ready").exists().then_some(()));
    process
}
