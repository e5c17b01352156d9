//! Install, upgrade and uninstall, with Helm and with kustomize.

use std::sync::Arc;

use crate::support::*;

const NAMESPACE: &str = "rollseq-system";

fn system(cluster: &Arc<Cluster>) -> Namespace {
    Namespace { cluster: cluster.clone(), name: NAMESPACE.into() }
}

#[track_caller]
fn assert_no_warning(output: Output) {
    assert_eq!(output.stderr, "", "from {}", output.command);
    output.ok();
}

fn pod_template(namespace: &Namespace) -> Value {
    let template = namespace.kubectl(&["get", "deployment", "rollseq", "-o=jsonpath={.spec.template}"]);
    serde_json::from_str(&template.ok()).unwrap()
}

/// Stands in for the kubelet: runs the operator with the Deployment's account, arguments and configuration.
fn run_deployment(cluster: &Arc<Cluster>) -> (Rig, Operator) {
    let pod = pod_template(&system(cluster))["spec"].take();
    let rig = Rig::installed(system(cluster), pod["serviceAccountName"].as_str().unwrap(), Hub::start());
    let config_map = pod["volumes"][0]["configMap"]["name"].as_str().unwrap();
    let config = rig.kubectl(&["get", "configmap", config_map, r"-o=jsonpath={.data.config\.yaml}"]).ok();

    let container = &pod["containers"][0];
    let local = ["--listen=", "--config=", "--hub-endpoint="];
    let args = container["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap());
    let args: Vec<_> = args.filter(|arg| !local.iter().any(|flag| arg.starts_with(flag))).collect();
    let mut operator = rig.cluster_wide_operator().args(&args).config(&config).start();
    for probe in ["readinessProbe", "livenessProbe"] {
        assert_eq!(operator.get(container[probe]["httpGet"]["path"].as_str().unwrap()).status, 200);
    }
    (rig, operator)
}

/// `uninstall` must leave the objects and Hub alone, even under `deletionPolicy: Delete`.
fn assert_uninstall_keeps_everything(rig: &Rig, mut operator: Operator, uninstall: impl FnOnce()) {
    rig.apply_sample("dev-staging-prod");
    rig.patch_spec("main", json!({"deletionPolicy": "Delete"}));
    rig.wait_ready("main");
    rig.apply_spec("action/kept", json!({"sequence": "main", "cancel": {"rollout": "none"}}));
    let writes = rig.hub.writes();

    uninstall();
    assert!(operator.terminate().success());

    assert!(rig.kubectl(&["get", "deployment", "rollseq"]).refused().contains("NotFound"));
    for object in ["main", "action/kept"] {
        assert_eq!(rig.get(object)["metadata"]["deletionTimestamp"], Value::Null);
    }
    assert_eq!(rig.hub.writes(), writes);
    assert!(rig.hub.person().sequence().is_some());
}

#[test]
fn the_packaged_chart_installs_upgrades_and_uninstalls() {
    let cluster = Cluster::empty();
    cluster.kubectl(&["apply", "-f", "config/namespace.yaml"]).ok();
    let dir = tempfile::tempdir().unwrap();
    cluster.helm(&["package", "charts/rollseq", "-d", dir.path().to_str().unwrap()]).ok();
    let archive = format!("{}/rollseq-{}.tgz", dir.path().display(), env!("CARGO_PKG_VERSION"));
    let helm = |verb, flags: &[&str]| cluster.helm(&[&[verb, "rollseq", &archive, "-n", NAMESPACE], flags].concat());

    assert_no_warning(helm("install", &[]));
    cluster.wait_for_crds();
    let installed = pod_template(&system(&cluster));

    // Shows that a warning would be seen.
    let unsafe_pod = helm("upgrade", &["--set=securityContext.allowPrivilegeEscalation=true"]);
    assert!(unsafe_pod.stderr.contains("would violate PodSecurity"), "{unsafe_pod:?}");

    let tenant = Namespace::create(&cluster);
    let values = json!({
        "tenants": [{
            "namespace": tenant.name,
            "projects": ["acme-payments"],
            "metricProviders": ["prod"],
        }],
        "metricProviders": [{"name": "prod", "url": "http://127.0.0.1:9"}],
    });
    let values = temp_file(&values.to_string());
    assert_no_warning(helm("upgrade", &["-f", values.path().to_str().unwrap()]));
    let upgraded = pod_template(&system(&cluster));
    assert_eq!(upgraded["spec"], installed["spec"]);
    assert_ne!(upgraded["metadata"], installed["metadata"], "new configuration must restart the pods");

    let (rig, operator) = run_deployment(&cluster);
    tenant.apply_sample("dev-staging-prod");
    let refusal = tenant.wait_condition("main", "Stalled");
    assert!(refusal["message"].as_str().unwrap().contains("acme-rollouts"), "{refusal}");

    assert_uninstall_keeps_everything(&rig, operator, || {
        cluster.helm(&["uninstall", "rollseq", "-n", NAMESPACE]).ok();
    });
    // The CRDs that stayed do not stand in the way.
    assert_no_warning(helm("install", &[]));
}

#[test]
fn kustomize_installs_and_uninstalls() {
    let cluster = Cluster::empty();
    assert_no_warning(cluster.kubectl(&["apply", "-k", "config"]));
    cluster.wait_for_crds();
    assert_no_warning(cluster.kubectl(&["diff", "-k", "config"]));

    let (rig, operator) = run_deployment(&cluster);
    assert_uninstall_keeps_everything(&rig, operator, || {
        cluster.kubectl(&["delete", "-k", "config/operator"]).ok();
    });
}

#[test]
fn generated_files_are_current() {
    let stale = "is stale: run `make generate`";
    for crd in ["rolloutsequences.yaml", "rolloutactions.yaml"] {
        let copy = format!("charts/rollseq/files/crds/{crd}");
        assert!(read(repo(&copy)) == read(repo("crds").join(crd)), "{copy} {stale}");
    }
    tool("helm");
    let home = tempfile::tempdir().unwrap();
    let rendered = run(command(repo("hack/render-manifests.sh"), home.path()).env("ROLLSEQ_TOOLS", tools()), "");
    let manifests = "config/operator/manifests.yaml";
    assert!(rendered.ok() == read(repo(manifests)), "{manifests} {stale}");
}

#[test]
fn the_chart_has_the_version_of_the_package() {
    let chart: Value = serde_saphyr::from_str(&read(repo("charts/rollseq/Chart.yaml"))).unwrap();
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}
