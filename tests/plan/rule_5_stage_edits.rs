use rollseq::hub::Mutation;

use crate::case::*;

const WAITS: &str = "Stalled/StageEditWaiting";

fn busy() -> Case {
    let mut case = Case::new();
    case.listing([control_plane("r1", V34), node("r2", V34).paused("USER"), node("r0", V34).completed()]);
    case
}

fn swapped() -> Value {
    json!({"stages": [stage("prod", "1h"), stage("dev", "1h")]})
}

#[test]
fn what_would_cancel_waits_and_the_rest_goes_at_once() {
    let canary = merged(stage("prod", "1h"), json!({"clusterSelector": {"labelSelector": "resource.labels.a == 'b'"}}));
    let table = [
        (swapped(), WAITS),
        (json!({"stages": [stage("dev", "1h")]}), WAITS),
        (json!({"stages": [stage("test", "1h"), stage("prod", "1h")]}), WAITS),
        (json!({"stages": [stage("dev", "1h"), canary, stage("prod", "1h")]}), WAITS),
        (json!({"stages": [stage("dev", "2h"), stage("prod", "1h")]}), "update stages"),
        (
            json!({"stages": [merged(stage("dev", "60m"), json!({"name": "dev", "fleetProjects": ["dev"]})), stage("prod", "1h")]}),
            READY,
        ),
        (json!({"ignoredClustersSelector": {"labelSelector": "true"}}), "update ignored_clusters_selector"),
        (
            merged(swapped(), json!({"ignoredClustersSelector": {"labelSelector": "true"}})),
            "update ignored_clusters_selector",
        ),
        (merged(swapped(), json!({"minControlPlaneVersion": "1.35"})), WAITS),
        (merged(swapped(), json!({"cancelForStageChange": ["r1"]})), WAITS),
        (merged(swapped(), json!({"cancelForStageChange": ["r1", "r2", "gone"]})), "update stages"),
    ];
    for (row, (edit, expected)) in table.into_iter().enumerate() {
        assert_eq!(busy().spec(edit).plan(), expected, "row {row}");
    }
}

#[test]
fn the_stall_has_the_line_to_paste_and_clears_by_itself() {
    busy()
        .spec(swapped())
        .expect(WAITS)
        .says(r#"cancelForStageChange: ["r1", "r2"]"#)
        .listing([])
        .expect("update stages");
}

#[test]
fn a_request_that_is_not_listed_yet_counts_as_active() {
    let mut case = raised();
    case.expect(UPGRADE).succeeds().spec(swapped()).expect(REQUESTING);
    case.listing([control_plane("r1", V35)]).expect(WAITS);
}

#[test]
fn an_upgrade_waits_for_a_stage_edit_that_may_still_land() {
    let mut case = Case::new();
    case.spec(swapped()).expect("update stages").fails(http(504));
    case.spec(merged(spec(), json!({"minControlPlaneVersion": "1.35"}))).expect("Reconciling/HubUnavailable");
    case.after("10m").expect(UPGRADE);
}

#[test]
fn a_soak_edit_sends_hubs_own_spelling_of_the_stages() {
    let with =
        |selector: &str, soak| merged(stage("dev", soak), json!({"clusterSelector": {"labelSelector": selector}}));
    let mut case = busy();
    case.hub(json!({"stages": [with("resource.labels.a=='b'", "60s"), stage("dev", "60s")]}));
    case.spec(json!({"stages": [with("resource.labels.a == \"b\"\n", "2m"), stage("dev", "1m")]}))
        .expect("update stages");
    let Mutation::Update { config, .. } = &case.write().mutation else { panic!() };
    assert_eq!(json!(config.stages), json!([with("resource.labels.a=='b'", "120s"), stage("dev", "60s")]));
    case.succeeds()
        .spec(json!({"stages": [with("resource.labels.a == 'b '", "2m"), stage("dev", "1m")]}))
        .expect(WAITS);
}
