//! GKE versions, whole (`1.35.6-gke.1000`) or in part (`1.35`).

use std::{cmp::Ordering, fmt};

/// Compared by number, and shown as it was written, less a leading `v`.
#[derive(Clone, Debug)]
pub struct Version {
    /// Major, minor, patch and GKE build, as far as they are given.
    parts: Vec<u64>,
    text: String,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let ranked = text.split('+').next()?;
        let (release, build) = match ranked.split_once("-gke.") {
            Some((release, build)) => (release, Some(build)),
            None => (ranked, None),
        };
        let mut parts = release.split('.').map(number).collect::<Option<Vec<_>>>()?;
        match (parts.len(), build) {
            (2 | 3, None) => {}
            (3, Some(build)) => parts.push(number(build)?),
            _ => return None,
        }
        Some(Self { parts, text: text.to_owned() })
    }

    /// Equal or higher, on the parts that `minimum` gives.
    pub fn covers(&self, minimum: &Self) -> bool {
        self.parts >= minimum.parts
    }

    /// Equal on the parts that `pattern` gives.
    pub fn matches(&self, pattern: &Self) -> bool {
        self.parts.starts_with(&pattern.parts)
    }

    /// Whether some exact version matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.matches(other) || other.matches(self)
    }

    /// Whether it leaves Hub nothing to resolve.
    pub fn is_exact(&self) -> bool {
        self.parts.len() == 4
    }
}

fn number(digits: &str) -> Option<u64> {
    digits.bytes().all(|b| b.is_ascii_digit()).then(|| digits.parse().ok())?
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.parts == other.parts
    }
}

impl Eq for Version {}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.parts.cmp(&other.parts)
    }
}
