//! The script and settings of a `node` block.
//!
//! Both may hold secrets, and the CLI prints the lines that a finding points at. So findings point at the block.

use super::review::Review;
use crate::domain::ami::Family;
use crate::domain::node::NodeConfig;
use crate::domain::node_settings::{bottlerocket_table, node_config_spec, spec_problem, table_problem};
use crate::domain::user_data::{MAX_BYTES, UserData};

/// About what a custom image's bootstrap takes, most of it the cluster's certificate.
const BOOTSTRAP_BYTES: usize = 2500;
/// Text that starts with one of these is complete user data, and not a bare script.
const WRAPPERS: [&str; 5] = ["MIME-Version:", "Content-Type:", "#cloud-config", "<powershell>", "apiVersion:"];

pub(super) fn check(review: &mut Review, node: &NodeConfig) {
    let family = review.member.shape.ami_type.ok().and_then(|ami_type| ami_type.family());
    check_script(review, node);
    check_user_data(review, node, family);
    check_pod_limit(review, node, family);
}

fn check_script(review: &mut Review, node: &NodeConfig) {
    let Some(script) = node.setup_script.given().map(|script| script.reveal()) else { return };
    let (problem, advice) = if script.contains(['\0', '\u{fffd}']) {
        ("is not text", "Save the file as UTF-8.")
    } else if WRAPPERS.iter().any(|start| script.trim_start().starts_with(start)) {
        ("is whole user data, and not a script", "Give only the script, and any NodeConfig as settings.")
    } else {
        return;
    };
    let member = review.member;
    review.refuse(&member.config.launch.node.origin, format!("{} {problem}.", node.setup_script.origin), advice);
}

/// An unset `ami_type` keeps the live group's family, which validation cannot see. While the family is unknown, the
/// user data is refused only if it suits none.
fn check_user_data(review: &mut Review, node: &NodeConfig, family: Option<Family>) {
    let member = review.member;
    let families = family.map_or(Family::ALL.to_vec(), |family| vec![family]);
    let problems: Option<Vec<_>> = families.into_iter().map(|family| problem(node, family)).collect();
    if let Some((message, advice)) = problems.and_then(|problems| problems.into_iter().next()) {
        review.refuse(&member.config.launch.node.origin, message, advice);
    }
}

/// Warns of a pod limit that EKS's own bootstrap would ignore or override. A custom image gets no such bootstrap.
fn check_pod_limit(review: &mut Review, node: &NodeConfig, family: Option<Family>) {
    let config = review.member.config;
    let has_max_pods = config.max_pods.given().is_some();
    let limit_in_settings =
        || node_config_spec(node.settings.given()?).ok()?.get("kubelet")?.pointer("/config/maxPods").cloned();
    match family.filter(|_| node.image.value == Ok(None)) {
        Some(Family::Windows) if has_max_pods => {
            let message = "EKS starts the kubelet of a Windows node itself, so max_pods does not reach it.".to_owned();
            review.warn(&config.max_pods.origin, message, "Give it only if the nodes have that limit anyway.");
        }
        Some(Family::Al2023) if !has_max_pods && limit_in_settings().is_some() => {
            let message = "EKS adds a maxPods of its own, which may win over the one in settings.".to_owned();
            review.warn(&config.launch.node.origin, message, "Give the limit as max_pods, which always wins.");
        }
        _ => {}
    }
}

/// Why the block makes no usable user data for this family, as a message and its advice.
fn problem(node: &NodeConfig, family: Family) -> Option<(String, &'static str)> {
    let settings = node.settings.given();
    let in_settings = |problem: String| {
        let advice = "It is the spec of a NodeConfig on AL2023, as YAML or JSON, and TOML on Bottlerocket.";
        Some((format!("{} {problem}.", node.settings.origin), advice))
    };
    let data = UserData { family, script: node.setup_script.given(), settings, max_pods: None, bootstrap: None };
    let bytes = match data.write() {
        Ok(written) => written.len() + node.image.given().map_or(0, |_| BOOTSTRAP_BYTES),
        Err(problem) => return in_settings(problem),
    };
    let ignored = settings.and_then(|text| match family {
        Family::Bottlerocket => table_problem(&bottlerocket_table(text).ok()?, node.image.value == Ok(None)),
        _ => spec_problem(&node_config_spec(text).ok()?),
    });
    let message = format!("setup_script and settings make {bytes} bytes of user data, and EC2 takes {MAX_BYTES}.");
    ignored.and_then(in_settings).or((bytes > MAX_BYTES).then_some((message, "Have a short script fetch the rest.")))
}
