//! What is true of every status.

use rollseq::api::{ConditionType::*, Reason, RolloutSequence, SequenceStatus};

#[track_caller]
pub fn check(object: &RolloutSequence, status: &SequenceStatus) {
    let generation = object.metadata.generation.unwrap();
    assert_eq!(status.observed_generation, generation);
    let holding: Vec<_> =
        [Ready, Reconciling, Stalled].into_iter().filter(|kind| status.condition(*kind).unwrap().is_true()).collect();
    assert_eq!(holding.len(), 1, "exactly one of Ready, Reconciling and Stalled: {status:#?}");
    for condition in &status.conditions {
        assert_eq!(condition.observed_generation, generation, "{condition:?}");
        assert_ne!(condition.reason, Reason::Unknown);
        assert!(!condition.is_true() || !condition.message.is_empty(), "{condition:?}");
    }
    if holding == [Ready] {
        assert!(status.pending_changes.is_empty(), "Ready with pending changes: {status:#?}");
        assert!(matches!(status.operational_state.as_ref().unwrap().state.as_str(), "ACTIVE" | "WARNING"));
    }
    if object.spec.min_control_plane_version.is_none() && object.spec.min_node_version.is_none() {
        assert_eq!(status.condition(RolledOut), None);
    }
    let stored = serde_json::to_string(status).unwrap();
    assert_eq!(&serde_json::from_str::<SequenceStatus>(&stored).unwrap(), status, "status must read back as written");
}
