//! A pair's whole life through both CLIs. These tests look only at what a user sees, so that
//! `make testacc` can run them on a real account. There, no simulator is used, harsh or not.

use std::env;

use serde_json::json;

use crate::support::control_plane::ControlPlane;
use crate::support::hcl::{ADDRESS, PairHcl, pair};
use crate::support::project::Project;
use crate::support::simulator::Simulator;
use crate::{OTHER_SPOT_TYPES, plugin};

const NODES: &str = r#"
data "eksspot_nodes" "spot" { cluster_name = eksspot_node_group_pair.main.cluster_name; node_group_name = eksspot_node_group_pair.main.spot.node_group_name }
output "spot_nodes" { value = data.eksspot_nodes.spot.spot_count }"#;

/// Destroys on the way out, so that a failed test leaves no nodes to pay for.
struct Site {
    project: Project,
    pair: PairHcl,
    _control_plane: Option<ControlPlane>,
}

impl Site {
    fn new(cli: &'static str, is_harsh: bool) -> Site {
        if env::var_os("EKSSPOT_ACCEPTANCE").is_none() {
            let aws = Simulator::start();
            if is_harsh {
                aws.world().make_harsh();
            }
            let project = Project::mirrored(cli, plugin(), &aws.url);
            return Site { project, pair: pair(), _control_plane: Some(ControlPlane::start(&aws)) };
        }
        let setting = |name: &str| env::var(name).unwrap_or_else(|_| panic!("make testacc needs {name}"));
        let mut project = Project::mirrored(cli, plugin(), "");
        project.env.retain(|name, _| !name.starts_with("AWS_"));
        project.env.extend(env::vars().filter(|(name, _)| name.starts_with("AWS_") || name == "HOME"));
        let subnets: Vec<String> = setting("EKSSPOT_TEST_SUBNETS").split(',').map(str::to_owned).collect();
        let place = format!(
            "cluster_name = {:?}; node_role_arn = {:?}; subnet_ids = {subnets:?}",
            setting("EKSSPOT_TEST_CLUSTER"),
            setting("EKSSPOT_TEST_ROLE")
        );
        Site { project, pair: pair().with(&place), _control_plane: None }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.project.destroy();
    }
}

fn whole_life(cli: &'static str, is_harsh: bool) {
    let site = Site::new(cli, is_harsh);
    let project = &site.project;
    let pair = site.pair.clone().with("name = \"eksspot-test\"; drain { load_balancer_delay = \"1s\" }");
    project.write(&pair).run(&["init"]).succeeded();

    project.converge(pair.and(NODES));
    let state = project.state();
    assert_eq!(state["on_demand"]["node_group_name"], "eksspot-test-on-demand-1");
    assert_eq!(state["spot"]["status"], "ACTIVE");
    assert_eq!(state["spot"]["effective_ami_type"], "AL2023_x86_64_STANDARD");
    assert_eq!(state["spot"]["node_selector"], json!({"workload": "spot"}));
    assert_eq!(
        state["spot"]["tolerations"],
        json!([{"key": "workload", "operator": "Equal", "value": "spot", "effect": "NoSchedule"}])
    );
    assert_eq!(state["on_demand"]["node_selector"], json!({"eks.amazonaws.com/capacityType": "ON_DEMAND"}));
    assert_eq!((&state["unfinished"], project.output("spot_nodes")), (&json!([]), json!(2)));

    let pair = pair
        .with("labels = { team = \"shop\" }; tags = { owner = \"platform\" }")
        .spot("max_size = 8; max_unavailable = 2; node_repair {}");
    project.converge(&pair);
    let updated = project.state();
    assert_eq!(updated["spot"]["arn"], state["spot"]["arn"]);
    assert_eq!(updated["spot"]["effective_labels"], json!({"team": "shop", "workload": "spot"}));
    assert_eq!(
        (&updated["spot"]["effective_max_size"], &updated["spot"]["effective_node_repair"]),
        (&json!(8), &json!("on"))
    );

    let pair = pair.spot(OTHER_SPOT_TYPES);
    project.converge(&pair);
    project.refresh().succeeded();
    let swapped = project.state();
    assert_eq!(swapped["spot"]["node_group_name"], "eksspot-test-spot-2");
    assert_eq!(swapped["on_demand"]["arn"], state["on_demand"]["arn"]);

    project.run(&["state", "rm", ADDRESS]).succeeded();
    project.run(&["import", ADDRESS, swapped["id"].as_str().unwrap()]).succeeded();
    project.converge(&pair);
    assert_eq!(project.state(), swapped);

    project.destroy().succeeded();
    assert!(project.state().is_null());
    project.run(&["import", "-no-color", ADDRESS, swapped["id"].as_str().unwrap()]).failed();
}

#[test]
fn with_terraform() {
    whole_life("terraform", false);
}

#[test]
fn with_terraform_in_a_harsh_simulator() {
    whole_life("terraform", true);
}

#[test]
fn with_opentofu_in_a_harsh_simulator() {
    whole_life("tofu", true);
}
