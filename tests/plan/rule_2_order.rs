use crate::case::*;

#[test]
fn steps_go_in_order() {
    let mut case = raised();
    let (bad, held) = (node("bad", "1.34.10-gke.1"), node("held", V34).at(2, "RUNNING"));
    case.spec(json!({"blockedVersions": ["1.34.10"], "displayName": "New", "minNodeVersion": "1.35"}));
    case.act("hold", json!({"pause": {"rollout": "held"}})).listing([held.clone(), bad.clone()]);
    case.expect("cancel bad").succeeds().listing([held.clone(), bad.cancelled("BY_USER")]);
    case.expect("pause held").succeeds().listing([held.paused("USER")]);
    case.expect("update display_name").succeeds().hub(json!({"displayName": "New"}));
    case.expect(UPGRADE).accepted().expect(REQUESTING).ends(json!({})).expect(REQUESTING);
    case.listing([control_plane("r1", V35)]).expect("upgrade NODE 1.35.6-gke.1000");
}

#[test]
fn nothing_holds_up_a_cancel() {
    let obstacles: [fn(&mut Case) -> &mut Case; 4] = [
        |case| {
            case.spec(
                json!({"stages": [merged(stage("dev", "1h"), json!({"clusterSelector": {"labelSelector": "true"}}))]}),
            )
        },
        |case| case.hub(json!({"operationalState": {"state": "INITIALIZING"}})),
        |case| case.spec(json!({"displayName": "New"})).expect("update display_name").fails(http(400)),
        |case| case.spec(json!({"minControlPlaneVersion": "1.35"})).expect(UPGRADE).accepted(),
    ];
    for obstacle in obstacles {
        obstacle(&mut Case::new())
            .spec(json!({"blockedVersions": ["1.34"]}))
            .listing([node("bad", V34)])
            .expect("cancel bad");
    }
}

#[test]
fn initializing_and_the_lock_are_waited_out_by_retrying() {
    for state in [json!({"state": "INITIALIZING"}), json!(null)] {
        let mut case = raised();
        case.hub(json!({"operationalState": state, "updateTime": NOW})).expect("Reconciling/Initializing");
        assert!(case.last.as_ref().unwrap().wake_after.as_secs() < 1);
        case.hub(json!({"operationalState": {"state": "WARNING"}})).expect(UPGRADE).fails(http(409));
        case.expect("Reconciling/HubBusy").after("1s").expect(UPGRADE);
    }
}

#[test]
fn no_upgrade_starts_while_hub_is_in_error_or_an_edit_fails() {
    raised()
        .hub(json!({"operationalState": {"state": "ERROR", "reasons": ["FLEET_DELETED_ERROR"]}}))
        .expect("Stalled/HubError")
        .says("FLEET_DELETED");
    raised()
        .spec(json!({"displayName": "New"}))
        .expect("update display_name")
        .fails(http(400))
        .expect("Stalled/HubRefused");
}

#[test]
fn nodes_follow_their_control_plane() {
    let waits = "Stalled/WaitingForControlPlane";
    #[rustfmt::skip]
    let table = [
        // node minimum, control plane target, rollouts, what happens
        ("1.35",   "",  vec![], "upgrade NODE 1.35"),
        ("1.35",   V34, vec![], waits),
        ("1.35",   V35, vec![], "upgrade NODE 1.35.6-gke.1000"),
        ("1.35.2", V35, vec![], "upgrade NODE 1.35.2"),
        ("1.35",   V36, vec![], "upgrade NODE 1.35"),
        ("1.35",   V34, vec![control_plane("r1", V35_LOW)], "upgrade NODE 1.35.2-gke.045000"),
        ("1.35",   V35, vec![control_plane("r1", V35).cancelled("BY_USER")], waits),
        ("1.35",   V35, vec![control_plane("r1", V35).cancelled("BY_USER"), control_plane("r2", V35)], "upgrade NODE 1.35.6-gke.1000"),
    ];
    for (row, (minimum, target, rollouts, expected)) in table.into_iter().enumerate() {
        let mut case = Case::new();
        case.spec(json!({"minNodeVersion": minimum}))
            .hub(json!({"targetControlPlaneVersion": target}))
            .listing(rollouts);
        assert_eq!(case.plan(), expected, "row {row}");
    }
}

#[test]
fn nodes_wait_for_a_control_plane_request_that_was_refused() {
    raised()
        .spec(json!({"minNodeVersion": "1.35"}))
        .expect(UPGRADE)
        .fails(http(400))
        .expect("Stalled/HubRefused")
        .says("Hub says no");
}
