//! The script and settings of a `node` block. Findings point at the block, since the CLI prints the lines pointed at.

use super::numbers::Review;
use crate::domain::ami::Family;
use crate::domain::finding::Level;
use crate::domain::node::NodeConfig;
use crate::domain::node_settings::{bottlerocket_table, node_config_spec, spec_problem, table_problem};
use crate::domain::user_data::{MAX_BYTES, UserData};

/// About what a custom image's bootstrap takes, most of it the cluster's certificate.
const BOOTSTRAP_BYTES: usize = 2500;
/// How user data starts that is more than a script.
const WRAPPERS: [&str; 5] = ["MIME-Version:", "Content-Type:", "#cloud-config", "<powershell>", "apiVersion:"];

pub(super) fn check(review: &mut Review, node: &NodeConfig) {
    let (member, block) = (review.member, &review.member.config.launch.node.origin);
    if let Some(script) = node.setup_script.given().map(|script| script.reveal()) {
        let problem = if script.contains(['\0', '\u{fffd}']) {
            Some(("is not text", "Save the file as UTF-8."))
        } else {
            let is_wrapped = WRAPPERS.iter().any(|start| script.trim_start().starts_with(start));
            is_wrapped.then_some((
                "is whole user data, and not a script",
                "Give only the script, and any NodeConfig as settings.",
            ))
        };
        if let Some((problem, advice)) = problem {
            review.refuse(block, format!("{} {problem}.", node.setup_script.origin), advice);
        }
    }
    let known_family = member.shape.ami_type.ok().and_then(|ami_type| ami_type.family());
    // Validation does not see the live group, whose family an unset `ami_type` keeps. What fits none is wrong.
    let families = known_family.map_or(Family::ALL.to_vec(), |family| vec![family]);
    let problems: Option<Vec<_>> = families.into_iter().map(|family| problem(node, family)).collect();
    if let Some((message, advice)) = problems.and_then(|problems| problems.into_iter().next()) {
        review.refuse(block, message, advice);
    }
    let has_max_pods = member.config.max_pods.given().is_some();
    let limit_in_settings =
        || node_config_spec(node.settings.given()?).ok()?.get("kubelet")?.pointer("/config/maxPods").cloned();
    match known_family.filter(|_| node.image.value == Ok(None)) {
        Some(Family::Windows) if has_max_pods => {
            let message = "EKS starts the kubelet of a Windows node itself, so max_pods does not reach it.".to_owned();
            review.refuse(&member.config.max_pods.origin, message, "Give it only if the nodes have that limit anyway.");
        }
        Some(Family::Al2023) if !has_max_pods && limit_in_settings().is_some() => {
            let message = "EKS adds a maxPods of its own, which may win over the one in settings.".to_owned();
            review.refuse(block, message, "Give the limit as max_pods, which always wins.");
        }
        _ => return,
    }
    review.findings.last_mut().into_iter().for_each(|finding| finding.level = Level::Warning);
}

/// The message and the advice.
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
