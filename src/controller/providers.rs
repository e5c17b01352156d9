//! Instant queries, to a Prometheus or to Google's managed one.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::config::ProviderConfig;
use crate::{
    hub::{Google, HubError, Identity, Reply, exchange, http_client},
    plan::{Query, Reading},
};

const TIMEOUT: Duration = Duration::from_secs(10);
const QUERIES_AT_ONCE: usize = 16;

/// By name, each with its own bound, so that a dead one delays no other.
pub struct Providers {
    providers: BTreeMap<String, (Provider, Semaphore)>,
}

enum Provider {
    Url(reqwest::Client, String),
    Google(Identity, String),
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    error: String,
    #[serde(default)]
    warnings: Vec<String>,
    data: Option<Data>,
}

type Sample = (f64, String);

#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
enum Data {
    Vector(Vec<Series>),
    Scalar(Sample),
    Matrix(serde::de::IgnoredAny),
    String(serde::de::IgnoredAny),
}

#[derive(Deserialize)]
struct Series {
    /// A native histogram has none.
    value: Option<Sample>,
}

impl Providers {
    pub fn new(configs: &[ProviderConfig], google: &Arc<Google>) -> reqwest::Result<Self> {
        let mut providers = BTreeMap::new();
        for config in configs {
            let provider = match (&config.url, &config.google_project) {
                (Some(url), _) => {
                    Provider::Url(http_client(true)?, format!("{}/api/v1/query", url.trim_end_matches('/')))
                }
                (None, project) => {
                    let project = project.as_deref().unwrap_or_default();
                    Provider::Google(
                        google.identity(None),
                        format!("/v1/projects/{project}/location/global/prometheus/api/v1/query"),
                    )
                }
            };
            providers.insert(config.name.clone(), (provider, Semaphore::new(QUERIES_AT_ONCE)));
        }
        Ok(Self { providers })
    }

    pub async fn query(&self, query: &Query) -> Reading {
        let asked = Timestamp::now();
        let values = match tokio::time::timeout(TIMEOUT, self.send(query)).await {
            Ok(reply) => reply.and_then(|reply| values(&reply)),
            Err(_) => Err(format!("no answer in {} s", TIMEOUT.as_secs())),
        };
        Reading {
            asked,
            answered: Timestamp::now(),
            values: values.map_err(|error| format!("{}: {error}", query.provider)),
        }
    }

    async fn send(&self, query: &Query) -> Result<Reply, String> {
        let (provider, bound) = self.providers.get(&query.provider).ok_or("not configured")?;
        let _turn = bound.acquire().await;
        let parameters = [("query", query.promql.as_str())];
        let reply = match provider {
            Provider::Url(client, url) => exchange(client.get(url).query(&parameters)).await,
            Provider::Google(identity, path) => identity.get("monitoring", path, &parameters).await,
        };
        reply.map_err(|error| error.message)
    }
}

/// The lowest and the highest value, and a NaN if there is one.
fn values(reply: &Reply) -> Result<Vec<f64>, String> {
    let samples = match serde_json::from_slice(&reply.body) {
        Ok(Answer { error, .. }) if !error.is_empty() => return Err(error),
        _ if reply.status != 200 => return Err(HubError::from_reply(reply).message),
        // A warning may mean that only some of the data was read.
        Ok(Answer { warnings, .. }) if !warnings.is_empty() => return Err(format!("warning: {}", warnings.join("; "))),
        Ok(Answer { data: Some(Data::Vector(series)), .. }) => series.into_iter().map(|series| series.value).collect(),
        Ok(Answer { data: Some(Data::Scalar(sample)), .. }) => vec![Some(sample)],
        Ok(Answer { data: Some(_), .. }) => return Err("the query must give an instant vector or a scalar".into()),
        _ => return Err("the reply is not from a Prometheus API".into()),
    };
    let values: Vec<f64> =
        samples.into_iter().map(|sample| sample.and_then(|(_, text)| text.parse().ok()).unwrap_or(f64::NAN)).collect();
    let all = || values.iter().copied();
    Ok([all().reduce(f64::min), all().reduce(f64::max), all().find(|value| value.is_nan())]
        .into_iter()
        .flatten()
        .collect())
}
