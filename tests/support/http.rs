//! Blocking HTTP, for loopback.

use std::sync::LazyLock;
use std::time::Duration;

use reqwest::{Certificate, Client, RequestBuilder};
use serde_json::Value;

use super::process::RUNTIME;

pub static HTTP: LazyLock<Client> = LazyLock::new(|| client(Vec::new()));

/// A client that trusts only `roots`, and goes through no proxy.
pub fn client(roots: Vec<Certificate>) -> Client {
    LazyLock::force(&RUNTIME);
    Client::builder().no_proxy().tls_certs_only(roots).timeout(Duration::from_secs(60)).build().unwrap()
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub text: String,
}

impl Reply {
    /// Asserts success, and returns the body: `null` if there is none.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!((200..300).contains(&self.status), "HTTP {}: {}", self.status, self.text);
        if self.text.is_empty() {
            return Value::Null;
        }
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {}", self.text))
    }

    /// Like [`Reply::json`], but `None` for a 404.
    #[track_caller]
    pub fn found(&self) -> Option<Value> {
        (self.status != 404).then(|| self.json())
    }
}

pub fn send(request: RequestBuilder) -> Reply {
    let reply = RUNTIME.block_on(async {
        let response = request.send().await?;
        Ok::<_, reqwest::Error>(Reply { status: response.status().as_u16(), text: response.text().await? })
    });
    reply.unwrap()
}

/// The elements of a JSON list, which APIs leave out when it is empty.
pub fn items(list: &Value) -> Vec<Value> {
    list.as_array().cloned().unwrap_or_default()
}
