//! The migration guide and the example module, with the real hashicorp/aws.

use std::fs;

use serde_json::{Value as Json, json};

use crate::support::hcl::{PairHcl, ROLE, pair};
use crate::support::process::{Daemon, start_moto};
use crate::support::project::{CLIS, Project};
use crate::support::repository;
use crate::support::simulator::{CLUSTER_GROUP, Simulator};

/// The simulator has no IAM, so moto answers for that.
fn with_iam(cli: &'static str) -> (Simulator, Project, Daemon) {
    let aws = Simulator::start();
    let mut project = Project::mirrored(cli, crate::plugin(), &aws.url);
    let (moto, url) = start_moto(&project.home(""));
    project.set_env("AWS_ENDPOINT_URL_IAM", &url);
    project.mirror_hashicorp("aws");
    (aws, project, moto)
}

/// The guide's safety check.
#[track_caller]
fn assert_nothing_to_destroy(project: &Project) {
    let plan = project.run(&["plan", "-no-color"]).succeeded().text;
    assert!(plan.contains(" 0 to destroy") && !plan.contains("swap") && !plan.contains("half rolls"), "{plan}");
}

#[test]
#[ignore = "needs hashicorp/aws, which is 1.3 GB: run `make test-migration`"]
fn the_complete_example_is_valid() {
    let project = Project::mirrored("terraform", crate::plugin(), &Simulator::start().url);
    ["aws", "kubernetes"].into_iter().for_each(|name| project.mirror_hashicorp(name));
    project.copy(&repository("examples/complete")).run(&["init"]).succeeded();
    project.validate().succeeded().quiet();
}

#[test]
#[ignore = "needs hashicorp/aws, which is 1.3 GB: run `make test-migration`"]
fn two_aws_node_groups_become_a_pair_and_no_node_restarts() {
    let aws = Simulator::start();
    let project = Project::mirrored("terraform", crate::plugin(), &aws.url);
    project.mirror_hashicorp("aws");
    project.copy(&repository("examples/migration/two-groups/before")).run(&["init"]).succeeded();
    project.apply().succeeded();
    aws.world().autoscale("workers", 5);
    aws.world().calls.clear();
    let nodes = aws.world().instance_ids();

    project.copy(&repository("examples/migration/two-groups/after")).run(&["init"]).succeeded();
    project.apply().succeeded();
    project.assert_no_changes();
    assert_eq!(project.run(&["state", "list"]).text.trim(), "eksspot_node_group_pair.main");
    assert_eq!((aws.world().instance_ids(), nodes.len()), (nodes, 7));
    assert!(aws.world().writes().iter().all(|write| write.contains("Tag")), "{:?}", aws.world().writes());
}

#[test]
#[ignore = "needs hashicorp/aws, which is 1.3 GB: run `make test-migration`"]
fn one_group_of_the_module_moves_with_its_role_and_later_gets_a_node_block() {
    for cli in CLIS {
        let (aws, project, _moto) = with_iam(cli);
        aws.world().api_callers.push("sg-0nodes".into());
        let take = |stage: &str| {
            project.copy(&repository("examples/migration/module").join(stage));
            let main = fs::read_to_string(project.path("main.tf")).unwrap().replace("version = \"~> 21.0\"", "");
            let stand_in = repository("tests/fixtures/eks_module");
            project.file("main.tf", main.replace("terraform-aws-modules/eks/aws", stand_in.to_str().unwrap()));
            project.run(&["init"]).succeeded();
        };
        take("before");
        project.apply().succeeded();
        let [system, workers] = aws.world().names().try_into().unwrap();
        aws.world().autoscale(&workers, 5);
        aws.world().calls.clear();
        let nodes = aws.world().instance_ids();
        let before = aws.world().group(&workers).description.clone();

        take("after");
        let template = json!({"id": before["launchTemplate"]["id"], "version": "1"});
        project.file("workers.auto.tfvars.json", json!({"workers_template": template}).to_string());
        assert_nothing_to_destroy(&project);
        assert_eq!(project.apply().succeeded().codes(), ["spot_taint_missing"]);
        project.assert_no_changes();
        assert_eq!(aws.world().instance_ids(), nodes);
        assert!(aws.world().writes().iter().all(|write| write.contains("Tag")), "{:?}", aws.world().writes());
        let listed = project.run(&["state", "list"]).text;
        assert_eq!(listed.matches("workers").count(), 5, "the pair, the role and three policies:\n{listed}");

        let hcl = fs::read_to_string(project.path("workers.tf")).unwrap();
        let (start, end) = (hcl.find("    launch_template {").unwrap(), hcl.find("  depends_on").unwrap());
        let node = "node {\nsecurity_group_ids = [\"sg-0nodes\"]\n}\n}\ndrain {\nenabled = false\n}\n";
        project.file("workers.tf", format!("{}{node}{}", &hcl[..start], &hcl[end..]));
        project.apply().succeeded().says(&["Remove that tag from sg-0nodes"]);
        assert_eq!(aws.world().names(), [system, "workers-spot-1".to_owned()]);
        assert_eq!(aws.world().group("workers-spot-1").description["nodeRole"], before["nodeRole"]);
        assert_eq!(aws.world().templates.len(), 4, "the module's template is left for its owner to delete");
    }
}

#[test]
#[ignore = "needs hashicorp/aws, which is 1.3 GB: run `make test-migration`"]
fn a_moved_group_may_gain_its_other_half_and_what_cannot_move_is_refused() {
    let aws = Simulator::start();
    let project = Project::mirrored("terraform-1.15", crate::plugin(), &aws.url);
    project.mirror_hashicorp("aws");
    let group = format!(
        r#"resource "aws_eks_node_group" "old" {{ cluster_name = "shop"; node_group_name = "system"; node_role_arn = "{ROLE}"; subnet_ids = ["subnet-0a", "subnet-0b"]; scaling_config {{ min_size = 2; desired_size = 3; max_size = 3 }} }}
        resource "terraform_data" "other" {{}}"#
    );
    let other = r#"resource "terraform_data" "other" {}"#;
    project.write(crate::support::hcl::statements(&group).join("\n")).run(&["init"]).succeeded();
    project.apply().succeeded();
    let nodes = aws.world().instance_ids();
    let moving = |hcl: PairHcl, from: &str, rest: &str| {
        hcl.and(&format!("moved {{ from = {from}; to = eksspot_node_group_pair.main }}; {rest}"))
    };

    project
        .write(moving(pair(), "terraform_data.other", ""))
        .plan()
        .failed()
        .says(&["turns only an aws_eks_node_group"]);
    project.write(moving(pair(), "aws_eks_node_group.old", other));
    project.run(&["plan", "-json", "-refresh=false"]).failed().says(&["has just been moved"]);
    assert_nothing_to_destroy(&project);
    project.apply().succeeded().says(&["the spot half is made"]);
    project.assert_no_changes();
    assert_eq!(aws.world().names(), ["apps-spot-1", "system"]);
    assert!(aws.world().instance_ids().ends_with(&nodes));
}

#[test]
#[ignore = "needs hashicorp/aws, which is 1.3 GB: run `make test-migration`"]
fn the_example_module_makes_production_nodes_in_26_lines() {
    assert!(fs::read_to_string(repository("examples/production/main.tf")).unwrap().lines().count() <= 26);
    let (aws, project, _moto) = with_iam("terraform");
    project.copy(&repository("examples/production"));
    for file in ["main.tf", "variables.tf"] {
        let text = fs::read(repository("examples/modules/nodes").join(file)).unwrap();
        project.file(&format!("../modules/nodes/{file}"), text);
    }
    let values = json!({"private_subnet_ids": ["subnet-0a", "subnet-0b"], "disk_key_arn": "alias/nodes", "database_clients_group_id": "sg-1"});
    project.file("values.auto.tfvars.json", values.to_string()).run(&["init"]).succeeded();
    project.apply().succeeded().quiet();
    project.assert_no_changes();
    for group in [crate::ON_DEMAND, crate::SPOT] {
        let template: Json = aws.world().template_of(group);
        let disk = &template["blockDeviceMappingSet"][0]["ebs"];
        assert_eq!(
            json!([
                disk["volumeType"],
                disk["kmsKeyId"],
                disk["volumeSize"],
                template["metadataOptions"]["httpTokens"],
                template["securityGroupIdSet"]
            ]),
            json!(["gp3", "alias/nodes", "100", "required", [CLUSTER_GROUP, "sg-1"]])
        );
        assert!(template["userData"].is_string());
        assert!(aws.world().group(group).description["nodeRole"].as_str().unwrap().contains(":role/eks-nodes-"));
    }

    // On its own, Spot must run CoreDNS too.
    let main = fs::read_to_string(project.path("main.tf")).unwrap();
    let start = main.find("  on_demand = {").unwrap();
    let block = &main[start..=start + main[start..].find('}').unwrap()];
    project.file("main.tf", main.replace(block, "on_demand = null")).plan().succeeded();
    assert_eq!(
        project.saved_plan()["resource_changes"]
            .as_array()
            .unwrap()
            .iter()
            .find_map(|it| it["change"]["after"]["spot"].get("taint")),
        Some(&json!([]))
    );
    project.destroy().succeeded();
    assert_eq!(aws.world().own_templates(), [""; 0]);
}

#[test]
#[ignore = "needs hashicorp/aws, which is 1.3 GB: run `make test-migration`"]
fn a_fresh_plan_of_the_check_fixture_gives_its_report() {
    for cli in CLIS {
        let project = Project::mirrored(cli, crate::plugin(), &Simulator::start().url);
        project.mirror_hashicorp("aws");
        project.copy(&repository("tests/fixtures/check")).run(&["init"]).succeeded();
        project.plan().succeeded();
        project.file("plan.json", project.saved_plan().to_string());
        let report = fs::read_to_string(repository("tests/snapshots/check_report.txt")).unwrap();
        assert_eq!(crate::by_hand(&project, &["check", "plan.json", "--all"]).text, report);
    }
}

#[test]
#[ignore = "needs hashicorp/aws, which is 1.3 GB: run `make test-migration`"]
fn groups_of_hashicorp_aws_go_into_the_functions_and_their_state_draws_no_false_alarm() {
    let aws = Simulator::start();
    let project = Project::mirrored("terraform", crate::plugin(), &aws.url);
    project.mirror_hashicorp("aws");
    project
        .copy(&repository("examples/migration/two-groups/before"))
        .copy(&repository("examples/functions/check_workloads/manifests"));
    let outputs = r#"locals { groups = [aws_eks_node_group.system, aws_eks_node_group.workers] }
        output "web" { value = provider::eksspot::check_workloads(local.groups, [file("shop.yaml")]).workloads["shop/Deployment/web"].runs_on }
        output "priorities" { value = yamldecode(provider::eksspot::autoscaler_priorities(local.groups)) }"#;
    let main = fs::read_to_string(project.path("main.tf")).unwrap();
    let required = "required_providers {\neksspot = { source = \"terraform.local/eksspot/eksspot\" }";
    project.file("main.tf", main.replace("required_providers {", required)).file("outputs.tf", outputs);
    project.run(&["init"]).succeeded();
    project.apply().succeeded();
    assert_eq!(project.output("web"), json!(["system", "workers"]));
    assert!(project.output("priorities")["30"][0].as_str().unwrap().starts_with("^eks-workers-"));

    project.assert_no_changes();
    project.file("plan.json", project.saved_plan().to_string());
    crate::by_hand(&project, &["check", "plan.json"]).prints(0, &["2 node groups, 0 errors, 0 warnings"]);
}
