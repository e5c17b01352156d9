//! A random story: what users, people with gcloud and GKE do, and when.

use std::time::Duration;

use fastrand::Rng;
use rollseq::{
    api::{DeletionPolicy, ExitGate, OWNER_LABEL, SequenceSpec, Stage},
    emulator::Rollout,
};
use serde_json::{Value, json};

use crate::{
    events::Event,
    fixtures::{create, gate, selector, stage, stages_on_hub, upgrade_action},
    mishaps::Mishap,
    model::{COMPONENTS, HOST, NAME, OTHERS_LABEL, seconds},
    random::pick,
    run::{Report, Run},
    state::{MINUTE, SECOND, Signal, State},
};

/// The default world offers these, and runs the one before the first.
const OFFERED: [&str; 4] = ["1.34.9-gke.2100", "1.34.10-gke.1000", "1.35.2-gke.045000", "1.35.6-gke.1000"];
const LATER: [&str; 3] = ["1.34.11-gke.900", "1.35.10-gke.200", "1.36.1-gke.100"];
const ALIASES: [&str; 7] = ["1.34", "1.34.10", "1.35", "1.35", "1.35.2", "v1.35.6", "1.36"];

#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Minimums,
    Stages,
    Fields,
    Holds,
    Gates,
    Lifecycle,
    UpgradeActions,
    Steering,
    /// A freeze, actions and people pause and resume the same rollout.
    Pauses,
    People,
    Gke,
    Trouble,
}

/// Each story keeps to a few themes, which collide more often than all of them would.
pub struct Story {
    rng: Rng,
    poll: Duration,
    themes: Vec<Theme>,
    /// Whether events follow each other within minutes, while writes are on their way.
    hectic: bool,
}

impl Story {
    pub fn new(mut rng: Rng, poll: Duration) -> Self {
        use Theme::*;
        let all = [
            Minimums,
            Minimums,
            Stages,
            Fields,
            Holds,
            Gates,
            Lifecycle,
            UpgradeActions,
            Steering,
            Pauses,
            People,
            Gke,
            Trouble,
            Gates,
        ];
        let themes = (0..rng.u8(1..6)).map(|_| pick(&mut rng, all)).collect();
        Self { hectic: rng.bool(), rng, poll, themes }
    }

    pub fn play(mut self, mut run: Run) -> Report {
        self.begin(&mut run);
        for _ in 0..self.rng.u32(3..16) {
            run.wait(self.gap());
            let event = self.event(&run.state());
            run.apply(event);
        }
        run.wait(self.gap()).apply(Event::GkeResume).finish()
    }

    fn one_in(&mut self, times: u8) -> bool {
        self.rng.u8(..times) == 0
    }

    fn up_to(&mut self, most: Duration) -> Duration {
        Duration::from_millis(self.rng.u64(..most.as_millis() as u64))
    }

    /// From within one pass, through one operation or read lag, to several polls.
    fn gap(&mut self) -> Duration {
        let gaps = [SECOND / 4, 5 * SECOND, 2 * MINUTE, 15 * MINUTE, self.poll / 2, self.poll * 2];
        let most = *pick(&mut self.rng, &gaps[..if self.hectic { 4 } else { 6 }]);
        self.up_to(most)
    }

    fn begin(&mut self, run: &mut Run) {
        let mut spec = SequenceSpec { project: HOST.into(), stages: self.stages(), ..SequenceSpec::default() };
        if !self.one_in(4) {
            spec.min_control_plane_version = Some(self.minimum());
            spec.min_node_version = spec.min_control_plane_version.clone().filter(|_| self.rng.bool());
        }
        if self.themes.contains(&Theme::Lifecycle) && self.rng.bool() {
            spec.deletion_policy = DeletionPolicy::Delete;
        }
        if self.one_in(12) {
            let stages = if self.one_in(3) { self.stages() } else { spec.stages.clone() };
            let labels = if self.one_in(4) { json!({OWNER_LABEL: "other"}) } else { json!({OTHERS_LABEL: "0"}) };
            run.apply(create(&stages, labels)).wait(self.gap());
            spec.adopt = !self.one_in(4);
        } else if self.one_in(20) {
            run.apply(Event::Next("rolloutSequences.create", Mishap::OperationFailsAfter));
        }
        run.apply(Event::Apply(spec.into()));
        if !self.one_in(4) {
            run.wait(20 * MINUTE);
        }
    }

    fn soak(&mut self) -> Duration {
        pick(&mut self.rng, [self.poll / 10, self.poll / 2, self.poll * 3 / 2])
    }

    fn gate(&mut self) -> Option<ExitGate> {
        let (approval, checked) = pick(&mut self.rng, [(true, false), (false, true), (true, true)]);
        (self.themes.contains(&Theme::Gates) && !self.one_in(3)).then(|| gate(approval, checked, self.poll))
    }

    fn stages(&mut self) -> Vec<Stage> {
        let layouts: [&[&str]; 6] = [
            &["dev", "prod"],
            &["dev", "staging"],
            &["staging", "dev"],
            &["dev staging", "prod"],
            &["canary", "prod"],
            &["dev", "canary", "prod"],
        ];
        let mut stages: Vec<_> = pick(&mut self.rng, layouts).iter().map(|fleets| stage(fleets, self.soak())).collect();
        for stage in stages.iter_mut().rev().skip(1) {
            stage.exit_gate = self.gate();
        }
        stages
    }

    fn minimum(&mut self) -> String {
        if self.rng.bool() { pick(&mut self.rng, OFFERED) } else { pick(&mut self.rng, ALIASES) }.into()
    }

    /// Nearly always a live one, if there is any.
    fn rollout<'a>(&mut self, state: &'a State) -> Option<&'a Rollout> {
        let any = self.one_in(10);
        let rollouts: Vec<_> = state.project().rollouts.iter().filter(|rollout| any || rollout.is_active()).collect();
        self.rng.choice(rollouts).map(|rollout| &**rollout)
    }

    fn event(&mut self, state: &State) -> Event {
        let mut spec = state.specs.last().unwrap().clone();
        if state.store.objects.sequence.is_none() && self.rng.bool() {
            return Event::Apply(spec.into());
        }
        let rollout = self.rollout(state);
        match (*pick(&mut self.rng, &self.themes), self.rng.u8(..8), rollout) {
            (Theme::Minimums, 0, _) => spec = pick(&mut self.rng, &state.specs).clone(),
            (Theme::Minimums, 1, _) => (spec.min_control_plane_version, spec.min_node_version) = (None, None),
            (Theme::Minimums, 2 | 3, _) => spec.min_node_version = Some(self.minimum()),
            (Theme::Stages, 0..4, _) => spec.stages = self.stages(),
            (Theme::Stages, 4, _) => spec = pick(&mut self.rng, &state.specs).clone(),
            (Theme::Stages, ..) => {
                let live = state.project().rollouts.iter().filter(|rollout| rollout.is_active());
                spec.cancel_for_stage_change = live.map(|it| it.id.clone()).filter(|_| !self.one_in(6)).collect();
            }
            (Theme::Fields, ..) => self.edit_field(&mut spec),
            (Theme::Holds, 0..5, _) => spec.pause_rollouts ^= true,
            (Theme::Holds, 5, _) => spec.blocked_versions.clear(),
            (Theme::Holds, ..) => spec.blocked_versions = vec![self.minimum()],
            (Theme::Gates, 0, _) => spec.stages[0].exit_gate = self.gate(),
            (Theme::Gates, 1..4, _) => {
                use Signal::*;
                return Event::Metrics(pick(&mut self.rng, [Good, Good, Good, Bad, Bad, Empty, NaN, Down]));
            }
            (Theme::Gates, 4, Some(rollout)) => return Event::Act(json!({"resume": {"rollout": rollout.id}})),
            (Theme::Gates, 5, Some(rollout)) if self.rng.bool() => return self.steer(rollout, &["forceCompleteStage"]),
            (Theme::Gates, _, Some(rollout)) => {
                let stage = rollout.current + 1 + usize::from(self.one_in(5));
                return Event::Act(json!({"approve": {"rollout": rollout.id, "stage": stage}}));
            }
            (Theme::Lifecycle, 0..3, _) => return Event::Restore,
            (Theme::Lifecycle, 3 | 4, _) => return Event::Delete { teardown: self.one_in(3) },
            (Theme::Lifecycle, 5, _) => {
                spec.deletion_policy = pick(&mut self.rng, [DeletionPolicy::Abandon, DeletionPolicy::Delete]);
            }
            (Theme::Lifecycle, 6, _) => spec.adopt ^= true,
            (Theme::Lifecycle, ..) => spec.observe_only ^= true,
            (Theme::UpgradeActions, ..) => return self.upgrade_action(state),
            (Theme::Steering, _, Some(rollout)) => {
                return self.steer(rollout, &["pause", "resume", "cancel", "forceCompleteStage"]);
            }
            (Theme::Pauses, 0..3, _) => spec.pause_rollouts ^= true,
            (Theme::Pauses, _, Some(rollout)) => return self.steer(rollout, &["pause", "resume"]),
            (Theme::People, ..) => return self.meddle(state),
            (Theme::Gke, 0, _) => {
                return Event::Mandatory(pick(&mut self.rng, COMPONENTS), pick(&mut self.rng, OFFERED));
            }
            (Theme::Gke, 1, Some(rollout)) => return Event::GkePause(rollout.id.clone()),
            (Theme::Gke, 2, Some(_)) => return Event::GkeResume,
            (Theme::Gke, 3, Some(rollout)) if self.rng.bool() => return Event::GkeCancel(rollout.id.clone()),
            (Theme::Gke, ..) => {
                let version = if self.rng.bool() { pick(&mut self.rng, OFFERED) } else { pick(&mut self.rng, LATER) };
                return Event::Publish { version, automatic: !self.one_in(4) };
            }
            (Theme::Trouble, 0..3, _) => return Event::Outage(pick(&mut self.rng, [403, 429, 503]), self.gap()),
            (Theme::Trouble, 3..5, _) => return Event::Down(self.gap()),
            (Theme::Trouble, 5, _) => return Event::Down(self.poll * 8),
            (Theme::Trouble, ..) => return Event::Fleet { exists: self.rng.bool() },
            _ => spec.min_control_plane_version = Some(self.minimum()),
        }
        Event::Apply(spec.into())
    }

    fn edit_field(&mut self, spec: &mut SequenceSpec) {
        match self.rng.u8(..7) {
            0 => spec.display_name = pick(&mut self.rng, [None, Some("One".into()), Some("Two".into())]),
            1 => drop(spec.labels.insert("team".into(), pick(&mut self.rng, ["a", "b"]).into())),
            2 => spec.labels.clear(),
            3 => spec.ignored_clusters_selector = spec.ignored_clusters_selector.is_none().then(|| selector("ignored")),
            4 => {
                let types = pick(&mut self.rng, [json!([]), json!(["NODE_PATCH", "CONTROL_PLANE_PATCH"])]);
                let config = serde_json::from_value(json!({"rolloutCreationScope": {"upgradeTypes": types}})).unwrap();
                spec.auto_upgrade_config = Some(config).filter(|_| !self.one_in(3));
            }
            5 => spec.stages[0].soak_duration = seconds(self.soak()),
            _ => {
                let last = spec.stages.last_mut().unwrap();
                last.cluster_selector = last.cluster_selector.is_none().then(|| selector("canary"));
            }
        }
    }

    fn upgrade_action(&mut self, state: &State) -> Event {
        let ended: Vec<_> = state.project().rollouts.iter().filter(|rollout| !rollout.is_active()).collect();
        let mut upgrade = match self.rng.choice(ended).filter(|_| self.rng.bool()) {
            Some(old) => json!({"type": old.component, "version": old.version, "retryOf": old.id}),
            None => json!({"type": pick(&mut self.rng, COMPONENTS), "version": pick(&mut self.rng, OFFERED)}),
        };
        upgrade["patchOnly"] = json!(self.one_in(5));
        upgrade["prioritized"] = json!(self.one_in(5));
        upgrade["bypassHolds"] = json!(self.one_in(4));
        upgrade["soakDuration"] = json!(self.one_in(3).then(|| seconds(self.poll / 10)));
        upgrade_action(upgrade)
    }

    fn steer(&mut self, rollout: &Rollout, verbs: &[&str]) -> Event {
        let verb = *pick(&mut self.rng, verbs);
        let (id, stage) = (&rollout.id, rollout.current + 1);
        if self.one_in(3) {
            let body = if verb == "forceCompleteStage" { json!({"stageNumber": stage}) } else { json!({}) };
            return Event::Gcloud("POST", format!("rollouts/{id}:{verb}"), body);
        }
        Event::Act(json!({verb: {"rollout": id, "stage": stage}}))
    }

    fn meddle(&mut self, state: &State) -> Event {
        let path = format!("rolloutSequences/{NAME}");
        let patch = |field: &str, value: Value| {
            Event::Gcloud("PATCH", format!("{path}?updateMask={field}"), json!({field: value}))
        };
        let Some(sequence) = &state.project().sequence else { return create(&self.stages(), json!({})) };
        let mut labels = sequence.spec.labels.clone();
        match self.rng.u8(..12) {
            0 => return patch("displayName", json!("By hand")),
            1 => return patch("stages", stages_on_hub(&self.stages())),
            2 => return Event::Gcloud("DELETE", path, json!({})),
            3 => drop(labels.insert(OTHERS_LABEL.into(), self.rng.u8(..).to_string())),
            4 => drop(labels.remove(OWNER_LABEL)),
            5 if self.one_in(3) => drop(labels.insert(OWNER_LABEL.into(), "other".into())),
            5..8 if let Some(rollout) = self.rollout(state) => {
                let verb = pick(&mut self.rng, ["pause", "pause", "resume", "cancel"]);
                return Event::Gcloud("POST", format!("rollouts/{}:{verb}", rollout.id), json!({}));
            }
            _ => {
                let body = json!({
                    "upgradeType": pick(&mut self.rng, COMPONENTS), "version": pick(&mut self.rng, OFFERED),
                    "force": self.one_in(3), "patchOnly": self.one_in(5), "prioritized": self.one_in(5),
                });
                return Event::Gcloud("POST", format!("{path}:upgrade"), body);
            }
        }
        patch("labels", json!(labels))
    }
}
