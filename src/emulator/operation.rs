//! Writes: checked when they arrive, and checked again and carried out when their operation ends.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    fault::When,
    hub::{Hub, scramble},
    request::{Call, Verb},
    rollout::{Steering, Upgrade},
    sequence::{Edit, Sequence},
    status::{Code, Status},
    wire,
};

/// How many operations of a project can still be read.
const KEPT_OPERATIONS: usize = 1000;

#[derive(Clone, Debug)]
pub struct Operation {
    pub serial: u64,
    pub id: String,
    pub verb: Verb,
    pub collection: &'static str,
    pub target: String,
    pub create_time: Timestamp,
    pub end: Option<(Timestamp, Result<Response, Status>)>,
}

impl Operation {
    pub fn end_time(&self) -> Option<Timestamp> {
        self.end.as_ref().map(|(time, _)| *time)
    }
}

#[derive(Clone, Debug)]
pub enum Response {
    Empty,
    Sequence(Arc<Sequence>),
    Rollout(Arc<super::Rollout>),
    Upgraded(String),
}

#[derive(Clone, Debug)]
enum Work {
    Create,
    Update(Box<Edit>),
    Delete,
    Upgrade(Upgrade),
    Steer(Steering),
}

#[derive(Clone, Debug)]
pub struct Pending {
    pub due: Timestamp,
    serial: u64,
    request: u64,
    target: String,
    work: Work,
    /// The error that a fault ends it with, and whether the work is done all the same.
    failure: Option<(Status, bool)>,
    read_delay: Option<Duration>,
}

impl Hub {
    /// Starts the operation for a write, or refuses it.
    pub(super) fn accept(&mut self, call: &Call) -> Result<Vec<u8>, Status> {
        let (host, fault) = (call.host, call.fault);
        let target: String = match call.verb {
            Verb::Create => call.request.parameter("rolloutSequenceId"),
            _ => Some(call.id),
        }
        .unwrap_or_default()
        .into();
        let work = self.admit(call, &target)?;
        let serial = self.next_serial();
        let operation = Operation {
            serial,
            id: format!("operation-{}-{:016x}", self.now.as_millisecond(), scramble(serial)),
            verb: call.verb,
            collection: match work {
                Work::Steer(_) => "rollouts",
                _ => "rolloutSequences",
            },
            target: target.clone(),
            create_time: self.now,
            end: None,
        };
        let reply = (call.format).write(|out| self.write_operation(out, host, &operation));
        let failure = (fault.error.as_ref())
            .filter(|_| matches!(fault.when, When::Operation | When::OperationAfter))
            .and_then(|error| error.to_status(call.request_id));

        let project = &mut self.projects[host];
        project.operations.push_back(operation);
        if project.operations.len() > KEPT_OPERATIONS
            && let Some(oldest) = project.operations.iter().position(|o| o.end.is_some())
        {
            project.operations.remove(oldest);
        }
        project.pending.push(Pending {
            due: self.now + fault.operation_takes.unwrap_or(self.timings.operation),
            serial,
            request: call.request_id,
            target,
            work,
            failure: failure.map(|status| (status, fault.when == When::OperationAfter)),
            read_delay: fault.read_delay,
        });
        self.settle(host);
        Ok(reply)
    }

    fn admit(&mut self, call: &Call, id: &str) -> Result<Work, Status> {
        let host = call.host;
        match call.verb {
            Verb::Create => {
                let spec = self.check_create(host, id, &Edit::whole(wire::body(call)?))?;
                self.authorize_fleets(call.caller, &spec)?;
                // The sequence can be read while its operation runs.
                self.hold_reads(host, call.fault.read_delay);
                self.cause = Some(call.request_id);
                self.create_sequence(host, id.to_owned(), spec);
                self.cause = None;
                Ok(Work::Create)
            }
            Verb::Update => {
                let edit = Edit::masked(wire::body(call)?, call.request.parameter("updateMask"))?;
                self.authorize_fleets(call.caller, &self.check_update(host, id, &edit)?)?;
                self.check_unlocked(call)?;
                Ok(Work::Update(Box::new(edit)))
            }
            Verb::Delete => self.check_unlocked(call).map(|()| Work::Delete),
            Verb::Upgrade => {
                let upgrade = Upgrade::read(wire::body(call)?)?;
                self.check_unlocked(call)?;
                let start = self.check_upgrade(host, id, &upgrade)?;
                if !self.switches.active_rollout_exists_in_operation {
                    self.displaced_by(host, &start, upgrade.force)?;
                }
                Ok(Work::Upgrade(upgrade))
            }
            _ => {
                let steering = Steering::read(call)?;
                self.check_steering(host, id, steering)?;
                Ok(Work::Steer(steering))
            }
        }
    }

    /// Whether the caller may write to the sequence, and may do so now.
    fn check_unlocked(&self, call: &Call) -> Result<(), Status> {
        let sequence = self.sequence_named(call.host, call.id)?;
        self.authorize_fleets(call.caller, &sequence.spec)?;
        let mut running = self.projects[call.host].pending.iter();
        let busy = running.any(|pending| match pending.work {
            Work::Create => true,
            Work::Steer(_) => false,
            _ => !self.switches.operations_overlap,
        });
        if busy || self.now < sequence.locked_until {
            return Err(Status::new(Code::ABORTED, "unable to queue the operation"));
        }
        Ok(())
    }

    /// Ends one operation that is due, if there is one.
    pub(super) fn finish_operation(&mut self, host: usize) -> bool {
        let pending = &mut self.projects[host].pending;
        let Some(position) = pending.iter().position(|pending| pending.due <= self.now) else {
            return false;
        };
        let pending = pending.remove(position);
        self.hold_reads(host, pending.read_delay);
        self.cause = Some(pending.request);
        let result = match (&pending.work, &pending.failure) {
            (_, None) => self.carry_out(host, &pending),
            (Work::Create, Some((error, stays))) => {
                self.fail_create(host, *stays);
                Err(error.clone())
            }
            (_, Some((error, true))) => self.carry_out(host, &pending).and(Err(error.clone())),
            (_, Some((error, false))) => Err(error.clone()),
        };
        self.cause = None;
        let mut operations = self.projects[host].operations.iter_mut();
        if let Some(operation) = operations.rfind(|o| o.serial == pending.serial) {
            operation.end = Some((self.now, result));
        }
        true
    }

    fn carry_out(&mut self, host: usize, pending: &Pending) -> Result<Response, Status> {
        let id = &pending.target;
        match &pending.work {
            Work::Create => self.initialize(host),
            Work::Update(edit) => self.update_sequence(host, self.check_update(host, id, edit)?),
            Work::Delete => {
                self.sequence_named(host, id)?;
                self.delete_sequence(host);
                return Ok(Response::Empty);
            }
            Work::Upgrade(upgrade) => {
                return self.upgrade(host, id, upgrade).map(Response::Upgraded);
            }
            Work::Steer(steering) => {
                let rollout = self.steer(host, id, *steering)?;
                return Ok(rollout.map_or(Response::Empty, Response::Rollout));
            }
        }
        self.sequence_named(host, id).cloned().map(Response::Sequence)
    }
}
