//! Leader election on a Lease.
//!
//! Only this process's monotonic clock is trusted. A standby counts the lease from when it first
//! saw this version of it; the leader counts from before it sent the renewal, and stops early.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, ResourceExt,
    api::{ObjectMeta, PostParams},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tracing::{info, warn};

use super::Operator;

const LEASE_SECONDS: u8 = 10;
const LEADS_FOR: Duration = Duration::from_secs(7);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(500);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
enum Term {
    None,
    Until(Instant),
    Unelected,
}

impl Term {
    fn runs(&self) -> bool {
        match self {
            Self::None => false,
            Self::Until(end) => Instant::now() < *end,
            Self::Unelected => true,
        }
    }
}

pub struct Leadership {
    term: watch::Sender<Term>,
    elected: bool,
}

impl Leadership {
    pub fn new(elected: bool) -> Self {
        Self { term: watch::Sender::new(if elected { Term::None } else { Term::Unelected }), elected }
    }

    /// Asked right before each write, so that it holds even if renewal itself is stuck.
    pub fn holds(&self) -> bool {
        self.term.borrow().runs()
    }

    pub async fn gained(&self) {
        drop(self.term.subscribe().wait_for(Term::runs).await);
    }
}

struct Candidate<'a> {
    api: Api<Lease>,
    name: String,
    identity: &'a str,
    /// The Lease's resourceVersion, and when it was first seen.
    seen: Option<(Option<String>, Instant)>,
}

impl<'a> Candidate<'a> {
    fn new(operator: &'a Operator) -> Self {
        let name = format!("rollseq-{}", operator.settings.instance);
        Self { api: Api::default_namespaced(operator.kube.clone()), name, identity: &operator.identity, seen: None }
    }

    /// Takes or renews the Lease, if it may.
    async fn claim(&mut self) -> kube::Result<bool> {
        let found = self.api.get_opt(&self.name).await?;
        let version = found.as_ref().and_then(Lease::resource_version);
        // A Lease that someone deleted may still have a holder at work.
        let deleted = found.is_none() && self.seen.is_some();
        let since = self.seen.take().filter(|(seen, _)| *seen == version).map_or(Instant::now(), |(_, since)| since);
        self.seen = (found.is_some() || deleted).then_some((version, since));
        let mut lease = found.clone().unwrap_or(Lease {
            metadata: ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() },
            spec: None,
        });
        let spec = lease.spec.get_or_insert_with(LeaseSpec::default);
        let ours = spec.holder_identity.as_deref() == Some(self.identity);
        let held = deleted || spec.holder_identity.as_deref().is_some_and(|holder| !holder.is_empty());
        if held && !ours && since.elapsed() < Duration::from_secs(LEASE_SECONDS.into()) {
            return Ok(false);
        }
        let now = Some(MicroTime(Timestamp::now()));
        if !ours {
            spec.holder_identity = Some(self.identity.to_owned());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, Some(LEASE_SECONDS.into()));
        let stored = match found {
            Some(_) => self.api.replace(&self.name, &PostParams::default(), &lease).await,
            None => self.api.create(&PostParams::default(), &lease).await,
        };
        match stored {
            Err(kube::Error::Api(status)) if status.code == 409 => Ok(false),
            stored => stored.map(|_| true),
        }
    }

    async fn release(&self) -> kube::Result<()> {
        let Some(mut lease) = self.api.get_opt(&self.name).await? else { return Ok(()) };
        let holder = lease.spec.as_mut().map(|spec| &mut spec.holder_identity);
        if holder.and_then(|holder| holder.take_if(|holder| holder == self.identity)).is_some() {
            self.api.replace(&self.name, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }
}

/// Never ends. A leader that cannot renew stands by, and may lead again.
pub async fn campaign(operator: &Operator) {
    let leadership = &operator.leadership;
    if !leadership.elected {
        return std::future::pending().await;
    }
    // A replica that cannot see the objects must not keep another from leading.
    operator.health.synced().await;
    let mut candidate = Candidate::new(operator);
    let (mut led, mut complained) = (false, false);
    loop {
        let started = Instant::now();
        let claim =
            timeout(ATTEMPT_TIMEOUT, candidate.claim()).await.map_err(anyhow::Error::new).and_then(|claim| Ok(claim?));
        if led && !leadership.holds() {
            warn!("no longer leading: the Lease was not renewed in time");
            led = false;
        }
        match &claim {
            Ok(true) => drop(leadership.term.send_replace(Term::Until(started + LEADS_FOR))),
            Ok(false) => drop(leadership.term.send_replace(Term::None)),
            Err(error) if !complained => {
                warn!(%error, lease = candidate.name, "cannot claim the Lease; will keep trying")
            }
            Err(_) => {}
        }
        complained = claim.is_err();
        if !led && leadership.holds() {
            info!(identity = operator.identity, "leading");
            led = true;
        }
        sleep(if matches!(claim, Ok(true)) { RENEW_EVERY } else { LOOK_EVERY }).await;
    }
}

/// Stops all writes to Hub, then frees the Lease for the standby.
pub async fn resign(operator: &Operator) {
    operator.leadership.term.send_replace(Term::None);
    if operator.leadership.elected
        && !matches!(timeout(ATTEMPT_TIMEOUT, Candidate::new(operator).release()).await, Ok(Ok(())))
    {
        warn!("cannot release the Lease; the standby takes over when it expires");
    }
}
