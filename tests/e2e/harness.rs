//! The harness's own tools work, so that a test which relies on one does not pass by accident.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::support::*;

#[test]
fn a_person_steers_hub_unseen_by_the_operators_journal() {
    for hub in [Hub::start(), Hub::stopped_clock()] {
        let person = hub.person();
        let stages = json!([{"fleetProjects": ["projects/acme-dev"], "soakDuration": "3600s"}]);
        person.create("main", json!({"stages": stages}));
        person.update("main", json!({"displayName": "Mine"}));
        assert_eq!(person.sequence().unwrap()["displayName"], "Mine");

        person.upgrade("main", json!({"upgradeType": "CONTROL_PLANE", "version": "1.35"}));
        let rollout = person.live_rollout("CONTROL_PLANE");
        for (verb, state) in [("pause", "PAUSED"), ("resume", "RUNNING")] {
            person.steer(&rollout, verb);
            assert_eq!(person.rollout(&rollout)["state"], state);
        }
        person.force_complete(&rollout, 1);
        hub.wait_for_effects("rolloutCompleted", 1);

        person.delete("main");
        assert_eq!(person.sequence(), None);
        assert!(hub.requests().is_empty());
    }
}

#[test]
fn the_proxy_freezes_and_cuts() {
    let exporter = Exporter::start("up 1");
    let proxy = Proxy::to(&exporter.address);
    let connect = || TcpStream::connect(&proxy.address).unwrap();
    let ask = |stream: &mut TcpStream, patience| {
        stream.set_read_timeout(Some(Duration::from_millis(patience))).unwrap();
        stream.write_all(b"HEAD / HTTP/1.1\r\n\r\n").and_then(|()| stream.read(&mut [0; 1024]))
    };

    let mut old = connect();
    assert!(ask(&mut old, 60_000).unwrap() > 0);
    proxy.freeze();
    proxy.restore();
    let mut new = connect();
    assert!(ask(&mut new, 60_000).unwrap() > 0);
    assert_eq!(ask(&mut old, 200).unwrap_err().kind(), ErrorKind::WouldBlock);

    proxy.cut();
    for stream in [&mut old, &mut new, &mut connect()] {
        let reply = ask(stream, 60_000).map_err(|error| error.kind());
        assert!(matches!(reply, Ok(0) | Err(ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)), "{reply:?}");
    }
}

#[test]
fn a_private_cluster_comes_back_with_its_objects() {
    let rig = Rig::new(&Cluster::private(), Hub::start());
    rig.apply_sample("dev-staging-prod");
    let uid = rig.get("main")["metadata"]["uid"].take();
    rig.cluster.stop();
    rig.kubectl(&["get", "rseq"]).refused();
    rig.cluster.start();
    assert_eq!(rig.get("main")["metadata"]["uid"], uid);
}

#[test]
fn prometheus_follows_an_exporter() {
    let exporter = Exporter::start(r#"errors{canary="true"} 0"#);
    let prometheus = Prometheus::scraping(&[&exporter.address]);
    assert_eq!(prometheus.query("errors == 0").len(), 1);
    exporter.set(r#"errors{canary="true"} 5"#);
    until("the new value is scraped", || !prometheus.query("errors == 5").is_empty());
}
