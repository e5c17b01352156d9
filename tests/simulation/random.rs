//! Turns a seed into a world and a story.

use std::{num::NonZeroUsize, time::Duration};

use fastrand::Rng;
use rollseq::{
    api::{ClusterSelector, DeletionPolicy, ExitGate, OWNER_LABEL, SequenceSpec, Stage},
    emulator::{ListOrder, NodeAhead, Rollout, Switches, TargetSet, Timings},
};
use serde_json::{Value, json};

use crate::{
    events::{Event, PROVIDER},
    mishaps::Mishap,
    model::{self, COMPONENTS, HOST, NAME, OTHERS_LABEL, seconds},
    run::{Report, Run},
    state::{HOUR, MINUTE, SECOND, Setup, Signal, State},
};

/// The default world offers these, and runs the one before the first.
const OFFERED: [&str; 4] = ["1.34.9-gke.2100", "1.34.10-gke.1000", "1.35.2-gke.045000", "1.35.6-gke.1000"];
const LATER: [&str; 3] = ["1.34.11-gke.900", "1.35.10-gke.200", "1.36.1-gke.100"];
const ALIASES: [&str; 7] = ["1.34", "1.34.10", "1.35", "1.35", "1.35.2", "v1.35.6", "1.36"];

pub fn run(seed: u64, traced: bool) -> Report {
    let mut rng = Rng::with_seed(seed);
    let setup = setup(&mut rng);
    let mut story = Story::new(rng.fork(), setup.poll);
    let mut run = Run::new(setup, rng, traced);
    story.begin(&mut run);
    for _ in 0..story.rng.u32(3..16) {
        run.wait(story.gap());
        let event = story.event(&run.state());
        run.apply(event);
    }
    run.wait(story.gap()).apply(Event::GkeResume).finish()
}

fn pick<T>(rng: &mut Rng, items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> T {
    rng.choice(items).unwrap()
}

fn setup(rng: &mut Rng) -> Setup {
    let poll = pick(rng, [HOUR, 3 * HOUR, 24 * HOUR]);
    let mut lag = || pick(rng, [Duration::ZERO, Duration::ZERO, 3 * SECOND, MINUTE, 6 * MINUTE]);
    let (sequence_read_delay, rollout_read_delay) = (lag(), lag());
    let timings = Timings {
        operation: pick(rng, [Duration::ZERO, SECOND, SECOND, 20 * SECOND, 2 * MINUTE]),
        initializing: pick(rng, [Duration::ZERO, SECOND, MINUTE]),
        lock: pick(rng, [Duration::ZERO, SECOND, MINUTE]),
        cluster_upgrade: pick(rng, [MINUTE, poll / 8, poll / 2]),
        sequence_read_delay,
        rollout_read_delay,
        ..Timings::default()
    };
    Setup {
        switches: switches(rng, poll),
        timings,
        poll,
        replicas: pick(rng, [1, 1, 1, 2]),
        watch_lag: pick(rng, [Duration::ZERO, SECOND, MINUTE]),
        timer_floor: pick(rng, [Duration::ZERO, 5 * SECOND, 30 * SECOND, 30 * SECOND, 2 * MINUTE, 2 * MINUTE]),
        mishap_rate: pick(rng, [0.0, 0.1, 0.3, 0.5]),
    }
}

/// Every field is named, so that a new switch cannot be left out.
fn switches(rng: &mut Rng, poll: Duration) -> Switches {
    let chance = pick(rng, [0.0, 0.15, 0.15, 0.5]);
    let mut flips = rng.fork();
    let mut flip = || flips.f64() < chance;
    Switches {
        projects_as_numbers: flip(),
        lists_reordered: flip(),
        etag_honoured: flip(),
        ignored_selector_edit_cancels: flip(),
        state_absent_while_initializing: flip(),
        only_stage_edits_initialize: flip(),
        operations_overlap: flip(),
        delete_removes_rollouts: flip(),
        target_set: if flip() {
            pick(rng, [TargetSet::AfterFirstStage, TargetSet::AtCompletion])
        } else {
            TargetSet::AtCreation
        },
        cancel_takes_target_back: flip(),
        paused_frees_first_stage: flip(),
        lower_version_refused: flip(),
        skipped_minor_accepted: flip(),
        node_ahead: if flip() { pick(rng, [NodeAhead::Skips, NodeAhead::Refused]) } else { NodeAhead::Waits },
        response_rollout_absent: flip(),
        active_rollout_exists_is_409: flip(),
        active_rollout_exists_in_operation: flip(),
        stage_end_time_absent: flip(),
        soak_runs_while_paused: flip(),
        waiting_frees_stage: flip(),
        user_overrides_gke_pause: flip(),
        repeated_pause_accepted: flip(),
        mandatory_force_completable: flip(),
        clusters_at_once: flip().then_some(NonZeroUsize::MIN),
        list_order: if flip() {
            pick(rng, [ListOrder::NewestFirst, ListOrder::Shuffled])
        } else {
            ListOrder::OldestFirst
        },
        max_page_size: NonZeroUsize::new(3).filter(|_| flip()),
        finished_rollouts_kept: flip().then_some(poll * 5),
        finished_operations_kept: flip().then_some(poll * 5),
        fields_ignored: flip(),
        unknown_fields: flip(),
        unknown_enums: flip(),
    }
}

/// `canary` is the part of the prod fleet that a selector takes.
pub fn stage(fleets: &str, soak: Duration) -> Stage {
    let canary = fleets == "canary";
    Stage {
        fleet_projects: fleets
            .replace("canary", "prod")
            .split(' ')
            .map(|name| format!("projects/acme-{name}"))
            .collect(),
        cluster_selector: canary.then(|| selector("canary")),
        soak_duration: seconds(soak),
        ..Stage::default()
    }
}

fn selector(label: &str) -> ClusterSelector {
    ClusterSelector { label_selector: format!("resource.labels.{label} == 'true'") }
}

pub fn gate(approval: bool, checked: bool, poll: Duration) -> ExitGate {
    let check = json!({
        "name": "errors", "provider": PROVIDER, "query": "errors", "max": 1,
        "interval": seconds(poll), "failureLimit": 2,
    });
    let checks = checked.then(|| serde_json::from_value(check).unwrap());
    ExitGate { approval, checks: checks.into_iter().collect(), fail_open_after: Some(seconds(poll * 4)) }
}

fn stages_on_hub(stages: &[Stage]) -> Value {
    let on_hub = |stage: &Stage| {
        let soak = seconds(model::soak_on_hub(stage));
        json!({"fleetProjects": stage.fleet_projects, "clusterSelector": stage.cluster_selector, "soakDuration": soak})
    };
    stages.iter().map(on_hub).collect()
}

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
struct Story {
    rng: Rng,
    poll: Duration,
    themes: Vec<Theme>,
    /// Whether events follow each other within minutes, while writes are on their way.
    hectic: bool,
}

impl Story {
    fn new(mut rng: Rng, poll: Duration) -> Self {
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

/// A person makes the sequence.
pub fn create(stages: &[Stage], labels: Value) -> Event {
    let body = json!({"stages": stages_on_hub(stages), "labels": labels});
    Event::Gcloud("POST", format!("rolloutSequences?rolloutSequenceId={NAME}"), body)
}

/// Two flags that change nothing here let Hub's side tell an action's request, and one with `bypassHolds`.
pub fn upgrade_action(mut upgrade: Value) -> Event {
    upgrade["ignoreMaintenancePolicies"] = json!(true);
    upgrade["ignoreClusterDisruptionBudgets"] = json!(upgrade["bypassHolds"] == true);
    Event::Act(json!({"upgrade": upgrade}))
}
