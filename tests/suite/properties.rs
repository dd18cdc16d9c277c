//! Seeded properties of the rules and of type selection.

use std::collections::BTreeSet;

use eksspot::domain::catalog;
use eksspot::domain::facts::{Cluster, Facts, Subnet};
use eksspot::domain::finding::{Edit, Finding, Literal};
use eksspot::domain::fleet::Fleet;
use eksspot::domain::template::{Feature, Template, TemplateKey, TemplateRef};
use eksspot::domain::user_data_form::UserDataForm;
use eksspot::provider::Pair;
use eksspot::rules::{self, Context, RULES, Stage};
use eksspot::select::{MAX_TYPES, Selection, Wanted};
use fastrand::Rng;
use serde_json::{Value as Json, json};
use tf_provider::value::Value;

use crate::support::hcl::ROLE;

const ODD_TEXT: [&str; 12] =
    ["", " ", "é\u{0}\u{202e}", "${x}", "a/b/c", "/", "-", "aws:", "1.", "1.99999999999", "arn:::::", "\"\\\n"];

fn text(rng: &mut Rng, usual: &[&str]) -> Json {
    match rng.u8(..12) {
        0 => json!(rng.choice(ODD_TEXT)),
        1 => json!("é".repeat(rng.usize(..300))),
        2 => Json::Null,
        _ => json!(rng.choice(usual)),
    }
}

fn number(rng: &mut Rng) -> Json {
    if rng.u8(..6) > 0 {
        json!(rng.u8(..6))
    } else {
        rng.choice([json!(-1), json!(1.5), json!(1e300), json!("0.1"), json!(i64::MAX), json!(101)]).unwrap()
    }
}

fn sometimes(rng: &mut Rng, make: impl FnOnce(&mut Rng) -> Json) -> Json {
    if rng.u8(..3) == 0 { make(rng) } else { Json::Null }
}

fn several(rng: &mut Rng, mut make: impl FnMut(&mut Rng) -> Json) -> Json {
    let count = if rng.u8(..50) == 0 { 55 } else { rng.usize(..5) };
    (0..count).map(|_| make(rng)).collect()
}

const KEYS: [&str; 6] = [
    "workload",
    "spot",
    "lifecycle",
    "node-role.kubernetes.io/x",
    "CriticalAddonsOnly",
    "eks.amazonaws.com/capacityType",
];
const VALUES: [&str; 4] = ["spot", "true", "on-demand", "SPOT"];
const TYPES: [&str; 12] = [
    "m5.large",
    "m5a.large",
    "m4.large",
    "m5.xlarge",
    "m6g.large",
    "c5.xlarge",
    "c5n.xlarge",
    "g5.xlarge",
    "t2.nano",
    "mac2.metal",
    "m5.lage",
    "t3.large",
];

const TEXTS: [&str; 6] =
    ["", "echo hello", "kubelet: {flags: 1}", "[settings.kubernetes]", "settings = 1", "<powershell>"];

fn node(rng: &mut Rng) -> Json {
    json!([{
        "disk_type": sometimes(rng, |rng| text(rng, &["gp2", "io2", "st1"])),
        "disk_iops": sometimes(rng, number),
        "disk_throughput": sometimes(rng, number),
        "metadata_hop_limit": sometimes(rng, number),
        "security_group_ids": sometimes(rng, |rng| json!([text(rng, &["sg-1"])])),
        "setup_script": sometimes(rng, |rng| text(rng, &TEXTS)),
        "settings": sometimes(rng, |rng| text(rng, &TEXTS)),
        "image_id": sometimes(rng, |rng| text(rng, &["ami-1"])),
        "cpu_credits": sometimes(rng, |rng| text(rng, &["standard"])),
        "capacity_reservation_id": sometimes(rng, |rng| text(rng, &["cr-1"])),
    }])
}

fn shared(rng: &mut Rng) -> Json {
    let entries = |rng: &mut Rng| -> Json {
        let keys = several(rng, |rng| text(rng, &KEYS));
        keys.as_array()
            .unwrap()
            .iter()
            .enumerate()
            .map(|(index, key)| (key.as_str().map_or(index.to_string(), str::to_owned), text(rng, &VALUES)))
            .collect()
    };
    json!({
        "node_role_arn": text(rng, &[ROLE]),
        "subnet_ids": sometimes(rng, |rng| several(rng, |rng| text(rng, &["subnet-a", "subnet-a2", "subnet-b", "subnet-far", "subnet-gone"]))),
        "ami_type": sometimes(rng, |rng| text(rng, &["AL2_x86_64", "AL2023_ARM_64_STANDARD", "CUSTOM", "AL2030_x86_64", "BOTTLEROCKET_x86_64"])),
        "version": sometimes(rng, |rng| text(rng, &["1.3", "1.28", "1.32", "1.33", "1.34"])),
        "release_version": sometimes(rng, |rng| text(rng, &["1.32.1-20250101", "1.34.0-20260101", "1.20.0-5d9ac849", "latest"])),
        "node": if rng.u8(..5) == 0 { node(rng) } else { Json::Null },
        "max_pods": sometimes(rng, number),
        "labels": entries(rng),
        "tags": if rng.u8(..20) == 0 { (0..44).map(|key| (key.to_string(), "v")).collect() } else { sometimes(rng, entries) },
    })
}

fn merged(mut base: Json, more: Json) -> Json {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn random_pair(rng: &mut Rng) -> Json {
    let half = |rng: &mut Rng| {
        let own = json!({
            "instance_types": several(rng, |rng| text(rng, &TYPES)),
            "target_group_arns": sometimes(rng, |rng| json!([text(rng, &["arn:aws:elasticloadbalancing:r:1:targetgroup/a/1"])])),
            "min_size": number(rng),
            "max_size": number(rng),
            "desired_size": sometimes(rng, number),
            "disk_size": sometimes(rng, number),
            "max_unavailable": sometimes(rng, number),
            "max_unavailable_percentage": sometimes(rng, number),
            "update_strategy": sometimes(rng, |rng| text(rng, &["MINIMAL"])),
            "taint": several(rng, |rng| json!({"key": text(rng, &KEYS), "value": text(rng, &VALUES), "effect": text(rng, &["NO_SCHEDULE", "NoExecute", "PreferNoSchedule"])})),
            "launch_template": sometimes(rng, |rng| json!([{"id": sometimes(rng, |_| json!("lt-1")), "name": text(rng, &["t"]), "version": text(rng, &["1", "$Latest"])}])),
            "remote_access": sometimes(rng, |rng| json!([{"ec2_ssh_key": text(rng, &["k"]), "source_security_group_ids": sometimes(rng, |rng| json!([text(rng, &["sg-1"])]))}])),
            "warm_pool": sometimes(rng, |rng| json!([{"min_size": number(rng), "max_group_prepared_capacity": number(rng), "pool_state": text(rng, &["Hibernated"])}])),
            "node_repair": sometimes(rng, |rng| json!([{"max_parallel_nodes_repaired_count": number(rng), "max_parallel_nodes_repaired_percentage": sometimes(rng, number)}])),
        });
        merged(shared(rng), own)
    };
    let mut pair = merged(
        shared(rng),
        json!({"cluster_name": text(rng, &["shop"]), "name": text(rng, &["apps"]), "on_demand": half(rng), "spot": half(rng)}),
    );
    if rng.u8(..4) == 0 {
        pair[rng.choice(["on_demand", "spot"]).unwrap()] = Json::Null;
    }
    pair
}

fn random_facts(rng: &mut Rng) -> Facts {
    let free_addresses = Some(rng.u32(..40));
    let is_ipv6_only = rng.u8(..8) == 0;
    let subnet = |vpc: &str, zone: &str| {
        Some(Subnet { free_addresses, is_ipv6_only, vpc: vpc.into(), zone: zone.into(), ..Subnet::default() })
    };
    let subnets = [
        ("subnet-a", subnet("main", "a")),
        ("subnet-a2", subnet("main", "a")),
        ("subnet-b", subnet("main", "b")),
        ("subnet-far", subnet("far", "b")),
        ("subnet-gone", None),
    ];
    let template = |rng: &mut Rng| Template {
        instance_type: rng.bool().then(|| "m6g.large".into()),
        has_image: rng.bool(),
        user_data: UserDataForm::of(rng.choice(TEXTS).unwrap().as_bytes()),
        security_groups: rng.choice([None, Some("sg-1".to_owned())]).into_iter().flatten().collect(),
        features: rng
            .choose_multiple([Feature::CpuCredits, Feature::KeptVolumes, Feature::PublicAddress], 1)
            .into_iter()
            .collect(),
        ..Template::default()
    };
    let keys = [TemplateKey::Id("lt-1".into()), TemplateKey::Name("t".into())];
    let named = keys
        .into_iter()
        .flat_map(|key| ["1", "$Latest"].map(|version| TemplateRef { key: key.clone(), version: version.into() }));
    Facts {
        other_groups: Some(Vec::new()),
        cluster: Some(Cluster {
            version: Some("1.33".into()),
            vpc: Some("main".into()),
            security_group: Some("sg-0".into()),
            ..Cluster::default()
        }),
        public_subnets: subnets.iter().map(|(id, _)| (id.to_string(), Some(rng.bool()))).collect(),
        security_groups: [("sg-0".to_owned(), None)].into(),
        releases: Default::default(),
        subnets: subnets.map(|(id, subnet)| (id.to_owned(), subnet)).into(),
        instance_types: TYPES.map(|name| (name.to_owned(), catalog::find(name).cloned())).into(),
        offerings: TYPES
            .map(|name| {
                (name.to_owned(), Some(["a", "b"].into_iter().filter(|_| rng.u8(..4) > 0).map(str::to_owned).collect()))
            })
            .into(),
        templates: named.map(|named| (named, Some(template(rng)))).collect(),
    }
}

/// Decodes a pair from MessagePack, as the CLI sends it. `unknown` points at a part of `pair` that is left until apply.
fn decode(pair: &Json, unknown: Option<&Json>) -> Pair {
    fn pack(json: &Json, unknown: Option<&Json>) -> rmpv::Value {
        match json {
            _ if unknown.is_some_and(|unknown| std::ptr::eq(json, unknown)) => rmpv::Value::Ext(0, vec![0]),
            Json::Array(elements) => {
                rmpv::Value::Array(elements.iter().map(|element| pack(element, unknown)).collect())
            }
            Json::Object(members) => rmpv::Value::Map(
                members.iter().map(|(name, value)| (name.as_str().into(), pack(value, unknown))).collect(),
            ),
            scalar => rmpv::ext::to_value(scalar).unwrap(),
        }
    }
    rmp_serde::from_slice(&rmp_serde::to_vec(&pack(pair, unknown)).unwrap()).unwrap()
}

/// Every value inside `json`, at any depth.
fn parts(json: &Json) -> Vec<&Json> {
    let children: Vec<&Json> = json
        .as_array()
        .into_iter()
        .flatten()
        .chain(json.as_object().into_iter().flat_map(|members| members.values()))
        .collect();
    children.into_iter().flat_map(|child| parts(child).into_iter().chain([child])).collect()
}

fn findings(pair: &Pair, facts: &Facts) -> Vec<Finding> {
    let configs = pair.lower(&Value::Null);
    rules::judge(&Fleet::of_pair(&configs, Ok(None), facts), &Context { facts, stage: Stage::Plan }).findings
}

fn codes(pair: &Pair, facts: &Facts) -> BTreeSet<&'static str> {
    findings(pair, facts).into_iter().map(|finding| finding.code).collect()
}

#[test]
fn no_input_panics_and_making_a_value_unknown_never_adds_a_finding() {
    let mut fired = BTreeSet::new();
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let pair = random_pair(rng);
        let facts = if seed % 2 == 0 { random_facts(rng) } else { Facts::default() };
        let known = codes(&decode(&pair, None), &facts);
        for unknown in rng.choose_multiple(parts(&pair), 12) {
            let added = &codes(&decode(&pair, Some(unknown)), &facts) - &known;
            assert!(added.is_empty(), "seed {seed}: making {unknown} unknown adds {added:?} to\n{pair:#}");
        }
        fired.extend(known);
    }
    let silent: Vec<_> = RULES.iter().map(|rule| rule.code).filter(|code| !fired.contains(code)).collect();
    assert_eq!(
        silent,
        ["version_behind", "release_behind"],
        "the generator should reach every rule that needs no existing pair"
    );
}

#[test]
fn the_types_chosen_like_any_type_draw_no_finding() {
    let mut selections = 0;
    for like in catalog::all() {
        let Ok(selection) = Selection::of(&Wanted::like(like)) else { continue };
        let names: Vec<&str> = selection.types().iter().take(MAX_TYPES).map(|it| it.name.as_str()).collect();
        let half = |labels: Json, taint: Json| json!({"instance_types": names, "min_size": 2, "max_size": 3, "labels": labels, "taint": taint});
        let pair = json!({
            "cluster_name": "shop", "name": "apps", "node_role_arn": ROLE, "subnet_ids": ["subnet-a", "subnet-b"],
            "on_demand": half(Json::Null, json!([])),
            "spot": half(json!({"spot": "true"}), json!([{"key": "spot", "effect": "NoSchedule"}])),
        });
        let mut drawn = codes(&decode(&pair, None), &Facts::default());
        drawn.retain(|code| *code != "few_spot_types" || names.len() >= 3);
        assert_eq!(drawn, BTreeSet::new(), "like {}", like.name);
        assert!(
            selection.types().iter().all(|it| it.max_pods() >= like.max_pods())
                && (!like.spot || names[0] == like.name)
        );
        selections += 1;
    }
    assert!(selections > 1300);
}

#[test]
fn no_suggested_list_of_types_draws_a_finding() {
    let usual: Vec<&str> =
        catalog::names().filter(|name| name.ends_with(".large") || name.ends_with(".xlarge")).collect();
    let all: Vec<&str> = catalog::names().collect();
    let mut suggested_by = BTreeSet::new();
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let count = rng.usize(1..5);
        let types = rng.choose_multiple(if seed % 3 == 0 { all.iter() } else { usual.iter() }, count);
        let half = rng.choice(["on_demand", "spot", "spot"]).unwrap();
        let with_types = |types: Json| {
            let block = json!({
                "instance_types": types, "min_size": 2, "max_size": 3,
                "labels": {"own": "true"}, "taint": [{"key": "own", "effect": "NoSchedule"}],
            });
            let pair = json!({"cluster_name": "shop", "name": "apps", "node_role_arn": ROLE, "subnet_ids": ["subnet-a", "subnet-b"], half: block});
            findings(&decode(&pair, None), &Facts::default())
        };
        for finding in with_types(json!(types)) {
            if let [Edit::Set("instance_types", Literal::List(better))] = &finding.fix.edits[..] {
                let left: Vec<_> = with_types(json!(better)).iter().map(|it| it.code).collect();
                assert_eq!(left, [""; 0], "{} suggests {better:?} for {types:?} on {half}", finding.code);
                suggested_by.insert(finding.code);
            }
        }
    }
    for code in ["few_spot_types", "max_pods_limited", "mixed_architectures", "mixed_instance_sizes", "uneven_memory"] {
        assert!(suggested_by.contains(code), "{code} suggested nothing");
    }
}
