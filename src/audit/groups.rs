//! What is wrong with a live group, beyond its configuration.

use std::collections::HashMap;

use super::codes::{NODES_NOT_READY, SCALE_FROM_ZERO_TAGS, UNHEALTHY_GROUP, WRONG_CAPACITY};
use super::survey::Survey;
use crate::domain::autoscaler::tags_needed_at_zero;
use crate::domain::causes::{self, HOW_TO_SWAP};
use crate::domain::finding::{Finding, Level};
use crate::domain::fleet::Member;
use crate::domain::group::{Group, Status};
use crate::domain::half::{CAPACITY_TYPE_LABEL, Half};
use crate::domain::scaling::Instance;
use crate::domain::text::{abridged, counted, indent, join, quote};
use crate::rules::claimed_half;
use crate::workloads::live::Node;

const MOST_NODES_NAMED: usize = 4;

/// `nodes` are the group's own. There are none if the audit did not read pods and nodes.
pub fn findings(survey: &Survey, member: &Member, group: &Group, nodes: &[&Node]) -> Vec<Finding> {
    let instances = survey.instances_of(group).unwrap_or_default();
    let found = [
        on_health(group),
        on_purchase(group, &instances),
        on_labels(group, &instances, nodes),
        on_readiness(group, nodes),
        on_scaling_tags(survey, member, group),
    ];
    found.into_iter().flatten().collect()
}

fn on_health(group: &Group) -> Option<Finding> {
    let has_failed = matches!(group.status, Status::Degraded | Status::CreateFailed | Status::DeleteFailed);
    if !has_failed && group.issues.is_empty() {
        return None;
    }
    let way_out = if group.pair().is_some() { HOW_TO_SWAP } else { "Replace the group." };
    let explained = causes::explained(&group.issues, group).replace(HOW_TO_SWAP, way_out);
    // With one issue, what follows EKS's own words is the advice.
    let (issues, advice) = explained.split_once("\n\n").filter(|_| group.issues.len() == 1).unwrap_or((&explained, ""));
    Some(UNHEALTHY_GROUP.finding(&group.name, format!("It is {}. {issues}", group.status.name()), advice))
}

fn bought_as(instance: &Instance) -> Half {
    if instance.is_spot() { Half::Spot } else { Half::OnDemand }
}

fn named<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    join(abridged(names.into_iter().cloned(), MOST_NODES_NAMED))
}

fn on_purchase(group: &Group, instances: &[&Instance]) -> Option<Finding> {
    let half = group.half?;
    let others: Vec<_> = instances.iter().filter(|it| bought_as(it) != half).map(|it| &it.instance_id).collect();
    let message = format!(
        "The group is {}, and EC2 says that {} of its {} are {}: {}.",
        half.capacity_type(),
        others.len(),
        counted(instances.len(), "instance"),
        half.other().capacity_type(),
        named(others.iter().copied())
    );
    let advice = "Its Auto Scaling group was changed outside EKS, or instances were attached to it. Undo that, and replace them.";
    (!others.is_empty()).then(|| WRONG_CAPACITY.finding(&group.name, message, advice))
}

/// Finds nodes with a label that claims the other capacity type. The group's own labels are left to the rule
/// `label_contradicts_capacity`.
fn on_labels(group: &Group, instances: &[&Instance], nodes: &[&Node]) -> Option<Finding> {
    let bought: HashMap<&String, Half> = instances.iter().map(|it| (&it.instance_id, bought_as(it))).collect();
    let mislabelled = nodes.iter().filter_map(|node| {
        let truth = node.instance_id.as_ref().and_then(|id| bought.get(id).copied()).or(group.half)?;
        let (key, value) = node.labels.iter().find(|(key, value)| {
            let is_the_groups = group.settings.labels.get(*key) == Some(value)
                || (*key == CAPACITY_TYPE_LABEL && Some(truth) != group.half);
            !is_the_groups && claimed_half(key, value) == Some(truth.other())
        })?;
        Some((&node.name, format!("{key}={value}"), truth))
    });
    let mislabelled: Vec<_> = mislabelled.collect();
    let (_, label, truth) = mislabelled.first()?;
    let message = format!(
        "Nodes that are {} have a label such as {label}, so pods that select it get the opposite: {}.",
        truth.capacity_type(),
        named(mislabelled.iter().map(|(name, ..)| *name))
    );
    Some(WRONG_CAPACITY.finding(
        &group.name,
        message,
        "Remove it from the nodes, and from the user data or tool that sets it.",
    ))
}

fn on_readiness(group: &Group, nodes: &[&Node]) -> Option<Finding> {
    let down: Vec<&String> = nodes.iter().filter(|node| !node.is_ready).map(|node| &node.name).collect();
    let message = format!("{} of its {}: {}.", down.len(), counted(nodes.len(), "node"), named(down.iter().copied()));
    let advice = "Nothing, if they are starting or ending. Otherwise kubectl describe node gives the kubelet's reason.";
    (!down.is_empty()).then(|| NODES_NOT_READY.finding(&group.name, message, advice))
}

fn on_scaling_tags(survey: &Survey, member: &Member, group: &Group) -> Option<Finding> {
    let present = &survey.scaling_of(group).filter(|_| group.settings.min_size == 0 && group.status.is_viable())?.tags;
    let mut missing = tags_needed_at_zero(&group.settings, &member.shape);
    // The user may choose another amount for a resource, and the autoscaler also reads those from the group's tags.
    missing.retain(|key, value| match key.contains("/node-template/resources/") {
        true => !present.contains_key(key) && !group.tags.contains_key(key),
        false => present.get(key) != Some(value),
    });
    let names: Vec<&str> = missing.keys().filter_map(|key| key.split_once("/node-template/")).map(|it| it.1).collect();
    if names.is_empty() {
        return None;
    }
    let message = format!(
        "Its Auto Scaling group lacks {}. While it is empty, the autoscaler may not choose it for pods that need those. \
         It reads labels, and taints that have a value, from EKS instead if it is allowed eks:DescribeNodegroup.",
        join(&names)
    );
    let entries = missing.iter().map(|(key, value)| format!("    {} = {}\n", quote(key), quote(value)));
    let resource = format!(
        "resource \"aws_autoscaling_group_tag\" \"from_zero\" {{\n  for_each = {{\n{}  }}\n  autoscaling_group_name = {}\n  \
         tag {{\n    key                 = each.key\n    value               = each.value\n    propagate_at_launch = false\n  }}\n}}",
        entries.collect::<String>(),
        quote(&group.scaling_group.as_ref()?.name)
    );
    let advice = match group.pair() {
        Some(_) => "Apply its pair again, with the right to tag Auto Scaling groups.".to_owned(),
        None => format!("Add them:\n\n{}", indent(&resource)),
    };
    // Few pods depend on these two tags, so lacking only them is a note.
    let is_minor = |name: &&str| name.ends_with(CAPACITY_TYPE_LABEL) || name.ends_with("ephemeral-storage");
    let finding = SCALE_FROM_ZERO_TAGS.finding(&group.name, message, advice);
    Some(if names.iter().all(is_minor) { finding.at_level(Level::Note) } else { finding })
}
