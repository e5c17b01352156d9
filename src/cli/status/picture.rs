//! One sequence, drawn.

use anstyle::Style;
use jiff::Timestamp;
use kube::ResourceExt;

use super::advice::{self, Advice};
use crate::{
    api::{
        CheckState, CheckStatus, ClusterCounts, ConditionType, GateState, GateStatus, Reason, RolloutSequence,
        RolloutStatus, SequenceStatus, StageStatus, UpgradeType,
    },
    cli::output::{BAD, BOLD, BUSY, DIM, GOOD, PLAIN, Page, WARN, count, paint, safe, span},
    text::{clip, list},
};

const BAR: i64 = 16;
const NAME_LIMIT: usize = 18;
const PROBLEMS_SHOWN: usize = 5;
const DETAIL: &str = "      ";

/// `flags` take a suggested command to the same namespace and cluster.
pub fn draw(page: &mut Page, object: &RolloutSequence, flags: &[String], now: Timestamp) {
    let status = object.status.clone().unwrap_or_default();
    heading(page, object, &status);
    let suggest = |page: &mut Page, advice: Vec<Advice>| {
        for Advice { purpose, mut command } in advice {
            command.extend_from_slice(flags);
            page.hang("  ", &safe(purpose));
            page.command("  ", &command);
        }
    };
    suggest(page, advice::for_sequence(object, &status));
    versions(page, object, &status);
    for rollout in status.rollouts.iter().filter(|rollout| rollout.is_live()) {
        page.gap();
        live(page, rollout, now);
        suggest(page, advice::for_rollout(object, &status, rollout));
    }
    let finished: Vec<_> = status.rollouts.iter().filter(|rollout| !rollout.is_live()).collect();
    let idle = status.hub.is_some() && finished.len() == status.rollouts.len();
    if idle || !finished.is_empty() {
        page.gap();
    }
    if idle {
        page.line("No rollout is active.");
    }
    finished.into_iter().for_each(|rollout| ended(page, rollout, now));
}

fn heading(page: &mut Page, object: &RolloutSequence, status: &SequenceStatus) {
    let health = [(ConditionType::Stalled, BAD), (ConditionType::Reconciling, BUSY), (ConditionType::Ready, GOOD)];
    let health =
        health.into_iter().find_map(|(kind, style)| Some((status.condition(kind).filter(|it| it.is_true())?, style)));
    let state = match health {
        None => paint(WARN, "Not seen by the operator"),
        Some((found, style)) if found.kind == ConditionType::Ready => paint(style.bold(), found.kind),
        Some((found, style)) => paint(style.bold(), format!("{}: {}", found.kind, found.reason)),
    };
    let name = paint(BOLD, format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any()));
    page.line(&format!("{name}  {state}  {}", paint(DIM, format!("in {}", object.spec.project))));
    let mut say = |style, text: String| page.hang("  ", &paint(style, text));
    match health {
        None => say(WARN, "If this lasts, the operator is down or does not watch this namespace.".into()),
        Some(_) if Some(status.observed_generation) != object.metadata.generation => {
            say(WARN, "The operator has not seen the latest edit. If this lasts, it is down.".into());
        }
        Some((found, _)) if found.kind != ConditionType::Ready => say(PLAIN, found.message.clone()),
        Some(_) => {}
    }
    if let Some(state) = status.operational_state.as_ref().filter(|state| state.state == "WARNING") {
        say(WARN, format!("Hub warns: {}", list(&state.reasons)));
    }
    if object.spec.observe_only {
        say(WARN, "observeOnly: the operator writes nothing to Hub.".into());
    }
    if object.spec.pause_rollouts {
        say(WARN, "Frozen: pauseRollouts is set.".into());
    }
    if !object.spec.blocked_versions.is_empty() {
        say(WARN, format!("Blocked: {}", list(&object.spec.blocked_versions)));
    }
    status.pending_changes.iter().for_each(|change| page.hang("  Not done: ", &safe(change)));
}

fn versions(page: &mut Page, object: &RolloutSequence, status: &SequenceStatus) {
    let rows = UpgradeType::ALL.map(|kind| {
        let minimum = object.spec.minimum(kind).map(|minimum| minimum.to_string());
        let versions = [minimum.as_deref(), status.target_versions.of(kind), status.last_qualified_versions.of(kind)];
        (part(&kind.to_string()).to_owned(), versions.map(|version| safe(version.unwrap_or("-"))))
    });
    if rows.iter().flat_map(|(_, versions)| versions).all(|version| version == "-") {
        return;
    }
    let header = (String::new(), ["minimum", "target", "qualified"].map(String::from));
    let width = |column: usize| rows.iter().chain([&header]).map(|(_, cells)| cells[column].len()).max().unwrap_or(0);
    let (first, second) = (width(0), width(1));
    for (style, (label, [minimum, target, qualified])) in [(DIM, &header), (PLAIN, &rows[0]), (PLAIN, &rows[1])] {
        page.hang(
            &format!("  {label:<15}"),
            &paint(style, format!("{minimum:<first$}  {target:<second$}  {qualified}")),
        );
    }
}

fn part(kind: &str) -> &str {
    match kind {
        "CONTROL_PLANE" => "Control plane",
        "NODE" => "Nodes",
        other => other,
    }
}

/// "Control plane 1.35.6-gke.1000".
pub fn title(rollout: &RolloutStatus) -> String {
    format!("{} {}", part(&rollout.kind), rollout.version)
}

pub fn is_mandatory(rollout: &RolloutStatus) -> bool {
    rollout.intent.as_ref().is_some_and(|intent| intent.ends_with("_ENFORCEMENT"))
}

fn ago(then: Option<Timestamp>, now: Timestamp) -> String {
    then.and_then(|then| span(then, now)).map(|span| format!(" {span} ago")).unwrap_or_default()
}

fn live(page: &mut Page, rollout: &RolloutStatus, now: Timestamp) {
    let lasting =
        |since: Option<Timestamp>| since.and_then(|since| span(since, now)).map(|span| format!(" for {span}"));
    let state = match rollout.state.as_str() {
        "PAUSED" => paint(WARN.bold(), format!("paused{}", lasting(rollout.paused_since).unwrap_or_default())),
        other => paint(BUSY, other.to_lowercase() + &lasting(rollout.create_time).unwrap_or_default()),
    };
    let traits = [
        (rollout.trigger.as_deref() == Some("GKE"), "started by GKE"),
        (is_mandatory(rollout), "mandatory"),
        (rollout.intent.as_deref() == Some("PARTIAL_PATCH"), "patch only"),
        (rollout.prioritized, "prioritized"),
    ];
    let traits = list(traits.iter().filter(|(has, _)| *has).map(|(_, name)| name));
    page.line(&format!("{}  {state}  {}", paint(BOLD, title(rollout)), paint(DIM, &rollout.id)));
    if !traits.is_empty() {
        page.hang("  ", &format!("({traits})"));
    }
    let label = |stage: &StageStatus| {
        clip(&format!("{} {}", stage.number, stage.name.as_deref().unwrap_or_default()), NAME_LIMIT)
    };
    let tally =
        |stage: &StageStatus| stage.clusters.map(|it| format!("{}/{}", it.succeeded, it.total)).unwrap_or_default();
    let widest =
        |cell: &dyn Fn(&StageStatus) -> String| rollout.stages.iter().map(|stage| cell(stage).chars().count()).max();
    let (label_width, tally_width) = (widest(&label).unwrap_or(0), widest(&tally).unwrap_or(0));
    for stage in &rollout.stages {
        let (mark, style, words) = stage_state(rollout, stage, now);
        let cells = format!("{:<label_width$}  {}  {:>tally_width$}", label(stage), bar(stage), tally(stage));
        let troubles = stage.clusters.map(|clusters| troubles(clusters, ", ")).unwrap_or_default();
        page.hang(&format!("  {} {cells}  ", paint(style, mark)), &(paint(style, words) + &troubles));
        problems(page, stage);
        if let Some(found) = &stage.gate {
            gate(page, found, stage.state != "PENDING", now);
        }
    }
    let gate = rollout.current_stage().and_then(|stage| stage.gate.as_ref());
    for hold in &rollout.holds {
        let style = if hold.reason == Reason::CheckFailed { BAD } else { WARN };
        // Why a gate is closed stands above.
        let brief = gate.and_then(|gate| hold.message.strip_suffix(&format!(": {}", gate.message)));
        page.hang(&format!("  {} ", paint(style.bold(), "Held:")), &safe(brief.unwrap_or(&hold.message)));
    }
}

fn stage_state(rollout: &RolloutStatus, stage: &StageStatus, now: Timestamp) -> (char, Style, String) {
    // A pause stops the soak's clock.
    let left = stage.soak_end_time.map(|end| span(rollout.paused_since.unwrap_or(now), end));
    let paused = rollout.state == "PAUSED" || stage.state == "PAUSED";
    match (stage.state.as_str(), left) {
        ("COMPLETED", _) => ('✓', GOOD, "done".into()),
        ("PENDING", _) => ('·', DIM, "not started".into()),
        _ if !rollout.waits_for.is_empty() => ('‖', WARN, "waits for another rollout".into()),
        (_, Some(Some(left))) if paused => ('‖', WARN, format!("paused, {left} of soak left")),
        (_, Some(None)) if paused => ('‖', WARN, "paused, soak over".into()),
        _ if paused => ('‖', WARN, "paused".into()),
        ("RUNNING", _) => ('▸', BUSY, "upgrading".into()),
        (_, Some(Some(left))) => ('▸', BUSY, format!("soaking, {left} left")),
        (_, Some(None)) => ('▸', BUSY, "soak over".into()),
        (other, None) => ('▸', BUSY, other.to_lowercase()),
    }
}

/// Any cluster that has failed gets a cell, and so does any that is still to do.
fn bar(stage: &StageStatus) -> String {
    let clusters = stage.clusters.unwrap_or_default();
    let total = i64::from(clusters.total);
    if total <= 0 {
        let over = !matches!(stage.state.as_str(), "PENDING" | "RUNNING") && stage.clusters.is_some();
        return paint(DIM, if over { "█" } else { "░" }.repeat(BAR as usize));
    }
    let cells = |clusters: i32, round_up: i64| ((i64::from(clusters) * BAR + round_up) / total).clamp(0, BAR);
    let failed = cells(clusters.failed, total - 1);
    let settled = cells(clusters.succeeded.saturating_add(clusters.skipped), 0).min(BAR - failed);
    let skipped = cells(clusters.skipped, total - 1).min(settled);
    let parts =
        [(GOOD, "█", settled - skipped), (WARN, "-", skipped), (BAD, "x", failed), (DIM, "░", BAR - settled - failed)];
    parts.map(|(style, cell, cells)| paint(style, cell.repeat(cells as usize))).concat()
}

fn troubles(clusters: ClusterCounts, before_each: &str) -> String {
    let counts = [(BAD, clusters.failed, "failed"), (WARN, clusters.skipped, "skipped")];
    let found = counts.into_iter().filter(|(_, number, _)| *number > 0);
    found.map(|(style, number, fate)| format!("{before_each}{}", paint(style, format!("{number} {fate}")))).collect()
}

fn problems(page: &mut Page, stage: &StageStatus) {
    // Those of a stage to come, or of a paused rollout, wait for the plain reason.
    let telling =
        stage.problems.iter().filter(|it| it.state == "FAILED" || stage.state == "RUNNING" && !it.reason.is_empty());
    let telling: Vec<_> = telling.collect();
    for problem in telling.iter().take(PROBLEMS_SHOWN) {
        let (style, fate) = if problem.state == "FAILED" { (BAD, "failed") } else { (WARN, "waits ") };
        let reason = if problem.reason.is_empty() { String::new() } else { format!(": {}", problem.reason) };
        page.hang(&format!("{DETAIL}{style}{fate}{style:#} "), &safe(format!("{}{reason}", problem.cluster)));
    }
    if telling.len() > PROBLEMS_SHOWN {
        page.hang(DETAIL, &paint(DIM, "… and more; -o yaml lists up to 10"));
    }
}

fn gate(page: &mut Page, gate: &GateStatus, begun: bool, now: Timestamp) {
    let (style, state) = match gate.state {
        GateState::Open => (GOOD, "gate open:"),
        GateState::Waiting => (DIM, "gate closed:"),
        GateState::AwaitingApproval | GateState::NextStageTaken => (WARN, "gate closed:"),
        GateState::CheckFailed | GateState::NoData => (BAD, "gate closed:"),
    };
    let unapproved = gate.needs_approval && gate.state != GateState::AwaitingApproval;
    let why = format!("{}{}", gate.message, if unapproved { "; not approved yet" } else { "" });
    page.hang(&format!("{DETAIL}{} ", paint(style, state)), &paint(if begun { PLAIN } else { DIM }, why));
    let mut item =
        |style, mark: char, text: String| page.hang(&format!("{DETAIL}  {} ", paint(style, mark)), &safe(text));
    if let Some(who) = &gate.approved_by {
        item(GOOD, '✓', format!("approved by {who}"));
    }
    for CheckStatus { name, state, value, limit, breaches, message } in &gate.checks {
        let (style, mark) = match state {
            CheckState::Passed => (GOOD, '✓'),
            CheckState::Breached => (BAD, '✗'),
            CheckState::NoData => (WARN, '?'),
            CheckState::Waiting => (DIM, '·'),
        };
        let value = value.as_deref().unwrap_or(if *state == CheckState::NoData { "no data" } else { "no reading yet" });
        let run =
            if *breaches > 0 { format!(", out of range {} in a row", count(breaches, "time")) } else { String::new() };
        let why = message.as_ref().filter(|why| !gate.message.contains(*why)).map(|why| format!(": {why}"));
        item(style, mark, format!("{name}: {value} (must be {limit}){run}{}", why.unwrap_or_default()));
    }
    if let Some(lapse) = gate.lapse_time.filter(|_| gate.state != GateState::Open) {
        let when = span(now, lapse).map_or("now".into(), |left| format!("in {left}"));
        item(DIM, '·', format!("lapses {when} ({}) if the operator is down", lapse.strftime("%b %-d %H:%M UTC")));
    }
}

fn ended(page: &mut Page, rollout: &RolloutStatus, now: Timestamp) {
    let when = ago(rollout.complete_time, now);
    let counts = rollout.stages.iter().filter_map(|stage| stage.clusters);
    let (mark, style, fate) = if rollout.state == "COMPLETED" {
        let sum = counts.fold(ClusterCounts::default(), |sum, stage| ClusterCounts {
            failed: sum.failed.saturating_add(stage.failed),
            skipped: sum.skipped.saturating_add(stage.skipped),
            ..sum
        });
        ('✓', GOOD, paint(GOOD, format!("completed{when}")) + &troubles(sum, ", "))
    } else {
        let upgraded: i64 = counts.map(|stage| i64::from(stage.succeeded)).sum();
        ('✗', WARN, paint(WARN, format!("cancelled{when}")) + &format!(", after {}", count(upgraded, "cluster")))
    };
    page.hang(
        &format!("{} ", paint(style, mark)),
        &format!("{}  {fate}  {}", safe(title(rollout)), paint(DIM, &rollout.id)),
    );
    rollout.stages.iter().filter(|stage| stage.state == "COMPLETED").for_each(|stage| problems(page, stage));
}
