//! Real gcloud, kept on loopback.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use super::{HOST_PROJECT, Hub, Output, command, run, tool};

const STAGES: &str = r#"
- {fleet-projects: [projects/acme-dev], soak-duration: 1h}
- {fleet-projects: [projects/acme-prod], soak-duration: 2h, label-selector: "resource.labels.canary == 'true'"}
- {fleet-projects: [projects/acme-prod], soak-duration: 1d}
"#;

/// gcloud with a home of its own, which has `stages.yaml`, and no address but the emulator's.
pub struct Gcloud<'a> {
    hub: &'a Hub,
    home: TempDir,
}

impl<'a> Gcloud<'a> {
    pub fn new(hub: &'a Hub) -> Self {
        let home = TempDir::new().unwrap();
        let token = hub.inspect("token?identity=gcloud@example.com");
        fs::write(home.path().join("token"), token["token"].as_str().unwrap()).unwrap();
        fs::write(home.path().join("stages.yaml"), STAGES).unwrap();
        Self { hub, home }
    }

    /// `words` follow `gcloud container fleet`.
    pub fn run(&self, words: &str) -> Output {
        let home = self.home.path();
        let mut gcloud = command(tool("gcloud"), home);
        gcloud
            .current_dir(home)
            .env("CLOUDSDK_CONFIG", home.join("config"))
            .env("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", home.join("token"))
            .env("CLOUDSDK_API_ENDPOINT_OVERRIDES_GKEHUB", self.hub.url() + "/")
            .env("CLOUDSDK_CORE_PROJECT", HOST_PROJECT)
            .env("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false")
            .env("CLOUDSDK_CORE_DISABLE_USAGE_REPORTING", "true")
            .env("CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "true")
            .args(["container", "fleet"])
            .args(words.split(' '))
            .arg("--quiet");
        run(&mut gcloud, "")
    }

    #[track_caller]
    pub fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{words} --format=json")).ok()).unwrap()
    }
}
