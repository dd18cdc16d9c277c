//! Adopting groups that exist.

use serde_json::json;

use crate::support::hcl::{ADDRESS, PairHcl, ROLE, pair};
use crate::support::project::CLIS;
use crate::support::simulator::Simulator;
use crate::{OTHER_SPOT_TYPES, setup, setup_with};

/// Makes a group as another tool would, and waits for it.
pub fn foreign_group(aws: &Simulator, name: &str, settings: serde_json::Value) {
    let mut input = json!({"nodegroupName": name, "nodeRole": ROLE, "subnets": ["subnet-0a", "subnet-0b"], "scalingConfig": {"minSize": 2, "desiredSize": 3, "maxSize": 3}});
    input.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    let request = http::Request::post("/clusters/shop/node-groups")
        .header("authorization", "AWS4-HMAC-SHA256 Credential=other/0/us-east-1/eks/aws4_request");
    let reply = aws.answer(&request.body(input.to_string().into()).unwrap()).unwrap();
    assert!(reply.status().is_success(), "{}", reply.body());
    crate::support::process::wait_until("it is active", || aws.world().group(name).status() == "ACTIVE");
}

fn importing(id: &str) -> String {
    format!("import {{\nto = {ADDRESS}\nid = \"{id}\"\n}}\n")
}

#[test]
fn any_two_groups_generate_a_block_that_applies_without_touching_a_node() {
    for cli in CLIS {
        let (aws, project) = setup_with(cli);
        foreign_group(
            &aws,
            "system",
            json!({"launchTemplate": {"name": "workers"}, "instanceTypes": ["m5.large"], "tags": {"team": "shop"}, "nodeRepairConfig": {"enabled": true}}),
        );
        let spot = json!({"capacityType": "SPOT", "instanceTypes": ["m5.xlarge", "m5.large"], "amiType": "BOTTLEROCKET_x86_64", "diskSize": 40, "updateConfig": {"maxUnavailablePercentage": 33}});
        foreign_group(&aws, "cheap", spot);
        let nodes = aws.world().instance_ids();
        aws.world().calls.clear();

        project
            .write(importing("shop:apps:system:cheap"))
            .run(&["plan", "-json", "-generate-config-out=generated.tf"])
            .succeeded();
        project.apply().succeeded().says(&["[spot_taint_missing]"]);
        project.assert_no_changes();
        assert_eq!(aws.world().instance_ids(), nodes);
        assert!(aws.world().writes().iter().all(|write| write.contains("Tag")), "{:?}", aws.world().writes());
        assert_eq!(project.state()["spot"]["node_group_name"], "cheap");
        assert!(project.state()["autoscaler_priorities"].as_str().unwrap().contains("^eks-cheap-"));
    }
}

#[test]
fn an_empty_name_creates_that_half_and_a_swap_brings_our_names() {
    let (aws, project) = setup();
    foreign_group(
        &aws,
        "cheap",
        json!({"capacityType": "SPOT", "instanceTypes": ["m6i.large", "m5.large", "m5a.large"]}),
    );
    project.converge(format!("{}{}", importing("shop:apps::cheap"), pair()));
    assert_eq!(aws.world().names(), ["apps-on-demand-1", "cheap"]);
    project.converge(pair().undrained().spot(OTHER_SPOT_TYPES));
    assert_eq!(aws.world().names(), ["apps-on-demand-1", "apps-spot-1"]);
    assert!(!project.state()["autoscaler_priorities"].as_str().unwrap().contains("cheap"));
}

#[test]
fn a_create_never_adopts_a_finished_pair_even_under_imported_names() {
    let (aws, first) = setup();
    foreign_group(&aws, "system", json!({}));
    foreign_group(
        &aws,
        "cheap",
        json!({"capacityType": "SPOT", "instanceTypes": ["m6i.large", "m5.large", "m5a.large"]}),
    );
    first.converge(format!("{}{}", importing("shop:apps:system:cheap"), pair()));

    aws.world().calls.clear();
    let second = crate::support::project::Project::new("terraform", crate::plugin(), &aws.url);
    second.write(pair()).apply().failed().says(&[
        "already exists",
        "cheap, system",
        "terraform import ADDRESS shop:apps",
    ]);
    assert!(second.state().is_null() && aws.world().writes().is_empty());
    second
        .write(format!("{}{}", importing("shop:web:system:cheap"), pair()))
        .plan()
        .failed()
        .says(&["belongs to the pair apps"]);
}

#[test]
fn groups_of_two_owners_are_not_imported_as_one_pair() {
    let (aws, project) = crate::applied(pair());
    aws.world().group(crate::SPOT).description["tags"]["eksspot:owner"] = "someone-else".into();
    project.run(&["state", "rm", ADDRESS]).succeeded();
    project.write(format!("{}{}", importing("shop:apps"), pair())).plan().failed().says(&["different owners"]);
}

#[test]
fn a_bad_id_says_what_is_wrong() {
    let (aws, project) = setup();
    foreign_group(&aws, "system", json!({}));
    for (id, phrase) in [
        ("shop", "CLUSTER:NAME:ON_DEMAND_GROUP:SPOT_GROUP"),
        ("shop:system", "No node group is tagged as the pair system"),
        ("shop:apps:system:nope", "There is no node group \"nope\". The cluster has system."),
        ("shop:apps::system", "not of the capacity type SPOT"),
        ("gone:apps", "or does not exist"),
    ] {
        project.write(format!("{}{}", importing(id), pair())).plan().failed().says(&[phrase]);
    }
}

#[test]
fn an_identity_imports_a_pair_or_a_single_group_and_follows_a_rename() {
    let (aws, mut project) = crate::applied(pair().undrained());
    project.cli = "terraform-1.15";
    let identity = || {
        let state: serde_json::Value =
            serde_json::from_slice(&std::fs::read(project.path("terraform.tfstate")).unwrap()).unwrap();
        state["resources"][0]["instances"][0]["identity"].clone()
    };
    let importing = |hcl: PairHcl, identity: &str| {
        hcl.and(&format!("import {{ to = {ADDRESS}; identity = {{ cluster_name = \"shop\"; {identity} }} }}"))
    };
    project.converge(pair().undrained().with("name = \"web\""));
    let expected = json!({"cluster_name": "shop", "name": "web", "node_group_name": null, "account_id": "111122223333", "region": "us-east-1"});
    assert_eq!(identity(), expected);

    project.run(&["state", "rm", ADDRESS]).succeeded();
    let web = pair().with("name = \"web\"");
    for (wrong, phrase) in [
        ("", "with the pair's name"),
        (r#"name = "web"; region = "eu-west-1""#, "is using us-east-1"),
        (r#"name = "web"; account_id = "999999999999""#, "is using 111122223333"),
        (r#"node_group_name = "nope""#, "There is no node group \"nope\""),
    ] {
        project.write(importing(web.clone(), wrong)).plan().failed().says(&[phrase]);
    }
    aws.world().calls.clear();
    project.converge(importing(web, r#"name = "web"; region = "us-east-1"; account_id = "111122223333""#)).quiet();
    assert_eq!((identity(), aws.world().writes()), (expected, vec![]));

    project.run(&["state", "rm", ADDRESS]).succeeded();
    aws.world().group("web-spot-1").description["tags"] = json!({});
    let nodes = aws.world().instance_ids();
    let lone = |name: &str| {
        importing(pair().spot_only().with(&format!("name = {name:?}")), r#"node_group_name = "web-spot-1""#)
    };
    project.write(lone("web")).apply().failed().says(&["Another pair is named web"]);
    project.converge(lone("batch"));
    assert_eq!((&identity()["name"], aws.world().instance_ids()), (&json!("batch"), nodes));
}
