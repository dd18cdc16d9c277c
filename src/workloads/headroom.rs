//! Placeholder pods that keep spare nodes running.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::scheduling::v1::PriorityClass;
use serde_json::json;

use super::node::{GPU, Nodes};
use super::quantity::{CPU, MEMORY};
use crate::domain::taint::Toleration;

/// Below every ordinary pod's 0, and above the autoscaler's cutoff of -10, under which it adds no node.
const PRIORITY: i32 = -1;
/// Over half, so that no two share a node and none is scaled down as underused. The rest is for DaemonSets.
const SHARE_PERCENT: u64 = 70;

/// The YAML of a PriorityClass and of a Deployment of `count` placeholders, each of which holds one node.
/// `None` where the size of the half's nodes is not known.
pub fn headroom(pair: &str, nodes: &Nodes, count: u32) -> Option<String> {
    let room = nodes.room.as_ref()?;
    let name = format!("headroom-{}-{}", pair.to_lowercase().replace('_', "-"), nodes.half);
    let labels = json!({
        "app.kubernetes.io/name": "headroom",
        // A label's value must end in a letter or a digit.
        "eksspot/pair": pair.trim_end_matches(['-', '_']),
        "eksspot/half": nodes.half.block(),
    });
    let share = |amount: u32| u64::from(amount) * SHARE_PERCENT / 100;
    let mut requests = BTreeMap::from([
        (CPU, format!("{}m", share(room.allocatable.cpu_millicores))),
        (MEMORY, format!("{}Mi", share(room.allocatable.memory_mib))),
    ]);
    // Without the GPUs, a small GPU pod would settle beside the placeholder, and no new node would follow.
    requests.extend((room.gpus > 0).then(|| (GPU, room.gpus.to_string())));

    let class = json!({
        "metadata": {"name": name},
        "value": PRIORITY,
        "preemptionPolicy": "Never",
        "description": "Placeholders that any real pod preempts.",
    });
    let pod = json!({
        "priorityClassName": name,
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": false,
        "nodeSelector": nodes.labels,
        "tolerations": (!nodes.taints.is_empty()).then(|| nodes.taints.iter().map(Toleration::from).collect::<Vec<_>>()),
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65535, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": "pause",
            "image": "registry.k8s.io/pause:3.10",
            "resources": {"requests": requests, "limits": requests},
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    });
    let deployment = json!({
        "metadata": {"name": name, "namespace": "default", "labels": labels},
        "spec": {
            "replicas": count,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    });
    // Both go through Kubernetes's own types, which add the kind and leave out what is unset.
    let class = serde_saphyr::to_string(&serde_json::from_value::<PriorityClass>(class).ok()?).ok()?;
    let deployment = serde_saphyr::to_string(&serde_json::from_value::<Deployment>(deployment).ok()?).ok()?;
    Some(format!("{class}---\n{deployment}"))
}
