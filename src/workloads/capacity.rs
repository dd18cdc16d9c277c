//! How many nodes a group needs, and how full they are.

use std::collections::BTreeMap;

use serde::Serialize;

use super::codes::{NEAR_MAX_SIZE, OVER_MAX_SIZE, OVERCOMMITTED};
use super::node::{Bounds, Nodes, Room};
use super::quantity::{CPU, MEMORY, MIB, PODS, Resources};
use super::sharing::Share;
use super::workload::Workload;
use crate::domain::allocatable::Allocatable;
use crate::domain::finding::Finding;
use crate::domain::half::Half;
use crate::domain::known::Known;
use crate::domain::text::counted;

/// The figures are `None` where the size of the group's nodes is not known.
#[derive(Debug, Default)]
pub struct Capacity {
    pub key: String,
    pub half: Option<Half>,
    /// How many workloads are counted on it.
    pub workloads: usize,
    pub smallest_type: Option<String>,
    /// What one node has for pods.
    pub allocatable: Option<Allocatable>,
    /// A lower bound: no packing of the pods does with fewer.
    pub nodes_needed: Option<u64>,
    pub max_size: u32,
    /// The nodes that the percentages are of: `nodes_needed`, brought within the group's bounds.
    pub nodes: Option<u32>,
    pub requests: Option<Usage>,
    pub limits: Option<Usage>,
    pub overcommitted: Option<bool>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Usage {
    pub cpu_millicores: u64,
    pub memory_mib: u64,
    /// Rounded up, so that anything over allocatable shows as over 100.
    pub cpu_percent: u64,
    pub memory_percent: u64,
}

impl Capacity {
    pub fn of(nodes: &Nodes, shares: &[Share]) -> Known<Capacity> {
        let Bounds { min_size, max_size } = nodes.bounds?;
        let unsized_group = Capacity {
            key: nodes.key.clone(),
            half: Some(nodes.half),
            workloads: shares.len(),
            max_size,
            ..Capacity::default()
        };
        let Some(room) = &nodes.room else { return Ok(unsized_group) };
        let mut all = Load::default();
        // The pods that can neither wait for room nor use another group.
        let mut bound_here = Load::default();
        // The most replicas of one workload that each need a node of their own.
        let mut kept_apart: u32 = 0;
        for Share { placed, replicas } in shares {
            all.add(placed.workload, *replicas, nodes)?;
            if !placed.workload.is_batch() && placed.groups().count() == 1 {
                bound_here.add(placed.workload, *replicas, nodes)?;
            }
            if placed.workload.pod.takes_a_node_each() {
                // Replicas beyond max_size have a finding of their own, from `replicas`.
                kept_apart = kept_apart.max(*replicas).min(max_size);
            }
        }
        let need = all.need(nodes)?;
        let certain_need = bound_here.need(nodes)?;
        let needed = need.nodes.max(kept_apart.into());
        let count = u32::try_from(needed).unwrap_or(u32::MAX).max(min_size).min(max_size);
        let usage = |mut total: Resources, of_daemons: &Resources| {
            total.add(of_daemons, count);
            let percent = |amount: u128, per_node: u128| {
                narrow(amount.saturating_mul(100).div_ceil((per_node * u128::from(count)).max(1)))
            };
            Usage {
                cpu_millicores: narrow(total.get(CPU)),
                memory_mib: narrow(total.get(MEMORY).div_ceil(MIB)),
                cpu_percent: percent(total.get(CPU), room.allocatable.cpu_millicores.into()),
                memory_percent: percent(total.get(MEMORY), u128::from(room.allocatable.memory_mib) * MIB),
            }
        };
        let requests = usage(all.requests, &nodes.daemon_requests);
        let limits = usage(all.limits, &nodes.daemon_limits);
        let overcommitted = limits.cpu_percent > 100 || limits.memory_percent > 100;

        let mut findings = Vec::new();
        let advice = |need: &Need| need.advice(nodes, needed);
        if certain_need.nodes > max_size.into() {
            let shortfall = certain_need.shortfall(room, max_size);
            let message = format!("Some pods stay Pending. Those that can run nowhere else need {shortfall}.");
            findings.push(OVER_MAX_SIZE.finding(&nodes.key, message, advice(&certain_need)));
        } else if needed > max_size.into() {
            let shortfall = need.shortfall(room, max_size);
            let message = format!("With jobs, and pods that could use another group, it needs {shortfall}.");
            findings.push(NEAR_MAX_SIZE.finding(&nodes.key, message, advice(&need)));
        }
        if overcommitted {
            findings.push(on_overcommitment(&nodes.key, &limits));
        }
        Ok(Capacity {
            smallest_type: Some(room.smallest_type.clone()),
            allocatable: Some(room.allocatable),
            nodes_needed: Some(needed),
            nodes: Some(count),
            requests: Some(requests),
            limits: Some(limits),
            overcommitted: Some(overcommitted),
            findings,
            ..unsized_group
        })
    }
}

fn on_overcommitment(subject: &str, limits: &Usage) -> Finding {
    let effect = if limits.memory_percent > 100 { "pods can be killed for memory" } else { "pods are throttled" };
    let message = format!(
        "It is overcommitted: limits are {}% of CPU and {}% of memory, so under load {effect}.",
        limits.cpu_percent, limits.memory_percent
    );
    OVERCOMMITTED.finding(subject, message, "Bring requests and limits closer together.")
}

fn narrow(amount: u128) -> u64 {
    u64::try_from(amount).unwrap_or(u64::MAX)
}

/// What some pods ask of a group together.
#[derive(Default)]
struct Load<'a> {
    requests: Resources,
    limits: Resources,
    /// For each resource, the number of pods by their fit. The fit is how many such pods one node has room for.
    by_fit: BTreeMap<&'a str, BTreeMap<u128, u128>>,
}

impl<'a> Load<'a> {
    fn add(&mut self, workload: &'a Workload, replicas: u32, nodes: &Nodes) -> Known<()> {
        self.requests.add(&workload.pod.requests, replicas);
        self.limits.add(&workload.pod.limits, replicas);
        for (resource, asked) in &workload.pod.requests.0 {
            if let Some(free) = nodes.free(resource)? {
                *self.by_fit.entry(resource).or_default().entry(free / asked).or_default() += u128::from(replicas);
            }
        }
        Ok(())
    }

    /// The nodes that any packing needs. The totals must fit, and a node holds at most N of the pods that each take
    /// over 1/(N+1) of it.
    fn need(&self, nodes: &Nodes) -> Known<Need<'a>> {
        let mut worst = Need { nodes: 0, limit: CPU };
        for (resource, pods_by_fit) in &self.by_fit {
            let mut needed = self.requests.get(resource).div_ceil(nodes.free(resource)?.unwrap_or(1).max(1));
            let mut this_large = 0;
            for (fit, pods) in pods_by_fit {
                this_large += pods;
                needed = this_large.div_ceil(*fit.max(&1)).max(needed);
            }
            if narrow(needed) > worst.nodes {
                worst = Need { nodes: narrow(needed), limit: resource };
            }
        }
        Ok(worst)
    }
}

struct Need<'a> {
    nodes: u64,
    /// The resource that runs out first.
    limit: &'a str,
}

impl Need<'_> {
    /// The end of a sentence that begins "It needs".
    fn shortfall(&self, room: &Room, max_size: u32) -> String {
        let limit = match self.limit {
            PODS => format!("the {} that a node takes", counted(room.allocatable.max_pods, "pod")),
            resource => resource.to_owned(),
        };
        let nodes = counted(self.nodes, "node");
        format!("at least {nodes}, and max_size is {max_size}. The limit that binds is {limit}")
    }

    /// `needed` is the size that holds everything that is counted on the group.
    fn advice(&self, nodes: &Nodes, needed: u64) -> String {
        let raise = format!("Raise max_size to {needed} or more, or use larger types.");
        match self.limit {
            PODS if nodes.is_half => {
                format!("If the nodes take more, through prefix delegation or a template, set max_pods. {raise}")
            }
            PODS => format!("Nothing, if prefix delegation or a template lets them take more. Else: {raise}"),
            _ => raise,
        }
    }
}
