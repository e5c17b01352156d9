//! The chart's options.

use crate::support::*;

fn render(values: Value) -> Output {
    let values = temp_file(&values.to_string());
    Cluster::shared().helm(&[
        "template",
        "ops",
        "charts/rollseq",
        "--namespace=default",
        "-f",
        values.path().to_str().unwrap(),
    ])
}

#[test]
fn every_option_renders_objects_that_the_api_server_accepts() {
    let digest = format!("sha256:{}", "0".repeat(64));
    let values = json!({
        "crds": {"enabled": false},
        "image": {"repository": "example.com/rollseq", "digest": digest},
        "imagePullSecrets": [{"name": "pull"}],
        "google": {"credentialsSecret": {"name": "google", "key": "key.json"}},
        "serviceAccount": {"name": "upgrader", "annotations": {"iam.gke.io/gcp-service-account": "a@b"}},
        "metricProviders": [
            {"name": "prod", "url": "http://prometheus.monitoring:9090/prefix"},
            {"name": "plain", "url": "http://thanos"},
            {"name": "gmp", "googleProject": "acme-prod"},
        ],
        "monitoring": {
            "serviceMonitor": {"enabled": true, "labels": {"release": "prometheus"}},
            "prometheusRule": {"enabled": true},
            "podMonitoring": {"enabled": true},
            "googleRules": {"enabled": true},
        },
        "networkPolicy": {
            "enabled": true,
            "metricsFrom": [{"namespaceSelector": {}}],
            "extraEgress": [{"ports": [{"port": 3128}]}],
        },
        "topologySpreadConstraints": [{"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "priorityClassName": "high",
        "extraEnv": [{"name": "HTTPS_PROXY", "value": "http://proxy:3128"}],
        "extraVolumes": [{"name": "scratch", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
        "podLabels": {"app.kubernetes.io/name": "must-not-win", "tier": "1"},
        "podAnnotations": {"pod": "true"},
        "commonLabels": {"team": "platform"},
        "commonAnnotations": {"owner": "platform"},
    });
    let objects: Vec<Value> = serde_saphyr::from_multiple(&render(values).ok()).unwrap();
    let of_kind = |kind: &str| objects.iter().find(|object| object["kind"] == kind).expect(kind);

    let built_in = objects.iter().filter(|object| !object["apiVersion"].as_str().unwrap().starts_with("monitoring."));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": built_in.collect::<Vec<_>>()});
    let default = Namespace { cluster: Cluster::shared(), name: "default".into() };
    default.kubectl_with_input(&["create", "--dry-run=server", "-f", "-"], &list.to_string()).ok();

    for object in &objects {
        assert_eq!(object["metadata"]["labels"]["team"], "platform", "{object}");
        assert_eq!(object["metadata"]["annotations"]["owner"], "platform", "{object}");
    }
    let pod = &of_kind("Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod["serviceAccountName"], "upgrader");
    assert_eq!(of_kind("ClusterRoleBinding")["subjects"][0]["name"], "upgrader");
    assert_eq!(pod["containers"][0]["image"], format!("example.com/rollseq@{digest}"));
    assert_eq!(pod["containers"][0]["env"][1]["name"], "GOOGLE_APPLICATION_CREDENTIALS");
    assert_eq!(pod["nodeSelector"]["pool"], "system");

    let ports = items(&of_kind("NetworkPolicy")["spec"]["egress"][0]["ports"]);
    assert_eq!(ports.iter().map(|port| &port["port"]).collect::<Vec<_>>(), [53, 53, 443, 6443, 9090, 80]);

    let rules: Value = serde_saphyr::from_str(&read(repo("charts/rollseq/files/alerts.yaml"))).unwrap();
    for kind in ["PrometheusRule", "Rules"] {
        assert_eq!(of_kind(kind)["spec"], rules);
    }
    let port = &pod["containers"][0]["ports"][0]["name"];
    assert_eq!(&of_kind("PodMonitoring")["spec"]["endpoints"][0]["port"], port);
    assert_eq!(&of_kind("Service")["spec"]["ports"][0]["targetPort"], port);
    assert_eq!(of_kind("ServiceMonitor")["metadata"]["labels"]["release"], "prometheus");
}

#[test]
fn a_bad_value_is_refused_by_name() {
    for (values, named) in [
        (json!({"replicaCount": 1}), "replicaCount"),
        (json!({"operator": {"resync": "5 minutes"}}), "resync"),
        (json!({"tenants": [{"namespace": "payments"}]}), "projects"),
        (json!({"metricProviders": [{"name": "both", "url": "http://a", "googleProject": "b"}]}), "metricProviders"),
        (json!({"serviceAccount": {"create": false}}), "serviceAccount.name"),
    ] {
        let refusal = render(values).refused();
        assert!(refusal.contains(named), "{refusal}");
    }
}
