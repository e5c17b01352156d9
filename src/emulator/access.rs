//! Tokens, who issues them, and what their holders may do.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::{
    hub::Hub,
    request::{Reply, Request},
    status::{Code, Status},
};

/// Whose token the metadata server issues.
pub const DEFAULT_IDENTITY: &str = "rollseq@acme-rollouts.iam.gserviceaccount.com";

/// Limits on one caller. An absent list limits nothing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    /// The host and fleet projects that it may use.
    pub projects: Option<Vec<String>>,
    /// The service accounts that it may impersonate.
    pub impersonates: Option<Vec<String>>,
}

/// A token spells out its generation and its holder, so none needs to be stored.
#[derive(Clone, Debug)]
pub struct Access {
    identities: BTreeMap<String, Identity>,
    generation: u64,
    oldest_valid: u64,
}

impl Access {
    pub fn new(identities: BTreeMap<String, Identity>) -> Self {
        Self { identities, generation: 1, oldest_valid: 1 }
    }

    pub fn holder<'a>(&self, token: &'a str) -> Option<&'a str> {
        let (generation, holder) = token.strip_prefix("emulator-token.")?.split_once('.')?;
        (self.oldest_valid..=self.generation).contains(&generation.parse().ok()?).then_some(holder)
    }
}

pub fn unauthenticated() -> Status {
    let message = "Request had invalid authentication credentials.";
    Status::new(Code::UNAUTHENTICATED, message).reason("ACCESS_TOKEN_EXPIRED")
}

fn denied(what: &str) -> Status {
    Status::new(Code::PERMISSION_DENIED, format!("Permission denied on {what}")).reason("IAM_PERMISSION_DENIED")
}

pub fn project_denied(project: &str) -> Status {
    denied(&format!("'projects/{project}' (or it may not exist)"))
}

impl Hub {
    pub fn token(&self, identity: &str) -> String {
        format!("emulator-token.{}.{identity}", self.access.generation)
    }

    /// New tokens differ from now on, and the old ones stay good.
    pub fn rotate_tokens(&mut self) {
        self.access.generation += 1;
    }

    /// Every token issued so far gets 401.
    pub fn expire_tokens(&mut self) {
        self.rotate_tokens();
        self.access.oldest_valid = self.access.generation;
    }

    pub fn set_identity(&mut self, email: &str, identity: Identity) {
        self.access.identities.insert(email.to_owned(), identity);
    }

    pub(super) fn authorize(&self, caller: &str, project: usize) -> Result<(), Status> {
        let identity = self.access.identities.get(caller);
        match identity.and_then(|identity| identity.projects.as_ref()) {
            Some(allowed) if !allowed.iter().any(|name| self.find(name) == Some(project)) => {
                Err(project_denied(&self.projects[project].id))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn issue_token(&self) -> Reply {
        Reply::json(&json!({
            "access_token": self.token(DEFAULT_IDENTITY),
            "expires_in": self.timings.token_lifetime.as_secs(),
            "token_type": "Bearer",
        }))
    }

    pub(super) fn impersonate(&self, caller: &str, email: &str, request: &Request) -> Result<Reply, Status> {
        if request.body.as_ref().is_none_or(|body| !body["scope"][0].is_string()) {
            return Err(Status::bad_field("scope", "at least one is required"));
        }
        let identity = self.access.identities.get(caller);
        let allowed = identity.and_then(|identity| identity.impersonates.as_ref());
        if allowed.is_some_and(|allowed| !allowed.iter().any(|name| name == email)) {
            return Err(denied(&format!("service account '{email}'")));
        }
        // The caller judges this by its own clock, however Hub's runs.
        let expiry = request.wall_time.unwrap_or(self.now) + self.timings.token_lifetime;
        Ok(Reply::json(&json!({
            "accessToken": self.token(email),
            "expireTime": format!("{expiry:.0}"),
        })))
    }

    /// The metadata server, apart from its tokens. `entry` follows `/computeMetadata/v1/`.
    pub(super) fn metadata(&self, entry: &str) -> Result<Reply, Status> {
        let project = self.projects.first();
        let account = entry.strip_prefix("instance/service-accounts/");
        let text = match (entry, account.and_then(|rest| rest.split_once('/'))) {
            ("", _) => Some("instance/\nproject/\nuniverse/\n".to_owned()),
            ("project/project-id", _) => project.map(|project| project.id.clone()),
            ("project/numeric-project-id", _) => project.map(|project| project.number.to_string()),
            ("universe/universe-domain", _) => Some("googleapis.com".to_owned()),
            ("instance/service-accounts" | "instance/service-accounts/", _) => {
                Some(format!("default/\n{DEFAULT_IDENTITY}/\n"))
            }
            (_, Some((_, "email"))) => Some(DEFAULT_IDENTITY.to_owned()),
            (_, Some((_, ""))) => {
                return Ok(Reply::json(&json!({
                    "aliases": ["default"],
                    "email": DEFAULT_IDENTITY,
                    "scopes": ["https://www.googleapis.com/auth/cloud-platform"],
                })));
            }
            _ => None,
        };
        text.map(Reply::text).ok_or_else(|| Status::not_found(entry))
    }
}
