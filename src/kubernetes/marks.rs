//! How a drain's marks are written on a node, and read back.

use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;
use serde_json::{Value as Json, json};

use crate::workloads::live::{Marks, Move, Node};

const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const EXCLUDED_FROM_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// Each of these annotations says that the mark is ours to take off.
const DRAINING: &str = "eksspot/draining";
const CORDONED: &str = "eksspot/cordoned";
const SHIELDED: &str = "eksspot/shielded";
const UNBALANCED: &str = "eksspot/unbalanced";
const FULL: &str = "eksspot/full";
/// The [`Move`]s, as JSON.
const DISPLACED: &str = "eksspot/displaced";

/// What is written on a node.
pub struct Written {
    pub ours: Marks,
    pub theirs: Marks,
    pub moves: Vec<Move>,
}

/// A mark is ours only if its annotation is there too. Notes that cannot be parsed count as none.
pub fn read(node: &core::Node) -> Written {
    let annotated = |key: &str| node.annotations().get(key).is_some_and(|value| value == "true");
    let cordoned = node.spec.as_ref().and_then(|spec| spec.unschedulable) == Some(true);
    let shielded = annotated(SCALE_DOWN_DISABLED);
    let unbalanced = node.labels().contains_key(EXCLUDED_FROM_BALANCERS);
    let pod_limit = node.status.as_ref().and_then(|status| status.allocatable.as_ref()?.get("pods"));
    let ours = Marks {
        draining: annotated(DRAINING),
        cordoned: cordoned && annotated(CORDONED),
        shielded: shielded && annotated(SHIELDED),
        unbalanced: unbalanced && annotated(UNBALANCED),
        // The kubelet puts the limit back when it next reports, and the drain then takes it off again.
        full: annotated(FULL) && pod_limit.is_some_and(|limit| limit.0 == "0"),
    };
    let theirs = Marks {
        cordoned: cordoned && !ours.cordoned,
        shielded: shielded && !ours.shielded,
        unbalanced: unbalanced && !ours.unbalanced,
        ..Marks::default()
    };
    let moves = node.annotations().get(DISPLACED).and_then(|note| serde_json::from_str(note).ok()).unwrap_or_default();
    Written { ours, theirs, moves }
}

/// A merge patch, in which a null removes its key. It sets every mark that is not somebody else's, and not only those
/// that differ, since `node` may lag behind an earlier patch.
pub fn patch(node: &Node, marks: Marks, moves: &[Move]) -> Json {
    let flag = |is_set: bool| is_set.then_some("true");
    let mut patch = json!({"metadata": {"annotations": {
        DRAINING: flag(marks.draining),
        CORDONED: flag(marks.cordoned),
        SHIELDED: flag(marks.shielded),
        UNBALANCED: flag(marks.unbalanced),
        FULL: flag(marks.full),
        DISPLACED: (!moves.is_empty()).then(|| json!(moves).to_string()),
    }}});
    if !node.theirs.cordoned {
        patch["spec"] = json!({"unschedulable": marks.cordoned});
    }
    if !node.theirs.shielded {
        patch["metadata"]["annotations"][SCALE_DOWN_DISABLED] = json!(flag(marks.shielded));
    }
    if !node.theirs.unbalanced {
        patch["metadata"]["labels"] = json!({EXCLUDED_FROM_BALANCERS: flag(marks.unbalanced)});
    }
    patch
}

/// The patch that lowers a node's pod limit to zero, or restores it.
pub fn status_patch(node: &Node, full: bool) -> Json {
    json!({"status": {"allocatable": {"pods": if full { "0" } else { &node.pod_capacity }}}})
}
