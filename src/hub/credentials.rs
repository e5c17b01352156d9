//! Application Default Credentials, made to survive their own failures.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use google_cloud_auth::credentials::{Builder, CacheableResource, Credentials};
use http::{Extensions, HeaderMap};

use super::HubError;
use crate::api::records::FailureKind;

const TOKEN_TIMEOUT: Duration = Duration::from_secs(10);

pub const CREDENTIALS_ADVICE: &str = "On GKE, turn on Workload Identity; elsewhere, set \
    GOOGLE_APPLICATION_CREDENTIALS or run `gcloud auth application-default login`";

/// A token as request headers, and the credentials that it came from.
#[derive(Clone)]
pub(super) struct Token {
    pub headers: HeaderMap,
    pub generation: u64,
}

pub(super) struct DefaultCredentials(Mutex<(u64, Option<Credentials>)>);

impl DefaultCredentials {
    /// Fails when a key file is named and cannot be used. It asks for no token yet.
    pub fn new() -> Result<Self, HubError> {
        Ok(Self(Mutex::new((0, Some(build()?)))))
    }

    pub async fn token(&self) -> Result<Token, HubError> {
        let (generation, credentials) = self.current()?;
        let cause = match tokio::time::timeout(TOKEN_TIMEOUT, credentials.headers(Extensions::new())).await {
            Ok(Ok(CacheableResource::New { data, .. })) => return Ok(Token { headers: data, generation }),
            Ok(Ok(CacheableResource::NotModified)) => "none was issued".into(),
            Ok(Err(error)) => format!("{:#}", anyhow::Error::new(error)),
            Err(_) => format!("no answer in {} s", TOKEN_TIMEOUT.as_secs()),
        };
        // The library never recovers from some errors, and has no timeout of its own.
        self.discard(generation);
        Err(HubError::refused(FailureKind::NoCredentials, &format!("no token: {cause}")))
    }

    /// Makes the next call fetch a new token, unless another caller has done so already.
    pub fn discard(&self, generation: u64) {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if current.0 == generation {
            *current = (generation + 1, None);
        }
    }

    fn current(&self) -> Result<(u64, Credentials), HubError> {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let credentials = current.1.clone().map_or_else(build, Ok)?;
        current.1 = Some(credentials.clone());
        Ok((current.0, credentials))
    }
}

fn build() -> Result<Credentials, HubError> {
    Builder::default().build().map_err(|error| {
        // The library does not say which file it could not read or parse.
        let file = std::env::var("GOOGLE_APPLICATION_CREDENTIALS")
            .unwrap_or("gcloud's application default credentials".into());
        HubError::refused(FailureKind::NoCredentials, &format!("{file}: {error}"))
    })
}
