//! Each task of `docs/runbook.md`, with its commands and edits taken from that page.

use crate::{driver::*, support::*};

/// The sample's sequence after a finished upgrade to 1.34, and its manifest as Git has it.
struct Team {
    rig: Rig,
    operator: Operator,
    manifest: String,
    /// The task's part of the runbook.
    section: String,
}

impl Team {
    fn facing(task: &str) -> Self {
        let runbook = read(repo("docs/runbook.md"));
        let section = runbook.split("\n## ").find(|section| section.starts_with(task)).expect(task).replace("\\\n", "");
        let rig = Rig::start();
        let operator = rig.operator().start();
        let manifest = sample("dev-staging-prod");
        rig.apply(&manifest);
        rig.wait_ready("main");
        rig.hub.advance("10d");
        rig.wait_condition("main", "RolledOut");
        Self { rig, operator, manifest, section }
    }

    /// Starts 1.35, and returns the ids of its control plane and node rollouts.
    fn upgrading(&mut self) -> [String; 2] {
        self.manifest = self.manifest.replace("\"1.34\"", "\"1.35\"");
        self.rig.apply(&self.manifest);
        self.rig.wait_ready("main");
        ["CONTROL_PLANE", "NODE"].map(|kind| self.rig.hub.person().live_rollout(kind))
    }

    /// Runs the section's first command that starts so, and answers yes.
    #[track_caller]
    fn run(&self, start: &str) -> String {
        let mut lines = self.section.lines().map(str::trim);
        let line = lines.find(|line| line.starts_with(&format!("kubectl rollseq {start}"))).expect(start);
        let line = line.strip_prefix("kubectl rollseq ").unwrap();
        run(on_terminal(&self.rig.plugin(), line).env("NO_COLOR", "1"), "y\n").ok()
    }

    /// Adds the section's line of YAML that starts so to the spec.
    #[track_caller]
    fn add(&mut self, start: &str) {
        let line = self.section.lines().map(str::trim).find(|line| line.starts_with(start)).expect(start);
        self.manifest += &format!("  {line}\n");
    }

    /// Plans, then applies. Returns the plan.
    #[track_caller]
    fn merge(&self, exit_code: i32) -> String {
        let plan = self.rig.rollseq_with_input("plan -f -", &self.manifest);
        assert_eq!(plan.status.code(), Some(exit_code), "{plan:#?}");
        self.rig.apply(&self.manifest);
        plan.stdout
    }

    #[track_caller]
    fn wait_for(&self, rollouts: &[String], wanted: &str) {
        until(&format!("{rollouts:?} are {wanted}"), || rollouts.iter().all(|id| state(&self.rig, id) == wanted));
    }
}

#[test]
fn stop_a_bad_version() {
    let mut team = Team::facing("Stop a bad version");
    let bad = team.upgrading();
    team.run("pause");
    team.wait_for(&bad, "PAUSED");
    team.add("blockedVersions:");
    team.manifest = team.manifest.replace("\"1.35\"", "\"1.34\"");
    assert_says(&team.merge(3), "Applying this would cancel 2 rollouts.");
    team.wait_for(&bad, "CANCELLED");
    team.rig.shows(&["main Ready", "Blocked: 1.35.6", "No rollout is active.", "✗ Nodes 1.35.6-gke.1000 cancelled"]);
    assert_eq!(team.rig.hub.effects("rolloutCreated").len(), 4);
}

#[test]
fn stop_a_bad_version_that_has_one_rollout_queued_behind_another() {
    for in_git in [true, false] {
        let mut stages = spec(json!({}))["stages"].take();
        stages[1]["soakDuration"] = json!("9d");
        let (rig, _operator) = serving(spec(json!({"stages": stages, "minControlPlaneVersion": "1.35.2"})));
        let ahead = rig.hub.person().live_rollout("CONTROL_PLANE");
        rig.hub.advance("25h");
        rig.patch_spec("main", json!({"minControlPlaneVersion": "1.35.6"}));
        rig.wait_ready("main");
        rig.hub.advance("25h");
        rig.shows(&["waits for another rollout", &format!("GKE paused it behind {ahead}")]);
        assert_says(
            &rig.rollseq("pause --version 1.35.6").ok(),
            &format!("cancel it, or pause what is in its way: {ahead}"),
        );
        for verb in ["cancel", "force-complete"] {
            let asked = rig.rollseq(&format!("{verb} --rollout {ahead}")).refused();
            assert_says(&asked, "1.35.6-gke.1000) MOVES UP, although it is held.");
        }

        let mut blocking = rig.get("main")["spec"].take();
        blocking["blockedVersions"] = json!(["1.35.2"]);
        let blocking = manifest("main", blocking);
        assert_says(&rig.rollseq_with_input("plan -f -", &blocking).stdout, "MOVES UP, although it is held.");

        let entered = rig.hub.effects("stageEntered");
        if in_git {
            rig.patch_spec("main", json!({"blockedVersions": ["1.35"]}));
        } else {
            let output = rig.rollseq("cancel --all --yes");
            assert!(output.status.success() && !output.stderr.contains("MOVES UP"), "{output:?}");
        }
        rig.hub.wait_for_effects("rolloutCancelled", 2);
        assert_eq!(rig.hub.effects("stageEntered"), entered);
    }
}

#[test]
fn freeze_for_a_holiday() {
    let mut team = Team::facing("Freeze for a holiday");
    let (rollouts, before) = (team.upgrading(), team.manifest.clone());
    team.add("pauseRollouts:");
    team.merge(2);
    team.rig.wait_ready("main");
    team.wait_for(&rollouts, "PAUSED");
    assert_says(&team.run("status"), "Held: pauseRollouts is set");
    team.rig.hub.advance("14d");
    team.manifest = before;
    assert_says(&team.merge(2), "resume rollout");
    team.wait_for(&rollouts, "RUNNING");
}

#[test]
fn ship_an_emergency_patch() {
    let team = Team::facing("Ship an emergency patch");
    team.rig.hub.control("publish", json!({"version": "1.34.10-gke.2000", "offerOnly": true}));
    team.rig.patch_spec("main", json!({"pauseRollouts": true}));
    assert_says(&team.run("upgrade --type control-plane"), "Started rollout");
    assert_says(&team.run("upgrade --type node"), "Started rollout");
    team.rig.shows(&["Control plane 1.34.10-gke.2000 running", "patch only, prioritized"]);
    team.rig.hub.advance("4h");
    team.rig.shows(&["✓ Control plane 1.34.10-gke.2000 completed", "✓ Nodes 1.34.10-gke.2000 completed"]);
}

#[test]
fn retry_a_cancelled_version() {
    let mut team = Team::facing("Retry a cancelled version");
    let cancelled = team.upgrading();
    team.rig.rollseq("cancel --all --yes").ok();
    let picture = team.rig.shows(&["Stalled: RolloutCancelled", "To retry the control plane:", "To retry the nodes:"]);
    team.section = team.section.replace("ROLLOUT_ID", &cancelled[0]);
    assert_says(&picture.replace("\\\n", ""), &format!("--version {NEW} --retry-of {}", cancelled[0]));
    team.run("upgrade");
    team.rig.follow_advice(&team.rig.shows(&["Control plane 1.35.6-gke.1000 running"]), "upgrade");
    team.rig.shows(&["main Ready", "Nodes 1.35.6-gke.1000 running"]);
    assert_eq!(team.rig.hub.effects("rolloutCreated").len(), 6);
}

#[test]
fn change_stages_during_a_rollout() {
    let mut team = Team::facing("Change stages during a rollout");
    let old = team.upgrading();
    let canary = team.section.lines().skip_while(|line| !line.contains("- name: canary")).take(5);
    let canary: String = canary.map(|line| format!("{}\n", line.strip_prefix("   ").unwrap())).collect();
    team.manifest = team.manifest.replace("    - name: prod\n", &format!("{canary}    - name: prod\n"));
    let plan = unwrapped(&team.merge(3));
    team.rig.shows(&["Stalled: StageEditWaiting", "Not done: add stage 4"]);
    team.wait_for(&old, "RUNNING");

    let (_, paste) = plan.split_once("add to the spec: ").unwrap();
    team.manifest += &format!("  {}\n", &paste[..=paste.find(']').unwrap()]);
    assert_says(&team.merge(3), "Applying this would start 2 rollouts and cancel 2 rollouts.");
    team.wait_for(&old, "CANCELLED");
    team.rig.shows(&["main Ready", "Nodes 1.35.6-gke.1000 running", "3 canary", "4 prod"]);
}

#[test]
fn find_why_nothing_moves() {
    let mut team = Team::facing("Find why nothing moves");
    let trouble = json!({"kind": "maintenance", "reason": "outside its maintenance window"});
    team.rig.hub.control("clusters", json!({"project": "acme-dev", "cluster": "dev-1", "trouble": trouble}));
    let [control_plane, _] = team.upgrading();
    let finds = |team: &Team, sign: &str, detail: &str| {
        assert!(team.section.contains(&format!("`{sign}")), "the runbook does not explain {sign}");
        team.rig.shows(&[sign, detail])
    };
    finds(&team, "waits", "dev-1: outside its maintenance window");
    team.rig.hub.person().steer(&control_plane, "pause");
    team.rig.follow_advice(&finds(&team, "Held: paused", "outside the operator"), "resume");
    team.rig.hub.control("pause", json!({"project": HOST_PROJECT}));
    finds(&team, "Held: GKE paused it", "resumes it by itself");
    team.rig.hub.fault(json!({"error": {"status": 403}}));
    finds(&team, "Stalled", "roles/gkehub.editor");
    team.operator.kill();
    team.rig.patch_spec("main", json!({"displayName": "Edited"}));
    finds(&team, "The operator has not seen", "it is down");
}
