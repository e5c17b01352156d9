//! The Argo CD health script, under Lua 5.1, on objects whose status the operator wrote.

use std::fs;

use crate::support::*;

fn lua(value: &Value) -> String {
    let table = |fields: Vec<String>| format!("{{{}}}", fields.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("\"{}\"", text.bytes().map(|byte| format!("\\{byte:03}")).collect::<String>()),
        Value::Array(list) => table(list.iter().map(lua).collect()),
        Value::Object(map) => {
            table(map.iter().map(|(key, value)| format!("[{}]={}", lua(&json!(key)), lua(value))).collect())
        }
        other => other.to_string(),
    }
}

/// Runs the script as Argo CD does by default, without the string library.
#[track_caller]
fn assert_health(rig: &Rig, object: &str, expected: &str) {
    let program = format!(
        "local script = assert(loadfile('config/argocd/health.lua'))
         debug.setmetatable('', nil)
         local health = setfenv(script, {{obj = {}, ipairs = ipairs}})()
         io.write(health.status, ' ', health.message)",
        lua(&rig.get(object))
    );
    let health = run(rig.cluster.command(tool("lua")).arg("-"), &program).ok();
    assert!(health.starts_with(expected), "{health}");
}

const UNSEEN: &str = "Progressing Waiting for the rollseq operator";

#[track_caller]
fn assert_follows(rig: &Rig, object: &str, kind: &str, health: &str) {
    let reason = rig.wait_condition(object, kind)["reason"].take();
    assert_health(rig, object, &format!("{health} {}: ", reason.as_str().unwrap()));
}

#[test]
fn health_follows_sequences_and_actions() {
    let rig = Rig::with_hub(Hub::stopped_clock());
    rig.apply_sample("dev-staging-prod");
    rig.apply_spec("action/wrong", json!({"sequence": "main", "cancel": {"rollout": "none"}}));
    assert_health(&rig, "main", UNSEEN);
    assert_health(&rig, "action/wrong", UNSEEN);

    let mut operator = rig.operator().start();
    rig.wait_condition("main", "Reconciling");
    assert_health(&rig, "main", "Progressing");

    rig.patch_spec("main", json!({"minControlPlaneVersion": "1.35"}));
    rig.advance_until_ready("main");
    assert_follows(&rig, "main", "Ready", "Healthy");
    assert_follows(&rig, "action/wrong", "Stalled", "Degraded");

    let pause = json!({"rollout": rig.hub.person().live_rollout("CONTROL_PLANE")});
    rig.apply_spec("action/pause", json!({"sequence": "main", "pause": pause, "expiresAt": in_an_hour()}));
    rig.advance_until_ready("action/pause");
    assert_follows(&rig, "action/pause", "Ready", "Healthy");
    rig.wait_condition("main", "Held");
    rig.advance_until_ready("main");
    assert_follows(&rig, "main", "Held", "Healthy");

    // A healthy status says nothing of a newer spec.
    operator.kill();
    let selector = json!({"labelSelector": "resource.labels.canary == 'true'"});
    let no_catch_all = json!([{"fleetProjects": ["acme-dev"], "soakDuration": "1h", "clusterSelector": selector}]);
    rig.patch_spec("main", json!({"stages": no_catch_all}));
    assert_health(&rig, "main", UNSEEN);

    operator.restart();
    assert_follows(&rig, "main", "Stalled", "Degraded");
}

#[test]
fn the_component_adds_the_script_to_argocd_cm() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("argocd")).unwrap();
    for file in ["kustomization.yaml", "health.lua"] {
        fs::copy(repo("config/argocd").join(file), dir.path().join("argocd").join(file)).unwrap();
    }
    let config_map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}, data: {url: kept}}";
    fs::write(dir.path().join("cm.yaml"), config_map).unwrap();
    let kustomization = "{namespace: argocd, resources: [cm.yaml], components: [argocd]}";
    fs::write(dir.path().join("kustomization.yaml"), kustomization).unwrap();

    let built = run(command(tool("kubectl"), dir.path()).arg("kustomize").arg(dir.path()), "").ok();
    let built: Value = serde_saphyr::from_str(&built).unwrap();
    let script = read(repo("config/argocd/health.lua"));
    assert_eq!(built["metadata"]["name"], "argocd-cm");
    assert_eq!(
        built["data"],
        json!({
            "url": "kept",
            "resource.customizations.health.rollseq.dev_RolloutSequence": script,
            "resource.customizations.health.rollseq.dev_RolloutAction": script,
        })
    );
}
