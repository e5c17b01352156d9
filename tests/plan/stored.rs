//! What users have stored opens whole in every later release. Add to these; never edit them.

use rollseq::{api::RolloutSequence, plan::owner_mark};
use serde_json::{Value, json};

#[test]
fn the_owner_label_never_changes() {
    assert_eq!(owner_mark("default", "rollseq-system", "main"), "rollseq-system_main_b9ff81f47498cb20");
    assert_eq!(owner_mark("eu", &"n".repeat(63), "a.b"), format!("{}_cfab3b8155c8fbea", "n".repeat(46)));
}

#[test]
fn an_object_with_every_field_and_record_opens_whole() {
    let stored: Value = serde_json::from_str(include_str!("stored-v1alpha1.json")).unwrap();
    assert_eq!(json!(serde_json::from_value::<RolloutSequence>(stored.clone()).unwrap()), stored);
}
