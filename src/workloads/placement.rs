//! Whether a pod can go to a group, by the scheduler's own filters and in its words.

use std::collections::BTreeSet;

use super::node::Nodes;
use super::quantity::{self, PODS};
use super::selector::Matcher;
use super::workload::Workload;
use crate::domain::half::Half;
use crate::domain::known::Known;
use crate::domain::taint::Taint;

/// How one workload fares on one group.
#[derive(Debug)]
pub struct Placement<'a> {
    pub nodes: &'a Nodes,
    pub untolerated: Vec<Taint>,
    /// What the pod selects that no node of the group has.
    pub unmatched: Option<String>,
    /// A reason for each resource of which even an empty node has too little.
    pub insufficient: Vec<String>,
    /// Set if the pod selects only some of the group's types.
    pub only_types: Option<Vec<String>>,
    /// The weight of its preferred node affinity that the group satisfies.
    pub preference: i64,
    /// What was taken to be fine because it is not modelled.
    pub assumed: BTreeSet<String>,
}

/// A workload, with its placement on each group.
pub struct Placed<'a> {
    pub workload: &'a Workload,
    pub placements: Vec<Placement<'a>>,
}

impl<'a> Placed<'a> {
    /// The groups that it can run on.
    pub fn groups(&self) -> impl Iterator<Item = &'a Nodes> {
        self.placements.iter().filter(|placement| placement.runs()).map(|placement| placement.nodes)
    }

    /// The same, by position.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.placements.iter().enumerate().filter(|(_, placement)| placement.runs()).map(|(position, _)| position)
    }
}

impl Placement<'_> {
    pub fn is_on_spot(&self) -> bool {
        self.nodes.half == Half::Spot
    }

    pub fn runs(&self) -> bool {
        self.is_admitted() && self.insufficient.is_empty()
    }

    /// Whether taints and selectors let it in, whatever its size.
    pub fn is_admitted(&self) -> bool {
        self.untolerated.is_empty() && self.unmatched.is_none()
    }

    /// Why it cannot run there. Empty if it can.
    pub fn reasons(&self) -> Vec<String> {
        let taints = self
            .untolerated
            .iter()
            .map(|taint| format!("node(s) had untolerated taint {{{}: {}}}", taint.key, taint.value));
        let selector = self
            .unmatched
            .iter()
            .map(|wanted| format!("node(s) didn't match Pod's node affinity/selector (it wants {wanted})"));
        taints.chain(selector).chain(self.insufficient.iter().cloned()).collect()
    }

    pub fn refusal(&self) -> Option<String> {
        let reasons = self.reasons();
        let outlook =
            if self.is_admitted() { "it does not fit an empty one" } else { "the autoscaler adds none for it" };
        (!reasons.is_empty()).then(|| format!("{}. More nodes would not help: {outlook}.", reasons.join("; ")))
    }
}

/// The DaemonSets that have a pod on a group's nodes.
pub fn daemons_on<'a>(nodes: &Nodes, daemons: &[&'a Workload]) -> Known<Vec<&'a Workload>> {
    daemons
        .iter()
        .filter_map(|daemon| place(daemon, nodes).map(|placement| placement.runs().then_some(*daemon)).transpose())
        .collect()
}

pub fn place<'a>(workload: &Workload, nodes: &'a Nodes) -> Known<Placement<'a>> {
    let pod = &workload.pod;
    let mut placement = Placement {
        untolerated: pod.untolerated(nodes.lasting_taints()).cloned().collect(),
        nodes,
        unmatched: None,
        insufficient: Vec::new(),
        only_types: None,
        preference: 0,
        assumed: BTreeSet::new(),
    };

    let mut matching = Vec::new();
    let mut first_miss = None;
    for instance_type in &nodes.types {
        let mut matcher = Matcher { node: &nodes.of_type(instance_type.as_deref()), assumed: &mut placement.assumed };
        match pod.unmatched(&mut matcher)? {
            Some(miss) => first_miss = first_miss.or(Some(miss)),
            None => {
                placement.preference = placement.preference.max(pod.preference(&mut matcher)?);
                matching.push(instance_type);
            }
        }
    }
    if matching.is_empty() {
        placement.unmatched = first_miss;
    } else if matching.len() < nodes.types.len() {
        placement.only_types = Some(matching.into_iter().flatten().cloned().collect());
    }

    for (resource, asked) in &pod.requests.0 {
        // `free` leaves out what the DaemonSets take, which would count a DaemonSet's own pod twice.
        let has = if workload.is_daemon() { nodes.allocatable(resource)? } else { nodes.free(resource)? };
        match (has, &nodes.room) {
            (Some(has), _) if has >= *asked => {}
            (Some(_), _) if resource == PODS => {
                placement.insufficient.push("Too many pods (DaemonSets fill every slot)".into())
            }
            (Some(has), Some(room)) => placement.insufficient.push(format!(
                "Insufficient {resource} (it asks for {}, and {} has {} free)",
                quantity::show(resource, *asked),
                room.smallest_type,
                quantity::show(resource, has)
            )),
            (_, Some(_)) => drop(placement.assumed.insert(format!("its request for {resource}"))),
            (_, None) => drop(placement.assumed.insert(format!("the size of the {}'s nodes", nodes.subject))),
        }
    }
    Ok(placement)
}
