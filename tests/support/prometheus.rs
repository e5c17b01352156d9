//! Scraped metrics, and a real Prometheus.

use std::fs;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinHandle;

use super::http::{HTTP, items, send};
use super::process::{Process, RUNTIME, command, tool};
use super::wait::eventually;

/// One scrape of `/metrics`.
#[derive(Debug)]
pub struct Metrics(Vec<(String, f64)>);

impl Metrics {
    pub fn parse(text: &str) -> Self {
        let samples = text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
        Self(samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect())
    }

    /// The sum of the series that have this name and these labels: `None` if there is none.
    pub fn value(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let selected = |series: &str| {
            let (series_name, pairs) = series.split_once('{').unwrap_or((series, ""));
            let pairs = format!(",{pairs}");
            series_name == name && labels.iter().all(|(key, value)| pairs.contains(&format!(",{key}=\"{value}\"")))
        };
        self.0.iter().filter(|(series, _)| selected(series)).map(|(_, value)| *value).reduce(|a, b| a + b)
    }
}

/// Stands for an application: serves whatever metrics the test sets.
pub struct Exporter {
    pub address: String,
    text: Arc<Mutex<String>>,
    task: JoinHandle<std::io::Result<()>>,
}

impl Exporter {
    pub fn start(metrics: &str) -> Self {
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let text = Arc::new(Mutex::new(String::new()));
        let app = axum::Router::new()
            .fallback(async |State(text): State<Arc<Mutex<String>>>| text.lock().unwrap().clone())
            .with_state(text.clone());
        let exporter = Self { address, text, task: RUNTIME.spawn(axum::serve(listener, app).into_future()) };
        exporter.set(metrics);
        exporter
    }

    /// Replaces all its series, as in `errors{canary="true"} 5`.
    pub fn set(&self, metrics: &str) {
        *self.text.lock().unwrap() = format!("{metrics}\n");
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Prometheus {
    pub process: Process,
    pub url: String,
    _dir: TempDir,
}

impl Prometheus {
    /// Starts one that scrapes these `host:port`s twice a second, and waits until it has them all.
    pub fn scraping(targets: &[&str]) -> Self {
        let dir = TempDir::with_prefix("rollseq-prometheus-").unwrap();
        let config = dir.path().join("prometheus.yaml");
        let scrape = json!({"job_name": "test", "scrape_interval": "500ms", "static_configs": [{"targets": targets}]});
        fs::write(&config, json!({"scrape_configs": [scrape]}).to_string()).unwrap();

        // This version does not say which port it got for port 0, so offer it ports until one binds.
        let (process, address) = eventually("Prometheus has a port", || {
            let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let mut process = Process::spawn(
                command(tool("prometheus"), dir.path())
                    .arg(format!("--config.file={}", config.display()))
                    .arg(format!("--storage.tsdb.path={}", dir.path().join("data").display()))
                    .arg(format!("--web.listen-address={address}")),
            );
            let bound = process.wait_for("Prometheus is ready", |log| {
                let taken = log.contains("address already in use");
                (taken || log.contains("Server is ready")).then_some(!taken)
            });
            bound.then_some((process, address))
        });
        let prometheus = Self { process, url: format!("http://{address}"), _dir: dir };
        super::until("Prometheus has scraped its targets", || prometheus.query("up == 1").len() == targets.len());
        prometheus
    }

    /// The series of an instant query, which must be valid.
    #[track_caller]
    pub fn query(&self, promql: &str) -> Vec<Value> {
        let request = HTTP.get(format!("{}/api/v1/query", self.url)).query(&[("query", promql)]);
        items(&send(request).json()["data"]["result"])
    }
}
