//! `node {}`, through the real CLI.

mod user_data;

use serde_json::json;

use crate::support::control_plane::{ControlPlane, pod_spec, workload};
use crate::support::hcl::{ADDRESS, pair};
use crate::support::project::CLIS;
use crate::support::simulator::{CLUSTER_GROUP, Fault, World, refusal};
use crate::{ON_DEMAND, SPOT, applied, setup, setup_with};

#[test]
fn every_argument_reaches_the_template_and_a_halfs_win_over_the_pairs() {
    for cli in CLIS {
        let (aws, project) = setup_with(cli);
        let edit = pair()
            .with(r#"tags = { team = "shop" }"#)
            .with(r#"node { disk_kms_key_id = "alias/nodes"; security_group_ids = ["sg-1"]; key_name = "ops" }"#)
            .on_demand(r#"node { cpu_credits = "unlimited"; capacity_reservation_id = "cr-1"; key_name = "" }"#)
            .spot(
                r#"disk_size = 100; node { disk_iops = 4000; disk_throughput = 500; security_group_ids = ["sg-2"]; metadata_hop_limit = 2; detailed_monitoring = true; placement_group = "near" }"#,
            );
        project.converge(&edit).quiet();
        let tags = |kind| json!({"resourceType": kind, "tagSet": [{"key": "team", "value": "shop"}]});
        let ebs = json!({"deleteOnTermination": "true", "encrypted": "true", "kmsKeyId": "alias/nodes", "volumeType": "gp3", "volumeSize": "100", "iops": "4000", "throughput": "500"});
        let expected = json!({
            "blockDeviceMappingSet": [{"deviceName": "/dev/xvda", "ebs": ebs}],
            "keyName": "ops",
            "metadataOptions": {"httpEndpoint": "enabled", "httpTokens": "required", "httpPutResponseHopLimit": "2"},
            "monitoring": {"enabled": "true"},
            "placement": {"groupName": "near"},
            "securityGroupIdSet": [CLUSTER_GROUP, "sg-2"],
            "tagSpecificationSet": [tags("instance"), tags("volume"), tags("network-interface")],
        });
        assert_eq!(aws.world().template_of(SPOT), expected);
        let other = aws.world().template_of(ON_DEMAND);
        let reservation =
            &other["capacityReservationSpecification"]["capacityReservationTarget"]["capacityReservationId"];
        assert_eq!(
            json!([
                other["creditSpecification"]["cpuCredits"],
                reservation,
                other["keyName"],
                other["securityGroupIdSet"],
                other["metadataOptions"]["httpPutResponseHopLimit"]
            ]),
            json!(["unlimited", "cr-1", null, [CLUSTER_GROUP, "sg-1"], "1"])
        );
        assert_eq!(
            project.state()["spot"]["autoscaling_group_tags"]["k8s.io/cluster-autoscaler/node-template/resources/ephemeral-storage"],
            "89Gi"
        );
        project.destroy().succeeded();
        assert_eq!(aws.world().templates.len(), 1, "only somebody else's is left");
    }
}

/// State knows a template by this name, so a release that spelt it otherwise would swap every half.
#[test]
fn the_same_arguments_give_the_same_name_and_defaults_count_as_unset() {
    let plain = pair()
        .spot_only()
        .spot(r#"max_pods = 50; node { setup_script = "true"; security_group_ids = ["sg-2", "sg-1"] }"#);
    let (aws, project) = applied(&plain);
    let name = aws.world().own_templates().remove(0);
    assert_eq!(name.rsplitn(3, '-').take(2).collect::<Vec<_>>(), ["ff6ded6d", "181c7fd5bfe915b8"]);
    let spelt_out = plain.spot(r#"disk_size = 20; node {}"#).with(
        r#"node { setup_script = "true"; security_group_ids = ["sg-1", "sg-2"]; disk_type = "gp3"; metadata_hop_limit = 1; detailed_monitoring = false }"#,
    );
    project.converge(spelt_out);
    assert_eq!(aws.world().writes(), [""; 0]);
}

#[test]
fn an_edit_swaps_its_half_alone_with_one_replica_down_and_a_tag_restarts_nothing() {
    let first = pair().with(r#"tags = { team = "shop" }; node {}; drain { load_balancer_delay = "0s" }"#);
    let (aws, project) = applied(&first);
    let cluster = ControlPlane::start(&aws);
    cluster.api.create(&workload("Deployment", "web", Some(4), pod_spec("100m")));
    cluster.await_ready("web", 4);

    let retagged = first.with(r#"tags = { team = "web" }"#);
    let nodes = aws.world().instance_ids();
    project.converge(&retagged).says(&["keeps the old tags in its launch template"]);
    assert_eq!(aws.world().instance_ids(), nodes);
    assert_eq!(aws.world().group(SPOT).instances[0].tags["team"], "web");

    let edited = retagged.spot(r#"node { setup_script = "echo new" }"#);
    project.converge(&edited).says(&["the spot half swaps", "Changed: spot.node[0].setup_script."]);
    assert_eq!((aws.world().names(), cluster.fewest_ready("web")), (vec![ON_DEMAND.into(), "apps-spot-2".into()], 3));
    assert_eq!(aws.world().template_of("apps-spot-2")["tagSpecificationSet"][1]["tagSet"][0]["value"], "web");
    assert_eq!(aws.world().own_templates().len(), 2);

    aws.world().add_cluster("shop", "1.34");
    project.converge(edited.undrained().with("version = \"1.34\"")).says(&["the spot half rolls"]);
    project.converge(pair().undrained()).says(&["Changed: spot.node."]);
    assert_eq!(aws.world().own_templates(), [""; 0]);
    assert_eq!(aws.world().deleted_in_use, [""; 0]);
}

#[test]
fn a_half_without_the_block_makes_no_call_about_templates() {
    let (aws, project) = setup();
    project.converge(pair().undrained());
    project.converge(pair().undrained().spot("disk_size = 30"));
    project.destroy().succeeded();
    assert!(!aws.world().calls.iter().any(|call| call.action.contains("LaunchTemplate")));
}

#[test]
fn values_that_are_unknown_at_plan_swap_only_if_they_turn_out_changed() {
    let with = |id: &str, nonce: u8, block: &str| {
        pair()
            .undrained()
            .spot(block)
            .and(&format!("resource \"terraform_data\" \"it\" {{ input = {id:?}; triggers_replace = {nonce} }}"))
    };
    let group = "node { security_group_ids = [terraform_data.it.output] }";
    let (aws, project) = setup();
    project.converge(with("sg-1", 1, group));
    project.converge(with("sg-1", 2, group)).says(&["may swap", "spot.node[0].security_group_ids"]);
    assert_eq!(aws.world().names(), [ON_DEMAND, SPOT]);
    project.converge(with("sg-2", 3, group));
    assert_eq!(aws.world().template_of("apps-spot-2")["securityGroupIdSet"], json!([CLUSTER_GROUP, "sg-2"]));

    let dynamic = "dynamic \"node\" { for_each = compact([terraform_data.it.output]); content { security_group_ids = [node.value] } }";
    project.converge(with("sg-2", 4, dynamic)).says(&["may swap"]);
    project.converge(with("", 5, dynamic));
    assert_eq!(aws.world().names(), [ON_DEMAND, "apps-spot-3"]);
    assert_eq!(aws.world().own_templates(), [""; 0]);
}

#[test]
fn a_refused_or_failed_group_leaves_no_template_behind_and_a_refused_deletion_is_tried_again() {
    let (aws, project) = setup();
    let edit = pair().spot_only().undrained().with("node {}");
    aws.world().inject("eks:CreateNodegroup", 1, Fault::Refuse(refusal(400, "InvalidRequestException", "No")));
    project.write(&edit).apply().failed();
    assert!(project.state().is_null() && aws.world().own_templates().is_empty());

    aws.world()
        .failing_creations
        .push(("spot".into(), World::issue("NodeCreationFailure", "Instances failed to join")));
    project.apply().failed().says(&["Look at the node block first"]);
    project.converge(&edit);
    assert_eq!(aws.world().own_templates().len(), 1);

    aws.world().denied.insert("ec2:DeleteLaunchTemplate".into());
    project.write(edit.spot("disk_size = 30")).apply().succeeded().says(&["Allow ec2:DeleteLaunchTemplate"]);
    project.destroy().failed().says(&["launch templates were not deleted"]);
    assert_eq!(project.state()["unfinished"].as_array().unwrap().len(), 2);
    aws.world().denied.clear();
    project.destroy().succeeded();
    assert!(project.state().is_null() && aws.world().own_templates().is_empty());
}

#[test]
fn an_import_keeps_the_template_and_still_deletes_it_in_the_end() {
    let edit = pair().undrained().with(r#"node { setup_script = "true" }"#);
    let (aws, project) = applied(&edit);
    project.run(&["state", "rm", ADDRESS]).succeeded();
    project.run(&["import", ADDRESS, "shop:apps"]).succeeded();
    project.converge(&edit).quiet();
    assert_eq!(aws.world().writes(), [""; 0]);
    project.destroy().succeeded();
    assert_eq!(aws.world().own_templates(), [""; 0]);
}

#[test]
fn a_custom_image_is_swapped_for_new_labels_and_not_for_drift() {
    let custom = pair().undrained().spot(r#"node { image_id = "ami-0sda1" }"#);
    let (aws, project) = setup();
    aws.world().clusters.get_mut("shop").unwrap().certificate_authority = "Q0E=".into();
    project.converge(&custom);
    assert_eq!(project.state()["spot"]["effective_ami_type"], "CUSTOM");
    let root = aws.world().template_of(SPOT)["blockDeviceMappingSet"][0].take();
    assert_eq!(json!([root["deviceName"], root["ebs"]["volumeSize"]]), json!(["/dev/sda1", null]));

    aws.world().group(SPOT).description["labels"]["stray"] = "1".into();
    project.converge(custom.clone().with("lifecycle { ignore_changes = [spot.labels] }"));
    project.converge(&custom);
    assert_eq!(aws.world().group(SPOT).description["labels"], json!({"workload": "spot"}));

    project
        .converge(custom.clone().spot(r#"labels = { workload = "spot", tier = "web" }"#))
        .says(&["swaps", "spot.labels"]);
    project.write(custom.spot(r#"node { image_id = "ami-0gone" }"#)).apply().failed().says(&["InvalidAMIID.NotFound"]);
    assert_eq!(aws.world().own_templates().len(), 1);
}

#[test]
fn what_cannot_work_is_refused_at_validate() {
    let (_aws, project) = setup();
    for (spot, phrase) in [
        (r#"node {}; launch_template { name = "workers" }"#, "one launch template"),
        (r#"node {}; remote_access { ec2_ssh_key = "k"; source_security_group_ids = ["sg-1"] }"#, "key_name"),
        (r#"version = "1.33"; node { image_id = "ami-1" }"#, "refuses version beside it"),
        (r#"ami_type = "CUSTOM"; node { image_id = "ami-1" }"#, "built like"),
        (r#"node { image_id = "resolve:ssm:/x" }"#, "is not an id"),
        (r#"node { security_group_ids = ["workers"] }"#, "sg-0123"),
        (r#"node { disk_type = "st1" }"#, "boots from"),
        (r#"node { disk_type = "io2" }"#, "needs disk_iops"),
        (r#"node { disk_type = "gp2"; disk_throughput = 200 }"#, "takes no disk_throughput"),
        (r#"disk_size = 20; node { disk_iops = 10001 }"#, "from 3000 to 10000"),
        (r#"node { disk_throughput = 751 }"#, "from 125 to 750"),
        (r#"ami_type = "AL2023_x86_64_STANDARD"; disk_size = 19; node {}"#, "from 20 to"),
        (r#"node { metadata_hop_limit = 0 }"#, "from 1 to 64"),
        (r#"node { cpu_credits = "unlimited" }"#, "burstable"),
        (r#"node { capacity_reservation_id = "cr-1" }"#, "Spot instances cannot"),
    ] {
        let run = project.write(pair().spot(spot)).validate().failed().says(&["[invalid_node]", phrase]);
        assert_eq!(run.diagnostics.len(), 1, "{}", run.digest());
    }
}

#[test]
fn a_plan_says_what_else_changes_for_pods() {
    let on = |ami_type: &str| pair().undrained().spot(&format!("version = \"1.32\"; ami_type = \"{ami_type}\""));
    let (_aws, project) = applied(on("AL2_x86_64"));
    let plan = |hcl| project.write(hcl).plan().succeeded();
    plan(on("AL2023_x86_64_STANDARD")).says(&[
        "moves from Amazon Linux 2 to AL2023",
        "cgroup v2",
        "lose the node's role",
    ]);
    let run = plan(on("BOTTLEROCKET_x86_64")).says(&["to Bottlerocket", "read-only root"]);
    assert_eq!(run.count(&["node's role"]), 0);
    plan(on("AL2_x86_64").spot("node {}")).says(&["closes the node's role to pods"]);
    assert_eq!(plan(on("AL2_x86_64").spot("node { metadata_hop_limit = 2 }")).count(&["half"]), 1, "only the swap");
}

#[test]
fn only_what_changes_a_node_swaps_it_and_a_known_edit_is_named_beside_an_unknown_value() {
    let windows = pair().undrained().spot(r#"ami_type = "WINDOWS_CORE_2022_x86_64"; node {}"#);
    let (aws, project) = applied(&windows);
    project.converge(windows.clone().spot("max_pods = 20")).says(&["does not reach it"]);
    assert_eq!(aws.world().names(), [ON_DEMAND, SPOT]);

    let unknown = r#"max_pods = 20; node { setup_script = "new"; security_group_ids = [terraform_data.it.output] }"#;
    project.write(windows.clone().spot(unknown).and(r#"resource "terraform_data" "it" { input = "sg-1" }"#));
    project.plan().succeeded().says(&["the spot half swaps", "Changed: spot.node[0].setup_script."]);
    project.apply_saved().succeeded();

    aws.world().group("apps-spot-2").description["launchTemplate"]["version"] = "2".into();
    project.plan().succeeded().says(&["the spot half swaps"]);

    let limited =
        pair().spot(r#"ami_type = "AL2023_x86_64_STANDARD"; node { settings = "kubelet: {config: {maxPods: 9}}" }"#);
    project.write(limited).validate().succeeded().says(&["Give the limit as max_pods"]);
}

#[test]
fn a_template_goes_with_its_group_to_another_owner_and_is_never_reused_for_another_family() {
    let edit = pair().undrained().spot(r#"node { setup_script = "true" }"#);
    let (aws, project) = applied(&edit);
    aws.world().denied.insert("ec2:DeleteLaunchTemplate".into());
    aws.world().inject("eks:CreateNodegroup", 1, Fault::Refuse(refusal(400, "InvalidRequestException", "No")));
    project.write(edit.clone().spot(r#"ami_type = "BOTTLEROCKET_x86_64""#)).apply().failed();
    aws.world().denied.clear();
    project.converge(edit.spot(r#"subnet_ids = ["subnet-0a", "subnet-0c"]"#));
    assert_eq!(aws.world().template_of("apps-spot-2")["blockDeviceMappingSet"].as_array().unwrap().len(), 1);

    aws.world().group("apps-spot-2").description["tags"]["eksspot:owner"] = "another".into();
    project.destroy().succeeded();
    assert_eq!(aws.world().names(), ["apps-spot-2"]);
    assert_eq!(aws.world().own_templates().len(), 1);
}
