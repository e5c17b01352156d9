//! Rollouts in status, and `RolledOut`.

use rollseq::{api::ConditionType::RolledOut, plan::Read};

use crate::case::*;

fn clusters(states: &[(i32, &str, &str)]) -> Value {
    let entry = |(index, (stage, state, reason)): (usize, &(i32, &str, &str))| {
        let name = format!("projects/1/locations/eu/memberships/c{index:04}");
        (
            name,
            json!({"stageAssignment": stage, "targets": [{"state": "SUCCEEDED"}, {"state": state, "reason": reason}]}),
        )
    };
    Value::Object(states.iter().enumerate().map(entry).collect())
}

#[test]
fn rolled_out_follows_the_rollout_of_each_minimum() {
    let r1 = || control_plane("r1", V35);
    let table = [
        (vec![], "SUCCEEDED", "False/NotStarted"),
        (vec![r1()], "SUCCEEDED", "False/InProgress"),
        (vec![r1().cancelled("BY_USER")], "SUCCEEDED", "False/RolloutCancelled"),
        (vec![r1().completed()], "SUCCEEDED", "True/Completed"),
        (vec![r1().completed(), control_plane("r2", V36).cancelled("BY_USER")], "FAILED", "True/ClustersLeftBehind"),
    ];
    for (row, (rollouts, state, expected)) in table.into_iter().enumerate() {
        let mut case = raised();
        case.clusters.insert("r1".into(), clusters(&[(1, state, "")]));
        case.listing(rollouts).plan();
        assert_eq!(case.condition(RolledOut), expected, "row {row}");
    }
    let mut both = raised();
    both.spec(json!({"minNodeVersion": "1.35"})).listing([r1().completed(), node("r2", V35)]).expect(READY);
    assert_eq!(both.condition(RolledOut), "False/InProgress");
}

#[test]
fn a_raised_minimum_is_not_rolled_out_while_hub_cannot_be_read() {
    let mut case = raised();
    case.listing([control_plane("r1", V35).completed()]).expect(READY).read_error = Some(http(503));
    case.spec(json!({"minControlPlaneVersion": "1.36"})).expect("Reconciling/HubUnavailable");
    assert_eq!(case.condition(RolledOut), "Unknown/NotRead");
}

#[test]
fn clusters_are_counted_with_failures_first_and_status_stays_small() {
    let mut states = vec![(1, "PENDING", "outside its maintenance window"); 5998];
    let noisy = format!("\x1b[31m{}", "x".repeat(9000));
    states.extend([(1, "FAILED", noisy.as_str()), (2, "PENDING", "")]);
    let mut case = Case::new();
    case.clusters.insert("r1".into(), clusters(&states));
    let history = (0..60).map(|number| node(&format!("old-{number}"), V34).completed());
    case.listing(history.chain([node("r1", V35)]).collect::<Vec<_>>()).expect(READY);
    let status = json!(case.status());
    let stage = &status["rollouts"][0]["stages"][0];
    assert_eq!(stage["clusters"], json!({"total": 5999, "pending": 5998, "failed": 1}));
    assert_eq!(
        (&stage["problems"][0]["cluster"], stage["problems"].as_array().unwrap().len()),
        (&json!("1/eu/c5998"), 10)
    );
    assert_eq!(case.status().rollouts.iter().map(|rollout| &rollout.id).collect::<Vec<_>>(), ["r1", "old-59"]);
    assert!(status.to_string().len() < 8192 && !status.to_string().contains("\\u001b"));
}

#[test]
fn clusters_are_read_once_in_a_poll_and_never_before_a_write() {
    let counted = |case: &mut Case| {
        case.plan();
        case.reads.contains(&Read::Clusters("r1".into()))
    };
    let mut case = Case::new();
    assert!(counted(case.listing([node("r1", V34)])));
    assert!(!counted(case.after("1s")));
    assert!(counted(case.after("29s")));
    assert!(!counted(case.after("30s").spec(json!({"pauseRollouts": true}))));
}

#[test]
fn each_step_of_a_rollout_is_one_event() {
    let mut case = Case::new();
    let r1 = || node("r1", V34);
    let steps = [
        (r1(), vec!["RolloutStarted"]),
        (r1().at(1, "SOAKING"), vec![]),
        (r1().paused("USER"), vec!["RolloutHeld"]),
        (r1().at(2, "RUNNING"), vec!["StageChanged", "RolloutResumed"]),
        (r1().completed(), vec!["RolloutCompleted"]),
    ];
    for (rollout, expected) in steps {
        assert_eq!(
            case.listing([rollout]).expect(READY).events.iter().map(|event| &event.reason).collect::<Vec<_>>(),
            expected
        );
    }
}
