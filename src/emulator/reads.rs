//! Gets and lists, which come in pages and may lag behind writes.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    hub::{Hub, scramble},
    request::{Call, Verb},
    settings::ListOrder,
    status::Status,
    wire::Object,
};

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 1000;

/// Past values, each shown until its time. Reads never go backwards.
#[derive(Clone, Debug, Default)]
pub struct Lagging<T>(VecDeque<(Timestamp, T)>);

impl<T: Clone> Lagging<T> {
    fn hold(&mut self, now: Timestamp, delay: Duration, value: &T) {
        self.0.retain(|(until, _)| now < *until);
        if !delay.is_zero() {
            self.0.push_back((now + delay, value.clone()));
        }
    }

    fn or<'a>(&'a self, now: Timestamp, current: &'a T) -> &'a T {
        let past = self.0.iter().find(|(until, _)| now < *until);
        past.map_or(current, |(_, value)| value)
    }
}

impl Hub {
    /// Keeps what a host project looks like before a write, for reads that lag.
    pub(super) fn hold_reads(&mut self, host: usize, delay: Option<Duration>) {
        let project = &mut self.projects[host];
        let sequence = delay.unwrap_or(self.timings.sequence_read_delay);
        let rollouts = delay.unwrap_or(self.timings.rollout_read_delay);
        (project.lagging_sequence).hold(self.now, sequence, &project.sequence);
        (project.lagging_rollouts).hold(self.now, rollouts, &project.rollouts);
    }

    pub(super) fn read(&self, call: &Call) -> Result<Vec<u8>, Status> {
        let (host, project) = (call.host, &self.projects[call.host]);
        let kept = |end: Option<Timestamp>, time: Option<Duration>| {
            end.zip(time).is_none_or(|(end, time)| self.now < end + time)
        };
        let mut sequences = (project.lagging_sequence.or(self.now, &project.sequence).iter()).map(Arc::as_ref);
        let mut rollouts = (project.lagging_rollouts.or(self.now, &project.rollouts).iter())
            .map(Arc::as_ref)
            .filter(|rollout| kept(rollout.end_time(), self.switches.finished_rollouts_kept));
        let mut operations = (project.operations.iter())
            .filter(|operation| kept(operation.end_time(), self.switches.finished_operations_kept));
        let missing = |collection| Status::not_found(&self.name(host, collection, call.id));

        match call.verb {
            Verb::Get => {
                let found = sequences.find(|sequence| *sequence.id == *call.id);
                let found = found.ok_or_else(|| missing("rolloutSequences"))?;
                Ok(call.format.write(|out| self.write_sequence(out, host, found)))
            }
            Verb::GetRollout => {
                let found = rollouts.find(|rollout| *rollout.id == *call.id);
                let found = found.ok_or_else(|| missing("rollouts"))?;
                Ok(call.format.write(|out| self.write_rollout(out, host, found)))
            }
            Verb::GetOperation => {
                let found = operations.find(|operation| operation.id == call.id);
                let found = found.ok_or_else(|| missing("operations"))?;
                Ok(call.format.write(|out| self.write_operation(out, host, found)))
            }
            Verb::List => {
                let all = sequences.map(|sequence| (sequence.serial, sequence));
                self.page(call, "rolloutSequences", all, Self::write_sequence)
            }
            Verb::ListRollouts => {
                let all = rollouts.map(|rollout| (rollout.serial, rollout));
                self.page(call, "rollouts", all, Self::write_rollout)
            }
            _ => {
                let all = operations.map(|operation| (operation.serial, operation));
                self.page(call, "operations", all, Self::write_operation)
            }
        }
    }

    /// A token is the sort key of the next item, so writes between pages lose and repeat nothing.
    fn page<'a, T: 'a>(
        &self,
        call: &Call,
        collection: &str,
        items: impl Iterator<Item = (u64, &'a T)>,
        write: fn(&Self, &mut Object, usize, &T),
    ) -> Result<Vec<u8>, Status> {
        if call.request.parameter("filter").is_some() {
            return Err(Status::bad_field("filter", "no filter is known to work"));
        }
        let size = match call.request.parameter("pageSize").map(str::parse) {
            None | Some(Ok(0)) => DEFAULT_PAGE_SIZE,
            Some(Ok(size)) => MAX_PAGE_SIZE.min(size),
            Some(Err(_)) => return Err(Status::bad_field("page_size", "it must be 0 or more")),
        };
        let size = (self.switches.max_page_size).map_or(size, |most| size.min(most.get()));
        let first = match call.request.parameter("pageToken") {
            None => 0,
            Some(token) => (token.strip_prefix("from+"))
                .and_then(|key| key.strip_suffix('=')?.parse().ok())
                .ok_or_else(|| Status::bad_field("page_token", "no list gave this token"))?,
        };
        let key = |serial: u64| match self.switches.list_order {
            ListOrder::OldestFirst => serial,
            ListOrder::NewestFirst => !serial,
            ListOrder::Shuffled => scramble(serial),
        };
        let mut items: Vec<_> =
            items.map(|(serial, item)| (key(serial), item)).filter(|(key, _)| *key >= first).collect();
        items.sort_unstable_by_key(|(key, _)| *key);
        Ok(call.format.write(|out| {
            out.objects(collection, items.iter().take(size), |out, (_, item)| {
                write(self, out, call.host, item);
            });
            // Like a base64 token, it only survives a client that escapes its query.
            let next = items.get(size).map(|(key, _)| format!("from+{key}="));
            out.optional("nextPageToken", next);
        }))
    }
}
