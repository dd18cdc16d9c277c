//! `warm_pool {}`, and pools that somebody else has made.

use serde_json::{Value as Json, json};

use crate::support::hcl::{ADDRESS, PairHcl, pair};
use crate::support::simulator::Simulator;
use crate::{ON_DEMAND, applied};

fn with(arguments: &str) -> PairHcl {
    pair().undrained().on_demand(arguments)
}

fn pool(aws: &Simulator, group: &str) -> Json {
    aws.world().group(group).description["warmPoolConfig"].clone()
}

#[test]
fn it_is_made_edited_put_back_carried_over_and_removed_in_place() {
    let full = r#"warm_pool { min_size = 1; max_group_prepared_capacity = 5; pool_state = "Running"; reuse_on_scale_in = true }"#;
    let (aws, project) = applied(with(full));
    let expected = json!({"enabled": true, "minSize": 1, "maxGroupPreparedCapacity": 5, "poolState": "RUNNING", "reuseOnScaleIn": true});
    assert_eq!(pool(&aws, ON_DEMAND), expected);
    project.converge(with("warm_pool {}")).quiet();
    assert_eq!(pool(&aws, ON_DEMAND)["poolState"], "STOPPED");

    aws.world().group(ON_DEMAND).description["warmPoolConfig"]["minSize"] = 2.into();
    project.converge(with("warm_pool {}").with("lifecycle { ignore_changes = [on_demand.warm_pool] }"));
    assert_eq!(pool(&aws, ON_DEMAND)["minSize"], 2);
    project.converge(with("warm_pool {}; disk_size = 30"));
    assert_eq!(pool(&aws, "apps-on-demand-2")["minSize"], 0);
    project.converge(with("disk_size = 30")).quiet();
    assert_eq!(pool(&aws, "apps-on-demand-2")["enabled"], false);
}

#[test]
fn a_swap_keeps_a_pool_or_says_that_it_does_not() {
    let (aws, project) = applied(with(""));
    aws.world().group(ON_DEMAND).has_own_warm_pool = true;
    project.write(with("disk_size = 30")).plan().succeeded().says(&["starts without its warm pool"]);

    aws.world().group(ON_DEMAND).description["warmPoolConfig"] = json!({"enabled": true, "minSize": 2});
    project.write(with("")).assert_no_changes();
    assert_eq!(project.converge(with("disk_size = 30")).count(&["warm pool"]), 0);
    assert_eq!(pool(&aws, "apps-on-demand-2")["minSize"], 2);

    project.write(with(r#"node { image_id = "ami-1" }"#)).plan().succeeded().says(&["loses its warm pool"]);
    project.converge(with("disk_size = 30; warm_pool {}"));
    project.converge(with("disk_size = 40")).says(&["loses its warm pool"]);
    assert_eq!(pool(&aws, "apps-on-demand-3"), Json::Null);
}

#[test]
fn what_eks_would_refuse_is_named() {
    let (_aws, project) = crate::setup();
    for (arguments, phrase) in [
        (r#"warm_pool {}; node { image_id = "ami-1" }"#, "custom image"),
        (r#"warm_pool {}; node_role_arn = "arn:aws-cn:iam::111122223333:role/nodes""#, "China"),
        (r#"warm_pool { pool_state = "cold" }"#, "is not a state"),
        ("warm_pool { min_size = 3; max_group_prepared_capacity = 2 }", "at least 3"),
        (r#"ami_type = "BOTTLEROCKET_x86_64"; warm_pool { pool_state = "HIBERNATED" }"#, "cannot hibernate"),
        (r#"ami_type = "BOTTLEROCKET_x86_64"; warm_pool { reuse_on_scale_in = true }"#, "cannot return"),
    ] {
        project.write(with(arguments)).validate().failed().says(&["[invalid_warm_pool]", phrase]);
    }
}

#[test]
fn an_import_leaves_a_pool_alone_and_bottlerocket_does_not_inherit_one_that_it_cannot_have() {
    let (aws, project) = applied(with(r#"warm_pool { pool_state = "HIBERNATED" }"#));
    project.write(with("")).run(&["state", "rm", ADDRESS]).succeeded();
    project.run(&["import", ADDRESS, "shop:apps"]).succeeded();
    project.converge(with(""));
    assert_eq!(pool(&aws, ON_DEMAND)["enabled"], true);
    project.converge(with(r#"ami_type = "BOTTLEROCKET_x86_64""#)).says(&["loses its warm pool"]);
}
