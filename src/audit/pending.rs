//! Why pods have no node, and whether more nodes would give them one.

use std::ops::Range;

use super::codes::{POD_AWAITS_NODE, POD_FITS_NO_GROUP, POD_NOT_SCHEDULED, POD_PENDING, POD_PENDING_AT_MAX_SIZE};
use super::next_node::NextNode;
use super::pods::Census;
use crate::domain::finding::Finding;
use crate::domain::text::{abridged, counted, indent, join, printable};
use crate::workloads::live::LivePod;
use crate::workloads::{Code, Host, Scheduler};

/// From these words on, the scheduler's message says what else it has tried, and no longer why the pod waits.
const AFTERTHOUGHTS: [&str; 2] = [" preemption:", " no new claims"];
const LACKS_OF_ROOM: [&str; 3] = ["Insufficient", "Too many pods", "max volume count"];

/// The cluster as it is, and the new nodes that its groups could add.
struct Outlook<'a> {
    census: &'a Census<'a>,
    cluster: Scheduler<'a>,
    candidates: Vec<Host<'a>>,
    /// Each group, with the positions of its nodes in `candidates`.
    groups: Vec<(&'a NextNode<'a>, Range<usize>)>,
    /// Whether something other than these groups, such as Karpenter, may add nodes.
    has_other_sources: bool,
}

/// One finding for each workload that has pods without a node.
pub fn findings(census: &Census, next_nodes: &[NextNode], has_every_group: bool) -> Vec<Finding> {
    let waiting = census.workloads.iter().filter_map(|(key, pods)| {
        let waiting: Vec<&LivePod> = pods.iter().copied().filter(|pod| pod.node.is_none()).collect();
        (!waiting.is_empty()).then_some((key, waiting))
    });
    let waiting: Vec<_> = waiting.collect();
    if waiting.is_empty() {
        return Vec::new();
    }
    let outlook = Outlook::new(census, next_nodes, has_every_group);
    let finding = |(key, pods): (&String, Vec<&LivePod>)| {
        let pod = pods.iter().find(|pod| pod.trouble.is_some()).unwrap_or(&pods[0]);
        let (code, prospect, advice) = outlook.of(pod);
        let briefly =
            |words| AFTERTHOUGHTS.iter().fold(words, |words: &str, start| words.split(start).next().unwrap_or(words));
        let words = pod.trouble.as_deref().map(|words| format!(" The scheduler says: {}", printable(briefly(words))));
        code.finding(
            key,
            format!("It has {} Pending.{}\n{prospect}", counted(pods.len(), "pod"), words.unwrap_or_default()),
            advice,
        )
    };
    waiting.into_iter().map(finding).collect()
}

impl<'a> Outlook<'a> {
    fn new(census: &'a Census<'a>, next_nodes: &'a [NextNode<'a>], has_every_group: bool) -> Outlook<'a> {
        let cluster = census.index.scheduler(|node| {
            let mut host = Host::real(&node.name, &node.labels, &node.taints, &node.allocatable);
            host.is_open = node.is_ready;
            host
        });
        let daemons: Vec<_> = census.index.daemons(|_| true).collect();
        let (mut candidates, mut groups) = (Scheduler::default(), Vec::new());
        // A group that has no node and whose instance types are not known cannot be modelled.
        for next in next_nodes.iter().filter(|next| !next.allocatable.0.is_empty()) {
            let first = candidates.hosts.len();
            for host in next.zones.iter().flat_map(|zone| next.hosts(*zone)) {
                let position = candidates.add_host(host);
                for daemon in &daemons {
                    candidates.start_daemon(&daemon.spec, daemon.node.as_deref().unwrap_or_default(), position);
                }
            }
            groups.push((next, first..candidates.hosts.len()));
        }
        let has_other_sources = !has_every_group || groups.len() < next_nodes.len().max(1) || census.other_nodes() > 0;
        Outlook { census, cluster, candidates: candidates.hosts, groups, has_other_sources }
    }

    /// The code, whether more nodes would help, and the advice.
    fn of(&self, pod: &LivePod) -> (Code, String, &'static str) {
        let Some(words) = &pod.trouble else {
            let advice =
                "Nothing, if it was just made. Otherwise look for a scheduling gate, or another scheduler's name.";
            return (POD_NOT_SCHEDULED, "Until the scheduler has judged it, more nodes would not help.".into(), advice);
        };
        if pod.is_daemon {
            let prospect = "More nodes would not help, since it must run on the one that it is for.";
            return (POD_PENDING, prospect.into(), "Give it a higher priority, so that it displaces another pod.");
        }
        let demand = self.census.index.snapshot.demand(pod);
        // The scheduler would have used a node that has room, so something that we do not model stands in the way.
        let is_past_the_model =
            || !LACKS_OF_ROOM.iter().any(|cause| words.contains(cause)) && !self.cluster.feasible(&demand).is_empty();
        if words.to_lowercase().contains("persistentvolumeclaim") || is_past_the_model() {
            let prospect = "More nodes would not help, since it is not room that it lacks.";
            return (POD_PENDING, prospect.into(), "Mend what the scheduler names.");
        }
        let refusals = self.cluster.refusals_if_added(&demand, &self.candidates);
        let takers = self.groups.iter().filter(|(_, hosts)| refusals[hosts.clone()].contains(&None));
        let (full, growing): (Vec<_>, Vec<_>) = takers.map(|(next, _)| *next).partition(|next| next.is_at_largest);
        let names = |groups: &[&NextNode]| join(abridged(groups.iter().map(|next| next.group.name.clone()), 3));
        if !growing.is_empty() {
            let advice = "If none comes within minutes, check that an autoscaler runs and that EC2 has the capacity.";
            return (
                POD_AWAITS_NODE,
                format!("More nodes would help: {} would take it, and may grow.", names(&growing)),
                advice,
            );
        }
        if !full.is_empty() {
            let prospect = format!("More nodes would help: {} would take it, but for max_size.", names(&full));
            return (POD_PENDING_AT_MAX_SIZE, prospect, "Raise max_size.");
        }
        let refusal = |(next, hosts): &(&NextNode, Range<usize>)| {
            printable(&format!("{}: {}", next.group.name, refusals[hosts.start].as_deref().unwrap_or_default()))
        };
        let mut refusals: Vec<String> = self.groups.iter().map(refusal).collect();
        // The groups that the pod selects and tolerates come first, since its author meant it for those.
        refusals.sort_by_key(|it| (it.contains("node affinity/selector"), it.contains("untolerated taint")));
        let prospect =
            format!("More nodes of these groups would not help.\n{}", indent(&abridged(refusals, 3).join("\n")));
        match self.has_other_sources {
            true => (POD_FITS_NO_GROUP, prospect, "Nothing, if Karpenter or another group is to bring its node."),
            false => (POD_PENDING, prospect, "Change what it asks for, or add a group that has it."),
        }
    }
}
