//! Playing a drain through on a model of the scheduler, to size the receiver and to find the pods that have no place.

use std::sync::Arc;

use super::index::{Index, host_now};
use super::new_nodes::NewNodes;
use super::order::{Order, Receiver};
use crate::domain::finding::{Finding, Level};
use crate::workloads::live::LivePod;
use crate::workloads::{Code, Host, Scheduler};

pub const NO_PLACE: Code = Code { name: "no_place", level: Level::Error, meaning: "No node would take it." };

/// The whole drain, played through one pod at a time.
pub struct Rehearsal<'a> {
    pub index: &'a Index<'a>,
    pub order: &'a Order,
    /// `None` if the order has no receiver.
    pub new_nodes: Option<&'a NewNodes<'a>>,
    /// The pods that need a place, in the order in which they get one.
    pub movers: &'a [&'a Arc<LivePod>],
}

pub struct Outcome<'a> {
    scheduler: Scheduler<'a>,
    pub stranded: Vec<&'a Arc<LivePod>>,
    /// How many pods went to other groups' nodes, although a successor is meant to hold them all.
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
    pub fn find_size(&self) -> (u32, Outcome<'a>) {
        let Some(NewNodes { receiver, existing, zones, .. }) = self.new_nodes else { return (0, self.play(0)) };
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
        // A binary search: `fewest` nodes are too few, and `enough` do as well as any number.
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

    /// Places every pod, with the receiver at `size` nodes.
    fn play(&self, size: u32) -> Outcome<'a> {
        let mut scheduler = self.index.scheduler(|node| match self.new_nodes {
            Some(new_nodes) if self.order.receives(node) => new_nodes.host_of(node),
            _ => host_now(node, self.order),
        });
        if let Some(new_nodes) = self.new_nodes {
            new_nodes.add_hosts(&mut scheduler, size.saturating_sub(new_nodes.existing));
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

    /// The receiver's nodes come first, so that a drain does not use up the spare room of other groups.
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
                *elsewhere += usize::from(is_elsewhere && self.order.successor().is_some());
            }
            _ => {
                home.into_iter().for_each(|home| scheduler.bind(&pod.spec, home));
                stranded.push(pod);
            }
        }
    }

    /// Why a stranded pod has no place, and what would give it one.
    pub fn explain(&self, outcome: &Outcome<'a>, pod: &'a Arc<LivePod>) -> Finding {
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
        let Some(new_nodes) = self.new_nodes else {
            let message = match reasons(&scheduler, &|_, _| true) {
                reasons if reasons.is_empty() => "No other node is Ready and open to pods.".to_owned(),
                reasons => format!("No node that stays takes it: {reasons}."),
            };
            return NO_PLACE.finding(&name, message, "Make room on nodes that it accepts, or scale it down first.");
        };
        let Receiver { model, max_size, .. } = new_nodes.receiver;
        let crowding = reasons(&scheduler, &|_, host| host.model.is_some());
        // If spare nodes in every zone would take it, then only max_size is in the way.
        let first_extra = scheduler.hosts.len();
        new_nodes.add_hosts(&mut scheduler, 2 * new_nodes.zones.len().max(1) as u32);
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
