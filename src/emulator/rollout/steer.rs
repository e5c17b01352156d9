//! What callers can do to a rollout that exists.

use std::sync::Arc;

use serde::Deserialize;

use super::{CancelReason, Pause, Phase, Rollout};
use crate::emulator::{
    hub::Hub,
    journal::Change,
    request::{Call, Verb},
    status::Status,
    wire,
};

#[derive(Clone, Copy, Debug)]
pub enum Steering {
    Pause,
    Resume { validate_only: bool },
    Cancel,
    ForceComplete { stage: usize },
    Delete,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SteeringBody {
    stage_number: usize,
    validate_only: bool,
}

impl Steering {
    pub(in crate::emulator) fn read(call: &Call) -> Result<Self, Status> {
        let SteeringBody { stage_number, validate_only } = wire::body(call)?;
        Ok(match call.verb {
            Verb::Pause => Self::Pause,
            Verb::Resume => Self::Resume { validate_only },
            Verb::Cancel => Self::Cancel,
            Verb::DeleteRollout => Self::Delete,
            _ if stage_number == 0 => {
                return Err(Status::bad_field("stage_number", "stages count from 1"));
            }
            _ => Self::ForceComplete { stage: stage_number },
        })
    }
}

impl Hub {
    /// Returns the rollout's position in its host project.
    pub(in crate::emulator) fn check_steering(
        &self,
        host: usize,
        id: &str,
        steering: Steering,
    ) -> Result<usize, Status> {
        let rollouts = &self.projects[host].rollouts;
        let name = || self.name(host, "rollouts", id);
        let index =
            (rollouts.iter().position(|rollout| *rollout.id == *id)).ok_or_else(|| Status::not_found(&name()))?;
        match self.objection(&rollouts[index], steering) {
            Some(objection) => Err(Status::precondition(format!("rollout {} {objection}", name()))),
            None => Ok(index),
        }
    }

    fn objection(&self, rollout: &Rollout, steering: Steering) -> Option<&'static str> {
        let mandatory = rollout.intent.is_mandatory();
        let overrides = self.switches.user_overrides_gke_pause;
        match (steering, rollout.pause.map(|(pause, _)| pause)) {
            (Steering::Delete, _) => rollout.is_active().then_some("is still active"),
            _ if !rollout.is_active() => Some("has ended"),
            (Steering::Pause | Steering::Cancel, _) if mandatory => {
                Some("is mandatory, and cannot be paused or cancelled")
            }
            (Steering::Cancel, _) | (Steering::Pause, None) => None,
            (Steering::Pause, Some(Pause::User)) if self.switches.repeated_pause_accepted => None,
            (Steering::Pause, Some(pause)) => (pause == Pause::User || !overrides).then_some("is already paused"),
            (Steering::Resume { .. }, None) => Some("is not paused"),
            (Steering::Resume { .. }, Some(Pause::User)) => None,
            (Steering::Resume { .. }, Some(Pause::Gke)) if overrides => None,
            (Steering::Resume { .. }, Some(_)) => Some("was paused by GKE"),
            (Steering::ForceComplete { .. }, _) if mandatory && !self.switches.mandatory_force_completable => {
                Some("is mandatory, and its stages cannot be force-completed")
            }
            (Steering::ForceComplete { stage }, _) if stage != rollout.current + 1 => Some("is not on that stage"),
            (Steering::ForceComplete { .. }, pause) => {
                let live = matches!(rollout.stage().phase, Phase::Running | Phase::Soaking);
                (pause.is_some() || !live).then_some("has no RUNNING or SOAKING stage")
            }
        }
    }

    /// Returns the rollout as it is afterwards, unless it is gone.
    pub(in crate::emulator) fn steer(
        &mut self,
        host: usize,
        id: &str,
        steering: Steering,
    ) -> Result<Option<Arc<Rollout>>, Status> {
        let index = self.check_steering(host, id, steering)?;
        let (now, rollout) = (self.now, id.to_owned());
        match steering {
            Steering::Pause if matches!(self.projects[host].rollouts[index].pause, Some((Pause::User, _))) => {}
            Steering::Pause => self.set_pause(host, index, Some(Pause::User)),
            Steering::Resume { validate_only: true } => {}
            Steering::Resume { .. } => self.set_pause(host, index, None),
            Steering::Cancel => self.cancel(host, index, CancelReason::User),
            Steering::ForceComplete { stage } => {
                let reason = "The stage was force-completed.";
                let dropped = self.rollout_mut(host, index).drop_open_members(reason, now);
                self.record(host, Change::StageForced { rollout, stage, dropped });
                self.leave_stage(host, index);
            }
            Steering::Delete => {
                self.projects[host].rollouts.remove(index);
                self.record(host, Change::RolloutDeleted { rollout });
                return Ok(None);
            }
        }
        Ok(Some(self.projects[host].rollouts[index].clone()))
    }
}
