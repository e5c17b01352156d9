//! An address that may be given a Google token.

use std::{fmt, str::FromStr};

use url::{Host, Url};

/// https, or http on loopback.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint(Url);

impl Endpoint {
    pub const HUB: &str = "https://gkehub.googleapis.com";

    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }

    /// The address of `path` on Hub.
    pub fn hub(&self, path: &str) -> String {
        format!("{self}{path}")
    }

    /// The address of `path` on another Google service. An emulator stands in for them all, so
    /// that pointing the operator at one keeps every call off the network.
    pub fn sibling(&self, service: &str, path: &str) -> String {
        if self.is_loopback() { self.hub(path) } else { format!("https://{service}.googleapis.com{path}") }
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).map_err(|error| format!("{error}; write a URL such as {}", Self::HUB))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err(format!("must have no user, query or fragment, such as {}", Self::HUB));
        }
        let endpoint = Self(url);
        match endpoint.0.scheme() {
            "https" => Ok(endpoint),
            "http" if endpoint.is_loopback() => Ok(endpoint),
            _ => Err("Google tokens are sent only over https, or over http to loopback (http://127.0.0.1:PORT)".into()),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}
