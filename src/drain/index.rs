//! A snapshot, sorted for the questions that a drain asks of it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::order::Order;
use crate::workloads::live::{Budget, Controller, LivePod, Node, Owner, Snapshot};
use crate::workloads::{Host, Scheduler};

/// How long after its grace period a pod that is being deleted still holds up its node.
const OVERDUE_SECONDS: i64 = 60;

pub struct Index<'a> {
    pub snapshot: &'a Snapshot,
    /// Each node's position in the snapshot, which is also that of its host.
    positions: HashMap<&'a str, usize>,
    /// By uid.
    pub workloads: HashMap<&'a str, Workload<'a>>,
    /// By namespace and one label that they select, if they have one, so that a pod is not compared with every budget.
    budgets: HashMap<BudgetKey<'a>, Vec<&'a Budget>>,
    /// The pods that must leave and have not yet ended, the largest first.
    pub leaving: Vec<&'a Arc<LivePod>>,
}

type BudgetKey<'a> = (&'a str, Option<(&'a str, &'a str)>);

/// The pods of one Deployment, StatefulSet or other owner.
#[derive(Default)]
pub struct Workload<'a> {
    /// Without those that are being deleted.
    pub pods: Vec<&'a Arc<LivePod>>,
    /// `None` if we cannot read its controller.
    pub counts: Option<Counts>,
    /// Why its controller cannot make a pod.
    pub refusal: Option<&'a str>,
}

/// The replicas that a controller wants and has, summed over the ReplicaSets of a Deployment.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub desired: u32,
    pub available: u32,
}

/// What it takes to move a pod.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A replica, whose replacement is awaited.
    Replica,
    /// It may be stopped, and nothing is awaited.
    Task,
    /// It belongs to a Job or a workflow that an eviction would fail.
    Unrepeatable,
    /// Of negative priority, as a placeholder is. It needs no room.
    Expendable,
    /// An eviction would end it for good, for the reason given.
    Irreplaceable(&'static str),
}

impl<'a> Index<'a> {
    /// The index of a cluster that is not being drained, so that `leaving` is empty.
    pub fn at_rest(snapshot: &'a Snapshot) -> Index<'a> {
        let positions = snapshot.nodes.iter().enumerate().map(|(position, node)| (node.name.as_str(), position));
        let mut index = Index {
            snapshot,
            positions: positions.collect(),
            workloads: HashMap::new(),
            budgets: HashMap::new(),
            leaving: Vec::new(),
        };
        for (uid, controller) in &snapshot.controllers {
            if let Controller::Replicated { parent, desired, available, refusal, .. } = controller.as_ref() {
                let workload = index.workloads.entry(parent.as_ref().map_or(uid, |parent| &parent.uid)).or_default();
                let counts = workload.counts.get_or_insert_default();
                counts.desired += desired;
                counts.available += available;
                workload.refusal = workload.refusal.or(refusal.as_deref());
            }
        }
        for pod in snapshot.pods.iter().filter(|pod| pod.ends_at.is_none() && !pod.is_daemon) {
            if let Some(owner) = index.owner(pod) {
                index.workloads.entry(&owner.uid).or_default().pods.push(pod);
            }
        }
        for budget in &snapshot.budgets {
            let label = budget.spec.selector.as_ref().and_then(|it| it.match_labels.as_ref()?.iter().next_back());
            let label = label.map(|(key, value)| (key.as_str(), value.as_str()));
            index.budgets.entry((&budget.namespace, label)).or_default().push(budget);
        }
        index
    }

    pub fn new(snapshot: &'a Snapshot, order: &Order) -> Index<'a> {
        let mut index = Index::at_rest(snapshot);
        let closing: Vec<bool> = snapshot.nodes.iter().map(|node| order.closes(node)).collect();
        for pod in &snapshot.pods {
            let Some(position) = index.position(pod).filter(|position| closing[*position]) else { continue };
            // A node that is down never confirms that its pods have ended.
            let has_ended = |at: i64| !snapshot.nodes[position].is_ready || snapshot.taken_at > at + OVERDUE_SECONDS;
            if order.moves(pod) && !pod.ends_at.is_some_and(has_ended) {
                index.leaving.push(pod);
            }
        }
        index.leaving.sort_by_cached_key(|pod| (std::cmp::Reverse(pod.spec.requests.size()), &pod.node, &pod.name));
        index
    }

    /// The position of its node, in the snapshot and among the hosts of [`Index::scheduler`].
    pub fn position(&self, pod: &LivePod) -> Option<usize> {
        self.positions.get(pod.node.as_deref()?).copied()
    }

    pub fn node(&self, pod: &LivePod) -> Option<&'a Node> {
        self.position(pod).map(|position| self.snapshot.nodes[position].as_ref())
    }

    fn controller(&self, pod: &LivePod) -> Option<&'a Controller> {
        self.snapshot.controllers.get(&pod.owner.as_ref()?.uid).map(Arc::as_ref)
    }

    /// The workload that a pod is a replica of.
    pub fn owner(&self, pod: &'a LivePod) -> Option<&'a Owner> {
        match self.controller(pod) {
            Some(Controller::Replicated { parent: Some(parent), .. }) => Some(parent),
            _ => pod.owner.as_ref(),
        }
    }

    /// `NAMESPACE/Kind/NAME`, as `check_workloads` has it.
    pub fn name(&self, pod: &'a LivePod) -> String {
        let (kind, name) = self.owner(pod).map_or(("Pod", &pod.name), |owner| (&owner.kind, &owner.name));
        format!("{}/{kind}/{name}", pod.spec.namespace)
    }

    pub fn workload(&self, pod: &'a LivePod) -> Option<&Workload<'a>> {
        self.workloads.get(self.owner(pod)?.uid.as_str())
    }

    pub fn is_only_replica(&self, pod: &'a LivePod) -> bool {
        self.workload(pod).is_some_and(|workload| workload.pods.len() == 1)
    }

    pub fn kind(&self, pod: &'a LivePod) -> Kind {
        if pod.do_not_disrupt {
            return Kind::Irreplaceable("It is annotated karpenter.sh/do-not-disrupt");
        }
        match (self.controller(pod), &pod.owner) {
            _ if pod.is_placeholder() => Kind::Expendable,
            (_, None) if pod.spec.safe_to_evict == Some(true) => Kind::Task,
            (_, None) => Kind::Irreplaceable("It has no controller, so nothing would start it again"),
            (Some(Controller::Job { spare_evictions }), Some(owner)) => {
                let is_sibling = |it: &&&Arc<LivePod>| it.owner.as_ref().is_some_and(|other| other.uid == owner.uid);
                let evictions = self.leaving.iter().filter(is_sibling).count();
                if evictions > *spare_evictions as usize { Kind::Unrepeatable } else { Kind::Task }
            }
            _ if pod.runs_to_completion && pod.spec.safe_to_evict == Some(true) => Kind::Task,
            // Such as a step of a workflow, which is not tried again unless its author says so.
            _ if pod.runs_to_completion => Kind::Unrepeatable,
            _ => Kind::Replica,
        }
    }

    /// The node that its replacement would be sent to, whatever the scheduler thinks.
    pub fn pinned_to(&self, pod: &LivePod) -> Option<&'a str> {
        match self.controller(pod)? {
            Controller::Replicated { pinned_to, .. } => pinned_to.as_deref(),
            Controller::Job { .. } => None,
        }
    }

    pub fn budgets(&self, pod: &'a LivePod) -> Vec<&'a Budget> {
        let labels = pod.spec.labels.iter().map(|(key, value)| Some((key.as_str(), value.as_str())));
        let candidates = labels.chain([None]).filter_map(|label| self.budgets.get(&(&pod.spec.namespace, label)));
        candidates.flatten().copied().filter(|budget| budget.covers(&pod.spec)).collect()
    }

    /// The cluster as the scheduler sees it. `host` turns each node into a host. Placeholders take no room.
    pub fn scheduler(&self, host: impl Fn(&'a Node) -> Host<'a>) -> Scheduler<'a> {
        let mut scheduler = Scheduler::default();
        self.snapshot.nodes.iter().for_each(|node| _ = scheduler.add_host(host(node)));
        for pod in self.snapshot.pods.iter().filter(|pod| !pod.is_placeholder()) {
            let is_ending_here = pod.ends_at.is_some() && self.node(pod).is_some_and(|node| node.ours.draining);
            if let Some(position) = self.position(pod).filter(|_| !is_ending_here) {
                scheduler.bind(&pod.spec, position);
            }
        }
        scheduler
    }

    /// One pod of each DaemonSet on the nodes that `is_among` accepts.
    pub fn daemons(&self, is_among: impl Fn(&Node) -> bool) -> impl Iterator<Item = &'a Arc<LivePod>> {
        let pods = self.snapshot.pods.iter().filter(|pod| pod.is_daemon && self.node(pod).is_some_and(&is_among));
        let of_sets = pods.filter_map(|pod| Some((&pod.owner.as_ref().filter(|it| it.kind == "DaemonSet")?.uid, pod)));
        of_sets.collect::<BTreeMap<_, _>>().into_values()
    }
}

/// A node as it is now. An old node counts as closed even before it is cordoned, since a pod would not stay there.
pub fn host_now<'a>(node: &'a Node, order: &Order) -> Host<'a> {
    let mut host = Host::real(&node.name, &node.labels, &node.taints, &node.allocatable);
    host.is_open = node.is_ready && !node.is_cordoned() && !order.closes(node);
    host
}
