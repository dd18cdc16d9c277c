//! What an audit can find, beyond what the rules and `check_workloads` can.

use crate::drain::BUDGET_SPENT;
use crate::rules::RULES;
use crate::workloads::{self, Code, codes};

codes! {
    UNHEALTHY_GROUP = "unhealthy_group", Error, "EKS reports that the group has failed, or has health issues.";
    WRONG_CAPACITY = "wrong_capacity", Error, "Nodes are not bought as their group or their labels say.";
    POD_PENDING = "pod_pending", Error, "Pods are Pending, and more nodes would not help.";
    POD_PENDING_AT_MAX_SIZE = "pod_pending_at_max_size", Error, "Pods are Pending, and their group may not grow.";
    POD_AWAITS_NODE = "pod_awaits_node", Warning, "Pods are Pending, and more nodes would help.";
    POD_FITS_NO_GROUP = "pod_fits_no_group", Warning, "Pods are Pending, and only nodes that were not judged could take them.";
    POD_NOT_SCHEDULED = "pod_not_scheduled", Warning, "Pods are Pending, and the scheduler has not judged them.";
    NOT_CHECKED = "not_checked", Warning, "A part could not be read, and was left out.";
    NODES_NOT_READY = "nodes_not_ready", Warning, "Nodes are not Ready.";
    POD_CANNOT_START = "pod_cannot_start", Warning, "Pods have a node, and do not start on it.";
    SCALE_FROM_ZERO_TAGS = "scale_from_zero_tags", Warning, "The group can be empty, and lacks tags that tell the autoscaler of its nodes.";
    DO_NOT_DISRUPT = "do_not_disrupt", Warning, "It is annotated `karpenter.sh/do-not-disrupt`. It blocks a drain.";
    COULD_USE_SPOT = "could_use_spot", Note, "It runs On-Demand, and could safely move to Spot.";
    CANNOT_TELL = "cannot_tell", Note, "Some values are unknown until apply, or sensitive.";
}

/// The codes whose level a user may set for an audit or a check, in the order in which they are reported.
pub fn every_code() -> impl Iterator<Item = &'static str> + Clone {
    let names = |codes: &'static [Code]| codes.iter().map(|code| code.name);
    names(CODES).chain(RULES.iter().map(|rule| rule.code)).chain([BUDGET_SPENT.name]).chain(names(workloads::CODES))
}
