//! Real processes under real faults. Each recovers with no restart by hand.

use std::{
    io::{Read, Write},
    net::TcpListener,
    thread,
};

use crate::{scene::*, support::*};

#[test]
fn a_kill_at_any_step_of_an_upgrade_makes_one_rollout() {
    let mut scene = Scene::with_flags(json!({}), &["--settle=6s"]);
    let upgrade = |fault| merged(json!({"verb": "upgrade"}), fault);
    // Each holds one sequence at a step. The rollout in the way makes the first request fail, and the second forced.
    let steps = [
        json!({"verb": "get", "hang": true}),
        upgrade(json!({"hang": true})),
        upgrade(json!({"when": "after", "hang": true})),
        upgrade(json!({"skip": 1, "hang": true})),
        upgrade(json!({"skip": 1, "delay": "2s"})),
        upgrade(json!({"skip": 1, "when": "after", "hang": true})),
        upgrade(json!({"skip": 1, "operationTakes": "3s"})),
        upgrade(json!({"skip": 1, "readDelay": "3s"})),
        upgrade(json!({"skip": 2, "hang": true})),
        upgrade(json!({"skip": 2, "when": "after", "hang": true})),
    ];
    let teams = add_teams(&scene.hub, steps.len());
    for team in &teams {
        create(&scene, team, merged(team_spec(team), json!({"minControlPlaneVersion": "1.34"}))).json();
    }
    teams.iter().for_each(|team| drop(scene.wait_ready(team)));
    for (team, step) in teams.iter().zip(steps) {
        scene.hub.fault(merged(step, json!({"project": team, "times": 1})));
        scene.patch_spec(team, json!({"minControlPlaneVersion": "1.35", "minNodeVersion": "1.35"}));
    }
    until("each is at its step", || scene.hub.inspect("faults") == json!({}));
    scene.operator.restart();

    teams.iter().for_each(|team| drop(scene.wait_ready(team)));
    let created = scene.hub.effects("rolloutCreated");
    for team in &teams {
        let rollouts = created.iter().filter(|rollout| rollout["project"] == **team);
        let rollouts: Vec<_> = rollouts.map(|rollout| [&rollout["component"], &rollout["version"]]).collect();
        assert_eq!(rollouts, [["CONTROL_PLANE", V34], ["CONTROL_PLANE", V35], ["NODE", V35]], "{team}");
    }
}

#[test]
fn an_api_server_restart_is_ridden_out() {
    let rig = Rig::new(&Cluster::private(), Hub::start());
    let operator = rig.cluster_wide_operator().args(&["--leader-elect"]).start();
    let mut scene = Scene { operator, rig };
    scene.create(json!({"displayName": "Main"}));
    // It goes away between an upgrade's record and its reply's.
    scene.hub.fault(json!({"verb": "upgrade", "times": 1, "when": "after", "delay": "2s"}));
    scene.patch_spec("main", json!({"minControlPlaneVersion": "1.35"}));
    scene.hub.wait_for_effects("rolloutCreated", 1);
    scene.cluster.stop();
    scene.hub.person().update("main", json!({"displayName": "Drift"}));
    assert_eq!(scene.operator.get("/healthz").status, 200);

    scene.cluster.start();
    scene.edit(json!({"minNodeVersion": "1.35"}));
    assert_eq!(scene.verbs(), ["create", "upgrade", "update", "upgrade"]);
}

#[test]
fn a_watch_that_goes_silent_is_replaced() {
    let rig = Rig::start();
    let proxy = Proxy::to(rig.cluster.address());
    let _operator = rig.operator().through(&proxy).start();
    proxy.freeze();
    proxy.restore();
    // Only a watch can show it an object that it does not know.
    create(&rig, "main", spec(json!({}))).json();
    rig.wait_ready("main");
}

#[test]
fn a_hub_that_hangs_for_one_delays_no_other_and_is_asked_again() {
    let rig = Rig::start();
    let _operator = rig.operator().start();
    let team = &add_teams(&rig.hub, 1)[0];
    rig.hub.fault(json!({"project": team, "verb": "get", "times": 1, "hang": true}));
    create(&rig, "stuck", team_spec(team)).json();
    until("a read hangs", || rig.hub.inspect("faults") == json!({}));
    create(&rig, "main", spec(json!({}))).json();
    rig.wait_ready("main");
    assert_eq!(rig.status("stuck")["observedGeneration"], -1, "its first pass has ended");
    rig.wait_ready("stuck");
}

#[test]
fn work_asked_for_while_hub_is_down_is_done_when_it_is_back() {
    let rig = Rig::start();
    let proxy = Proxy::to(rig.hub.address());
    let operator = brisk(&rig).env("ROLLSEQ_HUB_ENDPOINT", &format!("http://{}", proxy.address)).start();
    let mut scene = Scene { operator, rig };
    scene.create(json!({"minControlPlaneVersion": "1.35"}));
    proxy.cut();
    scene.wait_reason("main", "Reconciling", "HubUnavailable");
    assert_eq!(scene.status("main")["targetVersions"]["controlPlane"], V35, "what was last read stays");
    scene.patch_spec("main", json!({"minNodeVersion": "1.35"}));
    scene.ask("hold", json!({"pause": {"rollout": scene.live("CONTROL_PLANE")}}));
    scene.wait_reason("action/hold", "Reconciling", "HubUnavailable");
    assert_eq!(scene.operator.get("/healthz").status, 200);

    proxy.restore();
    scene.wait_ready("action/hold");
    scene.wait_ready("main");
    assert_eq!(scene.verbs(), ["create", "upgrade", "pause", "upgrade"]);
}

#[test]
fn a_shared_quota_slows_all_and_starves_none() {
    let scene = Scene::with_flags(json!({}), &["--resync=20s", "--poll=20s"]);
    let teams = add_teams(&scene.hub, 12);
    scene.hub.control("quota", json!({"requests": 20, "per": "1s"}));
    for team in &teams {
        create(&scene, team, merged(team_spec(team), json!({"minControlPlaneVersion": "1.35"}))).json();
    }
    teams.iter().for_each(|team| drop(scene.wait_ready(team)));
    assert_eq!(scene.rollouts().len(), teams.len());
    let requests = scene.hub.requests();
    let refused = requests.iter().filter(|request| request["status"] == 429).count();
    assert!((1..requests.len() / 2).contains(&refused), "{refused} of {} were refused", requests.len());
}

#[test]
fn expired_and_rotated_tokens_go_unnoticed() {
    let scene = Scene::with_flags(json!({}), &["--resync=1h"]);
    scene.create(json!({}));
    for change in ["rotate", "expire"] {
        scene.hub.control(&format!("tokens/{change}"), json!({}));
        scene.edit(json!({"displayName": change}));
    }
    // And between a pass's reads and its write.
    scene.hub.fault(json!({"verb": "upgrade", "times": 1, "error": {"status": 401}}));
    scene.edit(json!({"minControlPlaneVersion": "1.35"}));
    assert_eq!(scene.verbs(), ["create", "update", "update", "upgrade"]);
    assert_eq!(scene.hub.requests_to("upgrade").iter().filter(|request| request["status"] == 401).count(), 1);
    // By name, since a port or a time in the log may hold any digits.
    assert_eq!(scene.operator.log().lines().find(|line| line.contains("UNAUTHENTICATED")), None);
    assert!(scene.hub.inspect("counters")["verbs"]["token"].as_u64() < Some(6), "a token serves many calls");
}

#[test]
fn a_metadata_server_that_fails_at_the_start_is_explained_and_waited_for() {
    thread::scope(|scope| {
        for fault in [json!({"error": {"status": 404}}), json!({"error": {"status": 503}}), json!({"hang": true})] {
            scope.spawn(|| {
                let rig = Rig::start();
                rig.hub.fault(merged(json!({"verb": "token"}), fault));
                let mut operator = rig.operator().start();
                create(&rig, "main", spec(json!({}))).json();
                assert_says(&stalled(&rig, "main", "NoCredentials"), &["Workload Identity"]);
                operator.wait_for("it says what to do", |log| log.contains("Workload Identity").then_some(()));
                assert_eq!(rig.hub.requests(), [] as [Value; 0]);
                rig.hub.clear_faults();
                rig.wait_ready("main");
            });
        }
    });
}

#[test]
fn an_endless_reply_is_refused_at_the_limit() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        // One pass reads the sequence and its rollouts.
        for mut stream in listener.incoming().take(2).flatten() {
            let asked = stream.read(&mut [0; 4096]).is_ok() && stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").is_ok();
            while asked && stream.write_all(&[b' '; 1 << 16]).is_ok() {}
        }
    });
    let rig = Rig::start();
    let mut operator = rig.operator().env("ROLLSEQ_HUB_ENDPOINT", &endpoint).start();
    create(&rig, "main", spec(json!({}))).json();
    assert_says(&rig.wait_reason("main", "Reconciling", "HubUnavailable"), &["over the limit"]);
    assert_eq!(operator.get("/healthz").status, 200);
}
