//! `lint`, and how every `-f` is read.

use std::fs;

use crate::{driver::*, support::*};

const SEQUENCE: &str = "\
apiVersion: rollseq.dev/v1alpha1
kind: RolloutSequence
metadata:
  name: main
spec:
  project: acme-rollouts
  stages:
    - fleetProjects: [projects/acme-dev]
      soakDuration: 1d
";

fn action(spec: &str) -> String {
    format!(
        "apiVersion: rollseq.dev/v1alpha1\nkind: RolloutAction\nmetadata: {{name: act}}\nspec: {{sequence: main, {spec}}}\n"
    )
}

fn lint(text: &str) -> Output {
    offline(&["lint", "-f", "-"], text)
}

/// Manifests, each with the line and field that is wrong, or nothing.
fn cases() -> Vec<(String, &'static str)> {
    let with = |line: &str| format!("{SEQUENCE}  {line}\n");
    let swap = |old: &str, new: &str| SEQUENCE.replace(old, new);
    let gate = |gate: &str| {
        swap(
            "  stages:\n",
            &format!("  stages:\n    - {{fleetProjects: [acme-prod], soakDuration: 1h, exitGate: {gate}}}\n"),
        )
    };
    let check = |rest: &str| gate(&format!("{{checks: [{{name: a, provider: p, query: up{rest}}}]}}"));
    let pause = |time: &str| action(&format!("pause: {{rollout: r}}, expiresAt: {time}"));
    let upgrade = |rest: &str| action(&format!("expiresAt: 2027-01-08T18:00:00Z, upgrade: {{type: NODE, {rest}}}"));
    vec![
        (SEQUENCE.into(), ""),
        (with("minNodeVersion: \"1.30\""), ""),
        (with("minNodeVersion: 1.35.6"), ""),
        (with("minNodeVersion: v1.35.2-gke.045000"), ""),
        (with("minNodeVersion: !!str 1.30"), ""),
        (with("minNodeVersion: 1.30"), "10: spec.minNodeVersion"),
        (with("minNodeVersion: \"1.3\""), "10: spec.minNodeVersion"),
        (with("minNodeVersion: latest"), "10: spec.minNodeVersion"),
        (with("minNodeVersion: \"1.35\\n\""), "10: spec.minNodeVersion"),
        (with("minNodeVersion:"), ""),
        (with("adopt: null"), ""),
        (with("adopt: yes"), ""),
        (with("adopt: Off"), ""),
        (with("adopt: \"true\""), "10: spec.adopt"),
        (with("displayName: no"), "10: spec.displayName"),
        (with("displayName: y"), "10: spec.displayName"),
        (with("displayName: 1_000"), "10: spec.displayName"),
        (with("displayName: 0x1F"), "10: spec.displayName"),
        (with("displayName: 010"), "10: spec.displayName"),
        (with("displayName: 1e3"), "10: spec.displayName"),
        (with("displayName: 2027-01-08"), ""),
        (with("displayName: 12:30"), ""),
        (with(&format!("displayName: {}", "é".repeat(256))), ""),
        (with(&format!("displayName: {}", "e".repeat(257))), "10: spec.displayName"),
        (with("minNodeVerison: \"1.35\""), "10: spec.minNodeVerison"),
        (with("deletionPolicy: delete"), "10: spec.deletionPolicy"),
        (with("labels: {team: 平台, é: \"\"}"), ""),
        (with("labels: {Team: a}"), "10: spec.labels"),
        (with("labels: {team: A}"), "10: spec.labels.team"),
        (with("labels: {team: 1}"), "10: spec.labels.team"),
        (with("blockedVersions: \"1.35\""), "10: spec.blockedVersions"),
        (with("blockedVersions: [1.35]"), "10: spec.blockedVersions[0]"),
        (with("blockedVersions: [null]"), "10: spec.blockedVersions[0]"),
        (with("autoUpgradeConfig: {rolloutCreationScope: {upgradeTypes: []}}"), ""),
        (
            with("autoUpgradeConfig: {rolloutCreationScope: {}}"),
            "10: spec.autoUpgradeConfig.rolloutCreationScope.upgradeTypes",
        ),
        (with("ignoredClustersSelector: {labelSelector: \"\"}"), "10: spec.ignoredClustersSelector.labelSelector"),
        (format!("{SEQUENCE}status: {{observedGeneration: 3}}\n"), ""),
        (format!("{SEQUENCE}stages: []\n"), "10: stages"),
        (swap("    - fleet", "    - &first\n      fleet") + "    - {<<: *first, fleetProjects: [acme-prod]}\n", ""),
        (swap("1d", "1w"), "9: spec.stages[0].soakDuration"),
        (swap("1d", "3600"), "9: spec.stages[0].soakDuration"),
        (swap("      soakDuration: 1d\n", ""), "8: spec.stages[0].soakDuration"),
        (swap("[projects/acme-dev]", "[]"), "8: spec.stages[0].fleetProjects"),
        (swap("acme-rollouts", "100000000001"), "6: spec.project"),
        (swap("acme-rollouts", "a/../b"), "6: spec.project"),
        (swap("name: main", "name: Main"), "4: metadata.name"),
        (swap("name: main", "labels: {a: b}"), "3: metadata"),
        (swap("name: main", "name: main\n  lables: {a: b}"), "5: metadata.lables"),
        (swap("name: main", "name: main\n  labels: {example.com/a: b c}"), "5: metadata.labels.example.com/a"),
        (swap("name: main", "name: main\n  annotations: {example.com/a: b c}\n  creationTimestamp: null"), ""),
        (swap("v1alpha1", "v1"), "1: apiVersion"),
        (swap("rollseq.dev", "rollseq.io"), "1: apiVersion"),
        (swap("RolloutSequence", "Rolloutsequence"), "2: kind"),
        (swap("    - ", "\t- "), "8: not valid YAML"),
        (check(", max: 1"), ""),
        (check(", max: 1e-3, failureLimit: 2.0"), ""),
        (check(""), "8: spec.stages[0].exitGate.checks[0]"),
        (check(", max: \"1\""), "8: spec.stages[0].exitGate.checks[0].max"),
        (check(", max: .inf"), "8: spec.stages[0].exitGate.checks[0].max"),
        (check(", max: 1, failureLimit: 0"), "8: spec.stages[0].exitGate.checks[0].failureLimit"),
        (check(", max: 1, failureLimit: 1.5"), "8: spec.stages[0].exitGate.checks[0].failureLimit"),
        (action("cancel: {rollout: r}"), ""),
        (action("reason: none"), "4: spec"),
        (action("cancel: {rollout: r}, approve: {rollout: r, stage: 1}"), "4: spec"),
        (action("cancel: {rollout: projects/a/rollouts/r}"), "4: spec.cancel.rollout"),
        (action("approve: {rollout: r, stage: 16}"), "4: spec.approve.stage"),
        (action("pause: {rollout: r}"), "4: spec"),
        (pause("2027-01-08T18:00:00.5+01:00"), ""),
        (pause("2027-01-08"), "4: spec.expiresAt"),
        (pause("2027-01-08 18:00:00Z"), "4: spec.expiresAt"),
        (pause("2027-02-30T18:00:00Z"), "4: spec.expiresAt"),
        (upgrade("version: 1.35.6-gke.1000, stageSoakDurations: {1: 10m}"), ""),
        (upgrade("version: 1.35.6-gke.1000, stageSoakDurations: {dev: 10m}"), "4: spec.upgrade.stageSoakDurations"),
        (upgrade("version: 1.35.6-gke.1000, stageSoakDurations: {1: 10m}, soakDuration: 1h"), "4: spec.upgrade"),
        (upgrade("version: 1.35.6"), "4: spec.upgrade.version"),
    ]
}

#[test]
fn lint_and_the_api_server_agree() {
    let namespace = Namespace::create(&Cluster::shared());
    let mut disagreements = Vec::new();
    for (manifest, wrong) in cases() {
        let server = namespace.kubectl_with_input(&["apply", "--dry-run=server", "-f", "-"], &manifest);
        let ours = lint(&manifest);
        let named = wrong.is_empty() || ours.stdout.starts_with(&format!("<stdin>:{wrong}: "));
        if server.status.success() != wrong.is_empty() || ours.status.success() != wrong.is_empty() || !named {
            disagreements
                .push(format!("{manifest}expected {wrong:?}\nlint: {}kubectl: {}", ours.stdout, server.stderr));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n\n"));
}

#[test]
fn messages_say_what_to_write() {
    let said = |line: &str| lint(&format!("{SEQUENCE}  {line}\n")).stdout;
    assert_says(&said("minNodeVersion: 1.30"), "YAML reads 1.30 as the number 1.3; write it in quotes: \"1.30\"");
    assert_says(&said("pause_rollouts: true"), "unknown field; did you mean pauseRollouts?");
    assert_says(&said("project: other"), "<stdin>:10: spec.project: is given twice, first on line 6");
}

#[test]
fn rules_across_fields_name_their_line() {
    let gated = format!(
        "{SEQUENCE}      exitGate:\n        checks:\n          - {{name: a, provider: prod, query: up, max: 1}}\n"
    );
    let report = lint(&gated.replace("1d", "25d"));
    assert_eq!(report.status.code(), Some(1));
    assert_says(&report.stdout, ":9: spec.stages[0].soakDuration: comes to 32d with exitGate.failOpenAfter");
    assert_says(&report.stdout, ":10: spec.stages[0].exitGate: cannot be on the last stage");

    let sound = gated + "    - {fleetProjects: [acme-prod], soakDuration: 1h}\n";
    lint(&sound).ok();
    let config = temp_file("metricProviders: [{name: staging, url: 'http://127.0.0.1:9'}]");
    let flags = ["lint", "-f", "-", "-o", "json", "--operator-config", config.path().to_str().unwrap()];
    let problem = parse(&offline(&flags, &sound).stdout)["problems"][0].take();
    assert_eq!(
        (&problem["line"], &problem["field"]),
        (&json!(12), &json!("spec.stages[0].exitGate.checks[0].provider"))
    );
}

#[test]
fn a_file_as_people_save_it_gives_the_same_plan() {
    let rig = Rig::start();
    let clean = sample("canary");
    let as_json = rig.kubectl_with_input(&["create", "--dry-run=client", "-o", "json", "-f", "-"], &clean).ok();
    let other = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: .nan, a: !custom b}\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        format!("\u{feff}{as_json}"),
        format!("# first\n---\n---\n# only a comment\n--- # here\n{}...\n---\n", clean.replace("2h", "2h # short")),
        format!("{other}---\n{clean}---\nreplicas: 2\n---\n- a list\n"),
        as_json.replace("    ", "\t"),
        format!("{{\"apiVersion\": \"v1\", \"kind\": \"Secret\"}}\n{as_json}"),
        format!("{{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [{as_json}]}}"),
    ];
    let plan = |bytes: &[u8]| {
        let file = temp_file("");
        fs::write(&file, bytes).unwrap();
        let output = rig.rollseq(&format!("plan -f {}", file.path().display()));
        (output.status.code(), output.stdout, output.stderr)
    };
    let expected = plan(clean.as_bytes());
    assert_says(&expected.1, "create the sequence");
    for variant in variants.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(plan(&variant), expected, "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn lines_are_right_in_later_documents_and_with_crlf() {
    let bad = SEQUENCE.replace("1d", "1.0");
    let said = lint(&format!("\u{feff}{SEQUENCE}---\n{bad}").replace('\n', "\r\n")).stdout;
    assert!(said.starts_with("<stdin>:19: spec.stages[0].soakDuration: "), "{said}");
    let said = lint(&format!("{{}}\n\n{}", manifest("main", json!({"project": "a1"})))).stdout;
    assert!(said.starts_with("<stdin>:3: spec.stages: is required"), "{said}");
}

#[test]
fn folders_are_read_as_kubectl_reads_them() {
    assert_says(&offline(&["lint", "-f", "config/samples"], "").ok(), "objects, no problems.");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    fs::create_dir(folder.path().join("inner")).unwrap();
    fs::write(folder.path().join("README.md"), "not: [yaml").unwrap();
    fs::write(folder.path().join("inner/bad.yml"), SEQUENCE.replace("1d", "soon")).unwrap();
    assert_says(&offline(&["lint", "-f", path], "").refused(), "found no RolloutSequence and no RolloutAction; -R");
    fs::write(folder.path().join("many.yaml"), [SEQUENCE; 1100].join("---\n")).unwrap();
    let said = offline(&["lint", "-Rf", path, "-f", "-"], SEQUENCE).stdout;
    assert!(
        said.starts_with(&format!("{path}/inner/bad.yml:9: ")) && said.ends_with("1102 objects, 1 problem.\n"),
        "{said}"
    );
    assert_says(&offline(&["lint", "-f", "absent.yaml"], "").refused(), "cannot read absent.yaml");
}

#[test]
fn input_past_the_limits_is_refused() {
    assert_says(&lint(&"#".repeat((16 << 20) + 1)).refused(), "over the limit of 16 MiB");
    assert_says(&lint(&"[".repeat(100_000)).stdout, "not valid YAML");
    let aliases: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert_says(&lint(&format!("a0: &a0 x\n{aliases}")).stdout, "not valid YAML");
}

#[test]
fn a_manifest_cannot_steer_the_terminal() {
    let text = manifest("main", spec(json!({STEERING: 1, "adopt": STEERING})));
    for flags in [&["lint", "-f", "-"][..], &["lint", "-f", "-", "-o", "json"], &["lint", "-f", "-", "-o", "yaml"]] {
        let output = offline(flags, &text.replace('\u{9b}', "\\u009b"));
        assert_says(&output.stdout, "unknown field");
        assert_plain(&output.stdout);
    }
    assert_plain(&offline(&["lint", "-f", STEERING], "").refused());
}
