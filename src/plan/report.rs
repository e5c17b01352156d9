//! The sequence's own state, as status shows it.

use super::{
    pass::Pass,
    timing::between,
    verdict::{PATIENCE, Verdict},
};
use crate::{
    api::{ConditionType, HubStatus, OperationalState, Reason, Truth, UpgradeType, Versions},
    hub::Sequence,
    text::{clip, list},
};

/// Hub's text, unless it is empty.
pub fn shown(text: &str, limit: usize) -> Option<String> {
    (!text.is_empty()).then(|| clip(text, limit))
}

/// For a sequence that does not exist, or that this namespace may not see.
pub fn nothing(pass: &mut Pass<'_>) {
    let status = &mut pass.status;
    (status.target_versions, status.last_qualified_versions) = Default::default();
    (status.operational_state, status.hub) = (None, None);
    status.rollouts.clear();
    let has_minimum = UpgradeType::ALL.iter().any(|kind| pass.spec.minimum(*kind).is_some());
    status.conditions.retain(|c| c.kind != ConditionType::Held && (has_minimum || c.kind != ConditionType::RolledOut));
    if has_minimum {
        pass.set_condition(ConditionType::RolledOut, Truth::False, Reason::NotStarted, "No rollout has started.");
    }
}

pub fn sequence(pass: &mut Pass<'_>, sequence: &Sequence) {
    let versions = |of: fn(&Sequence, UpgradeType) -> &str| {
        let [control_plane, node] = UpgradeType::ALL.map(|kind| shown(of(sequence, kind), 64));
        Versions { control_plane, node }
    };
    let status = &mut pass.status;
    status.target_versions = versions(Sequence::target);
    status.last_qualified_versions = versions(Sequence::last_qualified);
    status.operational_state = Some(operational_state(sequence)).filter(|state| *state != OperationalState::default());
    status.hub = Some(HubStatus {
        name: clip(&sequence.name, 256),
        uid: clip(&sequence.uid, 128),
        etag: shown(&sequence.etag, 128),
        create_time: sequence.create_time,
        update_time: sequence.update_time,
        labels: sequence.config.labels.iter().take(64).map(|(key, value)| (clip(key, 128), clip(value, 128))).collect(),
        release_channel: shown(&sequence.computed_release_channel, 32),
    });
}

fn operational_state(sequence: &Sequence) -> OperationalState {
    let state = &sequence.operational_state;
    let mut reasons: Vec<_> = state.reasons.iter().map(|reason| clip(reason, 64)).collect();
    reasons.sort();
    reasons.truncate(16);
    OperationalState { state: clip(&state.state, 32), reasons, state_change_time: state.state_change_time }
}

/// Whether Hub says that the sequence works. If not, says why.
pub fn health(pass: &mut Pass<'_>, sequence: &Sequence) -> bool {
    if sequence.is_initializing() {
        note_initializing(pass, sequence);
    } else if !sequence.works() {
        let OperationalState { state, reasons, .. } = operational_state(sequence);
        let message = format!(
            "Hub reports the sequence as {state} [{}], so no upgrade is requested. Check that each of its fleets still \
             exists, and take any that is gone out of the stages.",
            list(reasons)
        );
        pass.note(Verdict::stalled(Reason::HubError, message));
    }
    sequence.works()
}

pub fn note_initializing(pass: &mut Pass<'_>, sequence: &Sequence) {
    let since = sequence.operational_state.state_change_time.or(sequence.update_time).or(sequence.create_time);
    pass.wait();
    pass.note(if since.is_some_and(|since| between(since, pass.now) > PATIENCE) {
        Verdict::stalled(
            Reason::Initializing,
            "Hub has been initializing the sequence for over two hours. Ask Google Cloud support.",
        )
    } else {
        Verdict::working(Reason::Initializing, "Waiting for Hub to initialize the sequence.")
    });
}
