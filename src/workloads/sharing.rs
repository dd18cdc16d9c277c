//! Workloads that can use several groups: where each is counted, and whether those groups hold them together.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::codes::OVER_MAX_SIZE;
use super::node::Nodes;
use super::placement::Placed;
use super::quantity::{self, Resources};
use crate::domain::finding::Finding;
use crate::domain::known::Known;
use crate::domain::text::{abridged, join};

/// Each is compared with all the others. Real manifests make a few dozen.
const MOST_CHOICES: usize = 1000;

/// For each group, the workloads that count on it, each with how many replicas. A workload counts on the groups that
/// it prefers, and on Spot only if it is drawn there. Equal groups are filled evenly.
pub fn shares<'p, 'a>(groups: &[Nodes], all: &'p [Placed<'a>]) -> Known<Vec<Vec<(&'p Placed<'a>, u32)>>> {
    let mut shares = vec![Vec::new(); groups.len()];
    let mut nodes_taken = vec![0.0; groups.len()];
    for placed in all.iter().filter(|placed| !placed.workload.is_daemon()) {
        let rank = |position: &usize| {
            let placement = &placed.placements[*position];
            (Reverse(placement.preference), placement.is_on_spot())
        };
        let best = placed.positions().map(|position| rank(&position)).min();
        let mut homes = Vec::new();
        for position in placed.positions().filter(|position| Some(rank(position)) == best) {
            let nodes = &groups[position];
            homes.push((
                position,
                nodes.pods_per_node(placed.workload)?.max(1) as f64,
                nodes.max_size()?.max(1) as f64,
            ));
        }
        // The emptiest comes first, and takes what rounding leaves over.
        let fullness = |(position, _, max_size): &(usize, f64, f64)| nodes_taken[*position] / max_size;
        homes.sort_by(|one, other| fullness(one).total_cmp(&fullness(other)));
        let mut slots: f64 = homes.iter().map(|(_, per_node, max_size)| per_node * max_size).sum();
        let mut left = placed.workload.replicas;
        for (position, per_node, max_size) in homes {
            let own = per_node * max_size;
            let share = ((f64::from(left) * own / slots.max(own)).ceil() as u32).min(left);
            (left, slots) = (left - share, slots - own);
            nodes_taken[position] += f64::from(share) / per_node;
            shares[position].extend((share > 0).then_some((placed, share)));
        }
    }
    Ok(shares)
}

/// The smallest choices of several groups that cannot hold what runs only on them. `is_over` tells the groups that
/// are too small by themselves.
pub fn overflows(
    groups: &[Nodes],
    all: &[Placed],
    is_over: impl Fn(usize) -> bool,
) -> Known<Vec<(Vec<usize>, Finding)>> {
    let mut demands: BTreeMap<Vec<usize>, Resources> = BTreeMap::new();
    let mut shortfalls: BTreeMap<Vec<usize>, String> = BTreeMap::new();
    for placed in all.iter().filter(|it| !it.workload.is_daemon() && !it.workload.is_batch()) {
        let (workload, choice) = (placed.workload, Vec::from_iter(placed.positions()));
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
        let members = || choice.iter().map(|position| &groups[*position]);
        let mut shortfall = shortfalls.remove(choice);
        for resource in asked.0.keys() {
            let room = |nodes: &Nodes| {
                Ok(nodes.free(resource)?.zip(Some(nodes.max_size()?)).map(|(free, size)| free * u128::from(size)))
            };
            let room = members().map(room).sum::<Known<Option<u128>>>()?.filter(|room| *room < asked.get(resource));
            let show = |amount| quantity::show(resource, amount);
            let words = |room| {
                format!(
                    "have {} of {resource}, and what runs only there asks for {}",
                    show(room),
                    show(asked.get(resource))
                )
            };
            shortfall = shortfall.or(room.map(words));
        }
        if let Some(shortfall) = shortfall {
            let names = join(abridged(members().map(|nodes| nodes.key.clone()), 4));
            let message = format!("Some pods stay Pending. At their largest, {names} together {shortfall}.");
            let advice = "Raise the max_size of one of them, or use larger types.";
            overflows.push((choice.clone(), OVER_MAX_SIZE.finding(&groups[choice[0]].key, message, advice)));
        }
    }
    Ok(overflows)
}
