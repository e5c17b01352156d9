//! Google over HTTPS, as the operator or as a service account that it impersonates.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http::{
    HeaderMap, HeaderValue,
    header::{AUTHORIZATION, RETRY_AFTER},
};
use reqwest::{Client, ClientBuilder, RequestBuilder};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use super::{Endpoint, HubError, Reply, Request, Transport, credentials::DefaultCredentials};
use crate::api::records::FailureKind;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REPLY_MIB: usize = 64;
/// Impersonated tokens last an hour.
const IMPERSONATION_REFRESH: Duration = Duration::from_secs(45 * 60);

/// A client that neither repeats nor redirects a request: a repeat could start a second rollout.
pub fn http_client(use_proxy: bool) -> reqwest::Result<Client> {
    client_builder(use_proxy).build()
}

fn client_builder(use_proxy: bool) -> ClientBuilder {
    let builder = Client::builder()
        .user_agent(concat!("rollseq/", env!("CARGO_PKG_VERSION"), " (gzip)"))
        .connect_timeout(Duration::from_secs(10))
        .timeout(REQUEST_TIMEOUT)
        // Else one dead HTTP/2 connection would take every later request with it.
        .http2_keep_alive_interval(Duration::from_secs(10))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
    if use_proxy { builder } else { builder.no_proxy() }
}

/// Sends a request, and reads its reply up to the size limit.
pub async fn exchange(request: RequestBuilder) -> Result<Reply, HubError> {
    let failed = |error: reqwest::Error| {
        let unclear = !error.is_connect() && !error.is_builder();
        HubError { unclear, ..HubError::unanswered(&format!("{:#}", anyhow::Error::new(error.without_url()))) }
    };
    let mut response = request.send().await.map_err(failed)?;
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let mut reply = Reply {
        status: response.status().as_u16(),
        retry_after: retry_after.map(Duration::from_secs),
        body: Vec::new(),
    };
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        let to_come = response.content_length().unwrap_or(0);
        if to_come.saturating_add((reply.body.len() + chunk.len()) as u64) > (MAX_REPLY_MIB << 20) as u64 {
            return Err(HubError::unanswered(&format!("the reply is over the limit of {MAX_REPLY_MIB} MiB")));
        }
        reply.body.extend_from_slice(&chunk);
    }
    Ok(reply)
}

/// The connections and the credentials that every identity shares.
pub struct Google {
    endpoint: Endpoint,
    client: Client,
    credentials: DefaultCredentials,
}

impl Google {
    pub fn new(endpoint: Endpoint) -> anyhow::Result<Arc<Self>> {
        // A proxy would see a token that is sent to loopback in the clear.
        let builder = client_builder(!endpoint.is_loopback());
        // Without TLS, the system's roots need not be read.
        let client =
            if endpoint.hub("").starts_with("http:") { builder.tls_certs_only([]) } else { builder }.build()?;
        Ok(Arc::new(Self { endpoint, client, credentials: DefaultCredentials::new()? }))
    }

    /// Calls made as the default credentials, or as a service account that they may impersonate.
    pub fn identity(self: &Arc<Self>, service_account: Option<String>) -> Identity {
        Identity { google: self.clone(), service_account, impersonated: Mutex::default() }
    }

    /// Whether a token can be had.
    pub async fn check_credentials(&self) -> Result<(), HubError> {
        self.credentials.token().await.map(drop)
    }

    /// A 401 is a clear refusal, so the request can go again at once, with a new token.
    async fn call(&self, build: impl Fn(HeaderMap) -> Result<RequestBuilder, HubError>) -> Result<Reply, HubError> {
        let token = self.credentials.token().await?;
        let reply = exchange(build(token.headers)?).await?;
        if reply.status != 401 {
            return Ok(reply);
        }
        self.credentials.discard(token.generation);
        exchange(build(self.credentials.token().await?.headers)?).await
    }
}

pub struct Identity {
    google: Arc<Google>,
    service_account: Option<String>,
    impersonated: Mutex<Option<(Instant, HeaderMap)>>,
}

impl Identity {
    /// Sends a request to Hub, provided that `may_send` still agrees once a token is at hand.
    pub async fn send_if(
        &self,
        request: &Request,
        may_send: impl Fn() -> Result<(), HubError>,
    ) -> Result<Reply, HubError> {
        let Google { endpoint, client, .. } = &*self.google;
        self.call(|headers| {
            may_send()?;
            let builder = client.request(request.method.clone(), endpoint.hub(&request.path));
            let builder = builder.headers(headers).query(&request.query);
            Ok(match &request.body {
                Some(body) => builder.json(body),
                None => builder,
            })
        })
        .await
    }

    /// Reads from another of Google's services.
    pub async fn get(&self, service: &str, path: &str, query: &[(&str, &str)]) -> Result<Reply, HubError> {
        let Google { endpoint, client, .. } = &*self.google;
        self.call(|headers| Ok(client.get(endpoint.sibling(service, path)).headers(headers).query(query))).await
    }

    async fn call(&self, build: impl Fn(HeaderMap) -> Result<RequestBuilder, HubError>) -> Result<Reply, HubError> {
        let Some(account) = &self.service_account else {
            return self.google.call(build).await;
        };
        let token = self.impersonate(account, None).await?;
        let reply = exchange(build(token.clone())?).await?;
        if reply.status != 401 {
            return Ok(reply);
        }
        exchange(build(self.impersonate(account, Some(&token)).await?)?).await
    }

    /// The credentials library can impersonate too, but only against Google itself.
    async fn impersonate(&self, account: &str, rejected: Option<&HeaderMap>) -> Result<HeaderMap, HubError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Issued {
            access_token: String,
        }
        let mut cached = self.impersonated.lock().await;
        if let Some((issued, headers)) = &*cached
            && issued.elapsed() < IMPERSONATION_REFRESH
            && rejected != Some(headers)
        {
            return Ok(headers.clone());
        }
        let Google { endpoint, client, .. } = &*self.google;
        let url = endpoint
            .sibling("iamcredentials", &format!("/v1/projects/-/serviceAccounts/{account}:generateAccessToken"));
        let body = json!({"scope": ["https://www.googleapis.com/auth/cloud-platform"]});
        let failed = |error: HubError| {
            let kind = if error.kind.is_transient() { error.kind } else { FailureKind::NoCredentials };
            let advice = "the operator needs roles/iam.serviceAccountTokenCreator on it";
            HubError::refused(kind, &format!("cannot impersonate {account} ({advice}): {error}"))
        };
        let reply = self.google.call(|headers| Ok(client.post(&url).headers(headers).json(&body))).await;
        let Issued { access_token } = reply.and_then(|reply| reply.parse()).map_err(failed)?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {access_token}"))
            .map_err(|_| failed(HubError::unanswered("the token is not text")))?;
        bearer.set_sensitive(true);
        let headers = HeaderMap::from_iter([(AUTHORIZATION, bearer)]);
        *cached = Some((Instant::now(), headers.clone()));
        Ok(headers)
    }
}

impl Transport for Identity {
    async fn send(&self, request: Request) -> Result<Reply, HubError> {
        self.send_if(&request, || Ok(())).await
    }
}
