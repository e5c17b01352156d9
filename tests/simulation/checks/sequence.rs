//! Rules 5 to 9, for the sequence itself, and what `Ready` claims of it.

use rollseq::{
    api::{ConditionType, DeletionPolicy, RolloutSequence},
    emulator::{Change, Sequence, Verb},
};

use super::{
    Checked, ensure,
    upgrades::{Need, needs},
};
use crate::{
    ledger::{Knowledge, Ledger, Moment, Sent},
    model::{self, COMPONENTS, Mark, OTHERS_LABEL},
};

const STAGE_EDIT: &str = "rule 5: a stage edit cancels only what the spec names";
const OURS: &str = "rule 6: only what is ours is written";
const KEPT: &str = "rule 7: a sequence is deleted only when the object says so";
const ONE_WRITE: &str = "rule 9: one change costs one write";
pub const READY: &str = "status: Ready is true only when Hub equals the spec";

fn sequences(moments: &[Moment]) -> impl Iterator<Item = &Sequence> {
    moments.iter().filter_map(|moment| moment.sequence.as_deref())
}

/// Counts an adoption, which is the one write allowed to a sequence that is not ours.
pub fn is_ours_to_write(ledger: &Ledger, sent: &Sent) -> Checked {
    ensure!(sent.object.is_some(), OURS, "there is no object");
    let (spec, readable) = (sent.spec(), ledger.readable(&sent.pass));
    ensure!(!spec.observe_only, OURS, "the spec has observeOnly");
    if sent.verb == Verb::Create || sequences(readable).any(|sequence| ledger.may_own(sequence)) {
        return Ok(None);
    }
    let fits =
        |sequence: &Sequence| model::mark(sequence) == Mark::Absent && model::difference(spec, sequence).is_none();
    let adopts = spec.adopt && sent.mask == "labels" && sequences(readable).any(fits);
    ensure!(adopts, OURS, "{:?} of a sequence that is not ours", sent.verb);
    Ok(Some("write: adoption"))
}

pub fn update(ledger: &Ledger, sent: &Sent) -> Checked {
    if sent.mask.contains("labels") {
        let kept = sent.body["labels"][OTHERS_LABEL].as_str();
        let as_read = |sequence: &Sequence| sequence.spec.labels.get(OTHERS_LABEL).map(String::as_str) == kept;
        ensure!(sequences(ledger.readable(&sent.pass)).any(as_read), OURS, "someone else's label is changed");
    }
    Ok(None)
}

/// An edit repeats none that went through undisturbed.
pub fn edited(ledger: &Ledger, sent: &Sent) -> Checked {
    let on_sequence =
        |change: &Change| matches!(change, Change::SequenceEdited { .. } | Change::SequenceCreated { .. });
    let earlier = ledger.effects.iter().rfind(|effect| on_sequence(&effect.change)).and_then(|it| ledger.cause(it));
    let same = |earlier: &Sent| {
        let fields = ["displayName", "labels", "stages", "ignoredClustersSelector", "autoUpgradeConfig"];
        (earlier.uid(), &earlier.mask) == (sent.uid(), &sent.mask)
            && fields.into_iter().all(|field| earlier.body[field] == sent.body[field])
    };
    let repeats = earlier.filter(|earlier| same(earlier) && ledger.troubled < earlier.pass.began.min(sent.pass.began));
    ensure!(repeats.is_none(), ONE_WRITE, "#{} repeats #{}", sent.id, repeats.unwrap().id);
    Ok(Some("effect: edit"))
}

pub fn edit_cancelled(ledger: &Ledger, sent: &Sent, id: &str) -> Checked {
    let restaged = |change: &Change| matches!(change, Change::SequenceEdited { restaged: true, .. });
    if !ledger.effects.iter().any(|effect| effect.request == Some(sent.id) && restaged(&effect.change)) {
        return Ok(Some("allowed: cancel by an edit of ignoredClustersSelector"));
    }
    let unseen = |effect| ledger.is_unseen(effect, sent);
    if ledger.creation(id).is_some_and(unseen) || ledger.effects.iter().filter(|it| restaged(&it.change)).any(unseen) {
        return Ok(Some("allowed: stage edit cancels an unseen rollout"));
    }
    ensure!(sent.spec().cancel_for_stage_change.iter().any(|named| named == id), STAGE_EDIT, "{id} is cancelled");
    Ok(Some("effect: cancel by stage edit"))
}

fn asks_for_deletion(sent: &Sent) -> bool {
    let deleting = sent.object.as_ref().is_some_and(|object| object.metadata.deletion_timestamp.is_some());
    deleting && sent.spec().deletion_policy == DeletionPolicy::Delete && !sent.teardown
}

pub fn delete(ledger: &Ledger, sent: &Sent) -> Checked {
    if asks_for_deletion(sent) {
        return Ok(Some("write: delete for rule 7"));
    }
    // A create that failed and left nothing is also read, for a while, as a sequence that never worked.
    let left_over = |moment: &Moment| {
        let failed = |sequence: &Sequence| model::is_broken(sequence) || never_made(ledger, sequence);
        moment.rollouts.is_empty() && moment.sequence.as_deref().is_some_and(failed)
    };
    ensure!(ledger.readable(&sent.pass).iter().any(left_over), KEPT, "neither rule 7 nor rule 8 asks for it");
    Ok(Some("write: delete for rule 8"))
}

fn never_made(ledger: &Ledger, sequence: &Sequence) -> bool {
    let of_it = |change: fn(&Change) -> bool| {
        ledger
            .effects
            .iter()
            .find(|effect| effect.time >= sequence.create_time && change(&effect.change))
            .map(|it| it.request)
    };
    let created = of_it(|change| matches!(change, Change::SequenceCreated { .. }));
    created.is_some() && created == of_it(|change| matches!(change, Change::SequenceDeleted { .. }))
}

/// The sequence that goes is the one that the write was meant for.
pub fn deleted(ledger: &Ledger, sent: &Sent) -> Checked {
    let creation = ledger.effects.iter().rfind(|it| matches!(it.change, Change::SequenceCreated { .. })).unwrap();
    let overtaken = ledger.cause(creation).is_some_and(|create| create.time < sent.time && sent.time < creation.time);
    if overtaken || ledger.is_unseen(creation, sent) {
        return Ok(Some("allowed: delete of a sequence made while it was on its way"));
    }
    let gone = ledger.moments.iter().rev().find_map(|moment| moment.sequence.as_deref()).unwrap();
    ensure!(asks_for_deletion(sent) || model::is_broken(gone), KEPT, "#{} deletes a sound sequence", sent.id);
    Ok(None)
}

/// An object that should delete its sequence does not go while that is still there.
pub fn finalizer(ledger: &Ledger, pass: &Knowledge, object: &RolloutSequence, teardown: bool) -> Checked {
    let (spec, held) = (&object.spec, object.metadata.finalizers.is_some());
    let deletes = spec.deletion_policy == DeletionPolicy::Delete && !spec.observe_only;
    ensure!(deletes || !held, KEPT, "a finalizer without deletionPolicy: Delete");
    if deletes && !teardown && object.metadata.deletion_timestamp.is_some() {
        let is_ours = |moment: &Moment| moment.sequence.as_deref().is_some_and(|it| model::mark(it) == Mark::Ours);
        let seen = object.status.as_ref().is_some_and(|status| status.hub.is_some());
        ensure!(!seen || !ledger.readable(pass).iter().all(is_ours), KEPT, "the object goes, and leaves its sequence");
    }
    Ok(None)
}

fn is_ready(object: &RolloutSequence) -> bool {
    let ready = object.status.as_ref().and_then(|status| status.condition(ConditionType::Ready));
    ready.is_some_and(|ready| ready.is_true() && Some(ready.observed_generation) == object.metadata.generation)
}

pub fn status(ledger: &Ledger, pass: &Knowledge, before: &RolloutSequence, object: &RolloutSequence) -> Checked {
    let status = object.status.as_ref().unwrap();
    let health = [ConditionType::Ready, ConditionType::Reconciling, ConditionType::Stalled];
    let holding = health.into_iter().filter_map(|kind| status.condition(kind)).filter(|it| it.is_true()).count();
    ensure!(holding == 1, READY, "{holding} of Ready, Reconciling and Stalled are true");
    if !is_ready(object) {
        return Ok(None);
    }
    if pass.read_hub != Some(true) {
        ensure!(is_ready(before), READY, "Hub was not read");
        return Ok(None);
    }
    equals_spec(ledger, ledger.readable(pass), object)
}

/// Whether Hub was all that `Ready` claims, in some reading of these moments.
pub fn equals_spec(ledger: &Ledger, moments: &[Moment], object: &RolloutSequence) -> Checked {
    let spec = &object.spec;
    let fault = |sequence: &Sequence| match model::difference(spec, sequence) {
        None if model::mark(sequence) != Mark::Ours => Some("owner"),
        None if !model::works(sequence) => Some("state"),
        difference => difference,
    };
    let faults: Vec<_> = sequences(moments).map(fault).collect();
    ensure!(faults.contains(&None), READY, "the sequence is absent or differs: {:?}", faults.last());
    for component in COMPONENTS {
        let need = model::minimum(spec, component).map(|minimum| needs(ledger, moments, component, minimum));
        ensure!(need.is_none_or(|need| need.contains(&Need::Nothing)), READY, "the {component:?} minimum is not met");
    }
    let obeys = |moment: &Moment| {
        moment.live().all(|rollout| {
            let runs = rollout.pause.is_none() && !super::steering::bypasses_holds(rollout);
            !(model::is_blocked(spec, rollout.version) || spec.pause_rollouts && runs)
        })
    };
    ensure!(moments.iter().any(obeys), READY, "a blocked or frozen rollout runs");
    Ok(None)
}
