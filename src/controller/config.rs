//! `--config`: which namespaces may use Google, and where checks are queried.

use std::{collections::BTreeMap, fs::File, io::Read, path::Path, sync::Arc};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Deserializer};
use url::Url;

use crate::{
    api::bare_project,
    hub::{Google, Identity},
    plan::Grant,
    text::clip,
};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    #[serde(default, deserialize_with = "list_or_nothing")]
    tenants: Vec<TenantConfig>,
    #[serde(default, deserialize_with = "list_or_nothing")]
    pub(super) metric_providers: Vec<ProviderConfig>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct TenantConfig {
    namespace: String,
    projects: Vec<String>,
    service_account: Option<String>,
    #[serde(default, deserialize_with = "list_or_nothing")]
    metric_providers: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ProviderConfig {
    pub name: String,
    pub url: Option<String>,
    pub google_project: Option<String>,
}

/// A key whose entries are all commented out is null to YAML, and an empty list to its author.
fn list_or_nothing<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// A namespace that is served.
pub(super) struct Tenant {
    pub grant: Grant,
    pub identity: Identity,
}

/// By namespace.
pub(super) type Tenants = BTreeMap<String, Tenant>;

/// Whether the text has only what ids and e-mail addresses have, and so is safe in a URL's path.
fn is_plain(text: &str, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || punctuation.contains(c))
}

pub(super) fn blame(path: &Path) -> String {
    format!("bad configuration in {}", path.display())
}

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let load = || {
            let mut text = String::new();
            File::open(path)?.take(MAX_BYTES + 1).read_to_string(&mut text)?;
            ensure!(text.len() as u64 <= MAX_BYTES, "it is over the limit of 1 MiB");
            let config = serde_saphyr::from_str::<Option<Self>>(&text)?.unwrap_or_default();
            config.check_providers()?;
            config.check_tenants()?;
            Ok(config)
        };
        load().with_context(|| blame(path))
    }

    fn check_providers(&self) -> anyhow::Result<()> {
        for (index, provider) in self.metric_providers.iter().enumerate() {
            let at = format!("metricProviders[{index}]");
            ensure!(
                is_plain(&provider.name.to_ascii_lowercase(), "-_."),
                "{at}.name: must be letters, digits and hyphens, such as prod"
            );
            ensure!(
                self.metric_providers[..index].iter().all(|other| other.name != provider.name),
                "{at}.name: {} is used twice",
                provider.name
            );
            match (&provider.url, &provider.google_project) {
                (Some(url), None) => ensure!(
                    Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")
                        && url.query().is_none()
                        && url.fragment().is_none()),
                    "{at}.url: must be an http or https URL with no query, such as http://prometheus.monitoring:9090"
                ),
                (None, Some(project)) => {
                    ensure!(is_plain(project, "-.:"), "{at}.googleProject: must be a project id, such as acme-prod")
                }
                _ => bail!("{at}: needs either url or googleProject"),
            }
        }
        Ok(())
    }

    fn check_tenants(&self) -> anyhow::Result<()> {
        for (index, tenant) in self.tenants.iter().enumerate() {
            let at = format!("tenants[{index}]");
            if let Err(advice) = super::flags::namespace(&tenant.namespace) {
                bail!("{at}.namespace: {advice}");
            }
            ensure!(
                self.tenants[..index].iter().all(|other| other.namespace != tenant.namespace),
                "{at}.namespace: {} is listed twice",
                tenant.namespace
            );
            ensure!(
                !tenant.projects.is_empty(),
                "{at}.projects: needs the host project and every fleet project, such as [acme-ops, acme-prod]"
            );
            if let Some(project) = tenant.projects.iter().find(|project| !is_plain(bare_project(project), "-.:")) {
                bail!("{at}.projects: {:?} is not a project id or number, such as acme-prod", clip(project, 80));
            }
            ensure!(
                tenant
                    .service_account
                    .as_ref()
                    .is_none_or(|account| account.contains('@') && is_plain(account, "-_.@")),
                "{at}.serviceAccount: must be an address, such as rollouts@acme-ops.iam.gserviceaccount.com"
            );
            if let Some(name) = tenant
                .metric_providers
                .iter()
                .find(|name| self.metric_providers.iter().all(|known| known.name != **name))
            {
                bail!("{at}.metricProviders: {:?} is not in metricProviders", clip(name, 80));
            }
        }
        Ok(())
    }

    /// What a namespace may use; `None` when it is not served.
    pub fn grant(&self, own_namespace: &str, namespace: &str) -> Option<Grant> {
        if namespace == own_namespace {
            let providers = self.metric_providers.iter().map(|provider| provider.name.clone()).collect();
            return Some(Grant { projects: None, providers });
        }
        let tenant = self.tenants.iter().find(|tenant| tenant.namespace == namespace)?;
        let projects = tenant.projects.iter().map(|project| bare_project(project).to_owned()).collect();
        Some(Grant { projects: Some(projects), providers: tenant.metric_providers.clone() })
    }

    pub(super) fn tenants(&self, own_namespace: &str, google: &Arc<Google>) -> anyhow::Result<Tenants> {
        if let Some(index) = self.tenants.iter().position(|tenant| tenant.namespace == own_namespace) {
            bail!(
                "tenants[{index}].namespace: {own_namespace} is the operator's own namespace, which may use everything; remove the entry"
            );
        }
        let listed = self.tenants.iter().map(|tenant| (tenant.namespace.as_str(), tenant.service_account.clone()));
        let served = listed.chain([(own_namespace, None)]).filter_map(|(namespace, account)| {
            let grant = self.grant(own_namespace, namespace)?;
            Some((namespace.to_owned(), Tenant { grant, identity: google.identity(account) }))
        });
        Ok(served.collect())
    }
}
