//! Thousands of sequences, and thousands of clusters.

use std::{collections::BTreeSet, thread::sleep, time::Duration};

use jiff::Timestamp;

use crate::{
    commands,
    crowd::{Crowd, spec, team, wall_time},
    support::*,
    table::{Table, median, millis},
};

const RESYNC: Duration = Duration::from_secs(20);

pub fn convergence(table: &mut Table) {
    let mut per_sequence = Vec::new();
    for (count, limit) in [(1000, 48.0), (10_000, 190.0)] {
        let mut crowd = Crowd::new(count, &[]);
        let took = crowd.converge(count);
        per_sequence.push(took.div_f64(count as f64));
        let (first, this) = (per_sequence[0], per_sequence[per_sequence.len() - 1]);
        let goal = (count > 1000).then_some(("no more for each, within a fifth", this <= first.mul_f64(1.2)));
        table.row(
            &format!("From nothing to {count} sequences `Ready`"),
            format!("{:.0} s; {} each", took.as_secs_f64(), millis(this)),
            goal,
        );
        let created = crowd.peak_memory();
        crowd.restart();
        table.at_most(&format!("Peak memory, {count} sequences"), created.max(crowd.peak_memory()), limit, "MiB");
    }
}

pub fn large(table: &mut Table) {
    let mut crowd = Crowd::new(1000, &["--resync=20s", "--poll=2s"]);
    crowd.converge(1000);
    at_rest(table, &crowd);
    one_huge_sequence(table, &mut crowd);
    ahead_of_the_crowd(table, &mut crowd);
}

/// The operator's requests during the next `period`.
fn requests_during(crowd: &Crowd, period: Duration, project: &str) -> Vec<Value> {
    let (start, last) = (Timestamp::now(), crowd.hub.inspect("journal?project=acme-rollouts")["lastId"].take());
    sleep(period + Duration::from_secs(1));
    let filter = if project.is_empty() { String::new() } else { format!("&project={project}") };
    let mut requests = items(&crowd.hub.inspect(&format!("journal?since={last}{filter}"))["requests"]);
    requests.retain(|request| request["verb"] != "token" && wall_time(request) < start + period);
    requests
}

fn at_rest(table: &mut Table, crowd: &Crowd) {
    let versions = || {
        let listed =
            crowd.kubectl(&["get", "rseq,events", "-o=custom-columns=:.metadata.name,:.metadata.resourceVersion"]).ok();
        listed.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<BTreeSet<_>>()
    };
    let before = versions();
    sleep(RESYNC / 4);
    let requests = requests_during(crowd, RESYNC * 2, "");
    let changed = versions().difference(&before).inspect(|object| eprintln!("written at rest: {object}")).count();
    let writes = requests.iter().filter(|request| request["method"] != "GET").count() + changed;
    let reads = requests.len() as f64 / 2000.0;
    let mut tenths = [0; 20];
    for request in &requests {
        tenths[(wall_time(request).duration_since(wall_time(&requests[0])).as_secs_f64() / 2.0) as usize] += 1;
    }
    let busiest = f64::from(*tenths.iter().max().unwrap()) / (requests.len() as f64 / 2.0);
    table.row(
        "At rest, for each sequence and resync",
        format!("{reads:.2} reads, {writes} writes; {:.0}% of the reads in the busiest tenth", busiest * 100.0),
        Some(("2 reads, no write, spread", reads < 2.005 && writes == 0 && busiest < 0.2)),
    );
}

fn one_huge_sequence(table: &mut Table, crowd: &mut Crowd) {
    let clusters = json!([{"name": "canary", "count": 300, "labels": {"canary": "true"}}, {"name": "production-europe-west", "count": 5700}]);
    crowd.hub.control("projects", json!({"id": "huge", "clusters": clusters}));
    crowd.create("huge", spec("huge"));
    crowd.wait_ready("huge");
    crowd.hub.control("history", json!({"project": "huge", "count": 60}));
    let trouble = json!({"kind": "wait", "reason": "The cluster is outside its maintenance window."});
    crowd.hub.control("clusters", json!({"project": "huge", "trouble": trouble}));
    crowd.patch_spec("huge", json!({"minControlPlaneVersion": "1.35"}));
    let status = crowd.wait_status("huge", "its clusters are counted", |status| {
        status["rollouts"][0]["stages"][1]["clusters"]["total"] == 5700
    });

    let requests = requests_during(crowd, Duration::from_secs(30), "huge");
    let polls = requests.iter().filter(|request| request["verb"] == "getRollout").count();
    let bytes: f64 = requests.iter().map(|request| request["replyBytes"].as_f64().unwrap()).sum();
    let size = "6,000 clusters and 61 rollouts";
    table.at_most(&format!("Read for each poll, {size}"), bytes / polls as f64 / 1048576.0, 3.0, "MiB");
    table.at_most(&format!("Status, {size}"), status.to_string().len() as f64 / 1024.0, 32.0, "KiB");
    table.at_most("Peak memory, that sequence and 1,000 others", crowd.peak_memory(), 64.0, "MiB");
    commands::status_and_plan(table, crowd, "huge", spec("huge"), size);
}

/// After a restart all 1,000 are due at once, and with a slow Hub they queue for half a minute.
fn ahead_of_the_crowd(table: &mut Table, crowd: &mut Crowd) {
    crowd.hub.control("faults", json!({"verb": "listRollouts", "delay": "500ms"}));
    crowd.restart();
    let edit = |name: &str| crowd.patch_spec(name, json!({"displayName": "Edited"}));
    let upgrade = |name: &str| {
        let upgrade = json!({"type": "NODE", "version": "1.34.9-gke.2100"});
        crowd.create(
            &format!("action/{name}"),
            json!({"sequence": name, "expiresAt": in_an_hour(), "upgrade": upgrade}),
        );
    };
    let edits = median((991..=995).map(team).map(|name| crowd.time_to(&name, "update", || edit(&name))));
    let actions = median((996..=1000).map(team).map(|name| crowd.time_to(&name, "upgrade", || upgrade(&name))));
    table.row(
        "An edit and an action reach Hub while 1,000 others queue, with reads of 500 ms",
        format!("{} and {}", millis(edits), millis(actions)),
        Some(("after one read", edits.max(actions) < Duration::from_secs(1))),
    );
}
