//! What the rules need to remember through restarts: `status.records`.
//!
//! This is a stored format. A field may be added, with a default; none changes its meaning.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ExitGate, Reason, UpgradeType, is_default};

/// Declares a record whose fields are all optional when read, and left out when empty.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {
            $($(#[$field_doc])* #[serde(skip_serializing_if = "is_default")] pub $field: $type,)*
        }
    };
}

record! {
    Records {
        /// The sequence on Hub that these records are about.
        uid: String,
        /// Whether it is ours. It stays so when someone drops its mark.
        owned: bool,
        /// Whether it was ever ACTIVE or WARNING.
        worked: bool,
        /// The labels that came from the spec, and so go when the spec drops them.
        label_keys: BTreeSet<String>,
        echoes: Vec<Echo>,
        read_failure: Option<Failure>,
        failed_create: Option<FailedCreate>,
        writes: Vec<WriteRecord>,
        /// The rollout that answers each minimum, in case Hub stops listing it.
        witnesses: BTreeMap<UpgradeType, Witness>,
        /// By id, for live rollouts.
        rollouts: BTreeMap<String, RolloutRecord>,
        /// The names and gates in force on Hub's stages, which a waiting edit has not replaced.
        stages: Vec<StageRecord>,
        /// Actions that are begun, or whose outcome is not yet in their own status.
        actions: Vec<ActionRecord>,
    }
}

record! {
    /// How Hub spelled a value that we sent.
    Echo {
        sent: String,
        echoed: String,
    }
}

record! {
    /// An error as it first read. Its text is kept while its kind stays the same.
    Failure {
        kind: FailureKind,
        message: String,
        since: Timestamp,
    }
}

/// Errors, sorted by what to do next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    /// Hub's lock, or a lost race: try again soon.
    Busy,
    RateLimited,
    NoCredentials,
    PermissionDenied,
    ApiDisabled,
    NotFound,
    AlreadyExists,
    /// Another rollout is on stage 1.
    ActiveRolloutExists,
    /// Hub understood, and said no.
    Refused,
    /// No usable answer: try again.
    #[default]
    #[serde(other)]
    Unavailable,
}

impl FailureKind {
    /// Whether it usually passes without anyone's help.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Busy | Self::RateLimited | Self::Unavailable)
    }
}

record! {
    /// A create operation of ours that ended in an error, and may have left a sequence behind.
    FailedCreate {
        failure: Failure,
        /// When it ran, by Hub's clock. What it left was created then.
        from: Option<Timestamp>,
        until: Option<Timestamp>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
pub enum Verb {
    Create,
    Update,
    Delete,
    Upgrade,
    Cancel,
    Pause,
    Resume,
    ForceCompleteStage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WriteState {
    /// Recorded. Whether it left is not known.
    Sending,
    /// Its operation runs.
    Accepted,
    /// Its operation ended well. Reads may not show it yet.
    Done,
    /// It certainly had no effect.
    Refused,
    /// It failed, and may have had its effect all the same.
    Unclear,
}

/// One write to Hub, recorded before it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WriteRecord {
    pub verb: Verb,
    /// The rollout's id or the upgrade's type. A verb has one record for each subject.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: String,
    /// Tells a repeat of this write from a new one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content: String,
    pub state: WriteState,
    /// When it was sent or, once its operation has ended, when that was seen.
    pub time: Timestamp,
    /// Whether an earlier send may have had its effect, so that refusing this one proves nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after_unclear: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub operation: Option<String>,
    /// When the operation ended, by Hub's clock.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hub_time: Option<Timestamp>,
    /// Kept through repeats, until one succeeds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub edit: Option<EditRecord>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub upgrade: Option<UpgradeRecord>,
}

record! {
    /// What a create or an update needs to know its read-back.
    EditRecord {
        fields: Vec<String>,
        /// A digest of those fields on Hub before the write.
        before: String,
        /// The same after it, if its operation has said.
        after: String,
        /// The values that Hub might respell.
        sent: Spelling,
        /// The soaks that were sent, in seconds. A read with others shows someone else's edit.
        soaks: Vec<u64>,
        /// Whether it changes stages, their projects or their selectors.
        restages: bool,
    }
}

record! {
    /// The free text and the project lists of a sequence, each in one canonical string.
    Spelling {
        display_name: String,
        ignored: String,
        stages: Vec<StageKey>,
    }
}

record! {
    /// What makes a stage the same stage.
    StageKey {
        projects: String,
        selector: String,
    }
}

record! {
    /// What an upgrade request needs to know its rollout.
    UpgradeRecord {
        kind: UpgradeType,
        version: String,
        forced: bool,
        /// Rollouts that would fit, but were there before.
        earlier: Vec<String>,
        /// The rollout, as the operation named it or the list showed it.
        rollout: Option<String>,
        /// Whether the list has shown it.
        seen: bool,
        origin: Origin,
    }
}

record! {
    /// Why we started a rollout.
    Origin {
        minimum: Option<String>,
        /// The action's uid.
        action: Option<String>,
        bypass_holds: bool,
        /// Soak overrides in seconds by stage, as declared: without a gate's addition.
        soaks: BTreeMap<String, u64>,
    }
}

record! {
    Witness {
        id: String,
        version: String,
        state: String,
        reason: String,
        /// Clusters that failed and that were skipped, once it has completed and they are counted.
        left_behind: Option<(i32, i32)>,
    }
}

record! {
    RolloutRecord {
        origin: Origin,
        unlisted_since: Option<Timestamp>,
        /// The pause actions that hold it: who asked, by action.
        paused_by: BTreeMap<String, String>,
        /// The check that reached its failure limit, in words.
        failed_check: Option<String>,
        /// Whether its gate holds it.
        gated: bool,
        /// Present while Hub's pause is ours to lift.
        pause: Option<OurPause>,
        /// Who approved, by stage.
        approvals: BTreeMap<String, String>,
        soak: Option<SoakRecord>,
        /// Runs of breaches, by stage and check.
        breaches: BTreeMap<String, Breaches>,
    }
}

record! {
    OurPause {
        /// Our pause operations. Any other since the last resume is a person's.
        operations: Vec<String>,
        /// Whether that list may be incomplete.
        uncertain: bool,
        /// Hub's time on the rollout when the pause became ours.
        since: Option<Timestamp>,
    }
}

record! {
    /// The soak clock of a rollout's current stage.
    SoakRecord {
        stage: i32,
        began: Timestamp,
        /// Where Hub does not say when it began, `began` is the latest that it can have, and this the earliest.
        not_before: Option<Timestamp>,
        /// Seconds of pauses that have ended.
        paused_for: u64,
        paused_since: Option<Timestamp>,
    }
}

record! {
    Breaches {
        count: i32,
        /// The time of the last reading that was counted.
        last: Timestamp,
    }
}

record! {
    StageRecord {
        /// A digest of the stage's projects and selector, as Hub spells them.
        key: String,
        name: Option<String>,
        /// The declared soak, in seconds, when there is a gate.
        soak: u64,
        gate: Option<ExitGate>,
    }
}

record! {
    ActionRecord {
        name: String,
        uid: String,
        /// What a resume took away, to be put back if Hub refuses it.
        lifted: Lifted,
        outcome: Option<Outcome>,
    }
}

record! {
    Lifted {
        paused_by: BTreeMap<String, String>,
        failed_check: Option<String>,
        pause: Option<OurPause>,
    }
}

/// How an action ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub done: bool,
    pub reason: Reason,
    pub message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: Option<String>,
}
