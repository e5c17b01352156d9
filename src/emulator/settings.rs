//! How long things take, and which answer the emulator gives where Google's is not known.

use std::{num::NonZeroUsize, time::Duration};

use serde::{Deserialize, Serialize};

use super::duration;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Timings {
    /// From accepting a write to carrying it out.
    #[serde(with = "duration")]
    pub operation: Duration,
    /// From the end of a create or update to ACTIVE.
    #[serde(with = "duration")]
    pub initializing: Duration,
    /// How long writes to a sequence are still refused once it is ACTIVE.
    #[serde(with = "duration")]
    pub lock: Duration,
    #[serde(with = "duration")]
    pub cluster_upgrade: Duration,
    /// How long after a write the sequence still reads as before.
    #[serde(with = "duration")]
    pub sequence_read_delay: Duration,
    /// How long after a write the rollouts still read as before.
    #[serde(with = "duration")]
    pub rollout_read_delay: Duration,
    /// What a token claims. It stays good until tokens are expired, whatever the clock does.
    #[serde(with = "duration")]
    pub token_lifetime: Duration,
}

impl Default for Timings {
    fn default() -> Self {
        let second = Duration::from_secs(1);
        Self {
            operation: second,
            initializing: second,
            lock: second,
            cluster_upgrade: second,
            sequence_read_delay: Duration::ZERO,
            rollout_read_delay: Duration::ZERO,
            token_lifetime: Duration::from_secs(3600),
        }
    }
}

/// Each is named for the answer that is not the default. `docs/emulator.md` describes them.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Switches {
    pub projects_as_numbers: bool,
    pub lists_reordered: bool,
    pub etag_honoured: bool,
    pub ignored_selector_edit_cancels: bool,
    pub state_absent_while_initializing: bool,
    pub only_stage_edits_initialize: bool,
    pub operations_overlap: bool,
    pub delete_removes_rollouts: bool,

    pub target_set: TargetSet,
    pub cancel_takes_target_back: bool,
    pub paused_frees_first_stage: bool,
    pub lower_version_refused: bool,
    pub skipped_minor_accepted: bool,
    pub node_ahead: NodeAhead,
    pub response_rollout_absent: bool,
    pub active_rollout_exists_is_409: bool,
    pub active_rollout_exists_in_operation: bool,

    pub stage_end_time_absent: bool,
    pub soak_runs_while_paused: bool,
    pub waiting_frees_stage: bool,
    pub user_overrides_gke_pause: bool,
    pub repeated_pause_accepted: bool,
    pub mandatory_force_completable: bool,
    pub clusters_at_once: Option<NonZeroUsize>,

    pub list_order: ListOrder,
    pub max_page_size: Option<NonZeroUsize>,
    #[serde(with = "duration::optional")]
    pub finished_rollouts_kept: Option<Duration>,
    #[serde(with = "duration::optional")]
    pub finished_operations_kept: Option<Duration>,
    pub fields_ignored: bool,
    pub unknown_fields: bool,
    pub unknown_enums: bool,
}

/// When a rollout's version becomes the sequence's target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum TargetSet {
    #[default]
    AtCreation,
    AfterFirstStage,
    AtCompletion,
}

/// What becomes of a node upgrade that would pass the control plane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum NodeAhead {
    #[default]
    Waits,
    Skips,
    Refused,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ListOrder {
    #[default]
    OldestFirst,
    NewestFirst,
    Shuffled,
}
