//! What the chart's roles allow, and its admission policy.

use crate::support::*;

fn installed() -> Namespace {
    let namespace = Namespace::create(&Cluster::empty());
    let cluster = &namespace.cluster;
    cluster.helm(&["install", "rollseq", "charts/rollseq", "-n", &namespace.name]).ok();
    cluster.wait_for_crds();
    for role in ["viewer", "on-call", "editor"] {
        let flags = [format!("--clusterrole=rollseq-{role}"), format!("--user={role}")];
        namespace.kubectl(&["create", "rolebinding", role, &flags[0], &flags[1]]).ok();
    }
    namespace
}

/// `request` is a verb, `resource[/subresource]`, an API group and perhaps a name.
fn allowed(namespace: &Namespace, user: &str, request: &str) -> bool {
    let words: Vec<_> = request.split(' ').collect();
    let (resource, subresource) = words[1].split_once('/').unwrap_or((words[1], ""));
    let review = json!({"spec": {"user": user, "resourceAttributes": {
        "namespace": namespace.name,
        "verb": words[0],
        "resource": resource,
        "subresource": subresource,
        "group": words.get(2),
        "name": words.get(3),
    }}});
    let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    namespace.cluster.request(Method::POST, path, Some(&review)).json()["status"]["allowed"] == true
}

#[test]
fn each_role_allows_its_job_and_no_more() {
    let namespace = installed();
    let operator = format!("system:serviceaccount:{}:rollseq", namespace.name);
    let table = [
        (&*operator, "update leases coordination.k8s.io rollseq-default", true),
        (&operator, "update leases coordination.k8s.io another", false),
        (&operator, "get secrets", false),
        (&operator, "list pods", false),
        (&operator, "patch customresourcedefinitions apiextensions.k8s.io rolloutsequences.rollseq.dev", false),
        (&operator, "delete rolloutsequences rollseq.dev", false),
        (&operator, "create rolloutactions rollseq.dev", false),
        ("viewer", "watch rolloutsequences rollseq.dev", true),
        ("viewer", "create rolloutactions rollseq.dev", false),
        ("on-call", "watch rolloutsequences rollseq.dev", true),
        ("on-call", "create rolloutactions rollseq.dev", true),
        ("on-call", "list events", true),
        ("on-call", "delete rolloutactions rollseq.dev", false),
        ("on-call", "patch rolloutactions/status rollseq.dev", false),
        ("on-call", "patch rolloutsequences rollseq.dev", false),
        ("editor", "patch rolloutsequences rollseq.dev", true),
        ("editor", "patch rolloutsequences/status rollseq.dev", false),
    ];
    until("the bindings are in force", || allowed(&namespace, "editor", "get rolloutsequences rollseq.dev"));
    for (user, request, expected) in table {
        assert_eq!(allowed(&namespace, user, request), expected, "{user}: {request}");
    }

    let labels = |role| namespace.kubectl(&["get", "clusterrole", role, "-o=jsonpath={.metadata.labels}"]).ok();
    assert!(labels("rollseq-viewer").contains("aggregate-to-view"));
    for role in ["rollseq-on-call", "rollseq-editor", "rollseq-operator"] {
        assert!(!labels(role).contains("aggregate"), "{role}");
    }
}

#[test]
fn requested_by_must_be_the_caller() {
    let namespace = installed();
    let create = |requested_by: Option<&str>| {
        let mut spec = json!({"sequence": "main", "cancel": {"rollout": "some"}});
        if let Some(name) = requested_by {
            spec["requestedBy"] = name.into();
        }
        let args = ["create", "--as=on-call", "--dry-run=server", "-f", "-"];
        namespace.kubectl_with_input(&args, &manifest("action/stop", spec))
    };

    eventually_ok("the policy is in force", || {
        let output = create(Some("editor"));
        let refused = output.stderr.contains("spec.requestedBy must be your own user name, on-call");
        if refused { Ok(()) } else { Err(format!("{output:?}")) }
    });
    create(Some("on-call")).ok();
    create(None).ok();

    let spec = json!({"sequence": "main", "cancel": {"rollout": "some"}});
    namespace.apply_spec("action/anonymous", spec);
    let patch = r#"{"spec": {"requestedBy": "on-call"}}"#;
    namespace.kubectl(&["patch", "rolloutaction", "anonymous", "--type=merge", "-p", patch]).refused();
}
