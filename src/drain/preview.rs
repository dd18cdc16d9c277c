//! Looking before moving: where the pods would go, how many nodes that takes, and what stands in the way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::index::{Index, Kind, host_now};
use super::order::{Mode, Order, Receiver};
use crate::domain::finding::{Finding, Level};
use crate::domain::half::NODE_GROUP_LABEL;
use crate::domain::text::{abridged, indent};
use crate::workloads::live::{LivePod, Node, Snapshot};
use crate::workloads::{BUDGET_BLOCKS_DRAIN, Code, Host, OVERLAPPING_BUDGETS, Resources, Scheduler};

pub(super) const NO_PLACE: Code = Code { name: "no_place", level: Level::Error, meaning: "No node would take it." };
const LOST_FOR_GOOD: Code = Code { name: "lost_for_good", level: Level::Error, meaning: "An eviction would end it." };
const JOB_AWAITED: Code = Code { name: "job_awaited", level: Level::Warning, meaning: "The drain waits for its end." };
pub const BUDGET_SPENT: Code = Code {
    name: "budget_spent",
    level: Level::Warning,
    meaning: "Its budget allows no disruption for now, so a drain waits.",
};

/// The prefixes of the labels that describe one machine, which a new node does not take from an old one.
const OWN_LABELS: [&str; 7] = [
    "kubernetes.io/",
    "beta.kubernetes.io/",
    "node.kubernetes.io/instance-type",
    "node.kubernetes.io/windows-build",
    "topology.k8s.aws/",
    "eks.amazonaws.com/",
    "karpenter.sh/",
];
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

    /// Those over which a drain does not start. No force gets a pod past two budgets.
    pub fn obstacles(&self, mode: Mode) -> impl Iterator<Item = &Finding> {
        self.errors().filter(move |finding| match mode {
            Mode::Careful => true,
            Mode::Forced => finding.code == OVERLAPPING_BUDGETS.name,
            Mode::BestEffort => false,
        })
    }
}

pub fn preview(snapshot: &Snapshot, order: &Order) -> Preview {
    let index = Index::new(snapshot, order);
    let leaving = || index.leaving.iter().copied().filter(|pod| pod.ends_at.is_none());
    let mut findings = BTreeMap::new();
    let mut found = |finding: Finding| {
        _ = findings.entry((finding.level, finding.subject.clone(), finding.code)).or_insert(finding)
    };
    let mut restarts = BTreeSet::new();
    let mut movers = Vec::new();
    for pod in leaving() {
        let kind = index.kind(pod);
        on_eviction(&index, pod, &kind).into_iter().for_each(&mut found);
        if kind == Kind::Replica && pod.is_ready && index.workload(pod).is_some_and(|it| it.pods.len() == 1) {
            restarts.insert(index.name(pod));
        }
        movers.extend(matches!(kind, Kind::Replica | Kind::Task).then_some(pod));
    }
    // What an earlier run evicted may still be waiting for a node.
    let closing = snapshot.nodes.iter().filter(|node| order.closes(node));
    let displaced: BTreeSet<&str> = closing.flat_map(|node| &node.moves).map(|it| it.workload.as_str()).collect();
    let pending = displaced.iter().filter_map(|uid| index.workloads.get(uid)).flat_map(|it| &it.pods);
    movers.splice(..0, pending.copied().filter(|pod| pod.node.is_none()));
    // The stable sort keeps the largest first among those that are equally free to go anywhere.
    movers.sort_by_cached_key(|pod| !snapshot.demand(pod).depends_on_zone());

    let future = order.receiver.as_ref().map(|receiver| Future::new(&index, order, receiver));
    let rehearsal = Rehearsal { index: &index, order, future: future.as_ref(), movers: &movers };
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

/// What evicting a pod runs into, wherever it would go.
fn on_eviction<'a>(index: &Index<'a>, pod: &'a LivePod, kind: &Kind) -> Option<Finding> {
    let finding = |code: Code, message: String, advice: &str| Some(code.finding(&index.name(pod), message, advice));
    match kind {
        Kind::Expendable => None,
        Kind::Irreplaceable(why) => finding(LOST_FOR_GOOD, format!("{why}."), "Let it end, or delete it yourself."),
        Kind::Unrepeatable => finding(
            JOB_AWAITED,
            "An eviction would fail this run, so the drain waits for it to end.".into(),
            "Give a Job a podFailurePolicy that ignores DisruptionTarget, or allow for it in drain { timeout }.",
        ),
        Kind::Replica | Kind::Task => on_budgets(index, pod),
    }
}

/// What its budgets have against evicting a pod.
pub fn on_budgets<'a>(index: &Index<'a>, pod: &'a LivePod) -> Option<Finding> {
    let finding = |code: Code, message: String, advice: &str| Some(code.finding(&index.name(pod), message, advice));
    match &index.budgets(pod)[..] {
        [one, other, ..] => finding(
            OVERLAPPING_BUDGETS,
            format!("The budgets {} and {} both select it, so the Eviction API refuses it.", one.name, other.name),
            "Narrow their selectors so that one covers it.",
        ),
        [budget] if budget.allowed == 0 && budget.has_operator => finding(
            BUDGET_SPENT,
            format!("The budget {} allows no disruption, and belongs to an operator.", budget.name),
            "Many operators move such a pod themselves once its node is cordoned. The drain waits for that.",
        ),
        [budget] if budget.allowed == 0 => match budget.blocks_for_good() {
            Some(why) => finding(
                BUDGET_BLOCKS_DRAIN,
                format!("The budget {} allows no disruption ({why}).", budget.name),
                "Let the budget spare one pod, or add a replica.",
            ),
            None => finding(
                BUDGET_SPENT,
                format!("The budget {} needs {} healthy and has {}.", budget.name, budget.needed, budget.healthy),
                "The drain waits for that to change, so mend the pods that are not Ready.",
            ),
        },
        _ => None,
    }
}

/// What a new node of the receiver will be like.
struct Future<'a> {
    receiver: &'a Receiver,
    labels: BTreeMap<String, String>,
    allocatable: Resources,
    daemons: Vec<&'a Arc<LivePod>>,
    /// How many nodes it has in each of its zones.
    zones: BTreeMap<&'a str, u32>,
    existing: u32,
}

impl<'a> Future<'a> {
    fn new(index: &Index<'a>, order: &'a Order, receiver: &'a Receiver) -> Future<'a> {
        let nodes = || index.snapshot.nodes.iter().map(Arc::as_ref);
        let old: Vec<&Node> = nodes().filter(|node| order.is_of_groups(node)).collect();
        let own: Vec<&Node> = nodes().filter(|node| order.receives(node)).collect();

        let mut labels = own.first().or(old.first()).map(|node| node.labels.clone()).unwrap_or_default();
        labels.retain(|key, value| {
            let is_on_all = |nodes: &[&Node]| nodes.iter().all(|node| node.labels.get(key) == Some(value));
            !OWN_LABELS.iter().any(|prefix| key.starts_with(prefix))
                && if own.is_empty() { is_on_all(&old) && !receiver.old_labels.contains(key) } else { is_on_all(&own) }
        });
        labels.extend(receiver.model.labels.clone());
        labels.insert(NODE_GROUP_LABEL.to_owned(), receiver.group.clone());

        // A real node of the same type knows better than our estimate.
        let alike = own.iter().chain(old.iter().filter(|_| receiver.has_same_image));
        let twin =
            alike.filter(|node| !node.ours.full).find(|node| node.instance_type() == receiver.model.smallest_type());
        let zones = if receiver.zones.is_empty() {
            old.iter().chain(&own).filter_map(|node| node.zone()).collect()
        } else {
            receiver.zones.iter().map(String::as_str).collect::<BTreeSet<_>>()
        };
        let count_in = |zone| own.iter().filter(|node| node.zone() == Some(zone)).count() as u32;
        Future {
            receiver,
            labels,
            // A node without accelerators does not list them at all.
            allocatable: Resources(
                receiver
                    .model
                    .resources()
                    .0
                    .into_iter()
                    .chain(twin.into_iter().flat_map(|it| it.allocatable.0.clone()))
                    .collect(),
            ),
            daemons: index.daemons(|node| order.is_of_groups(node) || order.receives(node)).collect(),
            zones: zones.into_iter().map(|zone| (zone, count_in(zone))).collect(),
            existing: own.len() as u32,
        }
    }

    /// The zones of `count` more nodes. Auto Scaling fills the emptiest first, and breaks a tie as it likes.
    fn zones_of(&self, count: u32) -> Vec<Option<&'a str>> {
        let mut counts = self.zones.clone();
        let mut zones = Vec::new();
        while let Some(fewest) = counts.values().copied().min() {
            let emptiest: Vec<_> = counts.iter_mut().filter(|(_, nodes)| **nodes == fewest).collect();
            if zones.len() + emptiest.len() > count as usize {
                break;
            }
            for (zone, nodes) in emptiest {
                *nodes += 1;
                zones.push(Some(*zone));
            }
        }
        zones.resize(count as usize, None);
        zones
    }

    /// One that exists, as it will be once it has started.
    fn host_of(&'a self, node: &'a Node) -> Host<'a> {
        let labels = self.labels.clone().into_iter().chain(node.labels.clone()).collect();
        let room = if node.is_ready && !node.ours.full { &node.allocatable } else { &self.allocatable };
        let mut host = Host::expected(node.name.clone(), &self.receiver.model, labels, node.zone(), room);
        host.is_open = !node.theirs.cordoned;
        host
    }

    fn add_hosts(&'a self, scheduler: &mut Scheduler<'a>, count: u32) {
        for (number, zone) in self.zones_of(count).into_iter().enumerate() {
            let model = &self.receiver.model;
            let host =
                Host::expected(format!("new node {number}"), model, self.labels.clone(), zone, &self.allocatable);
            let position = scheduler.add_host(host);
            for daemon in &self.daemons {
                scheduler.start_daemon(&daemon.spec, daemon.node.as_deref().unwrap_or_default(), position);
            }
        }
    }
}

/// The whole drain, played through one pod at a time.
struct Rehearsal<'a> {
    index: &'a Index<'a>,
    order: &'a Order,
    future: Option<&'a Future<'a>>,
    movers: &'a [&'a Arc<LivePod>],
}

struct Outcome<'a> {
    scheduler: Scheduler<'a>,
    stranded: Vec<&'a Arc<LivePod>>,
    /// How many pods went to other groups' nodes.
    elsewhere: usize,
}

impl Outcome<'_> {
    /// Lower is better.
    fn shortfall(&self) -> (usize, usize) {
        (self.stranded.len(), self.elsewhere)
    }
}

impl<'a> Rehearsal<'a> {
    /// The fewest nodes with which the receiver takes all that it can take at its largest.
    fn find_size(&self) -> (u32, Outcome<'a>) {
        let Some(Future { receiver, existing, zones, .. }) = self.future else { return (0, self.play(0)) };
        let mut fewest = receiver.size.max(*existing);
        let as_it_is = self.play(fewest);
        // A node for every pod in every zone, once they are even, is the most that could ever help.
        let most_useful = (self.movers.len() as u32 + fewest) * zones.len().max(1) as u32;
        let mut enough = receiver.max_size.min(most_useful);
        if as_it_is.shortfall() == (0, 0) || enough <= fewest {
            return (fewest, as_it_is);
        }
        let mut best = self.play(enough);
        if best.shortfall() >= as_it_is.shortfall() {
            return (fewest, as_it_is);
        }
        while enough - fewest > 1 {
            let middle = fewest.midpoint(enough);
            let outcome = self.play(middle);
            if outcome.shortfall() <= best.shortfall() {
                (enough, best) = (middle, outcome);
            } else {
                fewest = middle;
            }
        }
        (enough, best)
    }

    fn play(&self, size: u32) -> Outcome<'a> {
        let mut scheduler = self.index.scheduler(|node| match self.future {
            Some(future) if self.order.receives(node) => future.host_of(node),
            _ => host_now(node, self.order),
        });
        if let Some(future) = self.future {
            future.add_hosts(&mut scheduler, size.saturating_sub(future.existing));
        }
        let mut outcome = Outcome { scheduler, stranded: self.movers.to_vec(), elsewhere: 0 };
        // A pod that must be near another can follow it only after that one has moved.
        loop {
            let waiting = std::mem::take(&mut outcome.stranded);
            let count = waiting.len();
            waiting.into_iter().for_each(|pod| self.place(&mut outcome, pod));
            if outcome.stranded.len() == count || outcome.stranded.iter().all(|pod| pod.spec.neighbourhood.is_none()) {
                return outcome;
            }
        }
    }

    /// The receiver's nodes come first, since the pod's room was the half's and should stay so.
    fn place(&self, outcome: &mut Outcome<'a>, pod: &'a Arc<LivePod>) {
        let Outcome { scheduler, stranded, elsewhere } = outcome;
        let home = self.index.position(pod);
        home.into_iter().for_each(|home| scheduler.unbind(&pod.spec, home));
        let feasible = scheduler.feasible(&self.index.snapshot.demand(pod));
        let (own, others): (Vec<_>, Vec<_>) =
            feasible.into_iter().partition(|host| scheduler.hosts[*host].model.is_some());
        let is_elsewhere = own.is_empty();
        match scheduler.emptiest(&pod.spec, if is_elsewhere { others } else { own }) {
            Some(host) if self.index.pinned_to(pod).is_none() => {
                scheduler.bind(&pod.spec, host);
                *elsewhere += usize::from(is_elsewhere && self.future.is_some_and(|it| it.receiver.is_successor));
            }
            _ => {
                home.into_iter().for_each(|home| scheduler.bind(&pod.spec, home));
                stranded.push(pod);
            }
        }
    }

    fn explain(&self, outcome: &Outcome<'a>, pod: &'a Arc<LivePod>) -> Finding {
        let name = self.index.name(pod);
        if let Some(node) = self.index.pinned_to(pod) {
            return NO_PLACE.finding(&name, format!("Its template names the node {node}."), "Remove nodeName from it.");
        }
        let demand = self.index.snapshot.demand(pod);
        let mut scheduler = outcome.scheduler.clone();
        self.index.position(pod).into_iter().for_each(|home| scheduler.unbind(&pod.spec, home));
        let reasons = |scheduler: &Scheduler, is_wanted: &dyn Fn(usize, &Host) -> bool| {
            let hosts = scheduler.hosts.iter().enumerate().filter(|(at, host)| host.is_open && is_wanted(*at, host));
            scheduler.reasons(&demand, hosts.map(|(at, _)| at)).into_iter().take(3).collect::<Vec<_>>().join("; ")
        };
        let Some(future) = self.future else {
            let message = match reasons(&scheduler, &|_, _| true) {
                reasons if reasons.is_empty() => "No other node is Ready and open to pods.".to_owned(),
                reasons => format!("No node that stays takes it: {reasons}."),
            };
            return NO_PLACE.finding(&name, message, "Make room on nodes that it accepts, or scale it down first.");
        };
        let Receiver { model, max_size, .. } = future.receiver;
        let crowding = reasons(&scheduler, &|_, host| host.model.is_some());
        let first_extra = scheduler.hosts.len();
        future.add_hosts(&mut scheduler, 2 * future.zones.len().max(1) as u32);
        if scheduler.feasible(&demand).iter().any(|host| *host >= first_extra) {
            let message = format!("The {}'s max_size leaves it no room: {crowding}.", model.subject);
            let advice = format!("Raise {}.max_size above {max_size}, or use larger types.", model.key);
            return NO_PLACE.finding(&name, message, advice);
        }
        let refusal = reasons(&scheduler, &|at, _| at >= first_extra);
        let message =
            format!("A new node of the {} would not take it, and no other node does: {refusal}.", model.subject);
        NO_PLACE.finding(
            &name,
            message,
            "Change the workload first, or keep the types, subnets, labels and taints that it needs.",
        )
    }
}

/// Findings as indented lines of a diagnostic.
pub fn describe<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let lines = findings.into_iter().map(|it| format!("{}: {}\n  Fix: {}", it.subject, it.message, it.fix));
    indent(&abridged(lines, MOST_DESCRIBED).join("\n"))
}
