//! Durations as people write them: `30s`, `90m`, `1d12h`.

use std::time::Duration;

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);

const UNITS: [(char, u64); 4] = [('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];

/// Reads days, hours, minutes and seconds. Other units are refused: `1M` would be a month.
pub fn parse(text: &str) -> Option<Duration> {
    let is_unit = |c: char| UNITS.iter().any(|(unit, _)| *unit == c);
    let plain = text.split_terminator(is_unit).all(|number| number.parse::<u64>().is_ok());
    plain.then(|| humantime::parse_duration(text).ok())?
}

/// The shortest spelling that [`parse`] reads, to the second.
pub fn format(duration: Duration) -> String {
    let mut left = duration.as_secs();
    let mut text = String::new();
    for (unit, size) in UNITS {
        if left >= size {
            text += &format!("{}{unit}", left / size);
            left %= size;
        }
    }
    if text.is_empty() { "0s".into() } else { text }
}
