//! GKE versions, release channels, and what an alias resolves to.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use serde::{Deserialize, Serialize};

/// A full GKE version. It compares by number and prints as it was written: `gke.045000` is real.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version {
    numbers: [u32; 4],
    build_digits: u8,
}

impl Version {
    pub fn minor(self) -> u32 {
        self.numbers[1]
    }
}

fn number(text: &str) -> Option<u32> {
    let plain = text.len() <= 9 && text.bytes().all(|byte| byte.is_ascii_digit());
    plain.then(|| text.parse().ok())?
}

fn dotted(text: &str) -> Option<Vec<u32>> {
    text.split('.').map(number).collect()
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.split_once("-gke.").and_then(|(release, build)| {
            let [major, minor, patch] = dotted(release)?.try_into().ok()?;
            Some(Self { numbers: [major, minor, patch, number(build)?], build_digits: build.len() as u8 })
        });
        parsed.ok_or_else(|| format!("{text:?} is not a version such as 1.35.6-gke.1000"))
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch, build] = self.numbers;
        let width = usize::from(self.build_digits);
        write!(f, "{major}.{minor}.{patch}-gke.{build:0width$}")
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.numbers == other.numbers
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
        self.numbers.cmp(&other.numbers)
    }
}

/// Release channels, the least conservative first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Channel {
    Rapid,
    #[default]
    Regular,
    Stable,
    Extended,
}

pub type Channels = BTreeMap<Channel, BTreeSet<Version>>;

/// The highest version that `wanted` names and a sequence on `channel` may use. A faster channel
/// lends its patches of a minor that this channel already has.
pub fn resolve(channels: &Channels, channel: Channel, wanted: &str) -> Option<Version> {
    let prefix = match wanted.parse::<Version>() {
        Ok(exact) => exact.numbers.to_vec(),
        Err(_) if wanted == "latest" => Vec::new(),
        Err(_) => dotted(wanted).filter(|parts| matches!(parts.len(), 2 | 3))?,
    };
    let own = channels.get(&channel)?;
    channels
        .range(..=channel)
        .flat_map(|(_, versions)| versions)
        .filter(|version| version.numbers.starts_with(&prefix))
        .filter(|version| own.iter().any(|known| known.minor() == version.minor()))
        .max()
        .copied()
}
