use rollseq::api::Reason;
use strum::VariantArray;

#[test]
fn the_reference_explains_every_reason() {
    let reference = include_str!("../../docs/reference.md");
    let known = Reason::VARIANTS.iter().filter(|reason| **reason != Reason::Unknown);
    let missing: Vec<_> = known.filter(|reason| !reference.contains(&format!("`{reason}`"))).collect();
    assert!(missing.is_empty(), "docs/reference.md lacks {missing:?}");
}
