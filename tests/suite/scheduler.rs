//! The real kube-scheduler is the judge of `check_workloads` and `headroom_manifests`.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::applied;
use crate::support::control_plane::ControlPlane;
use crate::support::hcl::pair;
use crate::support::process::wait_until;

const PODS: u64 = 400;
const HALVES: [(&str, &str); 2] = [("on_demand", "ON_DEMAND"), ("spot", "SPOT")];
const LABELS: [(&str, &[&str]); 8] = [
    ("workload", &["spot", "system"]),
    ("tier", &["3", "10", "x"]),
    ("eks.amazonaws.com/capacityType", &["SPOT", "ON_DEMAND"]),
    ("eks.amazonaws.com/nodegroup", &["apps-spot-1", "apps-on-demand-1", "other"]),
    ("kubernetes.io/arch", &["amd64", "arm64"]),
    ("kubernetes.io/os", &["linux", "linux", "windows"]),
    ("node.kubernetes.io/instance-type", &["g5.xlarge", "m7g.large", "m5.large"]),
    ("absent", &["x"]),
];

fn some(rng: &mut Rng, most: usize, mut make: impl FnMut(&mut Rng) -> Json) -> Vec<Json> {
    (0..rng.usize(..=most)).map(|_| make(rng)).collect()
}

fn toleration(rng: &mut Rng) -> Json {
    let key = rng.choice(["workload", "workload", "evict", "soft", "CriticalAddonsOnly", ""]).unwrap();
    let effect = rng.choice(["", "", "NoSchedule", "NoExecute", "PreferNoSchedule"]);
    if key.is_empty() || rng.bool() {
        json!({"key": key, "operator": "Exists", "effect": effect})
    } else {
        json!({"key": key, "operator": rng.choice([None, Some("Equal")]), "value": rng.choice(["spot", "true", ""]), "effect": effect})
    }
}

fn expression(rng: &mut Rng) -> Json {
    let (key, values) = rng.choice(LABELS).unwrap();
    match rng.choice(["In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]).unwrap() {
        operator @ ("In" | "NotIn") => {
            json!({"key": key, "operator": operator, "values": rng.choose_multiple(values.iter(), 2)[..if values.len() > 1 { rng.usize(1..3) } else { 1 }]})
        }
        operator @ ("Gt" | "Lt") => {
            json!({"key": rng.choice(["tier", "tier", "workload"]), "operator": operator, "values": [rng.choice(["2", "3", "11"])]})
        }
        operator => json!({"key": key, "operator": operator}),
    }
}

/// Many amounts lie right at what is free on one half or the other.
fn container(rng: &mut Rng) -> Json {
    let mut resources = json!({"requests": {}, "limits": {}});
    for (name, amounts) in [
        (
            "cpu",
            vec![json!("100m"), json!(0.25), json!("915m"), json!("1830m"), json!("1831m"), json!(2), json!("3820m")],
        ),
        ("memory", vec![json!("64Mi"), json!("1e9"), json!("3Gi"), json!("6744Mi"), json!("6745Mi"), json!("13.5Gi")]),
    ] {
        if rng.u8(..5) < 3 {
            resources[rng.choice(["requests", "limits"]).unwrap()][name] = rng.choice(amounts).unwrap();
        }
    }
    match rng.u8(..14) {
        0 => resources["limits"]["nvidia.com/gpu"] = json!(rng.u8(1..3)),
        1 => resources["requests"]["ephemeral-storage"] = json!(rng.choice(["9Gi", "17Gi"])),
        _ => {}
    }
    json!({"name": format!("c{}", rng.u32(..)), "image": "pause", "resources": resources})
}

fn random_pod(seed: u64) -> Json {
    let rng = &mut Rng::with_seed(seed);
    let init = |rng: &mut Rng| {
        let mut container = container(rng);
        container["restartPolicy"] = json!(rng.bool().then_some("Always"));
        container
    };
    let mut tolerations = some(rng, 4, toleration);
    tolerations.extend(rng.bool().then(|| json!({"operator": "Exists", "effect": rng.choice(["", "", "NoSchedule"])})));
    let mut spec = json!({"tolerations": tolerations, "containers": [container(rng)]});
    match rng.u8(..6) {
        0 => spec["containers"].as_array_mut().unwrap().push(container(rng)),
        1 | 2 => spec["initContainers"] = some(rng, 2, init).into(),
        3 => spec["resources"] = json!({"requests": {"cpu": "3820m"}}),
        _ => {}
    }
    if rng.u8(..4) == 0 {
        let (key, values) = rng.choice(LABELS).unwrap();
        spec["nodeSelector"] = json!({key: rng.choice(values)});
    }
    if rng.u8(..3) == 0 {
        let terms: Vec<Json> =
            (0..rng.usize(1..3)).map(|_| json!({"matchExpressions": some(rng, 2, expression)})).collect();
        spec["affinity"] =
            json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
    }
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("p{seed}")}, "spec": spec})
}

/// `Ok` if the scheduler binds the pod, else its reason. The pod is removed again.
fn schedule(cluster: &ControlPlane, pod: &Json) -> Result<(), String> {
    cluster.api.create(pod);
    let path = format!("/api/v1/namespaces/default/pods/{}", pod["metadata"]["name"].as_str().unwrap());
    let mut answer = None;
    wait_until("the scheduler has decided", || {
        let pod = cluster.api.call("GET", &path, Json::Null);
        let reason = pod["status"]["conditions"][0]["message"].as_str().map(str::to_owned);
        answer = if pod["spec"]["nodeName"].is_string() { Some(Ok(())) } else { reason.map(Err) };
        answer.is_some()
    });
    cluster.api.call("DELETE", &path, json!({"gracePeriodSeconds": 0}));
    answer.unwrap()
}

#[test]
fn the_scheduler_agrees_on_every_random_pod() {
    let agent = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": {
        "selector": {"matchLabels": {"app": "agent"}},
        "template": {"metadata": {"labels": {"app": "agent"}}, "spec": {
            "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": "agent", "image": "pause", "resources": {"requests": {"cpu": "100m", "memory": "100Mi"}}}],
        }},
    }});
    let pods: Vec<Json> = (0..PODS).map(random_pod).collect();
    let edit = pair()
        .on_demand(r#"instance_types = ["m7g.large"]; labels = { workload = "system", tier = "10" }"#)
        .on_demand(r#"taint { key = "CriticalAddonsOnly"; value = "true"; effect = "NoSchedule" }; taint { key = "soft"; effect = "PreferNoSchedule" }"#)
        .spot(r#"instance_types = ["g5.xlarge"]; labels = { workload = "spot", tier = "3" }"#)
        .spot(r#"taint { key = "workload"; value = "spot"; effect = "NoSchedule" }; taint { key = "evict"; effect = "NoExecute" }"#);
    let (aws, project) = applied(&edit);
    let output = "output \"it\" { value = provider::eksspot::check_workloads(eksspot_node_group_pair.main, \
                  [file(\"pods.json\")]).workloads }";
    project
        .file(
            "pods.json",
            json!({"kind": "List", "items": pods.iter().chain([&agent]).collect::<Vec<_>>()}).to_string(),
        )
        .write(edit.and(output))
        .apply()
        .succeeded();
    let ours = project.output("it");

    let cluster = ControlPlane::start(&aws);
    cluster.api.create(&agent);
    cluster.await_ready("agent", 4);
    let mut tally: BTreeMap<&str, u32> = BTreeMap::new();
    for (pod, (half, capacity_type)) in pods.iter().flat_map(|pod| HALVES.map(|half| (pod, half))) {
        let verdict = &ours[format!("default/Pod/{}", pod["metadata"]["name"].as_str().unwrap())];
        // One more label holds the pod to one half, without touching what it selects itself.
        let mut probe = pod.clone();
        probe["metadata"]["name"] =
            format!("{}-{}", pod["metadata"]["name"].as_str().unwrap(), half.replace('_', "-")).into();
        probe["spec"]["nodeSelector"]["test/half"] = capacity_type.into();
        let theirs = schedule(&cluster, &probe);
        let refusal = verdict["refused"][half].as_str();
        assert_eq!(
            theirs.is_ok(),
            verdict["runs_on"].as_array().unwrap().contains(&json!(half)),
            "{half}: {theirs:?} against {refusal:?} for {pod}"
        );

        // The scheduler stops at the first filter that fails, in this order.
        let first = ["untolerated taint", "node affinity/selector", "Insufficient"]
            .into_iter()
            .find(|reason| refusal.is_some_and(|refusal| refusal.contains(reason)));
        assert!(
            theirs.as_ref().err().is_none_or(|message| message.contains(first.unwrap())),
            "{half}: {theirs:?} against {refusal:?}"
        );
        *tally.entry(first.unwrap_or("runs")).or_default() += 1;
    }
    assert!(tally.len() == 4 && tally.values().all(|count| *count > 60), "{tally:?}");
}

#[test]
fn a_real_pod_preempts_a_placeholder_which_then_asks_for_a_node() {
    let (aws, project) = applied(pair().and(
        "output \"it\" { value = provider::eksspot::headroom_manifests(eksspot_node_group_pair.main, \"spot\", 2) }",
    ));
    let cluster = ControlPlane::start(&aws);
    cluster.api.create_all(project.output("it").as_str().unwrap());
    cluster.await_ready("", 2);
    let placeholders = || cluster.api.list("pods?labelSelector=eksspot/half%3Dspot");
    assert_ne!(placeholders()[0]["spec"]["nodeName"], placeholders()[1]["spec"]["nodeName"]);

    let spot = &project.state()["spot"];
    let containers = json!([{"name": "main", "image": "pause", "resources": {"requests": {"cpu": "1"}}}]);
    let spec =
        json!({"nodeSelector": spot["node_selector"], "tolerations": spot["tolerations"], "containers": containers});
    cluster.api.create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "real", "labels": {"app": "real"}}, "spec": spec}));
    cluster.await_ready("real", 1);
    // An unschedulable pod at or above the cutoff of -10 is what the autoscaler adds a node for.
    let asks_for_a_node = |pod: &Json| {
        pod["status"]["conditions"][0]["reason"] == "Unschedulable" && pod["spec"]["priority"].as_i64() >= Some(-10)
    };
    wait_until("a placeholder is Pending", || placeholders().iter().any(asks_for_a_node));
    aws.world().autoscale(crate::SPOT, 3);
    cluster.await_ready("", 2);
}
