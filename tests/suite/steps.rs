//! `change` on its own: from groups and a configuration to steps.

use std::sync::Arc;

use eksspot::change::{self, Desired, Disruption, GroupSpec, Inputs, Step};
use eksspot::domain::group::{Group, Status};
use eksspot::domain::half::{Half, Halves};
use eksspot::domain::observed::Observed;
use eksspot::domain::ownership::{OWNER_TAG, PAIR_TAG, UNFINISHED_TAG};
use eksspot::provider::Pair;
use serde_json::{Value as Json, json};
use tf_provider::value::Value;

use crate::recovery::{base, edited};

fn desired(pair: Json, observed: &Observed) -> Desired {
    let configs = serde_json::from_value::<Pair>(pair).unwrap().lower(&Value::Null);
    let previous = serde_json::from_value::<Pair>(base()).unwrap().lower(&Value::Null);
    Halves::from_fn(|half| {
        let inputs = Inputs {
            live: observed.current(half),
            facts: Arc::default(),
            previous: previous[half].as_ref(),
            updates: Some(0),
            ignored_tags: Ok(Default::default()),
        };
        configs[half].as_ref().map(|config| GroupSpec::resolve(config, inputs).unwrap())
    })
}

fn group_for(spec: &GroupSpec, generation: u32) -> Group {
    let mut group = Group {
        name: format!("apps-{}-{generation}", spec.half),
        half: Some(spec.half),
        status: Status::Active,
        launch: change::launch_for(spec, None),
        settings: spec.settings.clone(),
        size: 3,
        tags: spec.tags.clone(),
        ..Group::default()
    };
    (group.launch.version, group.launch.release) = (Some("1.33".into()), Some("1.33.1-20260101".into()));
    group.tags.extend([(OWNER_TAG.into(), "us".into()), (PAIR_TAG.into(), "apps".into())]);
    group
}

fn running(pair: Json) -> Observed {
    let mut observed = Observed { owner: "us".into(), name: "apps".into(), ..Observed::default() };
    observed.groups = desired(pair, &observed).values().flatten().map(|spec| group_for(spec, 1)).collect();
    observed.name_current_groups();
    observed
}

/// The steps in the order that they run, each as its kind and its group.
fn steps(observed: &Observed, pair: Json) -> Vec<String> {
    let change = change::change(observed, &desired(pair, observed));
    let describe = |step: &Step| {
        let text = format!("{step:?}");
        format!("{} {}", text.split(' ').next().unwrap(), text.split('"').nth(1).unwrap())
    };
    change::stages(&change).into_iter().flatten().flat_map(|(_, steps)| steps.iter().map(describe)).collect()
}

#[test]
fn each_edit_has_its_disruption() {
    use Disruption::{Evict, Remove, Roll, Shrink, Swap};
    let observed = running(base());
    for (argument, value, expected) in [
        ("labels", json!({"a": "b"}), None),
        ("max_pods", json!(110), None),
        ("max_size", json!(3), None),
        ("max_size", json!(2), Some(Shrink)),
        ("desired_size", json!(1), Some(Shrink)),
        ("taint", json!([{"key": "a", "effect": "NoSchedule"}]), None),
        ("taint", json!([{"key": "a", "effect": "NoExecute"}]), Some(Evict)),
        ("version", json!("1.33"), None),
        ("version", json!("1.34"), Some(Roll)),
        ("release_version", json!("1.33.2-20260202"), Some(Roll)),
        ("instance_types", json!(["m6i.large", "m5a.large", "m5.large"]), None),
        ("instance_types", json!(["m6i.large", "m5a.large"]), Some(Swap)),
        ("disk_size", json!(20), None),
        ("disk_size", json!(21), Some(Swap)),
        ("remote_access", json!([{}]), None),
        ("launch_template", json!([{"name": "workers", "version": "1"}]), Some(Swap)),
    ] {
        let pair = edited(|pair| pair["spot"][argument] = value.clone());
        let change = change::change(&observed, &desired(pair, &observed));
        assert_eq!(Vec::from_iter(change.spot.disruptions), Vec::from_iter(expected), "{argument} = {value}");
        assert_eq!(change.on_demand.steps, []);
    }
    let change = change::change(&observed, &desired(edited(|pair| pair["spot"] = Json::Null), &observed));
    assert_eq!((Vec::from_iter(change.spot.disruptions), change.spot.keeper), (vec![Remove], None));
}

#[test]
fn a_swap_marks_makes_drains_deletes_and_finishes() {
    assert_eq!(
        steps(&running(base()), edited(|pair| pair["spot"]["disk_size"] = 50.into())),
        [
            "Mark apps-spot-1",
            "Create apps-spot-2",
            "TagScalingGroup apps-spot-2",
            "Drain apps-spot-1",
            "Delete apps-spot-1",
            "Finish apps-spot-2"
        ]
    );
}

#[test]
fn a_half_is_removed_only_after_the_other_is_ready() {
    let without_spot = edited(|pair| (pair["spot"], pair["on_demand"]["max_size"]) = (Json::Null, json!(9)));
    assert_eq!(
        steps(&running(base()), without_spot.clone()),
        ["Configure apps-on-demand-1", "Mark apps-spot-1", "Drain apps-spot-1", "Delete apps-spot-1"]
    );
    assert_eq!(
        steps(&running(edited(|pair| pair["on_demand"] = Json::Null)), without_spot),
        [
            "Mark apps-spot-1",
            "Create apps-on-demand-1",
            "TagScalingGroup apps-on-demand-1",
            "Finish apps-on-demand-1",
            "Drain apps-spot-1",
            "Delete apps-spot-1"
        ]
    );
}

#[test]
fn an_unfinished_swap_is_finished_or_reverted_by_the_configuration() {
    let larger = edited(|pair| pair["spot"]["disk_size"] = 50.into());
    let mut observed = running(base());
    observed.groups.push(group_for(desired(larger.clone(), &observed).spot.as_ref().unwrap(), 2));
    for group in observed.groups.iter_mut().filter(|group| group.half == Some(Half::Spot)) {
        group.tags.insert(UNFINISHED_TAG.into(), "update".into());
    }
    assert_eq!(steps(&observed, larger), ["Drain apps-spot-1", "Delete apps-spot-1", "Finish apps-spot-2"]);
    assert_eq!(steps(&observed, base()), ["Drain apps-spot-2", "Delete apps-spot-2", "Finish apps-spot-1"]);
}

#[test]
fn a_successor_keeps_the_release_only_on_the_same_image() {
    let observed = running(base());
    let release_after = |argument: &str, value: Json| {
        let desired = desired(edited(|pair| pair["spot"][argument] = value), &observed);
        change::launch_for(desired.spot.as_ref().unwrap(), observed.current(Half::Spot)).release
    };
    assert_eq!(release_after("disk_size", json!(50)).as_deref(), Some("1.33.1-20260101"));
    assert_eq!(release_after("instance_types", json!(["m7g.large"])), None);
    assert_eq!(release_after("version", json!("1.34")), None);
}
