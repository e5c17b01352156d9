//! Hub access, for the commands that read it.

use anyhow::Context;
use clap::Args;

use crate::{
    api::records::FailureKind,
    hub::{Endpoint, Google, HubError, Identity},
};

const LOG_IN: &str = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS";

#[derive(Debug, Args)]
pub struct HubFlags {
    /// GKE Hub's address: https, or http on loopback
    #[arg(long, env = "ROLLSEQ_HUB_ENDPOINT", value_name = "URL", default_value = Endpoint::HUB)]
    hub_endpoint: Endpoint,
}

impl HubFlags {
    pub fn connect(&self) -> anyhow::Result<Identity> {
        let google =
            Google::new(self.hub_endpoint.clone()).with_context(|| format!("no Google credentials; {LOG_IN}"))?;
        Ok(google.identity(None))
    }
}

pub fn cannot_read(project: &str, error: &HubError) -> anyhow::Error {
    let advice = match error.kind {
        FailureKind::NoCredentials => format!("\nTo get credentials, {LOG_IN}."),
        FailureKind::PermissionDenied => format!("\nYou need roles/gkehub.viewer on {project}."),
        _ => String::new(),
    };
    anyhow::anyhow!("cannot read Hub in project {project}: {error}{advice}")
}
