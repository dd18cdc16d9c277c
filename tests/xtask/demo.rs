//! Real Terraform on examples/demo, against the simulator, in a temporary folder.

use std::path::Path;
use std::process::Stdio;

use serde_json::json;

use crate::support::hcl::ROLE;
use crate::support::project::{Project, platform};
use crate::support::repository;
use crate::support::simulator::Simulator;

pub fn run(plugin: &Path) {
    let aws = Simulator::start();
    let mut project = Project::mirrored("terraform", plugin, &aws.url);
    project.set_env("TF_VAR_node_role_arn", ROLE);
    project.set_env("TF_VAR_private_subnet_ids", r#"["subnet-0a", "subnet-0b"]"#);
    if !std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        project.set_env("TF_CLI_ARGS", "-no-color");
    }
    let step = |title: &str, arguments: &[&str], expected: i32| {
        println!("\n=== {title}\n$ terraform {}", arguments.join(" "));
        let status = project.command(arguments).status().expect("terraform is on PATH");
        assert_eq!(status.code(), Some(expected), "the demo expected another exit code");
    };

    project.copy(&repository("examples/demo/mistakes"));
    step("Install from a local mirror", &["init"], 0);
    audit_other_groups(&aws, &project);
    step("A pair with two mistakes is refused", &["plan"], 1);
    project.copy(&repository("examples/demo/pair"));
    step("The corrected pair is applied, to a simulator of AWS", &["apply", "-auto-approve"], 0);
    step("Nothing is left to change", &["plan", "-detailed-exitcode"], 0);
    project.copy(&repository("examples/functions/check_workloads"));
    step("A check block says where each workload would run", &["plan"], 0);
    std::fs::remove_file(project.path("function.tf")).unwrap();
    step("Destroy", &["destroy", "-auto-approve"], 0);
    assert!(aws.world().names().is_empty(), "the demo left node groups behind");
    println!("\nThe demo is over. It used no AWS account, and left nothing behind.");
}

/// Runs `audit` with the binary that `init` has installed, because the plugin may have been given as a zip.
fn audit_other_groups(aws: &Simulator, project: &Project) {
    let workers = json!({
        "capacityType": "SPOT",
        "instanceTypes": ["m5.large", "m5a.large", "m5.2xlarge"],
        "scalingConfig": {"minSize": 1, "desiredSize": 6, "maxSize": 10},
    });
    aws.world().add_group("system", json!({}));
    aws.world().add_group("workers", workers);
    let (name, version) = (env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
    let installed =
        format!(".terraform/providers/terraform.local/eksspot/eksspot/{version}/{}/{name}_v{version}", platform());
    println!("\n=== An audit of two groups that the provider did not make\n$ {name} audit shop --prices");
    let mut audit = project.command_of(&project.path(&installed), &["audit", "shop", "--prices"]);
    let status = audit.stdout(Stdio::inherit()).stderr(Stdio::inherit()).status().unwrap();
    assert_eq!(status.code(), Some(1), "the demo expected findings");
    ["system", "workers"].into_iter().for_each(|group| aws.world().remove_group(group));
}
