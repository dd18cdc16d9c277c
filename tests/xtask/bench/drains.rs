//! The drains of a swap, a destroy and a lower size, against `kubectl drain`, on the same cluster.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use super::configurations::Contender;
use super::measure::Bench;
use super::{APPLY, PLAN};
use crate::support::control_plane::{ControlPlane, budget, pod_spec, workload};
use crate::support::hcl::{PairHcl, pair};
use crate::support::process::{spawn, wait_until};

const POD_START: Duration = Duration::from_secs(3);
const REPLICAS: usize = 3;
const SWAPPED_GROUP: &str = "eks.amazonaws.com/nodegroup=apps-spot-2";

pub fn run(plugin: &Path) {
    println!(
        "| Nodes | Deployments | Plan of a swap | Its apply | `kubectl drain` | Ratio | Plugin MiB | Destroy | A third fewer nodes |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for nodes in [3, 24, 240] {
        let (deployments, bench) = (nodes * 5 / 2, Bench::new(plugin, Contender::Ours, 0));
        let half = pair()
            .spot_only()
            .spot(&format!("desired_size = {nodes}; max_size = 450"))
            .with("drain { load_balancer_delay = \"0s\" }");
        bench.project.write(&half).apply().succeeded();
        let cluster = ControlPlane::start(&bench.aws);
        let apps: Vec<String> = (0..deployments).map(|number| format!("app-{number}")).collect();
        for app in &apps {
            cluster.api.create(&budget(app, app, json!({"maxUnavailable": 1})));
            cluster.api.create(&workload("Deployment", app, Some(REPLICAS as u32), pod_spec("100m")));
        }
        let settle = || apps.iter().for_each(|app| cluster.await_ready(app, REPLICAS));
        let check = || assert!(apps.iter().all(|app| cluster.fewest_ready(app) >= REPLICAS - 1));
        settle();
        cluster.kubelets.state().pod_start = POD_START;

        let swapped = half.spot("disk_size = 30");
        bench.project.write(&swapped);
        let (plan, ours) = (bench.once(PLAN), bench.once(APPLY));
        check();
        settle();
        let theirs = with_kubectl(&bench, &cluster, &swapped, nodes);
        check();
        settle();

        // The pods now run on the second pair. Destroying that moves them all back.
        kubectl(&bench, &cluster, &["uncordon", "--selector", SWAPPED_GROUP]);
        bench.project.write(&swapped);
        let destroy = bench.once(APPLY);
        bench.project.write(swapped.spot(&format!("desired_size = {}", nodes * 2 / 3)));
        let shrink = bench.once(APPLY);
        check();
        let (ratio, mib) = (theirs / ours.seconds, ours.peak_mib);
        println!(
            "| {nodes} | {deployments} | {plan} | {ours} | {theirs:.1} s | {ratio:.1} | {mib} | {destroy} | {shrink} |"
        );
    }
}

fn kubectl(bench: &Bench, cluster: &ControlPlane, arguments: &[&str]) {
    let mut command = Command::new("kubectl");
    command.arg("--kubeconfig").arg(cluster.kubeconfig()).arg("--cache-dir").arg(bench.project.home("kube"));
    assert!(spawn(command.args(arguments).stdout(Stdio::null()).stderr(Stdio::null())).wait().unwrap().success());
}

/// Seconds to empty the nodes one by one. Their successors are Ready, and they are all cordoned, before that starts.
fn with_kubectl(bench: &Bench, cluster: &ControlPlane, serving: &PairHcl, count: usize) -> f64 {
    bench
        .project
        .write(serving.named("main") + &serving.clone().with("name = \"next\"").named("next"))
        .apply()
        .succeeded();
    wait_until("the new nodes are Ready", || cluster.kubelets.ready_nodes() == 2 * count);
    kubectl(bench, cluster, &["cordon", "--selector", SWAPPED_GROUP]);
    let nodes: Vec<_> = bench.aws.world().group("apps-spot-2").instances.iter().map(|it| it.node_name()).collect();
    let start = Instant::now();
    nodes.iter().for_each(|node| kubectl(bench, cluster, &["drain", "--ignore-daemonsets", node]));
    start.elapsed().as_secs_f64()
}
