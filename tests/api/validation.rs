//! The rules across fields.

use rollseq::api::{RolloutSequence, validate};
use serde_json::{Value, json};

fn fields_at_fault(name: &str, stages: Value) -> Vec<String> {
    let object = json!({"metadata": {"name": name}, "spec": {"project": "host", "stages": stages}});
    let object: RolloutSequence = serde_json::from_value(object).unwrap();
    let problems = validate(&object, Some(&["prom".into()])).err().unwrap_or_default();
    problems.into_iter().map(|problem| problem.field).collect()
}

fn stage(project: &str, soak: &str, more: Value) -> Value {
    let mut stage = json!({"fleetProjects": [project], "soakDuration": soak});
    stage.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    stage
}

#[test]
fn each_rule_names_its_field() {
    let plain = |project, soak| stage(project, soak, json!({}));
    let selected = |project, selector| stage(project, "1h", json!({"clusterSelector": {"labelSelector": selector}}));
    let gated = |soak, gate: Value| json!([stage("a", soak, json!({"exitGate": gate})), plain("b", "1h")]);
    let check = |provider, min: Value, max: Value| json!({"checks": [{"name": "c", "provider": provider, "query": "q", "min": min, "max": max}]});
    let named = |project| stage(project, "1h", json!({"name": "same"}));
    let table = [
        (json!([selected("a", "true"), plain("projects/a", "30d")]), None),
        (gated("23d", check("prom", json!(0), json!(0))), None),
        (json!([plain("a", "1h"), selected("a", "true")]), Some("spec.stages[1].clusterSelector")),
        (json!([selected("a", "true"), plain("b", "1h")]), Some("spec.stages[0].clusterSelector")),
        (json!([selected("a", " "), plain("a", "1h")]), Some("spec.stages[0].clusterSelector.labelSelector")),
        (json!([named("a"), named("b")]), Some("spec.stages[1].name")),
        (json!([plain("a", "30d1s")]), Some("spec.stages[0].soakDuration")),
        (json!([plain("a", "30d"), plain("b", "30d"), plain("c", "30d"), plain("d", "1s")]), Some("spec.stages")),
        (gated("24d", json!({"approval": true})), Some("spec.stages[0].soakDuration")),
        (gated("1h", json!({})), Some("spec.stages[0].exitGate")),
        (json!([stage("a", "1h", json!({"exitGate": {"approval": true}}))]), Some("spec.stages[0].exitGate")),
        (gated("1h", json!({"approval": true, "failOpenAfter": "59m"})), Some("spec.stages[0].exitGate.failOpenAfter")),
        (gated("1h", check("prom", json!(null), json!(null))), Some("spec.stages[0].exitGate.checks[0]")),
        (gated("1h", check("prom", json!(2), json!(1))), Some("spec.stages[0].exitGate.checks[0].min")),
        (gated("1h", check("other", json!(0), json!(1))), Some("spec.stages[0].exitGate.checks[0].provider")),
    ];
    for (stages, field) in table {
        assert_eq!(fields_at_fault("main", stages.clone()), Vec::from_iter(field), "{stages}");
    }
    assert_eq!(fields_at_fault("1.main", json!([plain("a", "1h")])), ["metadata.name"]);
}
