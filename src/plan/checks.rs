//! A gate's checks: when to query, and what the answers mean.

use jiff::Timestamp;

use super::{
    Query, Reading,
    pass::Pass,
    timing::{after, between},
};
use crate::{
    api::{Check, CheckState, CheckStatus},
    text::clip,
};

/// Judges a check for the rollout's current stage, and latches it when it reaches its limit.
pub fn evaluate(
    pass: &mut Pass<'_>,
    rollout: &str,
    stage: i32,
    check: &Check,
    soak_began: Option<Timestamp>,
) -> CheckStatus {
    let key = format!("{stage}/{}", check.name);
    let mut status = CheckStatus {
        name: check.name.clone(),
        state: CheckState::Waiting,
        value: None,
        limit: limit(check),
        breaches: 0,
        message: None,
    };
    if !pass.input.grant.is_some_and(|grant| grant.providers.contains(&check.provider)) {
        status.state = CheckState::NoData;
        status.message = Some(format!("{} is not a metric provider of this namespace", check.provider));
    } else if let Some(reading) = current_reading(pass, check, soak_began) {
        judge(&mut status, check, reading);
        count(pass, rollout, &key, status.state, reading.asked);
        if status.state == CheckState::Passed && soak_began.is_some_and(|began| reading.asked < began) {
            status.state = CheckState::Waiting;
        }
    }
    keep_first_error(pass, rollout, stage, &mut status);
    let record = pass.rollout_record(rollout);
    status.breaches = record.breaches.get(&key).map_or(0, |breaches| breaches.count);
    if status.breaches >= check.failure_limit() && record.failed_check.is_none() {
        let value = status.value.as_deref().unwrap_or("its value");
        record.failed_check = Some(format!(
            "check {} of stage {stage} failed {} times in a row: {value} is not {}",
            check.name, status.breaches, status.limit
        ));
    }
    status
}

/// The reading, if it is recent enough to count. Asks for a new one when that is due.
fn current_reading<'a>(pass: &mut Pass<'a>, check: &Check, soak_began: Option<Timestamp>) -> Option<&'a Reading> {
    let interval = check.interval();
    let query = Query { provider: check.provider.clone(), promql: check.query.clone(), interval };
    let reading = pass.input.observed.readings.get(&query);
    let next = reading.map(|reading| after(reading.asked, interval));
    let due =
        next.is_none_or(|next| next <= pass.now) || reading.is_some_and(|reading| Some(reading.asked) < soak_began);
    pass.wake_at(next.filter(|_| !due).unwrap_or(after(pass.now, interval)));
    pass.queries.push((query, due));
    reading.filter(|reading| between(reading.answered, pass.now) <= interval.saturating_mul(2))
}

fn judge(status: &mut CheckStatus, check: &Check, reading: &Reading) {
    let values = reading.values.as_deref().unwrap_or_default();
    // How far past a limit a value is: negative within the range.
    let excess = |value: &f64| {
        let over = check.max.map_or(f64::NEG_INFINITY, |max| value - max);
        over.max(check.min.map_or(f64::NEG_INFINITY, |min| min - value))
    };
    let worst = values.iter().filter(|value| !value.is_nan()).max_by(|a, b| excess(a).total_cmp(&excess(b)));
    status.value = worst.map(|value| number(*value));
    (status.state, status.message) = match (&reading.values, worst) {
        (_, Some(worst)) if excess(worst) > 0.0 => (CheckState::Breached, None),
        (Err(error), _) => (CheckState::NoData, Some(clip(error, 300))),
        _ if values.is_empty() => (CheckState::NoData, Some("the query returned no series".into())),
        _ if values.iter().any(|value| value.is_nan()) => (CheckState::NoData, Some("the query returned NaN".into())),
        _ => (CheckState::Passed, None),
    };
}

/// Each reading counts once. One without data neither lengthens a run of breaches nor ends it.
fn count(pass: &mut Pass<'_>, rollout: &str, key: &str, state: CheckState, asked: Timestamp) {
    let record = pass.rollout_record(rollout);
    let latched = record.failed_check.is_some();
    match state {
        CheckState::Breached if !latched => {
            let breaches = record.breaches.entry(key.to_owned()).or_default();
            if asked > breaches.last {
                (breaches.count, breaches.last) = (breaches.count + 1, asked);
            }
        }
        CheckState::Passed => drop(record.breaches.remove(key)),
        _ => {}
    }
}

/// An error whose only change is in its numbers, such as a port or a time, is not written again.
fn keep_first_error(pass: &Pass<'_>, rollout: &str, stage: i32, status: &mut CheckStatus) {
    let stages = pass.status.rollout(rollout).into_iter().flat_map(|rollout| &rollout.stages);
    let gates = stages.filter(|old| old.number == stage).filter_map(|old| old.gate.as_ref());
    let earlier =
        gates.flat_map(|gate| &gate.checks).find(|old| old.name == status.name).and_then(|old| old.message.as_ref());
    let words = |text: &str| text.chars().filter(|c| !c.is_ascii_digit()).collect::<String>();
    if let Some((earlier, message)) = earlier.zip(status.message.as_mut())
        && words(earlier) == words(message)
    {
        message.clone_from(earlier);
    }
}

fn limit(check: &Check) -> String {
    match (check.min.map(number), check.max.map(number)) {
        (Some(min), Some(max)) => format!("from {min} to {max}"),
        (Some(min), None) => format!("at least {min}"),
        (None, max) => format!("at most {}", max.unwrap_or_default()),
    }
}

/// To six significant digits.
fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-6..1e15).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}
