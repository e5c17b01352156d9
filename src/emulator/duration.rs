//! Durations: as people write them (`500ms`, `2h`), and as Hub does (`7200s`).

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serializer, de::Error};

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Keeps every sum of a time and a duration within the calendar.
const LONGEST: Duration = DAY.saturating_mul(3650);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a duration such as 500ms, 30s or 2h")]
enum Written {
    Text(String),
    Number(u64),
}

pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let text = match Written::deserialize(input)? {
        Written::Text(text) => text,
        Written::Number(number) => number.to_string(),
    };
    match humantime::parse_duration(&text) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err(D::Error::custom(format!("{text:?} is over 3650d"))),
        Err(_) => Err(D::Error::custom(format!("{text:?} is not a duration such as 500ms, 30s or 2h"))),
    }
}

pub fn serialize<S: Serializer>(duration: &Duration, output: S) -> Result<S::Ok, S::Error> {
    output.collect_str(&humantime::format_duration(*duration))
}

pub mod optional {
    use serde::Serialize;

    use super::{Deserialize, Deserializer, Duration, Serializer};

    #[derive(Deserialize, Serialize)]
    struct Present(#[serde(with = "super")] Duration);

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
        Ok(Option::<Present>::deserialize(input)?.map(|present| present.0))
    }

    pub fn serialize<S: Serializer>(duration: &Option<Duration>, output: S) -> Result<S::Ok, S::Error> {
        duration.map(Present).serialize(output)
    }
}

/// Reads the JSON form of a protobuf duration that is not negative.
pub fn from_wire(text: &str) -> Option<Duration> {
    let number = text.strip_suffix('s')?;
    let (seconds, fraction) = number.split_once('.').unwrap_or((number, "0"));
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !digits(seconds) || !digits(fraction) || fraction.len() > 9 {
        return None;
    }
    let nanos = format!("{fraction:0<9}").parse().ok()?;
    Some(Duration::new(seconds.parse().ok()?, nanos))
}

pub fn to_wire(duration: Duration) -> String {
    let seconds = duration.as_secs();
    match duration.subsec_nanos() {
        0 => format!("{seconds}s"),
        nanos if nanos % 1_000_000 == 0 => format!("{seconds}.{:03}s", nanos / 1_000_000),
        nanos => format!("{seconds}.{nanos:09}s"),
    }
}
