//! How a rollout moves from stage to stage, pauses and ends.

use std::{sync::Arc, time::Duration};

use super::{CancelReason, Intent, Outcome, Pause, Phase, Rollout};
use crate::emulator::{hub::Hub, journal::Change, sequence::Stage, settings::TargetSet};

impl Hub {
    /// Gives each rollout of a host project one step. Returns whether any moved.
    pub(in crate::emulator) fn step_rollouts(&mut self, host: usize) -> bool {
        let mut moved = false;
        for index in 0..self.projects[host].rollouts.len() {
            moved |= self.finish_upgrades(host, index);
            moved |= self.projects[host].rollouts[index].is_active() && self.step(host, index);
        }
        moved
    }

    fn step(&mut self, host: usize, index: usize) -> bool {
        let rollout = &self.projects[host].rollouts[index];
        let due = rollout.deadline().is_some_and(|time| time <= self.now);
        let must_wait = self.reason_to_wait(host, rollout);
        match (rollout.pause.map(|(pause, _)| pause), rollout.stage().phase) {
            (Some(_), _) if due => self.cancel(host, index, CancelReason::PausedTooLong),
            (Some(Pause::User | Pause::Gke), _) => return false,
            (paused, _) if paused != must_wait => self.set_pause(host, index, must_wait),
            (Some(_), _) => return false,
            (None, Phase::Pending) => self.enter_stage(host, index, rollout.current),
            (None, Phase::Running) if due || !rollout.stage_has_open_members() => {
                self.start_soak(host, index);
            }
            (None, Phase::Running) => return self.start_upgrades(host, index),
            (None, Phase::Soaking) if due => self.leave_stage(host, index),
            (None, Phase::Soaking) => return false,
            (None, Phase::Completed) => self.enter_stage(host, index, rollout.current + 1),
        }
        true
    }

    /// The active rollouts of the same component that hold a stage.
    pub(super) fn holders(
        &self,
        host: usize,
        component: super::Component,
        stage: usize,
    ) -> impl Iterator<Item = (usize, &Arc<Rollout>)> {
        let rollouts = self.projects[host].rollouts.iter().enumerate();
        rollouts.filter(move |(_, other)| {
            let left = self.switches.waiting_frees_stage && other.stage().phase == Phase::Completed;
            other.is_active() && other.component == component && other.current == stage && !left
        })
    }

    fn reason_to_wait(&self, host: usize, rollout: &Rollout) -> Option<Pause> {
        let on = |stage| self.holders(host, rollout.component, stage);
        if rollout.stage().phase == Phase::Completed {
            let taken = on(rollout.current + 1).any(|(_, other)| other.rank() >= rollout.rank());
            return taken.then_some(Pause::NextStageTaken);
        }
        on(rollout.current)
            .any(|(_, other)| (other.rank(), other.serial) > (rollout.rank(), rollout.serial))
            .then_some(Pause::Overtaken)
    }

    pub(super) fn rollout_mut(&mut self, host: usize, index: usize) -> &mut Rollout {
        let rollout = Arc::make_mut(&mut self.projects[host].rollouts[index]);
        rollout.update_time = self.now;
        rollout
    }

    fn enter_stage(&mut self, host: usize, index: usize, stage: usize) {
        let now = self.now;
        let rollout = self.rollout_mut(host, index);
        rollout.current = stage;
        rollout.stages[stage].phase = Phase::Running;
        rollout.stages[stage].start_time = Some(now);
        let (rollout, stage) = (rollout.id.clone(), stage + 1);
        self.record(host, Change::StageEntered { rollout, stage });
    }

    fn start_soak(&mut self, host: usize, index: usize) {
        let now = self.now;
        let rollout = self.rollout_mut(host, index);
        rollout.drop_open_members("The stage ran out of time.", now);
        let stage = &mut rollout.stages[rollout.current];
        (stage.phase, stage.end_time) = (Phase::Soaking, Some(now));
        stage.stopped_for = Duration::ZERO;
        let (rollout, stage) = (rollout.id.clone(), rollout.current + 1);
        self.record(host, Change::SoakStarted { rollout, stage });
    }

    pub(super) fn leave_stage(&mut self, host: usize, index: usize) {
        let now = self.now;
        let rollout = self.rollout_mut(host, index);
        let left = &mut rollout.stages[rollout.current];
        left.phase = Phase::Completed;
        left.end_time.get_or_insert(now);
        let (stage, is_last) = (rollout.current + 1, rollout.current + 1 == rollout.stages.len());
        let rollout = rollout.id.clone();
        self.record(host, Change::StageLeft { rollout, stage });
        if is_last || self.switches.target_set == TargetSet::AfterFirstStage {
            self.set_target(host, index);
        }
        if is_last {
            self.complete(host, index);
        }
    }

    fn complete(&mut self, host: usize, index: usize) {
        let now = self.now;
        let rollout = self.rollout_mut(host, index);
        rollout.outcome = Some((Outcome::Completed, now));
        let (component, version) = (rollout.component, rollout.version);
        let (counts, rollout) = (rollout.intent == Intent::RegularUpgrade, rollout.id.clone());
        if let Some(sequence) = self.sequence_mut(host).filter(|_| counts) {
            let qualified = &mut sequence.qualified[component as usize];
            *qualified = Some(version).max(*qualified);
        }
        self.record(host, Change::RolloutCompleted { rollout });
    }

    /// Only a whole-sequence rollout sets the target, and only once.
    pub(super) fn set_target(&mut self, host: usize, index: usize) {
        let rollout = self.rollout_mut(host, index);
        if rollout.intent != Intent::RegularUpgrade || rollout.set_target {
            return;
        }
        rollout.set_target = true;
        let (component, version) = (rollout.component, rollout.version);
        if let Some(sequence) = self.sequence_mut(host) {
            sequence.targets[component as usize] = Some(version);
        }
    }

    /// Pauses, resumes, or changes who holds the pause.
    pub(in crate::emulator) fn set_pause(&mut self, host: usize, index: usize, to: Option<Pause>) {
        let (now, soak_runs) = (self.now, self.switches.soak_runs_while_paused);
        let rollout = self.rollout_mut(host, index);
        let before = std::mem::replace(&mut rollout.pause, to.map(|pause| (pause, now)));
        let stage = &mut rollout.stages[rollout.current];
        if let Some((_, since)) = before.filter(|_| !(soak_runs && stage.phase == Phase::Soaking)) {
            stage.stopped_for += now.duration_since(since).unsigned_abs();
        }
        let rollout = rollout.id.clone();
        match (to, before) {
            (Some(reason), _) => self.record(host, Change::RolloutPaused { rollout, reason }),
            (None, Some((was, _))) => self.record(host, Change::RolloutResumed { rollout, was }),
            (None, None) => {}
        }
    }

    pub(in crate::emulator) fn cancel(&mut self, host: usize, index: usize, reason: CancelReason) {
        let now = self.now;
        let rollout = self.rollout_mut(host, index);
        rollout.outcome = Some((Outcome::Cancelled(reason), now));
        rollout.pause = None;
        let (component, rollout) = (rollout.component, rollout.id.clone());
        self.record(host, Change::RolloutCancelled { rollout, reason });

        let project = &mut self.projects[host];
        if self.switches.cancel_takes_target_back
            && let Some(sequence) = project.sequence.as_mut().map(Arc::make_mut)
        {
            let live = (project.rollouts.iter()).rfind(|r| r.is_active() && r.component == component && r.set_target);
            sequence.targets[component as usize] = live.map(|r| r.version).or(sequence.last_qualified(component));
        }
    }

    pub(in crate::emulator) fn cancel_all(&mut self, host: usize, reason: CancelReason) {
        for index in 0..self.projects[host].rollouts.len() {
            if self.projects[host].rollouts[index].is_active() {
                self.cancel(host, index, reason);
            }
        }
    }

    /// Edited soaks reach the stages that running rollouts have not finished.
    pub(in crate::emulator) fn apply_soaks(&mut self, host: usize, edited: &[Stage]) {
        let rollouts = self.projects[host].rollouts.iter_mut();
        for rollout in rollouts.filter(|rollout| rollout.is_active()) {
            for (stage, edited) in Arc::make_mut(rollout).stages.iter_mut().zip(edited) {
                if !stage.soak_overridden && stage.phase != Phase::Completed {
                    stage.declared.soak = edited.soak;
                }
            }
        }
    }
}
