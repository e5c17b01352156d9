//! What only the binary does: the clock, the network's faults, and real credential code.

use std::{
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    time::Duration,
};

use google_cloud_auth::credentials::mds;
use jiff::Timestamp;

use crate::{
    driver::Driver,
    support::{HTTP, Hub, Process, binary, command, json, run, send, temp_file, until},
};

const SEQUENCES: &str = "/v1/projects/acme-rollouts/locations/global/rolloutSequences";

/// Sends a create, and returns the connection that its reply would come on.
fn start_create(hub: &Hub) -> TcpStream {
    let (token, body) = (hub.inspect("token"), Driver::three_stages().to_string());
    let head = format!(
        "POST {SEQUENCES}?rolloutSequenceId=main HTTP/1.1\r\nHost: hub\r\nConnection: close\r\n\
         Authorization: Bearer {}\r\nContent-Length: {}\r\n\r\n",
        token["token"].as_str().unwrap(),
        body.len()
    );
    let mut socket = TcpStream::connect(hub.address()).unwrap();
    socket.write_all((head + &body).as_bytes()).unwrap();
    socket
}

fn reply(socket: TcpStream) -> String {
    std::io::read_to_string(socket).unwrap()
}

fn now(hub: &Hub) -> Timestamp {
    hub.inspect("clock")["now"].as_str().unwrap().parse().unwrap()
}

fn emulator(flags: &[&str]) -> std::process::Command {
    let mut emulator = command(binary("rollseq-emulator"), "/nonexistent".as_ref());
    emulator.args(["--listen", "127.0.0.1:0"]).args(flags);
    emulator
}

#[test]
fn it_says_where_it_listens_and_stops_on_sigterm() {
    let mut process = Process::spawn(&emulator(&[]));
    let address = process.wait_for_address("listening");
    let metrics = send(HTTP.get(format!("http://{address}/metrics")));
    assert!(metrics.text.contains("cluster=\"prod-canary\""));
    process.signal("TERM");
    assert!(process.wait_for_exit().success());
    assert_eq!(process.log(), format!("listening on http://{address}\n"));
}

#[test]
fn bad_flags_and_files_are_named() {
    let world = temp_file("timings:\n  lok: 1s\n");
    let path = world.path().to_str().unwrap();
    for (flags, words) in [
        (["--world", path], ["lok", "line 2"]),
        (["--world", "/nonexistent/world.yaml"], ["world.yaml", "No such file"]),
        (["--speed", "NaN"], ["--speed", "from 0"]),
    ] {
        let message = run(&mut emulator(&flags), "").refused();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
}

#[test]
fn the_clock_keeps_wall_time_until_it_is_stopped_or_stepped() {
    let hub = Hub::start();
    let (before, shown, after) = (Timestamp::now(), now(&hub), Timestamp::now());
    assert!(before <= shown && shown <= after, "{before} {shown} {after}");
    hub.set_speed(0.0);
    let stopped = now(&hub);
    hub.advance("30d");
    assert_eq!(now(&hub), stopped + Duration::from_secs(30 * 24 * 3600));

    hub.person().create("main", Driver::three_stages());
    hub.person().upgrade("main", json!({"upgradeType": "CONTROL_PLANE", "version": "1.35"}));
    hub.set_speed(1e6);
    hub.wait_for_effects("rolloutCompleted", 1);
}

#[test]
fn googles_credential_library_gets_the_token_that_hub_demands() {
    let hub = Hub::start();
    let list = || HTTP.get(format!("{}{SEQUENCES}", hub.url()));
    assert_eq!(send(list()).status, 401);
    assert_eq!(send(list().bearer_auth("guess")).status, 401);
    let no_flavor = format!("{}/computeMetadata/v1/project/project-id", hub.url());
    assert_eq!(send(HTTP.get(no_flavor)).status, 403);

    let token = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let builder = mds::Builder::default().with_endpoint(hub.url());
        builder.build_access_token_credentials().unwrap().access_token().await.unwrap()
    });
    assert_eq!(send(list().bearer_auth(token.token)).json(), json!({}));
}

#[test]
fn a_dropped_connection_sends_nothing() {
    for (when, created) in [("before", 0), ("after", 1)] {
        let hub = Hub::start();
        hub.fault(json!({"when": when, "drop": true}));
        assert_eq!(reply(start_create(&hub)), "");
        assert_eq!(hub.effects("sequenceCreated").len(), created);
        assert!(hub.requests()[0]["wallTime"].is_string());
    }
}

#[test]
fn a_hung_request_holds_up_no_other() {
    let hub = Hub::start();
    hub.fault(json!({"verb": "create", "when": "after", "hang": true}));
    let mut socket = start_create(&hub);
    hub.wait_for_effects("sequenceCreated", 1);
    assert!(hub.person().sequence().is_some());
    socket.set_nonblocking(true).unwrap();
    assert_eq!(socket.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_delayed_request_arrives_after_its_caller_gave_up() {
    let hub = Hub::start();
    hub.fault(json!({"times": 1, "delay": "500ms"}));
    let socket = start_create(&hub);
    until("the fault has hit", || hub.inspect("faults") == json!({}));
    drop(socket);
    hub.wait_for_effects("sequenceCreated", 1);
}

#[test]
fn retry_after_is_a_header() {
    let hub = Hub::start();
    hub.fault(json!({"when": "after", "delay": "10ms", "error": {"status": 429, "retryAfter": "1500ms"}}));
    let reply = reply(start_create(&hub));
    assert!(reply.starts_with("HTTP/1.1 429") && reply.contains("retry-after: 2\r\n"), "{reply}");
}
