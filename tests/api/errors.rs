//! Hub's errors, and the addresses that may get a token.

use std::time::Duration;

use rollseq::{
    api::records::FailureKind::*,
    hub::{Endpoint, HubError, Reply},
};
use serde_json::json;

#[test]
fn errors_are_sorted_by_what_to_do_next() {
    let table = [
        (400, json!({}), Refused, false),
        (400, json!({"details": [{"violations": [{"type": "active_rollout_exists"}]}]}), ActiveRolloutExists, false),
        (409, json!({"details": [{"violations": [{"type": "active_rollout_exists"}]}]}), ActiveRolloutExists, false),
        (401, json!({}), NoCredentials, false),
        (403, json!({}), PermissionDenied, false),
        (403, json!({"details": [{"reason": "SERVICE_DISABLED"}]}), ApiDisabled, false),
        (404, json!({}), NotFound, false),
        (409, json!({"status": "ALREADY_EXISTS"}), AlreadyExists, false),
        (409, json!({"status": "ABORTED"}), Busy, false),
        (429, json!({"details": [7, null, {"violations": 1}]}), RateLimited, false),
        (302, json!({}), Unavailable, true),
        (499, json!({}), Unavailable, true),
        (502, json!("<html>"), Unavailable, true),
    ];
    for (status, error, kind, unclear) in table {
        let sorted = HubError::from_reply(&Reply {
            status,
            retry_after: None,
            body: json!({"error": error}).to_string().into(),
        });
        assert_eq!((sorted.kind, sorted.unclear), (kind, unclear), "{status} {error}");
    }
}

#[test]
fn a_hint_comes_from_the_details_or_the_header() {
    for (details, expected) in [(json!([{"retryDelay": "2.5s"}]), 2500), (json!([{"retryDelay": "-1s"}]), 9000)] {
        let body = json!({"error": {"details": details}}).to_string().into();
        let error = HubError::from_reply(&Reply { status: 429, retry_after: Some(Duration::from_secs(9)), body });
        assert_eq!(error.retry_after, Some(Duration::from_millis(expected)));
    }
}

#[test]
fn tokens_go_only_to_https_or_loopback() {
    for good in ["https://gkehub.googleapis.com/", "http://127.0.0.1:1", "http://[::1]:1", "http://localhost:1"] {
        assert!(good.parse::<Endpoint>().is_ok(), "{good}");
    }
    for bad in [
        "http://hub.example",
        "http://localhost.example",
        "http://127.0.0.1@hub.example",
        "ftp://127.0.0.1",
        "hub.example",
    ] {
        assert!(bad.parse::<Endpoint>().is_err(), "{bad}");
    }
}
