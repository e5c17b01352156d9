//! Seeded random specs and replies.

use fastrand::Rng;
use rollseq::hub::{self, Mutation};

use crate::case::*;

fn random_spec(rng: &mut Rng) -> Value {
    let pick = |rng: &mut Rng, options: Value| rng.choice(options.as_array().unwrap()).unwrap().clone();
    let selector = |rng: &mut Rng| {
        pick(
            rng,
            json!([null, {"labelSelector": " resource.labels.a == 'x y'\n"}, {"labelSelector": "has(resource.labels.b)"}]),
        )
    };
    let stages = (0..rng.usize(0..5)).map(|_| {
        let fleets = pick(rng, json!([["a1"], ["projects/b1", "a1"], ["c1", "c1", "777"]]));
        merged(
            json!({"fleetProjects": fleets, "soakDuration": format!("{}m", rng.u32(..9999))}),
            json!({"clusterSelector": selector(rng)}),
        )
    });
    let rest = json!({"fleetProjects": ["a1", "b1", "c1", "777"], "soakDuration": "0s"});
    json!({
        "stages": stages.chain([rest]).collect::<Vec<_>>(),
        "displayName": pick(rng, json!([null, "", " Ünï ", "a\"b"])),
        "labels": pick(rng, json!([null, {"a": ""}, {"a": "1", "b": "2"}])),
        "ignoredClustersSelector": selector(rng),
        "autoUpgradeConfig": pick(rng, json!([null, {}, {"rolloutCreationScope": {"upgradeTypes": []}},
            {"rolloutCreationScope": {"upgradeTypes": ["NODE_PATCH", "NODE_MINOR", "NODE_PATCH"]}}])),
    })
}

/// What was sent, as Hub might give it back.
fn respelled(config: &hub::Config, numbers: bool, rng: &mut Rng) -> Value {
    let mut config = config.clone();
    for stage in &mut config.stages {
        rng.shuffle(&mut stage.fleet_projects);
    }
    let mut text = json!(config).to_string().replace(" == ", "==").replace("0s\"", "0.000s\"");
    for (id, number) in [("a1", "101"), ("b1", "102"), ("c1", "103")].into_iter().filter(|_| numbers) {
        text = text.replace(&format!("projects/{id}"), &format!("projects/{number}"));
    }
    serde_json::from_str(&text).unwrap()
}

#[test]
fn any_change_of_spec_costs_at_most_one_write_however_it_reads_back() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let (mut case, numbers) = (Case::new(), rng.bool());
        case.no_sequence();
        for _ in 0..4 {
            case.spec(json!({"labels": null, "autoUpgradeConfig": null})).spec(random_spec(&mut rng));
            if case.plan() != READY {
                let (config, mask) = match case.write().mutation.clone() {
                    Mutation::Create(config) => (config, vec![]),
                    Mutation::Update { config, mask, .. } => (config, mask),
                    other => panic!("seed {seed}: {other:?}"),
                };
                let stored = case.succeeds().sequence.get_or_insert_with(sequence).as_object_mut().unwrap();
                stored.retain(|key, _| !mask.iter().any(|field| field.replace('_', "") == key.to_lowercase()));
                stored.extend(respelled(&config, numbers, &mut rng).as_object().unwrap().clone());
            }
            assert_eq!(case.plan(), READY, "seed {seed}: {:#?}", case.object);
        }
    }
}

/// Drops parts, adds unknown ones, and makes others strange or huge.
fn damage(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, _| key == "uid" || key == "name" || rng.u8(..12) > 0);
            fields.values_mut().for_each(|field| damage(field, rng));
            fields.insert("newField".into(), json!("60s"));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| damage(item, rng)),
        Value::String(text) if rng.u8(..10) == 0 && !text.contains('/') => {
            *text = ["NEW_VALUE".into(), String::new(), "\x1b]é".repeat(30_000)][rng.usize(..3)].clone()
        }
        Value::Number(_) if rng.u8(..10) == 0 => *value = json!([i32::MIN, -1, 0, i32::MAX][rng.usize(..4)]),
        _ => {}
    }
}

#[test]
fn damaged_replies_cause_no_panic_no_force_and_no_huge_status() {
    let mut planned = 0;
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut case = raised();
        case.listing([
            control_plane("r1", V34).mandatory(),
            node("r2", V34).at(1, "SOAKING"),
            node("r3", V34).completed(),
        ]);
        case.hub(json!({"targetControlPlaneVersion": V34, "displayName": "Theirs", "etag": "e"}))
            .spec(json!({"displayName": "Theirs"}));
        damage(case.sequence.as_mut().unwrap(), &mut rng);
        case.rollouts.iter_mut().for_each(|rollout| damage(&mut rollout.0, &mut rng));
        if serde_json::from_value::<hub::Sequence>(case.sequence.clone().unwrap()).is_err() {
            continue;
        }
        planned += 1;
        if case.plan() == UPGRADE {
            assert!(!case.fails(stage_1_is_taken()).plan().starts_with("force"), "seed {seed}");
        }
        let status = json!(case.status()).to_string();
        assert!(status.len() < 32 * 1024 && !status.contains("\\u001b"), "seed {seed}: {} bytes", status.len());
    }
    assert!(planned > 150, "only {planned} replies could be parsed");
}
