//! Versions and durations.

use std::time::Duration;

use fastrand::Rng;
use rollseq::api::{Version, duration};

fn version(text: &str) -> Version {
    Version::parse(text).unwrap()
}

#[test]
fn a_version_covers_and_matches_on_the_parts_that_are_given() {
    let table = [
        ("1.35.6-gke.1000", "1.35", true, true),
        ("1.35.6-gke.1000", "v1.35.6", true, true),
        ("1.35.6-gke.1000", "1.35.6-gke.999", true, false),
        ("1.35.6-gke.045000", "1.35.6-gke.45000", true, true),
        ("1.35.10-gke.1", "1.35.9", true, false),
        ("1.35.6-gke.1000", "1.35.60", false, false),
        ("1.35.6-gke.1000", "1.36", false, false),
        ("1.35", "1.35.6", false, false),
    ];
    for (have, minimum, covers, matches) in table {
        let (have, minimum) = (version(have), version(minimum));
        assert_eq!((have.covers(&minimum), have.matches(&minimum)), (covers, matches), "{have} and {minimum}");
    }
    assert_eq!(version("v1.35.6-gke.045000").to_string(), "1.35.6-gke.045000");
}

#[test]
fn what_is_not_a_version_is_refused() {
    for text in [
        "",
        "latest",
        "-",
        "1",
        "1.",
        "1.35-gke.1",
        "1.35.6.1",
        "1.35.6-gke.",
        "1.+35",
        " 1.35",
        "1.99999999999999999999",
    ] {
        assert_eq!(Version::parse(text), None, "{text:?}");
    }
}

#[test]
fn covering_agrees_with_arithmetic() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..20_000 {
        let [have, minimum] = [(); 2].map(|()| [(); 3].map(|()| rng.u64(8..12)));
        let given = rng.usize(1..=3);
        let spell = |[minor, patch, build]: [u64; 3], parts: usize| {
            [format!("1.{minor}"), format!(".{patch}"), format!("-gke.{build:03}")][..parts].concat()
        };
        let weigh = |parts: [u64; 3]| parts[..given].iter().fold(0, |sum, part| sum * 100 + part);
        let (ours, theirs) = (version(&spell(have, 3)), version(&spell(minimum, given)));
        assert_eq!(ours.covers(&theirs), weigh(have) >= weigh(minimum), "{ours} covers {theirs}");
        assert_eq!(ours.matches(&theirs), weigh(have) == weigh(minimum), "{ours} matches {theirs}");
        assert_eq!(theirs.overlaps(&ours), ours.matches(&theirs));
    }
}

#[test]
fn durations_read_back_as_they_are_written() {
    for (text, seconds) in [("0s", 0), ("90m", 5400), ("1h30m", 5400), ("1d12h", 129_600)] {
        assert_eq!(duration::parse(text), Some(Duration::from_secs(seconds)));
    }
    for text in ["", "1M", "1w", "1.5h", "-1h", "90", "1ms"] {
        assert_eq!(duration::parse(text), None, "{text:?}");
    }
    let mut rng = Rng::with_seed(2);
    for _ in 0..5000 {
        let duration = Duration::from_secs(rng.u64(..1 << 40) >> rng.u32(..40));
        assert_eq!(duration::parse(&duration::format(duration)), Some(duration));
    }
}
