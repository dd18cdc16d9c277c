//! Why pods have no node, and whether more nodes would give them one.

use std::collections::{BTreeMap, BTreeSet};

use super::codes::{POD_AWAITS_NODE, POD_NOT_SCHEDULED, POD_PENDING, POD_PENDING_AT_MAX_SIZE};
use super::pods::Census;
use super::survey::Survey;
use crate::domain::finding::Finding;
use crate::domain::fleet::Member;
use crate::domain::group::Group;
use crate::domain::half::NODE_GROUP_LABEL;
use crate::domain::text::{abridged, counted, indent, join, printable};
use crate::workloads::live::LivePod;
use crate::workloads::{Code, Host, Nodes, Resources, Scheduler};

/// How the parts of the scheduler's message start that say what else it has tried.
const AFTERTHOUGHTS: [&str; 2] = [" preemption:", " no new claims"];

/// What one more node of a group would be like.
struct NextNode<'a> {
    group: &'a Group,
    model: Nodes,
    labels: BTreeMap<String, String>,
    allocatable: Resources,
    zones: Vec<Option<&'a str>>,
    is_at_largest: bool,
}

impl<'a> NextNode<'a> {
    fn of(survey: &'a Survey, census: &Census<'a>, member: &Member<'a>) -> Option<NextNode<'a>> {
        let group = member.live.filter(|group| group.status.is_viable())?;
        let (model, nodes) = (Nodes::of(&group.name, member).ok()?, census.nodes_of(group));
        // A real node knows better than our estimate, and has the labels that user data and agents add.
        let twin =
            nodes.iter().filter(|node| node.is_ready && !node.ours.full).min_by_key(|node| node.allocatable.size());
        let mut labels = twin.map(|node| node.labels.clone()).unwrap_or_default();
        labels.retain(|key, value| {
            nodes.iter().all(|node| node.labels.get(key) == Some(value)) && !key.contains("instance-type")
        });
        labels.extend(model.labels.clone());
        labels.insert(NODE_GROUP_LABEL.to_owned(), group.name.clone());
        let of_subnets = member.config.launch.subnets.get().and_then(|ids| survey.facts.zones(ids));
        let zones: BTreeSet<&str> =
            of_subnets.unwrap_or_else(|_| nodes.iter().filter_map(|node| node.zone()).collect());
        Some(NextNode {
            group,
            allocatable: twin.map_or_else(|| model.resources(), |node| node.allocatable.clone()),
            model,
            labels,
            zones: if zones.is_empty() { vec![None] } else { zones.into_iter().map(Some).collect() },
            is_at_largest: survey.scaling_of(group).map_or(group.size, |it| it.size) >= group.settings.max_size,
        })
    }
}

/// The cluster, with one more node of each group in each of its zones.
struct Grown<'a> {
    scheduler: Scheduler<'a>,
    /// Each with the positions of its hosts.
    additions: Vec<(&'a NextNode<'a>, Vec<usize>)>,
}

/// One for each workload.
pub fn findings<'a>(survey: &'a Survey, census: &Census<'a>, members: &[Member<'a>]) -> Vec<Finding> {
    let waiting = census.workloads.iter().filter_map(|(key, pods)| {
        let waiting: Vec<&LivePod> = pods.iter().copied().filter(|pod| pod.node.is_none()).collect();
        (!waiting.is_empty()).then_some((key, waiting))
    });
    let waiting: Vec<_> = waiting.collect();
    if waiting.is_empty() {
        return Vec::new();
    }
    let next_nodes: Vec<NextNode> = members.iter().filter_map(|member| NextNode::of(survey, census, member)).collect();
    let grown = Grown::new(census, &next_nodes);
    let finding = |(key, pods): (&String, Vec<&LivePod>)| {
        let pod = pods.iter().find(|pod| pod.trouble.is_some()).unwrap_or(&pods[0]);
        let (code, outlook, advice) = grown.outlook(census, pod);
        let words = pod
            .trouble
            .as_deref()
            .map(|words| AFTERTHOUGHTS.iter().fold(words, |words, start| words.split(start).next().unwrap_or(words)));
        let words = words.map(|words| format!(" The scheduler says: {}", printable(words))).unwrap_or_default();
        let message = format!("It has {} Pending.{words}\n{outlook}", counted(pods.len(), "pod"));
        code.finding(key, message, advice)
    };
    waiting.into_iter().map(finding).collect()
}

impl<'a> Grown<'a> {
    fn new(census: &'a Census, next_nodes: &'a [NextNode<'a>]) -> Grown<'a> {
        let mut scheduler = census.index.scheduler(|node| {
            let mut host = Host::real(&node.name, &node.labels, &node.taints, &node.allocatable);
            host.is_open = node.is_ready;
            host
        });
        let daemons: Vec<_> = census.index.daemons(|_| true).collect();
        let mut add = |next: &'a NextNode, zone: Option<&str>| {
            let name = format!("a new node of {} in {}", next.group.name, zone.unwrap_or_default());
            let host =
                scheduler.add_host(Host::expected(name, &next.model, next.labels.clone(), zone, &next.allocatable));
            for daemon in &daemons {
                scheduler.start_daemon(&daemon.spec, daemon.node.as_deref().unwrap_or_default(), host);
            }
            host
        };
        let additions = next_nodes.iter().map(|next| (next, next.zones.iter().map(|zone| add(next, *zone)).collect()));
        Grown { additions: additions.collect(), scheduler }
    }

    /// The code, whether more nodes would help, and the advice.
    fn outlook(&self, census: &Census, pod: &LivePod) -> (Code, String, String) {
        let Some(words) = &pod.trouble else {
            let outlook = "The scheduler has not judged it, so more nodes would not help.";
            let advice =
                "Nothing, if it was just made. Otherwise look for a scheduling gate, or another scheduler's name.";
            return (POD_NOT_SCHEDULED, outlook.into(), advice.into());
        };
        if pod.is_daemon {
            let outlook = "More nodes would not help, since it must run on the one that it is for.";
            return (
                POD_PENDING,
                outlook.into(),
                "Give it a higher priority, so that it displaces another pod.".into(),
            );
        }
        let demand = census.index.snapshot.demand(pod);
        let feasible = self.scheduler.feasible(&demand);
        // The scheduler would have used a node that has room, so something that we do not model stands in the way.
        let is_past_the_model = feasible.iter().any(|host| self.scheduler.hosts[*host].model.is_none())
            && !["Insufficient", "Too many pods", "max volume count"].iter().any(|cause| words.contains(cause));
        if is_past_the_model || words.to_lowercase().contains("persistentvolumeclaim") {
            let outlook = "More nodes would not help, since it is not room that it lacks.";
            return (POD_PENDING, outlook.into(), "Mend what the scheduler names.".into());
        }
        let takers = self.additions.iter().filter(|(_, hosts)| hosts.iter().any(|host| feasible.contains(host)));
        let (full, growing): (Vec<_>, Vec<_>) = takers.map(|(next, _)| *next).partition(|next| next.is_at_largest);
        let names = |groups: &[&NextNode]| join(abridged(groups.iter().map(|next| next.group.name.clone()), 3));
        if !growing.is_empty() {
            let outlook = format!("More nodes would help: {} would take it, and may grow.", names(&growing));
            let advice = "If none comes within minutes, check that an autoscaler runs, and read its log.";
            (POD_AWAITS_NODE, outlook, advice.into())
        } else if !full.is_empty() {
            let outlook = format!("More nodes would help: {} would take it, but for max_size.", names(&full));
            (POD_PENDING_AT_MAX_SIZE, outlook, "Raise max_size.".into())
        } else {
            let refusal = |(next, hosts): &(&NextNode, Vec<usize>)| {
                printable(&format!(
                    "{}: {}",
                    next.group.name,
                    self.scheduler.reasons(&demand, hosts.clone()).join("; ")
                ))
            };
            let mut refusals: Vec<String> = self.additions.iter().map(refusal).collect();
            // A group that it selects and tolerates is one that its author meant.
            refusals.sort_by_key(|it| (it.contains("node affinity/selector"), it.contains("untolerated taint")));
            let outlook =
                format!("More nodes of these groups would not help:\n{}", indent(&abridged(refusals, 3).join("\n")));
            (POD_PENDING, outlook, "Change what it asks for, or add a group that has it.".into())
        }
    }
}
