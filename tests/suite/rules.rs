//! Each rule's own examples are its tests, through the real CLI, with the messages as a snapshot.

use base64::prelude::{BASE64_STANDARD, Engine};
use eksspot::rules::{Kind, RULES};
use expect_test::expect_file;
use serde_json::json;

use crate::support::hcl::pair;
use crate::support::repository;
use crate::{applied, setup};

#[test]
fn each_bad_example_draws_its_finding_and_each_good_one_draws_none() {
    let (aws, new) = setup();
    // `version_behind` and `release_behind` need a pair that exists, and a cluster or an image that has moved on.
    let (upgraded, existing) = applied(pair());
    upgraded.world().add_cluster("shop", "1.34");

    let (patched, aged) = applied(pair());
    patched.world().release_days.push("20270601");
    {
        let mut world = aws.world();
        world.add_subnet("subnet-0d", json!({"availableIpAddressCount": 1}));
        world.add_subnet("subnet-0p", json!({}));
        world.public_subnets.insert("subnet-0p".into());
        world.add_template("database-clients", [json!({"securityGroupIdSet": ["sg-0da7aba5e"]})]);
        world.add_template("bare-script", [json!({"userData": BASE64_STANDARD.encode("#!/bin/bash\necho hello\n")})]);
        world.add_template(
            "small-disk",
            [json!({"blockDeviceMappingSet": [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": 10}}]})],
        );
    }

    for rule in RULES {
        let project = match rule.code {
            "version_behind" => &existing,
            "release_behind" => &aged,
            _ => &new,
        };
        let bad = project.write(pair().with(rule.bad)).plan();
        let mut findings: Vec<String> = bad
            .diagnostics
            .iter()
            .filter(|it| it.summary.starts_with(&format!("[{}]", rule.code)))
            .map(ToString::to_string)
            .collect();
        findings.dedup();
        assert!(!findings.is_empty(), "{} did not fire:\n{}", rule.code, bad.digest());
        expect_file![repository(&format!("tests/snapshots/{}.txt", rule.code))].assert_eq(&findings.concat());

        let good = project.write(pair().with(rule.good)).plan().succeeded();
        // The sound spot half has no GPU, template or single zone, so nothing else may fire either.
        assert_eq!(good.codes(), [""; 0], "the good example of {}:\n{}", rule.code, good.digest());
    }
    assert_eq!(aws.world().writes(), [""; 0]);
}

#[test]
fn the_headline_checks_need_neither_credentials_nor_aws() {
    for cli in crate::support::project::CLIS {
        let (aws, mut project) = crate::setup_with(cli);
        project.drop_credentials();
        let run = project
            .write(pair().spot(r#"instance_types = ["c6g.medium", "t4g.medium", "c7g.medium"]"#).spot_without("taint"))
            .validate()
            .failed();
        let line =
            |code: &str| &run.diagnostics.iter().find(|it| it.summary.contains(code) && it.is_error).unwrap().line;
        assert!(line("mixed_instance_sizes").starts_with("instance_types = [\"c6g.medium\""));
        assert_eq!(line("spot_taint_missing"), "spot {");
        assert!(aws.world().calls.is_empty());
    }
}

#[test]
fn the_rules_argument_changes_levels() {
    let (_aws, project) = setup();
    let untainted = pair().spot_without("taint");
    project.write(untainted.clone().with(r#"rules = { spot_taint_missing = "off" }"#)).validate().succeeded().quiet();
    project
        .write(untainted.clone().with(r#"rules = { spot_taint_missing = "warn" }"#))
        .validate()
        .succeeded()
        .says(&["[spot_taint_missing]"]);
    project
        .write(pair().on_demand("min_size = 1").with(r#"rules = { on_demand_too_small = "error" }"#))
        .validate()
        .failed()
        .says(&["[on_demand_too_small]"]);
    project
        .write(pair().with(r#"rules = { spot_taints_missing = "off" }"#))
        .validate()
        .failed()
        .says(&["Did you mean \"spot_taint_missing\"?"]);
    project.write(pair().with("rules = { few_zones = false }")).validate().failed().says(&["Unknown rule level"]);

    let waiting = untainted.with("rules = var.rules").and("variable \"rules\" { type = map(string); default = {} }");
    project.write(waiting).validate().succeeded().quiet();
    project.plan().failed().says(&["[spot_taint_missing]"]);
}

#[test]
fn a_value_that_cannot_be_sent_is_refused_even_with_its_rule_off() {
    let (_aws, project) = setup();
    project
        .write(pair().spot("max_size = 6.5").with(r#"rules = { invalid_size = "off" }"#))
        .plan()
        .failed()
        .says(&["6.5 is not a whole number"]);
}

#[test]
fn one_fault_is_reported_once() {
    let (_aws, project) = setup();
    for (edit, code) in [
        (pair().with(r#"labels = { "bad key" = "x" }"#), "invalid_label"),
        (pair().with(r#"node_role_arn = "nodes""#), "invalid_role_arn"),
        (pair().spot(r#"instance_types = ["m4.large", "m5.xlarge", "c5n.xlarge"]"#), "mixed_instance_sizes"),
        (pair().spot(r#"taint { key = "workload"; value = "spot"; effect = "NoSchedul" }"#), "invalid_taint"),
        (pair().spot("min_size = 7"), "invalid_size"),
    ] {
        let run = project.write(edit).plan().failed();
        assert_eq!((run.diagnostics.len(), run.codes()), (1, vec![code]), "{}", run.digest());
    }
}

#[test]
fn every_way_to_pair_a_taint_with_a_label_is_accepted() {
    let (_aws, project) = setup();
    for spot in [
        r#"labels = { spot = "true" }; taint { key = "spot"; effect = "NoExecute" }"#,
        r#"labels = {}; taint { key = "eks.amazonaws.com/capacityType"; value = "SPOT"; effect = "NoSchedule" }"#,
        r#"taint { key = "extra"; effect = "NO_SCHEDULE" }; taint { key = "workload"; value = "spot"; effect = "NO_SCHEDULE" }"#,
    ] {
        project.write(pair().spot(spot)).validate().succeeded().quiet();
    }
    for (edit, code) in [
        (
            pair().spot(r#"taint { key = "workload"; value = "spot"; effect = "PREFER_NO_SCHEDULE" }"#),
            "spot_taint_missing",
        ),
        (pair().on_demand(r#"taint { key = "workload"; value = "spot"; effect = "NoExecute" }"#), "spot_taint_missing"),
        (pair().spot(r#"labels = { workload = "batch" }"#), "spot_label_missing"),
        (
            pair()
                .with(r#"labels = { tier = "x" }"#)
                .spot(r#"taint { key = "tier"; value = "x"; effect = "NoSchedule" }"#),
            "spot_label_missing",
        ),
    ] {
        project.write(edit).validate().failed().says(&[code]);
    }
}

/// Apart from the policy errors, a group that AWS accepts and runs draws no error.
#[test]
fn published_spot_groups_draw_no_false_alarm() {
    let (_aws, project) = setup();
    let published: Vec<serde_json::Value> =
        serde_json::from_slice(&std::fs::read(repository("tests/fixtures/published_groups.json")).unwrap()).unwrap();
    assert!(published.len() >= 15);
    for group in published {
        let edit = pair().with(&format!("spot {{\n{}\n}}", group["spot"].as_str().unwrap()));
        let run = project.write(edit).plan();
        let errors: Vec<_> = run
            .diagnostics
            .iter()
            .filter(|it| it.is_error)
            .map(|it| it.summary[1..].split(']').next().unwrap())
            .collect();
        assert!(
            errors.iter().all(|code| eksspot::rules::find(code).unwrap().kind == Kind::Policy),
            "{}:\n{}",
            group["source"],
            run.digest()
        );
        assert_eq!(
            errors.contains(&"mixed_instance_sizes"),
            group["mixed_sizes"] == true,
            "{}:\n{}",
            group["source"],
            run.digest()
        );
    }
}

#[test]
fn a_start_up_taint_keeps_no_pod_off_spot_and_a_windows_group_runs_no_coredns() {
    let (_aws, project) = setup();
    let starting = r#"taint { key = "node.cilium.io/agent-not-ready"; value = "true"; effect = "NO_EXECUTE" }"#;
    assert_eq!(project.write(pair().spot(starting)).plan().failed().codes(), ["spot_taint_missing"]);
    let windows = pair().on_demand(r#"ami_type = "WINDOWS_CORE_2022_x86_64""#);
    project.write(windows).plan().says(&["[no_untainted_nodes]"]);
}

#[test]
fn the_disk_of_a_custom_image_may_be_large_enough_for_any_iops() {
    let (_aws, project) = setup();
    let node = r#"node { image_id = "ami-0123456789abcdef0"; disk_iops = 16000 }"#;
    project.write(pair().spot(node)).validate().succeeded().quiet();
    project.write(pair().spot(node).spot("disk_size = 20")).validate().failed().says(&["from 3000 to 10000"]);
}
