//! Rule 6: touch only what is ours.

use kube::ResourceExt;

use super::{
    diff::{self, Diff},
    edit,
    pass::Pass,
    spelling,
    verdict::Verdict,
};
use crate::{
    api::{
        OWNER_LABEL, Reason, Valid,
        records::{Records, Verb},
    },
    hub::Sequence,
    text::clip,
};

#[derive(PartialEq)]
pub enum Owner {
    Us,
    Nobody,
    Other(String),
}

/// The value of the owner label: the object's name for people, and a digest that makes it unique.
///
/// It is stored on Hub, so it must never change.
pub fn owner_mark(instance: &str, namespace: &str, name: &str) -> String {
    let readable: String = format!("{namespace}_{name}").replace('.', "-").chars().take(46).collect();
    format!("{readable}_{}", spelling::digest(&format!("{instance}\n{namespace}\n{name}")))
}

pub(super) fn mark(pass: &Pass<'_>) -> String {
    let object = pass.input.object;
    owner_mark(&pass.settings.instance, &object.namespace().unwrap_or_default(), &object.name_any())
}

/// Decides whose the sequence is, and starts the records afresh when it is a new one.
pub(super) fn establish(pass: &mut Pass<'_>, sequence: &Sequence) -> Owner {
    let uid = clip(&sequence.uid, 128);
    if pass.records.uid != uid {
        let Records { echoes, failed_create, mut writes, actions, label_keys, .. } = std::mem::take(&mut pass.records);
        writes.retain(|record| record.verb == Verb::Create);
        pass.records = Records { uid, echoes, failed_create, writes, actions, label_keys, ..Records::default() };
    }
    let owner = match sequence.config.labels.get(OWNER_LABEL) {
        Some(found) if *found == mark(pass) => Owner::Us,
        Some(other) => Owner::Other(clip(other, 63)),
        None if pass.records.owned => Owner::Us,
        None => Owner::Nobody,
    };
    pass.records.owned = owner == Owner::Us;
    pass.records.worked |= sequence.works();
    if !pass.records.owned {
        pass.records.label_keys.clear();
    }
    if pass.records.worked || !pass.records.owned {
        pass.records.failed_create = None;
        pass.memory.retries.remove(&(Verb::Create, String::new()));
    }
    owner
}

/// Reports a sequence that is not ours, or adopts it where that is asked for and disturbs nothing.
pub(super) fn stand_back(pass: &mut Pass<'_>, valid: Option<Valid<'_>>, sequence: &Sequence, owner: &Owner) {
    let Some(valid) = valid else { return };
    if let Owner::Other(other) = owner {
        return pass.note(Verdict::stalled(
            Reason::OwnedByOther,
            format!(
                "The sequence on Hub belongs to another object or operator ({OWNER_LABEL}={other}), and is left alone. To \
                 take it over, delete that object with deletionPolicy: Abandon, remove the label on Hub, and set adopt: true."
            ),
        ));
    }
    let mut marked = sequence.config.clone();
    marked.labels.insert(OWNER_LABEL.into(), mark(pass));
    let differences: Vec<_> = Diff::new(pass, valid, &marked).changes.into_iter().map(|change| change.words).collect();
    let adoption = Diff::new(pass, valid, &sequence.config);
    pass.status.pending_changes.extend(adoption.changes.iter().map(|change| change.words.clone()));
    if !pass.spec.adopt {
        pass.note(Verdict::stalled(
            Reason::NotOwned,
            "The sequence exists on Hub and has no owner, so it is left alone. Set adopt: true to take it over; \
             `kubectl rollseq export` writes a manifest that fits it.",
        ));
    } else if differences.is_empty() {
        edit::update(pass, sequence, &adoption, &[diff::LABELS], Vec::new());
    } else {
        pass.note(Verdict::stalled(
            Reason::AdoptionBlocked,
            format!(
                "Adoption changes nothing but the owner label, and this spec would also: {}. Make the spec equal to Hub \
                 (`kubectl rollseq export`), and edit it once it is adopted.",
                differences.join("; ")
            ),
        ));
    }
}
