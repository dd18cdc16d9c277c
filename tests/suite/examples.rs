//! Everything under examples/, as far as the tools at hand allow.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value as Json;

use crate::support::hcl::{ROLE, pair};
use crate::support::process::spawn;
use crate::support::project::{CLIS, Project};
use crate::support::repository;
use crate::support::simulator::{CLUSTER_GROUP, Simulator};
use crate::{OTHER_SPOT_TYPES, SPOT, plugin, setup, setup_with};

fn example(path: &str) -> String {
    fs::read_to_string(repository("examples").join(path)).unwrap()
}

fn with_variables(mut project: Project) -> Project {
    project.set_env("TF_VAR_node_role_arn", ROLE);
    project.set_env("TF_VAR_private_subnet_ids", r#"["subnet-0a", "subnet-0b"]"#);
    project
}

#[test]
fn all_are_formatted() {
    let (_aws, project) = setup();
    let run = project.run(&["fmt", "-check", "-diff", "-recursive", repository("examples").to_str().unwrap()]);
    assert_eq!(run.code, Some(0), "{}", run.text);
}

#[test]
fn those_of_the_reference_pages_apply_together() {
    for cli in CLIS {
        let (aws, project) = setup_with(cli);
        let project = with_variables(project);
        project.copy(&repository("examples/provider")).copy(&repository("examples/resources/eksspot_node_group_pair"));
        for (kind, file) in [("data-sources", "data-source.tf"), ("functions", "function.tf")] {
            for folder in fs::read_dir(repository("examples").join(kind)).unwrap().map(|entry| entry.unwrap()) {
                project.copy(&folder.path());
                fs::rename(project.path(file), project.path(&format!("{}.tf", folder.file_name().display()))).unwrap();
            }
        }
        let run = project.apply().succeeded().says(&[
            "Check block assertion failed",
            "[fits_nowhere]",
            "shop/CronJob/reports",
        ]);
        assert_eq!((run.codes(), run.count(&["holds On-Demand"])), (vec![], 0), "{}", run.digest());

        aws.world().group(SPOT).instances[0].spot = false;
        let id = aws.world().group(SPOT).instances[0].id.clone();
        project.plan().succeeded().says(&["The spot group holds On-Demand instances", &id]);
    }
}

#[test]
fn the_demo_is_refused_and_then_accepted() {
    let project = with_variables(setup().1);
    assert_eq!(
        project.copy(&repository("examples/demo/mistakes")).validate().failed().codes(),
        ["mixed_instance_sizes", "spot_taint_missing"]
    );
    project.copy(&repository("examples/demo/pair")).plan().succeeded().quiet();
}

/// The rest of it needs other providers: `make test-migration` validates the whole.
#[test]
fn the_pair_of_the_complete_example_applies_under_strict() {
    let (_aws, project) = setup();
    let stand_ins = [
        ("aws_subnet.private[*].id", r#"["subnet-0a", "subnet-0b", "subnet-0c"]"#),
        ("aws_eks_cluster.main.name", "\"shop\""),
        ("aws_eks_cluster.main.version", "\"1.33\""),
        ("aws_iam_role.nodes.arn", &format!("\"{ROLE}\"")),
        ("depends_on", "# depends_on"),
    ];
    let hcl =
        stand_ins.iter().fold(example("complete/pair.tf"), |hcl, (reference, value)| hcl.replace(reference, value));
    project.provider("strict = true").converge(hcl).quiet();
}

#[test]
fn terraform_test_passes_without_credentials() {
    for cli in CLIS {
        let aws = Simulator::start();
        let mut project = Project::mirrored(cli, plugin(), &aws.url);
        project.drop_credentials();
        project.copy(&repository("examples/terraform-test")).run(&["init"]).succeeded();
        assert!(project.run(&["test", "-no-color"]).succeeded().text.contains("1 passed, 0 failed"));
        assert!(aws.world().calls.is_empty());
    }
}

#[test]
fn the_workflows_pass_actionlint() {
    let workflows = fs::read_dir(repository(".github/workflows")).unwrap().map(|entry| entry.unwrap().path());
    let mut lint = Command::new("actionlint");
    let output = spawn(lint.arg(repository("examples/ci/plan.yml")).args(workflows).stdout(Stdio::piped()))
        .wait_with_output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn findings_become_one_annotation_each_on_their_line() {
    let project = with_variables(setup().1);
    let hcl = example("demo/pair/main.tf").replace("min_size       = 2", "min_size       = 1");
    let line = 1 + hcl.lines().position(|line| line.contains("min_size       = 1")).unwrap();
    let plan = project.file("main.tf", hcl).plan().succeeded();

    let mut jq = Command::new("jq");
    jq.args(["--slurp", "--raw-output", "--arg", "folder", "infra", "--from-file"])
        .arg(repository("examples/ci/annotations.jq"));
    let jq = spawn(jq.stdin(Stdio::piped()).stdout(Stdio::piped()));
    jq.stdin.as_ref().unwrap().write_all(plan.text.as_bytes()).unwrap();
    let annotations = String::from_utf8(jq.wait_with_output().unwrap().stdout).unwrap();
    let ours: Vec<&str> = annotations.lines().filter(|annotation| annotation.contains("on_demand_too_small")).collect();
    assert_eq!(ours.len(), 1, "{annotations}");
    assert!(
        ours[0].starts_with(&format!(
            "::warning file=infra/main.tf,line={line},endLine={line},title=[on_demand_too_small]"
        )),
        "{}",
        ours[0]
    );
    assert!(ours[0].contains("%0A%0A  min_size = 2"));
}

/// The actions of an example policy, less those that EKS checks on the caller's behalf, which no call of ours shows.
pub fn policy(name: &str) -> BTreeSet<String> {
    let policy: Json = serde_json::from_str(&example(&format!("iam/{name}.json"))).unwrap();
    let statements = policy["Statement"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| !it["Sid"].as_str().unwrap().starts_with("EksChecks"));
    statements
        .flat_map(|it| it["Action"].as_array().unwrap())
        .map(|action| action.as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn the_iam_policies_allow_all_that_is_called_and_nothing_more() {
    let (aws, project) = setup();
    let seen = || {
        std::mem::take(&mut aws.world().calls)
            .into_iter()
            .map(|call| call.action)
            .filter(|action| action != "sts:GetCallerIdentity")
            .collect::<BTreeSet<_>>()
    };
    let plan = policy("plan");
    let both = &plan | &policy("apply");
    let sources = r#"data "eksspot_nodes" "it" { cluster_name = "shop"; node_group_name = eksspot_node_group_pair.main.spot.node_group_name }
        data "eksspot_instance_types" "it" { like = "m5.large"; include_prices = true; placement_score_nodes = 3 }"#;
    let first = pair()
        .with("tags = { a = \"1\" }")
        .on_demand("launch_template { name = \"workers\"; version = 1 }")
        .spot("node {}");
    let attached =
        first.clone().on_demand(r#"target_group_arns = ["arn:aws:elasticloadbalancing:r:1:targetgroup/a/1"]"#);

    aws.world().templates[0].versions.fill(serde_json::json!({"securityGroupIdSet": [CLUSTER_GROUP]}));
    aws.world().clusters.get_mut("shop").unwrap().certificate_authority = "Q0E=".into();

    aws.world().allowed = Some(both.clone());
    project.write(attached.and(sources)).apply().succeeded().quiet();
    aws.world().group("apps-spot-1").load_balancers.insert("classic".into());
    // It gets as far as the cluster, having tried the permission to end instances.
    project.write(attached.spot("desired_size = 1")).apply().failed().says(&["Cannot drain"]);
    let edited = first
        .undrained()
        .with("tags = { b = \"2\" }")
        .on_demand("max_size = 4; launch_template { name = \"workers\"; version = 2 }")
        .spot(OTHER_SPOT_TYPES)
        .spot(r#"node { image_id = "ami-1" }"#);
    let edited_hcl = edited.and(sources);
    assert_eq!(project.write(&edited_hcl).apply().succeeded().count(&["not authorized"]), 0);
    assert_eq!(seen(), both);

    aws.world().allowed = Some(plan.clone());
    project.write(&edited_hcl).plan().succeeded().quiet();
    // As after an apply that was killed.
    aws.world().group("apps-spot-2").description["tags"]["eksspot:unfinished"] = "update".into();
    assert_eq!(
        project
            .write(edited.spot(r#"subnet_ids = ["subnet-0a", "subnet-0c"]"#))
            .plan()
            .succeeded()
            .count(&["not authorized"]),
        0
    );
    assert_eq!(seen(), plan);
}
