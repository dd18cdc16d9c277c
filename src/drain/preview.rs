//! Looking before moving: where the pods would go, how many nodes that takes, and what stands in the way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::index::{Index, Kind};
use super::new_nodes::NewNodes;
use super::obstacles::on_eviction;
use super::order::{Mode, Order};
use super::rehearsal::Rehearsal;
use crate::domain::finding::{Finding, Level};
use crate::domain::text::{abridged, indent};
use crate::workloads::OVERLAPPING_BUDGETS;
use crate::workloads::live::{LivePod, Snapshot};

const MOST_DESCRIBED: usize = 10;

#[derive(Debug, Default)]
pub struct Preview {
    /// The nodes that the receiver needs, within its `max_size`.
    pub size: u32,
    /// One for each workload and code, the worst first. An error stops a careful drain.
    pub findings: Vec<Finding>,
    /// The workloads whose only replica restarts.
    pub restarts: BTreeSet<String>,
    /// The uids of the pods that have no place.
    pub stranded: BTreeSet<String>,
    pub moving_pods: usize,
}

impl Preview {
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.level == Level::Error)
    }

    /// The errors that keep a drain from starting. Even a forced drain cannot evict a pod that has two budgets.
    pub fn obstacles(&self, mode: Mode) -> impl Iterator<Item = &Finding> {
        self.errors().filter(move |finding| match mode {
            Mode::Careful => true,
            Mode::Forced => finding.code == OVERLAPPING_BUDGETS.name,
            Mode::BestEffort => false,
        })
    }
}

/// Forecasts the whole drain. Pods that are ending already are left out.
pub fn preview(snapshot: &Snapshot, order: &Order) -> Preview {
    let index = Index::new(snapshot, order);
    let leaving = || index.leaving.iter().copied().filter(|pod| pod.ends_at.is_none());
    let mut findings = BTreeMap::new();
    let mut found = |finding: Finding| {
        _ = findings.entry((finding.level, finding.subject.clone(), finding.code)).or_insert(finding)
    };
    let mut restarts = BTreeSet::new();
    let mut movers = pending_replacements(&index, order);
    for pod in leaving() {
        let kind = index.kind(pod);
        on_eviction(&index, pod, &kind).into_iter().for_each(&mut found);
        if kind == Kind::Replica && pod.is_ready && index.is_only_replica(pod) {
            restarts.insert(index.name(pod));
        }
        movers.extend(matches!(kind, Kind::Replica | Kind::Task).then_some(pod));
    }
    // Pods that need a certain zone choose first. The sort is stable, so within each class the largest still lead.
    movers.sort_by_cached_key(|pod| !snapshot.demand(pod).depends_on_zone());

    let new_nodes = order.receiver.as_ref().map(|receiver| NewNodes::new(&index, order, receiver));
    let rehearsal = Rehearsal { index: &index, order, new_nodes: new_nodes.as_ref(), movers: &movers };
    let (size, outcome) = rehearsal.find_size();
    let stranded = outcome.stranded.iter().filter(|pod| pod.node.is_some());
    for pod in stranded.clone() {
        found(rehearsal.explain(&outcome, pod));
    }
    Preview {
        size,
        findings: findings.into_values().collect(),
        restarts,
        stranded: stranded.map(|pod| pod.uid.clone()).collect(),
        moving_pods: leaving().count(),
    }
}

/// The replacements of pods that an earlier run evicted, where they are still waiting for a node.
fn pending_replacements<'a>(index: &Index<'a>, order: &Order) -> Vec<&'a Arc<LivePod>> {
    let notes = order.old_nodes(index.snapshot).flat_map(|node| &node.moves);
    let displaced: BTreeSet<&str> = notes.map(|note| note.workload.as_str()).collect();
    let pods = displaced.into_iter().filter_map(|uid| index.workloads.get(uid)).flat_map(|workload| &workload.pods);
    pods.copied().filter(|pod| pod.node.is_none()).collect()
}

/// Findings as indented lines of a diagnostic.
pub fn describe<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let lines = findings.into_iter().map(|it| format!("{}: {}\n  Fix: {}", it.subject, it.message, it.fix));
    indent(&abridged(lines, MOST_DESCRIBED).join("\n"))
}
