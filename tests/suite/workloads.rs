//! `check_workloads` and `headroom_manifests`: their input, their findings, and their use from HCL.

use eksspot::provider::assess_groups;
use expect_test::expect_file;
use serde_json::{Value as Json, json};

use crate::support::hcl::pair;
use crate::support::project::CLIS;
use crate::support::repository;
use crate::{setup, setup_with};

fn shop() -> String {
    std::fs::read_to_string(repository("examples/functions/check_workloads/manifests/shop.yaml")).unwrap()
}

fn assess(texts: &[&str]) -> Result<Json, String> {
    assess_on(apps(), texts)
}

pub fn assess_on(groups: Json, texts: &[&str]) -> Result<Json, String> {
    let groups = serde_json::from_value(json!(["its type", groups])).unwrap();
    Ok(json!(assess_groups(&groups, texts).map_err(|(_, problem)| problem)?))
}

pub fn apps() -> Json {
    json!({
        "cluster_name": "shop", "name": "apps", "owner_id": null, "subnet_ids": ["subnet-0a", "subnet-0b"],
        "on_demand": {"instance_types": ["t3.medium"], "min_size": 2, "max_size": 3},
        "spot": {
            "instance_types": ["m5.large", "m6i.large"], "min_size": 0, "max_size": 6,
            "labels": {"workload": "spot"}, "taint": [{"key": "workload", "value": "spot", "effect": "NO_SCHEDULE"}],
        },
    })
}

fn assess_objects(objects: &[Json]) -> Json {
    assess(&[&json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()]).unwrap()
}

fn with(mut base: Json, more: Json) -> Json {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn on_spot(more: Json) -> Json {
    with(
        json!({"nodeSelector": {"workload": "spot"}, "tolerations": [{"key": "workload", "operator": "Exists"}]}),
        more,
    )
}

fn asking(requests: Json, limits: Json) -> Json {
    json!({"containers": [{"name": "main", "resources": {"requests": requests, "limits": limits}}]})
}

fn workload(kind: &str, name: &str, replicas: u32, spec: Json) -> Json {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": with(asking(json!({}), json!({})), spec)});
    json!({"apiVersion": if kind == "Job" { "batch/v1" } else { "apps/v1" }, "kind": kind, "metadata": {"name": name}, "spec": {"replicas": replicas, "parallelism": replicas, "template": template}})
}

fn budget(name: &str, setting: Json) -> Json {
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": with(json!({"selector": {"matchLabels": {"app": "it"}}}), setting)})
}

fn codes(findings: &Json) -> Vec<&str> {
    findings.as_array().unwrap().iter().map(|finding| finding["code"].as_str().unwrap()).collect()
}

#[test]
fn each_finding_fires_alone_and_only_errors_clear_ok() {
    let it = |replicas, spec| workload("Deployment", "it", replicas, spec);
    let sound = || budget("b", json!({"maxUnavailable": 1}));
    let edited = |mut object: Json, pointer: &str, more: Json| {
        let member = object.pointer_mut(pointer).unwrap();
        *member = with(member.take(), more);
        object
    };
    let annotated = |object, key: &str, value: &str| {
        edited(
            object,
            "/spec/template/metadata",
            json!({"annotations": {format!("cluster-autoscaler.kubernetes.io/{key}"): value}}),
        )
    };
    let scratch =
        || json!({"volumes": [{"name": "tmp", "emptyDir": {}}, {"name": "ram", "emptyDir": {"medium": "Memory"}}]});
    let autoscaled = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "it"}, "spec": {"minReplicas": 3, "scaleTargetRef": {"kind": "Deployment", "name": "it"}}});
    let cases = [
        (vec![it(2, on_spot(json!({}))), sound()], ""),
        (vec![it(2, json!({"nodeSelector": {"workload": "spot"}}))], "fits_nowhere"),
        (vec![it(2, asking(json!({}), json!({"nvidia.com/gpu": 1})))], "fits_nowhere"),
        (vec![it(2, json!({"tolerations": [{"operator": "Exists"}]})), sound()], "not_drawn_to_spot"),
        (
            vec![it(2, json!({"nodeSelector": {"eks.amazonaws.com/nodegroup": "apps-on-demand-1"}}))],
            "selects_group_name",
        ),
        (
            vec![it(2, on_spot(json!({"nodeSelector": {"node.kubernetes.io/instance-type": "m5.large"}}))), sound()],
            "some_types_only",
        ),
        (vec![it(1, on_spot(json!({})))], "spot_single_replica"),
        (vec![it(2, on_spot(json!({})))], "spot_no_budget"),
        (vec![workload("Job", "it", 1, on_spot(json!({})))], ""),
        (
            vec![
                edited(
                    workload("StatefulSet", "it", 2, on_spot(json!({}))),
                    "/spec",
                    json!({"volumeClaimTemplates": [{}]}),
                ),
                sound(),
            ],
            "spot_persistent_volume not_modelled",
        ),
        (vec![it(2, on_spot(json!({"terminationGracePeriodSeconds": 121}))), sound()], "spot_long_grace_period"),
        (vec![it(2, json!({"terminationGracePeriodSeconds": 600}))], ""),
        (
            vec![
                json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "it"}, "spec": asking(json!({}), json!({}))}),
            ],
            "no_controller",
        ),
        (vec![it(2, scratch())], "local_storage"),
        (vec![annotated(it(2, scratch()), "safe-to-evict", "true")], ""),
        (vec![annotated(it(2, scratch()), "safe-to-evict-local-volumes", "other,tmp")], ""),
        (vec![annotated(it(2, json!({})), "safe-to-evict", "false")], "not_safe_to_evict"),
        (
            vec![edited(it(2, json!({})), "/metadata", json!({"namespace": "kube-system"})), sound()],
            "kube_system_no_budget",
        ),
        (vec![it(2, json!({})), budget("b", json!({"minAvailable": 2}))], "budget_blocks_drain"),
        (vec![it(3, json!({})), budget("b", json!({"minAvailable": "67%"}))], "budget_blocks_drain"),
        (vec![it(3, json!({})), budget("b", json!({"minAvailable": "66%"}))], ""),
        (vec![it(3, json!({})), budget("b", json!({"maxUnavailable": "0%", "selector": {}}))], "budget_blocks_drain"),
        (vec![it(3, json!({})), budget("b", json!({"maxUnavailable": "1%"}))], ""),
        (vec![it(1, json!({})), budget("b", json!({"minAvailable": 1})), autoscaled], ""),
        (
            vec![
                it(2, json!({})),
                sound(),
                budget(
                    "c",
                    json!({"maxUnavailable": 1, "selector": {"matchExpressions": [{"key": "app", "operator": "In", "values": ["it"]}]}}),
                ),
            ],
            "overlapping_budgets",
        ),
        (vec![workload("DaemonSet", "it", 0, scratch())], "daemonset_skips_spot"),
        (
            vec![workload("DaemonSet", "it", 0, json!({"nodeSelector": {"kubernetes.io/os": "windows"}}))],
            "daemonset_runs_nowhere",
        ),
        (
            vec![it(
                2,
                json!({"nodeSelector": {"topology.kubernetes.io/zone": "a"}, "topologySpreadConstraints": [{"maxSkew": 1}]}),
            )],
            "not_modelled",
        ),
    ];
    for (objects, expected) in cases {
        let result = assess_objects(&objects);
        let verdict = result["workloads"].as_object().unwrap().values().next().unwrap();
        assert_eq!(codes(&verdict["findings"]).join(" "), expected, "{}", result["report"].as_str().unwrap());
        assert_eq!(
            result["ok"],
            !["fits_nowhere", "budget_blocks_drain", "overlapping_budgets"].contains(&expected),
            "{expected}"
        );
    }
}

#[test]
fn capacity_counts_daemonsets_and_says_overcommitted_only_past_allocatable() {
    let agent = workload("DaemonSet", "agent", 0, on_spot(asking(json!({"cpu": "130m"}), json!({}))));
    let spot = |kind, replicas, request: &str, limit: &str| {
        let result = assess_objects(&[
            agent.clone(),
            workload(kind, "it", replicas, on_spot(asking(json!({"cpu": request}), json!({"cpu": limit})))),
        ]);
        let half = &result["halves"]["spot"];
        json!([
            half["nodes_needed"],
            half["requests"]["cpu_percent"],
            half["limits"]["cpu_percent"],
            codes(&half["findings"]),
            result["ok"]
        ])
    };
    assert_eq!(spot("Deployment", 4, "900m", "965m"), json!([2, 100, 100, [], true]));
    assert_eq!(spot("Deployment", 4, "900m", "966m"), json!([2, 100, 101, ["overcommitted"], true]));
    assert_eq!(spot("Deployment", 4, "901m", "901m"), json!([4, 54, 47, [], true]), "two no longer share a node");
    assert_eq!(spot("Deployment", 7, "1", "1"), json!([7, 68, 61, ["over_max_size"], false]));
    assert_eq!(spot("Job", 7, "1", "1"), json!([7, 68, 61, ["near_max_size"], true]));
    assert_eq!(spot("Deployment", 2, "1801m", "2")[4], false, "it does not fit beside the DaemonSet");
}

#[test]
fn manifests_as_people_save_them_give_the_clean_result() {
    let (clean, expected) = (shop(), assess(&[&shop()]).unwrap());
    let objects: Vec<Json> = serde_saphyr::from_multiple(&clean).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let others = "kind: Secret\napiVersion: v1\ndata: {key: !!binary /w==}\n---\nkind: Route\napiVersion: \
                  gateway.networking.k8s.io/v1\nspec: {tasks: [.inf, 0644]}\n";
    for variant in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("---\n# Source: chart/templates/empty.yaml\n---\n\n---\n{clean}\n---\n{others}...\n"),
        clean.replace("cpu: 0.5", "cpu: 500m").replace("memory: 1Gi", "memory: 1073741824"),
        clean.replace("\n      containers:\n", "\n      initContainers:\n      nodeName:\n      containers:\n"),
        clean.replace("  replicas: 4\n", "  replicas: 1\n  replicas: 4\n"),
        clean.replace("labels: *web", "labels:\n        <<: *web"),
        clean.replace("replicas: 4", "replicas: 4.0"),
        list.to_string(),
        format!("\u{feff}{}", serde_json::to_string_pretty(&list).unwrap().replace("  ", "\t")),
        serde_saphyr::to_string(&list).unwrap(),
    ] {
        assert_eq!(assess(&[&variant, ""]).as_ref(), Ok(&expected), "{variant}");
    }
}

#[test]
fn a_dump_counts_each_workload_once() {
    let owned = |kind: &str, name: &str, owner: Json, more: Json| {
        let object = if kind == "Pod" {
            json!({"apiVersion": "v1", "kind": kind, "spec": asking(json!({}), json!({}))})
        } else {
            workload(kind, name, 2, json!({}))
        };
        with(
            with(
                object,
                json!({"metadata": {"name": name, "ownerReferences": [with(owner, json!({"controller": true}))]}}),
            ),
            more,
        )
    };
    let typed_list = json!({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [with(workload("Deployment", "web", 2, json!({})), json!({"kind": null, "apiVersion": null}))]});
    let result = assess_objects(&[
        typed_list,
        owned("ReplicaSet", "web-1a", json!({"kind": "Deployment", "name": "web"}), json!({})),
        owned("Pod", "web-2b-x", json!({"kind": "ReplicaSet", "name": "web-2b"}), json!({})),
        owned("Pod", "db-0", json!({"kind": "Cluster", "name": "db"}), json!({})),
        owned("Pod", "done", json!({"kind": "Job", "name": "gone"}), json!({"status": {"phase": "Succeeded"}})),
    ]);
    assert_eq!(
        Vec::from_iter(result["workloads"].as_object().unwrap().keys()),
        ["default/Deployment/web", "default/Pod/db-0"]
    );
}

#[test]
fn a_malformed_document_gives_its_position_and_never_a_secret() {
    let secret = |value: &str| format!("kind: Secret\napiVersion: v1\nstringData:\n  password: {value}\n");
    for (text, phrase) in [
        (
            shop().replace("replicas: 4", "replicas: four"),
            "manifests[1], the document at line 2: Deployment web: spec.replicas is not a whole number",
        ),
        (shop().replace("memory: 512Mi", "memory: 512MB"), "Deployment cache: memory: \"512MB\" is not a quantity"),
        (
            shop().replace("            workload: spot", "            spot: true"),
            "spec.jobTemplate.spec.template.spec.nodeSelector.spot is not a string. Put it in quotes",
        ),
        (
            shop().replace("image: shop/web", "env: [{name: KEY, value: 77712345}]"),
            "containers[0].env[0].value is not a string",
        ),
        (shop().replace("  replicas: 4", "\treplicas: 4"), "line 8"),
        (shop().replace("kind: CronJob", "kind: cronjob"), "Did you mean \"CronJob\"?"),
        (shop().replace("kind: Deployment", "kind: Deploymnet"), "Did you mean \"Deployment\"?"),
        (shop().replace("policy/v1", "Policy/v1"), "\"Policy\" is not an API group"),
        (shop().replace("namespace: shop", "namespace: Shop"), "the namespace \"Shop\""),
        ("replicaCount: 3\n".to_owned(), "it has no kind"),
        ("manifests/hunter2.yaml".to_owned(), "file(\"app.yaml\")"),
        (secret("\"hunter2"), "line 4"),
        (secret("*hunter2"), "needs quotes"),
        (secret("hunter2: x: y"), "line 4"),
        (secret("\"hunter2\\q\""), "line 4"),
        (secret("!hunter2!x y"), "line 4"),
    ] {
        let error = assess(&["", &text]).unwrap_err();
        assert!(error.contains(phrase) && !error.contains("hunter2") && !error.contains("77712345"), "{error}");
    }
}

#[test]
fn input_past_the_limits_is_refused() {
    let levels: String =
        (1..12).map(|level| format!("  l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(9))).collect();
    for member in ["spec", "data"] {
        assert!(
            assess(&[&format!("kind: Other\n{member}:\n  l0: &l0 x\n{levels}")])
                .unwrap_err()
                .contains("aliases expand")
        );
    }
    let wide = format!("kind: Other\nspec:\n  a: &a {}\n  b: [{}]\n", "x".repeat(100_000), "*a,".repeat(20_000));
    assert!(assess(&[&wide]).unwrap_err().contains("aliases expand"));
    assert!(
        assess(&[&format!("kind: Other\nspec: {}{}", "[".repeat(130), "]".repeat(130))])
            .unwrap_err()
            .contains("limit of 128")
    );
    assert!(assess(&[" ".repeat(1 << 20).as_str(); 129]).unwrap_err().contains("129 MiB"));
}

#[test]
fn the_answer_is_known_at_plan_for_a_pair_that_does_not_exist_and_no_manifest_is_stored() {
    let outputs = r#"resource "terraform_data" "later" { input = { role = "arn:aws:iam::111122223333:role/nodes"; size = 6 } }
        locals { it = provider::eksspot::check_workloads(eksspot_node_group_pair.main, [file("shop.yaml")]) }
        output "report" { value = local.it.report }; output "web" { value = local.it.workloads["shop/Deployment/web"].runs_on }"#;
    let unknown_role = pair().with("node_role_arn = terraform_data.later.output.role");
    for cli in CLIS {
        let (_aws, project) = setup_with(cli);
        project
            .file("shop.yaml", shop())
            .write(unknown_role.clone().spot("max_size = terraform_data.later.output.size").and(outputs))
            .plan()
            .succeeded();
        assert_eq!(project.saved_plan()["output_changes"]["report"]["after_unknown"], true);

        project.write(unknown_role.and(outputs)).plan().succeeded();
        let planned = &project.saved_plan()["output_changes"];
        assert_eq!(planned["web"]["after"], json!(["on_demand", "spot"]));
        expect_file![repository("tests/snapshots/workload_report.txt")]
            .assert_eq(planned["report"]["after"].as_str().unwrap());
        project.apply_saved().succeeded();
        assert!(!std::fs::read_to_string(project.path("terraform.tfstate")).unwrap().contains("shop/web"));

        project.file("shop.yaml", "a: [").plan().failed().says(&["\"manifests\"", "manifests[0], line"]);
    }
}

#[test]
fn headroom_keeps_users_text_as_text() {
    let (_aws, project) = setup();
    let labels = json!({"workload": "spot", "a": "no", "b": "1e3", "c": "0755", "d": "null", "e": "1_000", "f": "2026-01-01", "y": "On"});
    let call = |half: &str| {
        format!(
            "output \"it\" {{ value = yamldecode(split(\"---\\n\", \
             provider::eksspot::headroom_manifests(eksspot_node_group_pair.main, \"{half}\", 2))[1]) }}"
        )
    };
    let edit = pair().with("name = \"My_Apps\"").spot(&format!("labels = {labels}"));
    project.write(edit.and(&call("spot"))).apply().succeeded();
    let deployment = project.output("it");
    assert_eq!(
        deployment["spec"]["template"]["spec"]["nodeSelector"],
        with(labels, json!({"eks.amazonaws.com/capacityType": "SPOT"}))
    );
    assert_eq!(
        (&deployment["metadata"]["name"], &deployment["spec"]["replicas"]),
        (&json!("headroom-my-apps-spot"), &json!(2))
    );
    project.write(edit.and(&call("Spot"))).plan().failed().says(&["neither \"on_demand\" nor \"spot\""]);
}

#[test]
fn a_text_that_is_read_in_pieces_gives_the_same_answer_and_the_same_lines() {
    // The filler is over a piece long, and holds what only looks like the start of a document.
    let value = "    --- é\n".repeat(120_000);
    let filler = format!("kind: ConfigMap\ndata:\n  text: |\n{value}----: a key\n---x: another\n");
    let lines = filler.lines().count() + 1;
    for line_end in ["\n", "\r\n"] {
        let after_filler = |text: &str| assess(&[&format!("{filler}--- # next\n{text}").replace('\n', line_end)]);
        assert_eq!(after_filler(&shop()), assess(&[&shop()]));
        let misspelt = after_filler(&shop().replace("replicas: 4", "replicas: four")).unwrap_err();
        assert!(misspelt.contains(&format!("the document at line {}:", lines + 2)), "{misspelt}");
        let tabbed = after_filler(&shop().replace("  replicas: 4", "\treplicas: 4")).unwrap_err();
        assert!(tabbed.contains(&format!("line {},", lines + 8)), "{tabbed}");
    }
}
