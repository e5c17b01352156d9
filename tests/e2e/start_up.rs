//! A start that cannot work ends at once, and says what to do.

use crate::{scene::*, support::*};

#[track_caller]
fn assert_stops(launch: Launch, parts: &[&str]) {
    let mut operator = launch.spawn();
    assert!(matches!(operator.wait_for_exit().code(), Some(1 | 2)));
    assert_says(&operator.log(), parts);
}

#[test]
fn a_bad_flag_is_named() {
    let rig = Rig::start();
    let address = rig.hub.address();
    // Both are the emulator's own socket, though only one is written as loopback.
    let in_the_clear = format!("--hub-endpoint=http://{}", address.replace("127.0.0.1", "0.0.0.0"));
    for (flag, parts) in [
        ("--resynk=5m", ["--resynk", "--resync"]),
        ("--resync=5", ["--resync", "such as 30s"]),
        ("--poll=0s", ["--poll", "such as 30s"]),
        ("--instance=Prod EU", ["--instance", "such as prod-eu"]),
        ("--log-format=xml", ["--log-format", "json"]),
        (&format!("--hub-endpoint={address}"), ["--hub-endpoint", "https://"]),
        (&in_the_clear, ["--hub-endpoint", "only over https"]),
        (&format!("--listen={address}"), ["--listen", address]),
    ] {
        assert_stops(rig.operator().args(&[flag]), &parts);
    }
    assert_stops(rig.operator().env("ROLLSEQ_SETTLE", "soon"), &["--settle", "such as 30s"]);
    assert_stops(rig.operator().env("KUBECONFIG", "/nonexistent"), &["KUBECONFIG"]);
    assert_eq!(rig.hub.requests(), [] as [Value; 0]);
}

#[test]
fn a_bad_key_file_is_named_and_not_quoted() {
    let rig = Rig::start();
    let files = ["", "secret-text", r#"{"private_key": "secret-text"}"#].map(temp_file);
    for path in files.iter().map(|file| file.path().to_str().unwrap()).chain(["/nonexistent/key.json"]) {
        let mut operator = rig.operator().env("GOOGLE_APPLICATION_CREDENTIALS", path).spawn();
        assert_eq!(operator.wait_for_exit().code(), Some(1));
        assert_says(&operator.log(), &["GOOGLE_APPLICATION_CREDENTIALS", path]);
        assert!(!operator.log().contains("secret-text"));
    }
}

#[test]
fn a_bad_configuration_names_the_file_the_key_and_the_cause() {
    let rig = Rig::start();
    let own = format!("tenants: [{{namespace: {}, projects: [a]}}]", rig.name);
    for (config, key, cause) in [
        ("tennants: []", "tennants", "unknown field"),
        ("tenants: [{namespace: a}]", "projects", "missing"),
        ("tenants: [{namespace: a, projects: acme}]", "projects", "sequence"),
        ("tenants: [{namespace: a, projects: []}]", "tenants[0].projects", "needs"),
        ("tenants: [{namespace: a, projects: ['*']}]", "tenants[0].projects", "not a project"),
        ("tenants: [{namespace: A, projects: [a]}]", "tenants[0].namespace", "such as"),
        ("tenants: [{namespace: a, projects: [a]}, {namespace: a, projects: [b]}]", "tenants[1].namespace", "twice"),
        ("tenants: [{namespace: a, projects: [a], serviceAccount: me}]", "tenants[0].serviceAccount", "such as"),
        ("tenants: [{namespace: a, projects: [a], metricProviders: [p]}]", "tenants[0].metricProviders", "not in"),
        ("tenants: []\ntenants: []", "tenants", "duplicate"),
        ("metricProviders: [{name: p}]", "metricProviders[0]", "url or googleProject"),
        (&own, "tenants[0].namespace", "own namespace"),
        (&"#".repeat(2 << 20), "", "1 MiB"),
    ] {
        assert_stops(rig.operator().config(config), &["config.yaml", key, cause]);
    }
    assert_stops(rig.operator().args(&["--config=/nonexistent.yaml"]), &["/nonexistent.yaml", "No such file"]);
}

#[test]
fn a_configuration_may_be_empty_or_saved_on_windows() {
    let rig = Rig::start();
    for empty in ["", "# nothing yet\n", "\u{feff}", "---\n", "tenants:\n# - namespace: a\nmetricProviders:\n"] {
        drop(rig.operator().config(empty).start());
    }
    let tenant = rig.other_namespace();
    let config = format!(
        "\u{feff}tenants:  # ours\r\n  - namespace: {}\r\n    projects:\r\n      - acme-dev\r\n      - 100000000002\r\n",
        tenant.name
    );
    let _operator = rig.operator().watch(&tenant).config(&config).start();
    create(&tenant, "main", merged(team_spec("100000000002"), json!({"project": "acme-dev"}))).json();
    tenant.wait_ready("main");
}
