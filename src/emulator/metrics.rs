//! Made-up cluster metrics, so that a real Prometheus has a bad version to find.

use std::fmt::Write;

use super::{fleet::Cluster, hub::Hub, version::Version};

const HEALTHY_ERROR_RATE: f64 = 0.001;
const BAD_ERROR_RATE: f64 = 0.25;

impl Hub {
    pub fn set_bad_version(&mut self, version: Version, bad: bool) {
        if bad {
            self.bad_versions.insert(version);
        } else {
            self.bad_versions.remove(&version);
        }
    }

    /// In Prometheus's text format.
    pub fn metrics(&self) -> String {
        let mut info = header("cluster_info", "The versions that a cluster runs.");
        let mut errors = header("cluster_error_rate", "The share of requests that fail.");
        for cluster in &self.clusters {
            let labels = self.series_labels(cluster);
            let (version, node_version) = (cluster.version, cluster.node_version);
            let bad = [version, node_version].iter().any(|v| self.bad_versions.contains(v));
            let rate = if bad { BAD_ERROR_RATE } else { HEALTHY_ERROR_RATE };
            // Writing to a String cannot fail.
            let _ = writeln!(info, r#"cluster_info{{{labels},version="{version}",node_version="{node_version}"}} 1"#);
            let _ = writeln!(errors, "cluster_error_rate{{{labels}}} {rate}");
        }
        info + &errors
    }

    fn series_labels(&self, cluster: &Cluster) -> String {
        let project = &self.projects[cluster.project].id;
        // Two keys can come to the same name, and a name must not repeat.
        let own: std::collections::BTreeMap<_, _> = (cluster.labels.iter())
            .map(|(key, value)| (key.replace(|c: char| !c.is_ascii_alphanumeric(), "_"), value))
            .collect();
        let mut labels = format!(r#"project="{project}",cluster="{}""#, cluster.name);
        for (key, value) in own {
            let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            let _ = write!(labels, r#",label_{key}="{value}""#);
        }
        labels
    }
}

fn header(name: &str, help: &str) -> String {
    format!("# HELP {name} {help}\n# TYPE {name} gauge\n")
}
