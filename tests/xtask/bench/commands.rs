//! The commands `check` and `audit`.

use std::fs;
use std::path::Path;
use std::time::Instant;

use futures::{StreamExt, stream};
use serde_json::{Value as Json, json};

use super::configurations::Contender;
use super::measure::Bench;
use crate::support::control_plane::{ControlPlane, budget, workload};
use crate::support::process::{spawn, wait_until};
use crate::support::project::Project;
use crate::support::{RUNTIME, repository};

/// The median of 5 runs, which must find errors.
fn seconds(project: &Project, plugin: &Path, arguments: &[&str]) -> f64 {
    let mut times = [(); 5].map(|()| {
        let start = Instant::now();
        let output = spawn(&mut project.command_of(plugin, arguments)).wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{}", String::from_utf8_lossy(&output.stderr));
        start.elapsed().as_secs_f64()
    });
    times.sort_by(f64::total_cmp);
    times[2]
}

pub fn check(plugin: &Path) {
    println!("| Node groups | Other resources | Plan | `check` |\n|---|---|---|---|");
    let project = Project::bare("terraform", "http://127.0.0.1:1");
    project.copy(&repository("tests/fixtures/check"));
    for (groups, others) in [(0, 0), (40, 20_000), (4000, 10_000), (40, 200_000), (40_000, 100_000)] {
        let plan = grown_plan(groups, others);
        let megabytes = plan.len() as f64 / 1e6;
        let time = seconds(project.file("plan.json", plan), plugin, &["check", "plan.json"]);
        println!("| {} | {others} | {megabytes:.1} MB | {time:.3} s |", groups + 6);
    }
}

/// The fixture's plan, with more instances of its module, each with a mistake, and with resources of another kind.
fn grown_plan(groups: usize, others: usize) -> String {
    let mut plan: Json =
        serde_json::from_slice(&fs::read(repository("tests/fixtures/check/plan.json")).unwrap()).unwrap();
    let changes = plan["resource_changes"].take();
    let model = |start: &str| {
        let own = changes.as_array().unwrap().iter().filter(|it| it["address"].as_str().unwrap().starts_with(start));
        Vec::from_iter(own.map(Json::to_string)).join(",")
    };
    let (group, other) =
        (model("module.spot[\"web"), model("aws_launch_template.arm").replace("aws_launch_template", "aws_instance"));
    let mut all = vec![model("")];
    all.extend(
        (0..groups)
            .map(|number| group.replace("web.v2", &format!("g{number}")).replace("web-v2", &format!("g{number}"))),
    );
    all.extend((0..others).map(|number| other.replace(".arm", &format!(".arm[{number}]"))));
    plan.to_string().replace("\"resource_changes\":null", &format!("\"resource_changes\":[{}]", all.join(",")))
}

pub fn audit(plugin: &Path) {
    println!(
        "| Groups | Pods | `audit` | With `--prices` | With `--pods` too | AWS calls |\n|---|---|---|---|---|---|"
    );
    for (groups, pods) in [(3, 100), (30, 5000)] {
        let bench = Bench::new(plugin, Contender::Ours, 0);
        for number in 0..groups {
            let types = [["m5.4xlarge", "m6i.4xlarge"], ["c5.4xlarge", "c6i.8xlarge"], ["r5.4xlarge", "r6i.4xlarge"]]
                [number % 3];
            let (capacity, size) =
                (["ON_DEMAND", "SPOT"][number % 2], json!({"minSize": 0, "desiredSize": 4, "maxSize": 9}));
            let group = json!({"capacityType": capacity, "instanceTypes": types, "scalingConfig": size});
            bench.aws.world().add_group(&format!("group-{number}"), group);
        }
        let cluster = ControlPlane::start(&bench.aws);
        fill(&cluster, pods);
        let [plain, priced, whole] = [&[][..], &["--prices"], &["--prices", "--pods"]].map(|options| {
            bench.aws.world().calls.clear();
            seconds(&bench.project, plugin, &[&["audit", "shop"], options].concat())
        });
        let calls = bench.aws.world().calls.len() / 5;
        println!("| {groups} | {pods} | {plain:.2} s | {priced:.2} s | {whole:.2} s | {calls} |");
    }
}

/// Deployments of five replicas. Half have a budget, and one in fifty cannot be scheduled.
fn fill(cluster: &ControlPlane, pods: usize) {
    let deployment = |number: usize| {
        let variables =
            Vec::from_iter((0..12).map(|it| json!({"name": format!("SETTING_{it}"), "value": "some ordinary value"})));
        let requests = json!({"cpu": if number % 50 == 49 { "64" } else { "100m" }, "memory": "128Mi"});
        let container =
            json!({"name": "main", "image": "pause", "env": variables, "resources": {"requests": requests}});
        workload("Deployment", &format!("app-{number}"), Some(5), json!({"containers": [container]}))
    };
    let create = async |object: Json| {
        cluster.api.send("POST", "/apis/apps/v1/namespaces/default/deployments", &object).await.unwrap()
    };
    RUNTIME.block_on(stream::iter((0..pods / 5).map(deployment)).map(create).buffer_unordered(8).count());
    for app in (0..pods / 5).step_by(2).map(|number| format!("app-{number}")) {
        cluster.api.create(&budget(&app, &app, json!({"maxUnavailable": 1})));
    }
    for app in (0..pods / 5).filter(|number| number % 50 != 49) {
        cluster.await_ready(&format!("app-{app}"), 5);
    }
    // The controllers' own updates would share the two cores with the runs.
    wait_until("the controllers have caught up", || {
        let all = cluster.api.call("GET", "/apis/apps/v1/deployments", Json::Null);
        let ready = all["items"].as_array().unwrap().iter().filter(|it| it["status"]["availableReplicas"] == 5);
        ready.count() >= pods / 5 - pods / 250
    });
}
