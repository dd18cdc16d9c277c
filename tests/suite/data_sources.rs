//! The data sources, and the small functions.

use serde_json::{Value as Json, json};

use crate::support::hcl::{pair, statements};
use crate::support::project::{CLIS, Project, Run};
use crate::{ON_DEMAND, SPOT, applied, setup, setup_with};

fn choose(project: &Project, arguments: &str) -> (Run, Json) {
    let hcl = format!(
        "data \"eksspot_instance_types\" \"it\" {{ {arguments} }}; output \"it\" {{ value = \
         data.eksspot_instance_types.it }}"
    );
    (project.write(statements(&hcl).join("\n")).apply(), project.output("it"))
}

#[test]
fn types_are_chosen_offline_and_spread_over_generations() {
    let (aws, mut project) = setup();
    project.drop_credentials();
    let names = |arguments| {
        let (run, found) = choose(&project, arguments);
        run.succeeded();
        found["names"].clone()
    };
    assert_eq!(
        names("like = \"m5.large\"; limit = 5"),
        json!(["m5.large", "m6a.large", "m7a.large", "m5a.large", "m6i.large"])
    );
    assert_eq!(
        names("like = \"m5.large\"; exclude = [\"m5*\", \"m6i\", \"m*d*.large\", \"m6in.large\"]"),
        json!(["m6a.large", "m7a.large", "m7i.large", "m7i-flex.large"])
    );
    assert_eq!(
        names("like = \"m5.large\"; architecture = \"arm64\"; limit = 3"),
        json!(["m6g.large", "m7g.large", "m8g.large"])
    );
    assert_eq!(names("vcpus = 4; memory_gib = 16; gpus = 1; limit = 2"), json!(["g5.xlarge", "g6.xlarge"]));

    let (run, found) = choose(&project, "like = \"t3.medium\"; exclude = [\"t2\", \"t3a\"]");
    run.succeeded().says(&["Few instance types match"]);
    assert_eq!(
        found["types"]["t3.medium"]["allocatable"],
        json!({"cpu_millicores": 1930, "memory_mib": 3246, "max_pods": 17})
    );
    choose(&project, "like = \"m5.large\"; subnet_ids = [\"subnet-0a\"]")
        .0
        .succeeded()
        .says(&["not checked against subnet_ids"]);
    project.set_env("AWS_ACCESS_KEY_ID", "simulated");
    project.set_env("AWS_SECRET_ACCESS_KEY", "simulated");
    project.provider("offline = true").plan().succeeded().says(&["not checked against subnet_ids"]);
    assert!(aws.world().calls.is_empty());
}

#[test]
fn chosen_types_go_straight_into_a_pair_under_strict() {
    let (aws, project) = setup();
    aws.world().not_offered.insert(("m6a.large".into(), "us-east-1b".into()));
    let source = r#"data "eksspot_instance_types" "it" { like = "m5.large"; subnet_ids = ["subnet-0a", "subnet-0b"]; include_prices = true }"#;
    project
        .provider("strict = true")
        .converge(pair().spot("instance_types = data.eksspot_instance_types.it.names").and(source))
        .quiet();
    let types = project.state()["spot"]["instance_types"].as_array().unwrap().clone();
    assert!(types.len() > 10 && !types.contains(&json!("m6a.large")));
}

#[test]
fn an_empty_result_names_the_constraint_and_bad_input_its_argument() {
    let (aws, project) = setup();
    for (arguments, phrase) in [
        ("vcpus = 3; memory_gib = 8", "No type has 3 vCPUs"),
        ("vcpus = 2; memory_gib = 5.5", "No type has 5632 MiB"),
        ("like = \"m5.large\"; gpus = 4", "No type has gpus = 4"),
        ("like = \"m5.large\"; exclude = [\"*\"]", "exclude = [\"*\"]"),
        ("like = \"m5.large\"; subnet_ids = [\"subnet-0a\", \"subnet-0e\"]", "No type is offered in us-east-1e"),
        ("like = \"m5.large\"; subnet_ids = [\"subnet-99\"]", "there is no subnet \"subnet-99\""),
        ("like = \"M5.Large\"", "Did you mean \"m5.large\"?"),
        ("vcpus = 2", "both vcpus and memory_gib"),
        ("like = \"m5.large\"; limit = 21", "from 1 to 20"),
        ("like = \"m5.large\"; architecture = \"amd64\"", "\"x86_64\" (amd64)"),
    ] {
        choose(&project, arguments).0.failed().says(&[phrase]);
    }
    aws.world().denied.insert("ec2:DescribeInstanceTypeOfferings".into());
    choose(&project, "like = \"m5.large\"; subnet_ids = [\"subnet-0a\"]")
        .0
        .failed()
        .says(&["Allow ec2:DescribeInstanceTypeOfferings"]);
}

#[test]
fn prices_and_the_score_are_reported_on_request_and_a_refusal_is_a_warning() {
    let (aws, project) = setup();
    let arguments = "like = \"m5.large\"; limit = 3; include_prices = true; placement_score_nodes = 10; subnet_ids = \
                     [\"subnet-0a\"]";
    let (run, found) = choose(&project, arguments);
    run.succeeded().quiet();
    assert!(found["types"]["m5.large"]["spot_prices"]["us-east-1c"].as_f64().unwrap() < 0.03, "the newest row wins");
    assert_eq!(found["types"]["m5.large"]["on_demand_price"], 0.096);
    assert_eq!(
        (&found["placement_score"], &found["types"]["m5.large"]["zones"]),
        (&json!(9), &json!(["us-east-1a", "us-east-1b", "us-east-1c"]))
    );

    aws.world().denied = ["ec2:DescribeSpotPriceHistory".into(), "ec2:GetSpotPlacementScores".into()].into();
    let (run, refused) = choose(&project, arguments);
    run.succeeded().says(&["ec2:DescribeSpotPriceHistory"]).says(&["ec2:GetSpotPlacementScores"]);
    assert_eq!((&refused["names"], &refused["placement_score"]), (&found["names"], &Json::Null));
}

#[test]
fn nodes_are_what_ec2_says_across_pages_and_without_the_terminated() {
    let edit = pair().spot("max_size = 20");
    let (aws, project) = applied(&edit);
    aws.world().hook_time = std::time::Duration::ZERO;
    aws.world().autoscale(SPOT, 15);
    aws.world().autoscale(SPOT, 12);
    aws.world().group(SPOT).instances[0].spot = false;
    let nodes = |group: &str| {
        let hcl = format!(
            "data \"eksspot_nodes\" \"it\" {{ cluster_name = \"shop\"; node_group_name = \"{group}\" }}; output \
             \"it\" {{ value = data.eksspot_nodes.it }}"
        );
        (project.write(edit.and(&hcl)).apply(), project.output("it"))
    };
    let spot = nodes(SPOT).1;
    assert_eq!((&spot["spot_count"], &spot["on_demand_count"]), (&json!(11), &json!(1)));
    let first = aws.world().group(ON_DEMAND).instances[0].clone();
    let expected = json!({"instance_id": first.id, "node_name": first.node_name(), "instance_type": "t3.medium", "zone": "us-east-1a", "state": "running", "lifecycle": "on-demand"});
    assert_eq!(nodes(ON_DEMAND).1["nodes"][0], expected);
    nodes("nope").0.failed().says(&["has no node group nope"]);
}

#[test]
fn the_small_functions_answer_and_refuse_in_both_clis() {
    for cli in CLIS {
        let (_aws, project) = setup_with(cli);
        let call = |call: &str| {
            (
                project.write(format!("output \"it\" {{\nvalue = provider::eksspot::{call}\n}}")).apply(),
                project.output("it"),
            )
        };
        assert_eq!(
            call("allocatable(\"t2.medium\", \"AL2_x86_64\")").1,
            json!({"cpu_millicores": 1930, "memory_mib": 3246, "max_pods": 17})
        );
        assert_eq!(call("allocatable(\"m5.4xlarge\", null)").1["max_pods"], 110);
        assert_eq!(
            call("parse_taint(\"sku=gpu:NoSchedule\")").1,
            json!({"key": "sku", "value": "gpu", "effect": "NO_SCHEDULE"})
        );
        assert_eq!(
            call("parse_taint(\"a.io/b:NO_EXECUTE\")").1,
            json!({"key": "a.io/b", "value": "", "effect": "NO_EXECUTE"})
        );
        call("parse_taint(\"sku=gpu\")").0.failed().says(&["does not end in a colon"]);
        call("allocatable(\"m5.lrage\", null)").0.failed().says(&["Did you mean \"m5.large\""]);
        call("allocatable(\"m7g.large\", \"AL2_x86_64\")").0.failed().says(&["does not boot"]);
    }
}
