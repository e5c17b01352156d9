//! What can go wrong with one call, and a request's way to Hub.

use std::time::Duration;

use rollseq::{
    emulator::{self, Fault, FaultError, When},
    hub::{HubError, Reply},
};

use crate::{
    ledger::Sent,
    state::{MINUTE, SECOND, State},
};

/// How long the Hub client waits for a reply.
pub const HUB_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a request may be on its way. With Hub's read lag, it stays under `--settle`.
pub const MOST_TRANSIT: Duration = Duration::from_mins(3);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// The process dies, and is back after this long.
    CrashBefore(Duration),
    CrashAfter(Duration),
    RequestLost,
    ReplyLost,
    SlowRequest(Duration),
    SlowReply(Duration),
    /// The rest are for Hub alone. This request arrives after its sender has timed out.
    Late(Duration),
    Refused(u16),
    /// The write is accepted, and the reply is an error.
    ErrorAfter(u16),
    OperationFails(u16),
    /// The operation ends in an error, and its effect stays.
    OperationFailsAfter,
    SlowOperation(Duration),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    KubeRead,
    KubeWrite,
    HubRead,
    HubWrite,
}

impl State {
    /// What befalls the call of this name.
    pub fn mishap(&mut self, name: &str, call: Call) -> Option<Mishap> {
        let outage = self.outage.filter(|(_, until)| self.now() < *until);
        let share = match call {
            Call::HubWrite => 1.0,
            Call::KubeWrite => 0.25,
            Call::KubeRead | Call::HubRead => 0.03,
        };
        let mishap = if let Some(position) = self.planned.iter().position(|(planned, _)| *planned == name) {
            self.planned.remove(position).1
        } else if let Some((status, _)) = outage.filter(|_| matches!(call, Call::HubRead | Call::HubWrite)) {
            Mishap::Refused(status)
        } else if self.rng.f64() < self.setup.mishap_rate * share {
            self.random_mishap(call)
        } else {
            return None;
        };
        self.count("mishap");
        self.ledger.trouble_until(self.now() + HUB_TIMEOUT);
        Some(mishap)
    }

    fn random_mishap(&mut self, call: Call) -> Mishap {
        let longest_down = self.rng.choice([SECOND, MINUTE, MINUTE, self.setup.poll]).unwrap();
        let (down, slow) = (self.up_to(longest_down), self.up_to(9 * SECOND));
        let kinds = match call {
            Call::KubeRead | Call::KubeWrite => 6,
            Call::HubRead => 8,
            Call::HubWrite => 13,
        };
        match self.rng.u8(..kinds) {
            0 => Mishap::CrashBefore(down),
            1 => Mishap::CrashAfter(down),
            2 => Mishap::RequestLost,
            3 => Mishap::ReplyLost,
            4 => Mishap::SlowRequest(slow),
            5 => Mishap::SlowReply(slow),
            6 | 7 => Mishap::Refused(self.rng.choice([401, 403, 429, 429, 500, 503]).unwrap()),
            8 => Mishap::Late(HUB_TIMEOUT + self.up_to(MOST_TRANSIT - HUB_TIMEOUT)),
            9 => Mishap::ErrorAfter(self.rng.choice([500, 503, 504]).unwrap()),
            10 => Mishap::OperationFails(self.rng.choice([429, 500, 503]).unwrap()),
            11 => Mishap::OperationFailsAfter,
            _ => Mishap::SlowOperation(self.up_to(30 * MINUTE)),
        }
    }

    /// Hands a request of the operator's to Hub. A write comes with what its pass knew.
    pub fn deliver(
        &mut self,
        request: &emulator::Request,
        sent: Option<Sent>,
        mishap: Option<Mishap>,
    ) -> Result<Reply, HubError> {
        let fault = mishap.and_then(fault).map(|fault| self.hub.add_fault(fault).unwrap());
        let id = self.hub.journal().last_id() + 1;
        let reply = self.hub.handle(request);
        self.hub.clear_faults(|id, _| Some(id) == fault);
        if let Some(sent) = sent {
            self.log(|| {
                let error = serde_json::from_slice::<serde_json::Value>(&reply.body).unwrap()["error"].take();
                let words = error["message"].as_str().unwrap_or_default();
                format!("  #{id} {:?} {} reaches Hub: {} {words}", sent.verb, sent.rollout, reply.status)
            });
            self.ledger.writes.push(Sent { id, status: reply.status, ..sent });
            self.watch_hub();
        }
        match mishap {
            Some(Mishap::ReplyLost) => Err(HubError::unanswered("the connection closed")),
            _ => Ok(Reply { status: reply.status, retry_after: reply.retry_after, body: reply.body }),
        }
    }
}

fn fault(mishap: Mishap) -> Option<Fault> {
    let (when, status) = match mishap {
        Mishap::Refused(status) => (When::Before, status),
        Mishap::ErrorAfter(status) => (When::After, status),
        Mishap::OperationFails(status) => (When::Operation, status),
        Mishap::OperationFailsAfter => (When::OperationAfter, 500),
        Mishap::SlowOperation(time) => return Some(Fault { operation_takes: Some(time), ..Fault::default() }),
        _ => return None,
    };
    let error = FaultError { status, changing_text: true, ..FaultError::default() };
    Some(Fault { when, error: Some(error), ..Fault::default() })
}
