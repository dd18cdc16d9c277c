//! Tags on Auto Scaling groups and instances, and the priority expander's configuration.

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::hcl::pair;
use crate::support::simulator::{Fault, Simulator, refusal};
use crate::{ON_DEMAND, OTHER_SPOT_TYPES, SPOT, applied, setup};

const TEMPLATE: &str = "k8s.io/cluster-autoscaler/node-template/";

fn template_tags(aws: &Simulator, group: &str) -> serde_json::Value {
    let tags = aws.world().group(group).scaling_tags.clone();
    let ours = tags.iter().filter_map(|(key, (value, _))| Some((key.strip_prefix(TEMPLATE)?, value.as_str())));
    // The tags for CPU, memory and pods are left out here, because shapes.rs tests them.
    ours.filter(|(key, _)| !["resources/cpu", "resources/memory", "resources/pods"].contains(key)).collect()
}

#[test]
fn template_tags_follow_the_half_and_leave_other_peoples_alone() {
    let (aws, project) = applied(pair().spot("disk_size = 100"));
    let expected = json!({"label/workload": "spot", "label/eks.amazonaws.com/capacityType": "SPOT", "taint/workload": "spot:NoSchedule", "resources/ephemeral-storage": "89Gi"});
    assert_eq!(template_tags(&aws, SPOT), expected);

    aws.world().group(SPOT).scaling_tags.insert(format!("{TEMPLATE}label/theirs"), ("1".into(), false));
    project.assert_no_changes();
    aws.world().group(SPOT).scaling_tags.remove(&format!("{TEMPLATE}taint/workload"));
    project.converge(pair().spot("disk_size = 100"));
    assert_eq!(template_tags(&aws, SPOT)["taint/workload"], "spot:NoSchedule");

    let edit =
        pair().spot(r#"disk_size = 100; labels = { cheap = "true" }; taint { key = "cheap"; effect = "NO_SCHEDULE" }"#);
    project.converge(&edit);
    let mut expected = json!({"label/cheap": "true", "label/theirs": "1", "label/eks.amazonaws.com/capacityType": "SPOT", "taint/cheap": ":NoSchedule", "resources/ephemeral-storage": "89Gi"});
    assert_eq!(template_tags(&aws, SPOT), expected);

    project.converge(edit.undrained().spot(OTHER_SPOT_TYPES));
    expected.as_object_mut().unwrap().remove("label/theirs");
    assert_eq!(template_tags(&aws, "apps-spot-2"), expected);
}

#[test]
fn tags_reach_instances_present_and_future_and_restart_none() {
    let (aws, project) = setup();
    let on_instances = |key: &str| {
        aws.world()
            .group(SPOT)
            .instances
            .iter()
            .map(|it| it.tags.get(key).cloned().unwrap_or_default())
            .collect::<Vec<_>>()
    };
    project.provider(r#"default_tags { tags = { org = "acme", team = "none" } }"#);
    project.converge(pair().with(r#"tags = { team = "a&b <c>", "k8s.io/cluster-autoscaler/enabled" = "true" }"#));
    assert_eq!(on_instances("team"), ["a&b <c>"; 2]);
    let nodes = aws.world().instance_ids();

    project.provider(r#"default_tags { tags = { org = "apex" } }"#).converge(pair());
    assert_eq!(aws.world().instance_ids(), nodes);
    aws.world().autoscale(SPOT, 3);
    assert_eq!((on_instances("org"), on_instances("team")), (vec!["apex".to_owned(); 3], vec![String::new(); 3]));
    assert_eq!(project.state()["on_demand"]["tags_all"], json!({"org": "apex"}));
    assert!(
        aws.world().group(SPOT).scaling_tags.contains_key("k8s.io/cluster-autoscaler/enabled"),
        "EKS's own tag stays"
    );
}

#[test]
fn ignored_tags_are_no_drift_and_outlive_a_swap() {
    let (aws, project) = applied(pair());
    let mut world = aws.world();
    world.group(SPOT).description["tags"]["cost:centre"] = json!("7");
    world.group(ON_DEMAND).description["tags"]["Scanner"] = json!("seen");
    drop(world);
    project.provider(r#"ignore_tags { keys = ["Scanner"]; key_prefixes = ["cost:"] }"#).assert_no_changes();
    project.converge(pair().undrained().spot(OTHER_SPOT_TYPES));
    assert_eq!(aws.world().group("apps-spot-2").description["tags"]["cost:centre"], "7");
}

#[test]
fn a_missing_permission_is_a_warning_and_never_a_standing_diff() {
    for action in [
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:CreateOrUpdateTags",
        "ec2:CreateTags",
        "ec2:DescribeInstances",
    ] {
        let (aws, project) = setup();
        aws.world().denied.insert(action.into());
        let edit = pair().with("tags = { team = \"shop\" }");
        assert_eq!(project.converge(&edit).count(&[action]), 1);

        aws.world().denied.clear();
        project.converge(edit.with("labels = { a = \"b\" }"));
        assert_eq!(template_tags(&aws, SPOT)["label/workload"], "spot", "{action}");
    }
}

#[test]
fn a_fault_of_auto_scaling_does_not_taint_the_pair_and_is_made_good_next_time() {
    let (aws, project) = setup();
    aws.world().inject(
        "autoscaling:CreateOrUpdateTags",
        100,
        Fault::Refuse(refusal(500, "InternalFailure", "Try again")),
    );
    project.provider("max_retries = 0").write(pair()).apply().succeeded().says(&["InternalFailure"]);
    aws.world().clear_faults();
    assert_eq!(project.plan().code, Some(2));
    project.converge(pair());
    assert_eq!(template_tags(&aws, SPOT)["label/workload"], "spot");
}

#[test]
fn priorities_prefer_spot_survive_swaps_and_spare_similar_names() {
    let others = ["apps-2", "my-apps", "apps-spot-1", "apps_"]
        .map(|name| pair().with(&format!("name = \"{name}\"")).named(&format!("p{name}")))
        .concat();
    let (aws, project) = applied(format!("{}{others}", pair()));
    let yaml = project.state()["autoscaler_priorities"].as_str().unwrap().to_owned();
    project.write(format!("{}{others}", pair().undrained().spot(OTHER_SPOT_TYPES))).apply().succeeded();
    assert_eq!(project.state()["autoscaler_priorities"], yaml);

    let levels: BTreeMap<u32, Vec<String>> = serde_saphyr::from_str(&yaml).unwrap();
    let matches = |patterns: &[String], name: &str| {
        patterns.iter().any(|pattern| regex_lite::Regex::new(pattern).unwrap().is_match(name))
    };
    for group in aws.world().groups.values() {
        let priority = levels
            .iter()
            .rev()
            .find(|(_, patterns)| matches(patterns, group.scaling_group().unwrap()))
            .map(|(priority, _)| *priority);
        let expected = if group.name() == "apps-spot-2" { 30 } else { 20 };
        assert_eq!(priority, Some(expected), "{}", group.name());
    }
}
