use rollseq::plan::Grant;

use crate::case::*;

fn tenant(projects: &[&str]) -> Case {
    let mut case = Case::new();
    case.grant =
        Some(Grant { projects: Some(projects.iter().map(ToString::to_string).collect()), providers: Vec::new() });
    case
}

#[test]
fn a_namespace_that_may_not_makes_no_hub_call() {
    let mut unserved = Case::new();
    unserved.grant = None;
    let table = [
        (unserved, "NamespaceNotServed", "namespace ops"),
        (tenant(&["dev", "prod"]), "ProjectNotAllowed", "spec.project"),
        (tenant(&["host", "dev"]), "ProjectNotAllowed", "spec.stages[1].fleetProjects"),
    ];
    for (mut case, reason, words) in table {
        case.act("stop", json!({"cancel": {"rollout": "r1"}})).expect(&format!("Stalled/{reason}")).says(words);
        assert_eq!((case.reads.len(), case.outcome("stop")), (0, format!("Stalled/{reason}")));
    }
}

#[test]
fn a_fleet_on_hub_that_is_not_the_tenants_stops_everything_and_is_not_shown() {
    for theirs in ["theirs", "999"] {
        let mut case = tenant(&["host", "dev", "prod"]);
        case.expect(READY)
            .hub(json!({"stages": [stage("dev", "3600s"), stage(theirs, "3600s")]}))
            .listing([node("r1", V34)]);
        case.spec(json!({"blockedVersions": ["1.34"]})).expect("Stalled/ProjectNotAllowed");
        assert_eq!((&case.status().hub, case.status().rollouts.len()), (&None, 0));
    }
}

#[test]
fn numbers_that_hub_echoed_for_the_tenants_projects_are_its_own() {
    let mut case = tenant(&["host", "dev", "prod"]);
    case.no_sequence()
        .expect("create")
        .accepted()
        .hub(json!({"stages": [stage("111", "3600s"), stage("222", "3600s")]}));
    case.expect("Reconciling/Creating").ends(json!({})).expect(READY);
}

#[test]
fn a_wrong_fleet_in_the_spec_changes_nothing_and_switches_off_no_guard() {
    let mut case = tenant(&["host", "dev", "prod"]);
    case.expect(READY).spec(json!({"stages": [stage("theirs", "1h")], "minNodeVersion": "1.35"}));
    case.expect("Stalled/ProjectNotAllowed").says("spec.stages[0].fleetProjects");
    case.spec(json!({"blockedVersions": ["1.34"]})).listing([node("r1", V34)]).expect("cancel r1");
}
