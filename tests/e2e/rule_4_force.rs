//! Rule 4: force only what must be forced.

use crate::{scene::*, support::*};

under_each_answer!(
    a_lower_version_is_forced_off_stage_1_only_after_a_refusal, mandatory_and_emergency_rollouts_are_waited_for;
    {
        usual: {},
        conflict: {"activeRolloutExistsIs409": true, "waitingFreesStage": true},
        in_operation: {"activeRolloutExistsInOperation": true, "pausedFreesFirstStage": true},
    }
);

/// Whether each request for this version was forced.
fn forced(scene: &Scene, version: &str) -> Vec<bool> {
    let requests = scene.hub.requests_to("upgrade");
    let of_version = requests.iter().filter(|request| request["body"]["version"] == version);
    of_version.map(|request| request["body"]["force"] == true).collect()
}

fn a_lower_version_is_forced_off_stage_1_only_after_a_refusal(switches: Value) {
    let paused_is_no_obstacle = switches["pausedFreesFirstStage"] == true;
    let scene = Scene::start(switches);
    scene.create(json!({"minControlPlaneVersion": PATCH}));
    let ahead = scene.live("CONTROL_PLANE");
    scene.hub.advance("25h");
    scene.edit(json!({"minControlPlaneVersion": V34}));
    assert!(!forced(&scene, V34).contains(&true), "stage 1 was free");

    let in_the_way = scene.live("CONTROL_PLANE");
    scene.edit(json!({"minControlPlaneVersion": "1.35.2"}));
    let sends = forced(&scene, "1.35.2");
    assert_eq!((sends.first(), sends.last()), (Some(&false), Some(&true)));
    assert_eq!([scene.state(&ahead), scene.state(&in_the_way)], ["RUNNING", "CANCELLED"]);
    until("an Event says what was forced", || {
        scene.wait_event("main", "UpgradeRequested").contains(&format!("cancels {in_the_way}"))
    });

    let paused = scene.live("CONTROL_PLANE");
    scene.hub.person().steer(&paused, "pause");
    scene.edit(json!({"minControlPlaneVersion": V35}));
    assert_eq!(scene.state(&paused), if paused_is_no_obstacle { "PAUSED" } else { "CANCELLED" });
    assert_eq!(scene.rollouts().len(), 4);
}

fn mandatory_and_emergency_rollouts_are_waited_for(switches: Value) {
    let scene = Scene::ready(switches);
    let emergency = |version: &str, option: &str| {
        scene.hub.person().upgrade("main", json!({"upgradeType": "CONTROL_PLANE", "version": version, option: true}));
    };
    let wait_behind_it = |minimum: &str| {
        let occupant = scene.live("CONTROL_PLANE");
        let message = scene.edit_stalls(json!({"minControlPlaneVersion": minimum}), "FirstStageOccupied");
        assert_says(&message, &[&occupant]);
        scene.hub.wait_for_reads(3);
        scene.hub.advance("10d");
        scene.wait_ready("main");
        assert!(!forced(&scene, minimum).contains(&true));
        scene.hub.advance("10d");
    };
    emergency(PATCH, "patchOnly");
    wait_behind_it(V34);
    emergency("1.35.2-gke.045000", "prioritized");
    wait_behind_it(V35);
    for version in ["1.35.7-gke.1", "1.35.8-gke.1"] {
        scene.hub.control("publish", json!({"version": version, "offerOnly": true}));
    }
    scene.hub.control("mandatory", json!({"project": HOST_PROJECT, "version": "1.35.7-gke.1"}));
    wait_behind_it("1.35.8");
    assert_eq!(scene.hub.effects("rolloutCancelled"), [] as [Value; 0]);
    assert_eq!(scene.rollouts().len(), 6);
}
