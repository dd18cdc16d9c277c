//! What Terraform's users expect of any resource: `ignore_changes`, `dynamic` blocks, small diffs and secrets.

use serde_json::{Value as Json, json};

use crate::support::hcl::{PairHcl, pair};
use crate::support::project::{CLIS, Project};
use crate::support::simulator::{Simulator, World};
use crate::{ON_DEMAND, OTHER_SPOT_TYPES, SPOT, applied, setup, setup_with};

fn ignoring(pair: &PairHcl, changes: &str) -> PairHcl {
    pair.clone().with(&format!("lifecycle {{ ignore_changes = {changes} }}"))
}

fn change_outside(aws: &Simulator, group: &str, edit: impl FnOnce(&mut Json)) {
    edit(&mut aws.world().group(group).description);
}

#[test]
fn an_ignored_change_gives_an_empty_plan_and_outlives_other_edits() {
    type Edit = fn(&mut Json);
    let cases: [(&str, Edit); 7] = [
        ("[spot.max_size]", |it| it["scalingConfig"]["maxSize"] = 20.into()),
        ("[spot.min_size]", |it| it["scalingConfig"] = json!({"minSize": 4, "desiredSize": 4, "maxSize": 6})),
        ("[tags]", |it| it["tags"]["scanner"] = "seen".into()),
        ("[spot.tags]", |it| it["tags"]["scanner"] = "seen".into()),
        ("[tags[\"team\"]]", |it| it["tags"]["team"] = "other".into()),
        ("[version]", |it| (it["version"], it["releaseVersion"]) = (json!("1.35"), json!("1.35.0-20270101"))),
        ("[spot.max_unavailable]", |it| it["updateConfig"]["maxUnavailable"] = 2.into()),
    ];
    let base = pair().with("version = \"1.33\"; tags = { team = \"shop\" }");
    for (cli, (ignored, edit)) in CLIS.into_iter().cycle().zip(cases) {
        for ignored in [ignored, "all"] {
            let (aws, project) = setup_with(cli);
            project.write(ignoring(&base, ignored)).apply().succeeded();
            aws.world().add_cluster("shop", "1.35");
            change_outside(&aws, SPOT, edit);
            let outside = [ON_DEMAND, SPOT].map(|group| aws.world().group(group).description.clone());
            project.assert_no_changes();
            project.apply().succeeded().quiet();

            project.converge(ignoring(&base, ignored).with("labels = { a = \"b\" }")).quiet();
            for (group, before) in [ON_DEMAND, SPOT].into_iter().zip(outside) {
                let now = aws.world().group(group).description.clone();
                for member in ["scalingConfig", "tags", "version", "updateConfig"] {
                    assert_eq!(now[member], before[member], "{ignored} under {cli}: {member} of {group}");
                }
            }
        }
    }
}

#[test]
fn an_outside_resize_is_kept_through_a_swap() {
    let base = ignoring(&pair().undrained(), "[spot.max_size]");
    let (aws, project) = applied(&base);
    change_outside(&aws, SPOT, |it| it["scalingConfig"]["maxSize"] = 20.into());
    aws.world().autoscale(SPOT, 20);
    project.converge(base.spot(OTHER_SPOT_TYPES));
    assert_eq!(aws.world().group("apps-spot-2").size(), 20);
}

#[test]
fn ignored_labels_taints_repair_and_template_versions_stay() {
    let base = pair().with("labels = { team = \"shop\" }").spot("launch_template { name = \"workers\" }");
    for ignored in ["[labels, spot.taint, spot.node_repair, spot.launch_template[0].version]", "all"] {
        let (aws, project) = applied(ignoring(&base, ignored));
        change_outside(&aws, SPOT, |it| {
            it["labels"] = json!({"workload": "spot", "extra": "1"});
            it["taints"] = json!([]);
            it["nodeRepairConfig"] = json!({"enabled": true});
            it["launchTemplate"]["version"] = "2".into();
        });
        project.assert_no_changes();
    }
}

#[test]
fn drift_shows_in_its_argument_and_goes_when_it_is_undone() {
    let base =
        pair().with("version = \"1.33\"").spot(r#"taint { key = "workload"; value = "spot"; effect = "NoSchedule" }"#);
    let (aws, project) = applied(&base);
    let written = project.state();
    let live = aws.world().group(SPOT).description.clone();
    change_outside(&aws, SPOT, |it| {
        (it["scalingConfig"]["maxSize"], it["taints"], it["tags"]["stray"]) = (json!(9), json!([]), json!("1"))
    });
    aws.world().autoscale(SPOT, 5);
    project.refresh().succeeded();
    let spot = &project.state()["spot"];
    assert_eq!((&spot["max_size"], &spot["taint"], &spot["tags"]), (&json!(9), &json!([]), &json!({"stray": "1"})));
    assert_eq!(spot["desired_size"], 2, "the live size is no drift");

    change_outside(&aws, SPOT, |it| *it = live);
    project.refresh().succeeded();
    assert_eq!(project.state(), written);
}

#[test]
fn writing_one_halfs_drift_on_the_pair_brings_the_other_half_along() {
    let (aws, project) = applied(pair().with("version = \"1.33\""));
    aws.world().add_cluster("shop", "1.34");
    change_outside(&aws, SPOT, |it| (it["version"], it["tags"]["stray"]) = (json!("1.34"), json!("1")));
    project.converge(pair().with("version = \"1.34\"; tags = { stray = \"1\" }")).says(&["on-demand half rolls"]);
    let on_demand = aws.world().group(ON_DEMAND).description.clone();
    assert_eq!((&on_demand["version"], &on_demand["tags"]["stray"]), (&json!("1.34"), &json!("1")));
}

#[test]
fn an_edit_of_default_tags_is_applied_although_tags_are_ignored() {
    let (aws, project) = setup();
    project.provider("default_tags { tags = { old = \"1\" } }").converge(ignoring(&pair(), "[tags]"));
    project.provider("default_tags { tags = { new = \"1\" } }").converge(ignoring(&pair(), "[tags]"));
    let tags = aws.world().group(SPOT).description["tags"].clone();
    assert_eq!((&tags["old"], &tags["new"]), (&Json::Null, &json!("1")));
}

#[test]
fn a_small_block_may_come_from_a_dynamic_that_turns_out_empty() {
    let dynamic = |name: &str, content: &str| {
        format!("dynamic \"{name}\" {{ for_each = terraform_data.later.output; content {{ {content} }} }}")
    };
    let of_half = [
        dynamic("node_repair", "enabled = true"),
        dynamic("launch_template", "name = \"workers\""),
        dynamic("remote_access", "ec2_ssh_key = \"ops\""),
        dynamic("taint", "key = \"a\"; effect = \"NoSchedule\""),
    ];
    let of_pair = [dynamic("drain", "enabled = false"), dynamic("timeouts", "create = \"5m\"")];
    let edit = pair().on_demand(&of_half.join("; ")).with(&of_pair.join("; "));
    for cli in CLIS {
        let (aws, project) = setup_with(cli);
        for stamp in 1..=2 {
            project.converge(
                edit.and(&format!(
                    "resource \"terraform_data\" \"later\" {{ triggers_replace = {stamp}; input = [] }}"
                )),
            );
            assert_eq!(aws.world().names(), [ON_DEMAND, SPOT]);
        }
    }
}

fn changed_lines(project: &Project, pair: &PairHcl) -> Vec<String> {
    let text = project.write(pair).run(&["plan", "-no-color"]).succeeded().text;
    let diff = text.lines().skip_while(|line| !line.contains("will be updated in-place"));
    diff.filter(|line| ["+ ", "- ", "~ "].iter().any(|mark| line.trim_start().starts_with(mark)))
        .map(str::to_owned)
        .collect()
}

#[test]
fn a_plan_shows_what_changes_and_little_else() {
    for cli in CLIS {
        let (_aws, project) = setup_with(cli);
        project.write(pair().undrained()).apply().succeeded();
        for (edit, most) in [
            (pair().spot(r#"labels = { workload = "spot", team = "shop" }"#), 8),
            (pair().spot(r#"instance_types = ["m5.large", "m5a.large", "m7i.large"]"#), 14),
            (pair().spot(r#"instance_types = ["m5.large", "m5a.large", "m6i.large", "m7i.large"]"#), 14),
            (pair().on_demand(r#"instance_types = ["t3.large"]"#), 14),
        ] {
            let lines = changed_lines(&project, &edit.undrained());
            assert!((4..=most).contains(&lines.len()), "{cli}:\n{}", lines.join("\n"));
        }
    }
}

/// The CLI does not check this: it takes our word at apply, and the next refresh would show the difference.
#[test]
fn what_a_plan_gives_as_known_is_what_aws_then_has() {
    let (aws, project) = setup();
    aws.world().add_template("custom", [json!({"imageId": "ami-1"})]);
    for edit in [
        pair(),
        pair().with("tags = { a = \"1\" }; max_pods = 50").spot("node_repair {}; max_unavailable_percentage = 50"),
        pair().spot(r#"instance_types = ["c5.xlarge", "c6i.xlarge", "c4.xlarge"]; disk_size = 50"#),
        pair().with("ami_type = \"BOTTLEROCKET_x86_64\"").on_demand("launch_template { name = \"workers\" }"),
        pair().on_demand("launch_template { name = \"workers\"; version = 2 }"),
        pair().on_demand("launch_template { name = \"custom\" }"),
        pair().with("ami_type = \"WINDOWS_CORE_2022_x86_64\""),
    ] {
        project.write(edit.undrained()).apply().succeeded();
        let as_planned = project.state();
        project.refresh().succeeded();
        assert_eq!(project.state(), as_planned);
    }
}

#[test]
fn a_sensitive_role_is_named_and_not_printed() {
    let (_aws, project) = applied(pair());
    let role = "variable \"role\" { default = \"arn:aws:iam::111122223333:role/hush\"; sensitive = true }";
    let plan = project.write(pair().with("node_role_arn = var.role").and(role)).run(&["plan", "-no-color"]).succeeded();
    assert!(plan.text.contains("Changed: node_role_arn.") && !plan.text.contains("hush"), "{}", plan.text);
}

#[test]
fn a_plan_does_not_promise_that_budgets_hold_while_that_is_unknown() {
    let (_aws, project) = applied(pair());
    let later = "resource \"terraform_data\" \"later\" { input = true }";
    let swap = pair().with("drain { enabled = terraform_data.later.output }").spot(OTHER_SPOT_TYPES);
    let roll = pair().spot("force_update_version = terraform_data.later.output; release_version = \"1.33.9-20270101\"");
    for (edit, does) in [(swap, "swaps"), (roll, "rolls")] {
        let plan = project.write(edit.and(later)).plan().succeeded().says(&[does, "not known until apply"]);
        assert_eq!(plan.count(&["budgets hold"]) + plan.count(&["within their"]), 0);
    }
}

#[test]
fn instance_types_are_chosen_while_the_provider_block_is_unknown() {
    let (aws, project) = setup();
    let source = r#"resource "terraform_data" "later" { input = "us-east-1" }
        data "eksspot_instance_types" "it" { like = "m5.large"; subnet_ids = ["subnet-0a"] }"#;
    project.provider("region = terraform_data.later.output").write(pair().and(source));
    project.plan().succeeded().says(&["not checked against subnet_ids", "unknown until apply"]);
    assert!(aws.world().calls.is_empty());
}

#[test]
fn an_apply_leaves_alone_what_changed_outside_after_its_plan() {
    let base = ignoring(&pair(), "[tags, spot.max_size]");
    let (aws, project) = applied(&base);
    project.write(base.with("labels = { a = \"b\" }")).plan().succeeded();
    change_outside(&aws, SPOT, |it| (it["scalingConfig"]["maxSize"], it["tags"]["late"]) = (json!(20), json!("1")));
    project.apply_saved().succeeded();
    let spot = aws.world().group(SPOT).description.clone();
    assert_eq!(
        json!([spot["scalingConfig"]["maxSize"], spot["tags"]["late"], spot["labels"]["a"]]),
        json!([20, "1", "b"])
    );
    project.assert_no_changes();
}

#[test]
fn ignored_changes_outlive_a_failed_apply() {
    let base = ignoring(&pair().undrained(), "[tags, on_demand.max_size]");
    let (aws, project) = applied(&base);
    change_outside(&aws, SPOT, |it| it["tags"]["early"] = "1".into());
    aws.world()
        .failing_creations
        .push((String::new(), World::issue("NodeCreationFailure", "Instances failed to join")));
    let edit = base.spot(OTHER_SPOT_TYPES);
    project.provider("default_tags { tags = { new = \"1\" } }").write(&edit).apply().failed();

    change_outside(&aws, ON_DEMAND, |it| (it["scalingConfig"]["maxSize"], it["tags"]["late"]) = (json!(9), json!("1")));
    aws.world().autoscale(ON_DEMAND, 9);
    project.converge(&edit);
    let [on_demand, spot] = [ON_DEMAND, "apps-spot-3"].map(|group| aws.world().group(group).description.clone());
    assert_eq!(on_demand["scalingConfig"]["desiredSize"], 9);
    assert_eq!(
        json!([on_demand["tags"]["late"], on_demand["tags"]["new"], spot["tags"]["early"]]),
        json!(["1", "1", "1"])
    );
}

#[test]
fn ignored_drift_beside_unknown_values_gives_a_plan_that_holds() {
    let later = |stamp: u32| format!("resource \"terraform_data\" \"later\" {{ input = {stamp} }}");
    let base = ignoring(&pair(), "[spot.tags]")
        .on_demand("tags = { revision = terraform_data.later.output }")
        .spot("max_size = terraform_data.later.output");
    let (aws, project) = applied(base.and(&later(6)));
    change_outside(&aws, SPOT, |it| it["tags"]["stray"] = "1".into());
    project.converge(base.and(&later(7)));
    assert_eq!(aws.world().group(SPOT).description["tags"]["stray"], "1");
}

#[test]
fn a_cluster_name_or_template_version_may_be_unknown_at_plan() {
    let later = |input: &str| format!("resource \"terraform_data\" \"later\" {{ input = \"{input}\" }}");
    let tagged = pair()
        .with("cluster_name = terraform_data.later.output; tags = { \"kubernetes.io/cluster/shop\" = \"owned\" }");
    applied(tagged.and(&later("shop")));

    let templated = pair().spot("launch_template { name = \"workers\"; version = terraform_data.later.output }");
    let (aws, project) = applied(templated.clone().with("version = \"1.33\"").and(&later("1")));
    aws.world().add_cluster("shop", "1.34");
    project.converge(templated.with("version = \"1.34\"").and(&later("2")));
    assert_eq!(project.state()["spot"]["effective_launch_template_version"], "2");
}
