//! One look at the cluster: the room and the budgets that its evictions use up.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::index::{Index, Kind};
use crate::workloads::live::LivePod;
use crate::workloads::{Demand, Scheduler};

/// How many pods may be between their eviction and their replacement's node. That lasts a moment, except for a
/// StatefulSet, and checking that they all have room grows with the square of it.
const MOST_UNBOUND: usize = 48;

/// Why a pod stays where it is for now. The later ones say more about a drain that is not moving.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    /// Other pods go first.
    Turn,
    /// Its workload cannot spare it yet.
    Workload(String),
    /// A disruption budget does not allow it.
    Budget(String),
    /// An eviction would fail its Job.
    Job,
    /// No node would take its replacement.
    Room(String),
    Irreplaceable(&'static str),
}

/// A pod that stays for now, and why.
pub struct Held<'a> {
    pub pod: &'a Arc<LivePod>,
    pub hold: Hold,
}

impl<'a> Held<'a> {
    pub fn lacks_room(&self) -> bool {
        matches!(self.hold, Hold::Room(_))
    }

    pub fn describe(&self, index: &Index<'a>) -> String {
        let pod = self.pod;
        match &self.hold {
            Hold::Turn => format!("pod {pod} waits its turn"),
            Hold::Workload(progress) => progress.clone(),
            Hold::Budget(reason) => format!("pod {pod} cannot be evicted, since {reason}"),
            Hold::Job => format!("an eviction would fail {}, so its pod {pod} is left to end", index.name(pod)),
            Hold::Room(reason) => format!("no node has room for pod {pod} of {}: {reason}", index.name(pod)),
            Hold::Irreplaceable(why) => format!("pod {pod} would be lost. {why}"),
        }
    }
}

/// The pods that are on the move in one round, and the room and budgets that they leave for the next pod.
pub struct Round<'r, 'a> {
    index: &'r Index<'a>,
    scheduler: Scheduler<'a>,
    /// The replacements that have no node yet, each with the hosts that would take it.
    unbound: Vec<(Demand<'a>, Vec<usize>)>,
    /// Why a pod found no room, by the uid of its own controller. Its other pods fare no better in the same round.
    refused: HashMap<&'a str, String>,
    /// How many disruptions this round has taken from each budget, by namespace and name.
    spent: BTreeMap<(&'a str, &'a str), u32>,
    /// The uids of the workloads from which this round has chosen a Ready replica.
    workloads: HashSet<&'a str>,
    /// How many pods are on the move, with those of earlier rounds.
    pub moving: usize,
    /// The nodes that those pods come from.
    pub nodes: BTreeSet<&'a str>,
    /// The namespaces in which a replacement is awaited.
    pub namespaces: HashSet<&'a str>,
}

impl<'r, 'a> Round<'r, 'a> {
    pub fn new(index: &'r Index<'a>, scheduler: Scheduler<'a>) -> Round<'r, 'a> {
        Round {
            index,
            scheduler,
            unbound: Vec::new(),
            refused: HashMap::new(),
            spent: BTreeMap::new(),
            workloads: HashSet::new(),
            moving: 0,
            nodes: BTreeSet::new(),
            namespaces: HashSet::new(),
        }
    }

    /// Keeps room for the replacement of a pod like this one, which has gone already.
    pub fn expect(&mut self, pod: &'a LivePod) {
        let demand = self.index.snapshot.demand(pod);
        let hosts = self.scheduler.feasible(&demand);
        if !hosts.is_empty() {
            self.unbound.push((demand, hosts));
        }
    }

    pub fn has_chosen_from(&self, workload: &str) -> bool {
        self.workloads.contains(workload)
    }

    /// Holds a pod that the API server would refuse to evict. One that is not Ready is left for the server to judge,
    /// since it may not count against its budget.
    pub fn check_budget(&self, pod: &'a LivePod) -> Result<(), Hold> {
        let [budget] = self.index.budgets(pod)[..] else { return Ok(()) };
        let spent = self.spent.get(&(budget.namespace.as_str(), budget.name.as_str())).copied().unwrap_or(0);
        // Some operators move a pod only when somebody asks to evict it, so theirs are asked for in any case.
        if !pod.is_ready || budget.allowed > spent || budget.has_operator {
            return Ok(());
        }
        let why =
            budget.failure.clone().unwrap_or(format!("it needs {} healthy and has {}", budget.needed, budget.healthy));
        Err(Hold::Budget(format!("the budget {} allows no disruption: {why}", budget.name)))
    }

    /// The hosts that would take the pod's replacement, if any.
    pub fn places(&mut self, pod: &'a LivePod) -> Result<(Demand<'a>, Vec<usize>), Hold> {
        // Replicas can differ in where they may go if they have volumes, or rules about their neighbours.
        let controller =
            pod.owner.as_ref().filter(|_| pod.volume_claims.is_empty() && pod.spec.neighbourhood.is_none());
        if let Some(reason) = controller.and_then(|owner| self.refused.get(owner.uid.as_str())) {
            return Err(Hold::Room(reason.clone()));
        }
        if let Some(node) = self.index.pinned_to(pod) {
            return Err(Hold::Room(format!("its template names the node {node}")));
        }
        let demand = self.index.snapshot.demand(pod);
        // The pod is taken off its node for the question, since it is gone by the time its replacement is scheduled.
        let home = self.index.position(pod);
        home.into_iter().for_each(|home| self.scheduler.unbind(&pod.spec, home));
        let hosts = self.scheduler.feasible(&demand);
        let open = (0..self.scheduler.hosts.len()).filter(|host| self.scheduler.hosts[*host].is_open);
        let reasons = hosts.is_empty().then(|| self.scheduler.reasons(&demand, open));
        home.into_iter().for_each(|home| self.scheduler.bind(&pod.spec, home));
        if let Some(reasons) = reasons {
            let reason = if reasons.is_empty() {
                "no other node is Ready and open to pods".into()
            } else {
                reasons[..reasons.len().min(3)].join("; ")
            };
            self.refused.extend(controller.map(|owner| (owner.uid.as_str(), reason.clone())));
            return Err(Hold::Room(reason));
        }
        Ok((demand, hosts))
    }

    /// Keeps room for the pod's replacement, if that is sure to find some.
    pub fn reserve(&mut self, pod: &'a LivePod) -> Result<(), Hold> {
        if self.unbound.len() >= MOST_UNBOUND {
            return Err(Hold::Turn);
        }
        let places = self.places(pod)?;
        self.unbound.push(places);
        if self.scheduler.all_find_room(&self.unbound) {
            return Ok(());
        }
        self.unbound.pop();
        Err(Hold::Turn)
    }

    /// Counts the pod as on the move.
    pub fn choose(&mut self, pod: &'a Arc<LivePod>) {
        for budget in self.index.budgets(pod).into_iter().filter(|_| pod.is_ready) {
            *self.spent.entry((&budget.namespace, &budget.name)).or_default() += 1;
        }
        if self.index.kind(pod) == Kind::Replica && pod.is_ready {
            self.workloads.extend(self.index.owner(pod).map(|owner| owner.uid.as_str()));
        }
        self.nodes.extend(pod.node.as_deref());
        self.moving += 1;
    }
}
