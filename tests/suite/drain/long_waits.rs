//! The limits that take minutes to reach.
//!
//! Each test mostly waits. Tests start in the order of their names, so these must sort early to overlap with the rest.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{SUCCESSOR, deploy, draining, marks, roaming, running, three_nodes, two_pairs};
use crate::support::control_plane::{ControlPlane, budget, pod_spec, workload};
use crate::support::hcl::pair;
use crate::support::process::wait_until;
use crate::support::project::Run;
use crate::{OTHER_SPOT_TYPES, SPOT, applied};

#[test]
fn a_destroy_goes_on_after_five_minutes_without_progress() {
    let other = draining(pair(), "").with("name = \"other\"").on_demand_only().named("other");
    let (aws, project) = applied(three_nodes().spot_only().named("main") + &other);
    let cluster = ControlPlane::start(&aws);
    cluster.api.create(&budget("frozen", "web", json!({"maxUnavailable": 0})));
    deploy(&cluster, "web", 2, roaming("100m"));
    let began = Instant::now();
    project.converge(&other).says(&["nothing moved for five minutes", "the budget frozen allows no disruption"]);
    assert!(began.elapsed() >= Duration::from_secs(300));
    assert_eq!(aws.world().names(), ["other-on-demand-1"]);
}

#[test]
fn a_replacement_that_does_not_come_stops_the_drain_in_the_schedulers_or_the_controllers_words() {
    let both = |edit: &str| two_pairs(three_nodes().spot_only().spot(edit));
    let (aws, project) = applied(both(""));
    let cluster = ControlPlane::start(&aws);
    cluster.api.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "data"}}));
    let on_group = |group: &str| {
        let mut spec = pod_spec("100m");
        let term = json!({"matchExpressions": [{"key": "eks.amazonaws.com/nodegroup", "operator": "In", "values": [format!("{group}-1"), format!("{group}-2")]}]});
        spec["affinity"] =
            json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
        spec
    };
    let mut database = workload("StatefulSet", "database", Some(3), on_group("other-spot"));
    database["metadata"]["namespace"] = "data".into();
    cluster.api.create(&database);
    cluster.api.create(&workload("ReplicaSet", "web", Some(4), on_group("apps-spot")));
    cluster.await_ready("database", 3);
    cluster.await_ready("web", 4);
    // These two edits stop new pods and do not show in the running ones, so no preview can foresee the stall.
    let selector = json!({"spec": {"template": {"spec": {"nodeSelector": {"rack": "gone"}}}}});
    cluster.api.call("PATCH", "/apis/apps/v1/namespaces/default/replicasets/web", selector);
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    cluster.api.call("PATCH", "/api/v1/namespaces/data", restricted);

    project
        .write(both(OTHER_SPOT_TYPES))
        .apply()
        .failed()
        .says(&[
            "default/ReplicaSet/web has 3 of 4",
            "nodes are available",
            "didn't match Pod's node affinity/selector",
        ])
        .says(&["data/StatefulSet/database has 2 of 3", "Its last warning was", "violates PodSecurity"]);
    assert_eq!(["web", "database"].map(|app| cluster.fewest_ready(app)), [3, 2]);
    assert_eq!([SPOT, "other-spot-1"].map(|group| marks(&cluster, group)), [[(false, true); 3]; 2]);
}

#[test]
fn emptied_nodes_are_kept_for_a_minute_unless_the_delay_is_set() {
    let (aws, project, cluster) = running(pair());
    let apply = project.write(pair().spot(OTHER_SPOT_TYPES)).start_apply();
    let mut last_seen_open = Instant::now();
    wait_until("the old nodes are closed", || {
        let now = Instant::now();
        let is_closed = marks(&cluster, SPOT) == [(true, true); 2];
        last_seen_open = if is_closed { last_seen_open } else { now };
        is_closed
    });
    Run::of(apply).succeeded();
    assert!(last_seen_open.elapsed() >= Duration::from_secs(59));
    assert!(aws.world().names().contains(&SUCCESSOR.to_owned()));
}
