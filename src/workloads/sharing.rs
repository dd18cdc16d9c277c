//! Workloads that can use several groups: where each is counted, and whether those groups hold them together.
//!
//! Groups go by their positions. A workload's *choice* is the set of groups that it can run on.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::codes::OVER_MAX_SIZE;
use super::node::Nodes;
use super::placement::Placed;
use super::quantity::{self, Resources};
use crate::domain::finding::Finding;
use crate::domain::known::Known;
use crate::domain::text::{abridged, join};

/// Each choice is compared with all the others, so only so many are checked. Real manifests make a few dozen.
const MOST_CHOICES: usize = 1000;

/// The replicas of one workload that are counted on one group.
#[derive(Clone)]
pub struct Share<'p, 'a> {
    pub placed: &'p Placed<'a>,
    pub replicas: u32,
}

/// A group on which a workload is counted.
struct Home {
    position: usize,
    pods_per_node: f64,
    max_size: f64,
}

impl Home {
    /// How many of the workload's pods it holds at its largest.
    fn slots(&self) -> f64 {
        self.pods_per_node * self.max_size
    }
}

/// The shares of each group. A workload is counted on the groups that it prefers, and on Spot only if it is drawn
/// there. Groups that suit it equally are filled evenly.
pub fn shares<'p, 'a>(groups: &[Nodes], all: &'p [Placed<'a>]) -> Known<Vec<Vec<Share<'p, 'a>>>> {
    let mut shares = vec![Vec::new(); groups.len()];
    let mut nodes_taken = vec![0.0_f64; groups.len()];
    for placed in all.iter().filter(|placed| !placed.workload.is_daemon()) {
        let rank = |position: &usize| {
            let placement = &placed.placements[*position];
            (Reverse(placement.preference), placement.is_on_spot())
        };
        let best = placed.positions().map(|position| rank(&position)).min();
        let mut homes = Vec::new();
        for position in placed.positions().filter(|position| Some(rank(position)) == best) {
            let nodes = &groups[position];
            homes.push(Home {
                position,
                pods_per_node: nodes.pods_per_node(placed.workload)?.max(1) as f64,
                max_size: nodes.max_size()?.max(1) as f64,
            });
        }
        // The emptiest comes first, and takes what rounding leaves over.
        let fullness = |home: &Home| nodes_taken[home.position] / home.max_size;
        homes.sort_by(|one, other| fullness(one).total_cmp(&fullness(other)));
        let mut slots: f64 = homes.iter().map(Home::slots).sum();
        let mut left = placed.workload.replicas;
        for home in homes {
            let own = home.slots();
            let replicas = ((f64::from(left) * own / slots.max(own)).ceil() as u32).min(left);
            left -= replicas;
            slots -= own;
            nodes_taken[home.position] += f64::from(replicas) / home.pods_per_node;
            if replicas > 0 {
                shares[home.position].push(Share { placed, replicas });
            }
        }
    }
    Ok(shares)
}

/// The smallest choices of several groups that cannot hold what runs only on them. `is_over` says whether a group
/// is too small by itself. A choice with such a group is skipped, since the group has its own finding.
pub fn overflows(
    groups: &[Nodes],
    all: &[Placed],
    is_over: impl Fn(usize) -> bool,
) -> Known<Vec<(Vec<usize>, Finding)>> {
    let mut demands: BTreeMap<Vec<usize>, Resources> = BTreeMap::new();
    let mut shortfalls: BTreeMap<Vec<usize>, String> = BTreeMap::new();
    for placed in all.iter().filter(|it| !it.workload.is_daemon() && !it.workload.is_batch()) {
        let workload = placed.workload;
        let choice = Vec::from_iter(placed.positions());
        if choice.len() > 1 {
            let slots = |nodes: &Nodes| Ok(u128::from(nodes.max_size()? * nodes.pods_per_node(workload)?));
            let slots = placed.groups().map(slots).sum::<Known<u128>>()?;
            if slots < workload.replicas.into() {
                let shortfall = format!("hold {slots} of the {} replicas of {}", workload.replicas, workload.key);
                shortfalls.entry(choice.clone()).or_insert(shortfall);
            }
        }
        demands.entry(choice).or_default().add(&workload.pod.requests, workload.replicas);
    }
    let is_within = |inner: &[usize], outer: &[usize]| inner.iter().all(|position| outer.contains(position));
    let mut choices: Vec<&Vec<usize>> = demands.keys().filter(|choice| choice.len() > 1).collect();
    choices.sort_by_key(|choice| choice.len());
    let mut overflows: Vec<(Vec<usize>, Finding)> = Vec::new();
    for choice in choices.into_iter().take(MOST_CHOICES) {
        if choice.iter().any(|it| is_over(*it)) || overflows.iter().any(|(smaller, _)| is_within(smaller, choice)) {
            continue;
        }
        let mut asked = Resources::default();
        let confined = demands.iter().filter(|(own, _)| !own.is_empty() && is_within(own, choice));
        confined.for_each(|(_, demand)| asked.add(demand, 1));
        let members: Vec<&Nodes> = choice.iter().map(|position| &groups[*position]).collect();
        let of_resources = resource_shortfall(&members, &asked)?;
        if let Some(shortfall) = shortfalls.remove(choice).or(of_resources) {
            let names = join(abridged(members.iter().map(|nodes| nodes.key.clone()), 4));
            let message = format!("Some pods stay Pending. At their largest, {names} together {shortfall}.");
            let advice = "Raise the max_size of one of them, or use larger types.";
            overflows.push((choice.clone(), OVER_MAX_SIZE.finding(&groups[choice[0]].key, message, advice)));
        }
    }
    Ok(overflows)
}

/// In words, the first resource of which the groups have less than is asked for, even at their largest.
fn resource_shortfall(groups: &[&Nodes], asked: &Resources) -> Known<Option<String>> {
    let mut shortfall: Option<String> = None;
    for (resource, amount) in &asked.0 {
        let room_of = |nodes: &Nodes| -> Known<Option<u128>> {
            let per_node = nodes.free(resource)?;
            let max_size = u128::from(nodes.max_size()?);
            Ok(per_node.map(|free| free * max_size))
        };
        let room = groups.iter().copied().map(room_of).sum::<Known<Option<u128>>>()?;
        if let Some(room) = room.filter(|room| room < amount && shortfall.is_none()) {
            let has = quantity::show(resource, room);
            let wants = quantity::show(resource, *amount);
            shortfall = Some(format!("have {has} of {resource}, and what runs only there asks for {wants}"));
        }
    }
    Ok(shortfall)
}
