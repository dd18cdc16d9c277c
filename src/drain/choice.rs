//! Which pods go now.
//!
//! A Ready replica goes in two steps. Its move is first noted on its node, and it is evicted once a snapshot shows
//! that note and no rival one. Watches deliver nodes in order, so of two drains that want the same workload, the
//! later always sees the earlier. The notes also tell a retry how many pods each workload had before.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::displaced::{Standings, count_up};
use super::index::{Index, Kind, host_now};
use super::order::{Mode, Pace};
use super::patches::Claim;
use super::progress::{Drain, Next};
use super::round::{Held, Hold, Round};
use super::timers::{LONGEST_START, PATIENCE};
use crate::domain::taint::Taint;
use crate::workloads::live::{LivePod, Move, Owner};

/// After this, another drain's note on a pod that still runs is taken to be that of a run that was killed.
const CLAIM_LIFE: Duration = Duration::from_secs(15);

/// What limits how many pods go at once.
struct Limits {
    most_pods: usize,
    most_nodes: usize,
    /// Whether every old node reports room for no pod. A kubelet undoes that whenever it reports.
    are_old_nodes_full: bool,
}

impl Drain {
    /// Claims or evicts every `waiting` pod that may go now, and returns why the others may not.
    pub(super) fn choose<'a>(
        &mut self,
        index: &Index<'a>,
        standings: &Standings<'a>,
        waiting: &[&'a Arc<LivePod>],
        ending: &[&'a Arc<LivePod>],
        claims: &mut Vec<Claim<'a>>,
        next: &mut Next,
    ) -> Vec<Held<'a>> {
        // These are copied out of `self`, since the round borrows them while `self` changes.
        let evicted: Vec<Arc<LivePod>> = self.evicted.values().map(|eviction| eviction.pod.clone()).collect();
        let mut round = self.start_round(index, standings, ending, &evicted);
        let rivals = self.rivals(index);
        let limits = self.limits(index);
        let mut holds = Vec::new();
        let mut are_others_first = false;
        for pod in self.queue(index, waiting) {
            let is_last = goes_last(index, pod);
            let verdict = if (is_last && are_others_first) || self.is_out_of_turn(index, &round, &limits, pod) {
                Err(Hold::Turn)
            } else {
                self.judge(index, standings, &mut round, pod)
            };
            are_others_first |= !is_last && !matches!(verdict, Err(Hold::Room(_)));
            let note = match verdict {
                Ok(note) => note,
                Err(hold) => {
                    holds.push(Held { pod, hold });
                    continue;
                }
            };
            round.choose(pod);
            let Some(note) = note else {
                self.evict(pod, next);
                continue;
            };
            round.namespaces.insert(pod.spec.namespace.as_str());
            // Under a budget, the API server keeps two drains from taking too much between them.
            let rival_node = rivals.get(note.workload.as_str()).filter(|_| index.budgets(pod).is_empty());
            match rival_node {
                // Of two drains that have claimed at once, the one on the later node gives way.
                Some(theirs)
                    if !is_claimed(index, pod) || theirs.as_str() < pod.node.as_deref().unwrap_or_default() =>
                {
                    let hold = Hold::Workload(format!("another drain is moving a pod of {}", note.name));
                    holds.push(Held { pod, hold });
                    continue;
                }
                None if index.node(pod).is_some_and(|node| node.moves.contains(&note)) => {
                    self.moves.insert(note.workload.clone(), note.clone());
                    self.evict(pod, next);
                }
                _ => {}
            }
            claims.push(Claim { pod, note });
        }
        holds
    }

    /// A round that counts what earlier rounds set moving, and keeps room for the replacements that have no node yet.
    fn start_round<'r, 'a>(
        &self,
        index: &'r Index<'a>,
        standings: &'a Standings<'a>,
        ending: &[&'a Arc<LivePod>],
        evicted: &'a [Arc<LivePod>],
    ) -> Round<'r, 'a> {
        let by_controller: HashMap<&str, &LivePod> =
            evicted.iter().filter_map(|pod| Some((pod.owner.as_ref()?.uid.as_str(), pod.as_ref()))).collect();
        let mut round = Round::new(index, index.scheduler(|node| host_now(node, &self.order)));
        // Replicas are counted below, for as long as their workloads lack them.
        round.moving = ending.iter().filter(|pod| index.kind(pod) != Kind::Replica).count();
        round.nodes.extend(ending.iter().filter_map(|pod| pod.node.as_deref()));
        for (uid, displaced) in standings.iter().filter(|(_, it)| it.down() > 0) {
            let pending = displaced.pods.iter().filter(|pod| pod.node.is_none()).map(|pod| pod.as_ref());
            // A replacement that has not been made yet is taken to be like another pod of its workload.
            let example = by_controller.get(uid).copied().or(displaced.pods.first().map(|pod| pod.as_ref()));
            let example = example.or_else(|| {
                evicted.iter().map(Arc::as_ref).find(|pod| index.owner(pod).is_some_and(|it| it.uid == *uid))
            });
            let unmade = (displaced.target as usize).saturating_sub(displaced.pods.len());
            pending.chain(example.into_iter().cycle().take(unmade)).for_each(|pod| round.expect(pod));
            if displaced.is_ours {
                round.moving += displaced.down() as usize;
                round.namespaces.insert(displaced.namespace());
                let is_latest = |pod: &&Arc<LivePod>| self.moves.get(*uid).is_some_and(|note| note.pod == pod.uid);
                round.nodes.extend(evicted.iter().filter(is_latest).filter_map(|pod| pod.node.as_deref()));
            }
        }
        round
    }

    fn limits(&self, index: &Index) -> Limits {
        let are_old_nodes_full = self.order.old_nodes(index.snapshot).all(|node| node.ours.full);
        match self.order.pace {
            Pace::ByWorkloads => {
                Limits { most_pods: (self.pods_at_start / 3).max(1), most_nodes: usize::MAX, are_old_nodes_full }
            }
            Pace::ByNodes(limit) => {
                let size = index.snapshot.nodes.iter().filter(|node| self.order.is_of_groups(node)).count();
                Limits { most_pods: usize::MAX, most_nodes: limit.of(size as u32) as usize, are_old_nodes_full }
            }
        }
    }

    /// The waiting pods in the order in which they are considered. A pod that is claimed keeps its turn, and when the
    /// pace is by nodes, a node that was begun is finished first.
    fn queue<'a>(&self, index: &Index<'a>, waiting: &[&'a Arc<LivePod>]) -> Vec<&'a Arc<LivePod>> {
        let is_by_nodes = matches!(self.order.pace, Pace::ByNodes(_));
        let mut queue = waiting.to_vec();
        queue.sort_by_cached_key(|pod| {
            let is_on_untouched_node = is_by_nodes && index.node(pod).is_none_or(|node| node.moves.is_empty());
            // A pod that is refused again and again must not keep taking the turn of one that could go.
            let was_refused = self.refused.contains_key(&pod.uid);
            (
                goes_last(index, pod),
                !is_claimed(index, pod),
                is_on_untouched_node,
                was_refused,
                index.is_only_replica(pod),
            )
        });
        queue
    }

    /// Whether the pod must wait for the sake of the whole drain, whatever its own workload could spare.
    fn is_out_of_turn<'a>(&self, index: &Index<'a>, round: &Round, limits: &Limits, pod: &'a LivePod) -> bool {
        let namespace = pod.spec.namespace.as_str();
        let node = pod.node.as_deref().unwrap_or_default();
        round.moving >= limits.most_pods
            || (round.nodes.len() >= limits.most_nodes && !round.nodes.contains(node))
            // Its replacement would ignore the cordon, and could land on an old node.
            || (!limits.are_old_nodes_full && pod.spec.tolerates(&Taint::cordon()))
            // Until one replacement has started, all might fail to, and a single replica has no other to rely on.
            || (!self.has_recovered && index.is_only_replica(pod) && round.moving > 0)
            // Admission can refuse every new pod of a namespace, so one goes ahead to find out.
            || (round.namespaces.contains(namespace) && !self.proven_namespaces.contains(namespace))
    }

    /// `Ok` if the pod may go, with the note to leave if its workload must then be awaited.
    fn judge<'a>(
        &mut self,
        index: &Index<'a>,
        standings: &Standings,
        round: &mut Round<'_, 'a>,
        pod: &'a Arc<LivePod>,
    ) -> Result<Option<Move>, Hold> {
        match index.kind(pod) {
            Kind::Irreplaceable(why) => return Err(Hold::Irreplaceable(why)),
            Kind::Unrepeatable => return Err(Hold::Job),
            Kind::Replica | Kind::Task | Kind::Expendable => {}
        }
        if self.order.mode == Mode::BestEffort {
            // There is no use in waiting for the budget of a pod that has no place.
            round.places(pod)?;
        }
        let note = self.note_for(index, standings, round, pod)?;
        if let Some(refusal) = self.recent_refusal(pod) {
            return Err(Hold::Budget(refusal.reason.clone()));
        }
        round.check_budget(pod)?;
        round.reserve(pod)?;
        Ok(note)
    }

    /// The note to leave for a Ready replica, or `None` for a pod whose replacement is not awaited. Without a budget,
    /// a workload loses a Ready pod only while it has all the others.
    fn note_for<'a>(
        &mut self,
        index: &Index<'a>,
        standings: &Standings,
        round: &Round,
        pod: &'a Arc<LivePod>,
    ) -> Result<Option<Move>, Hold> {
        let Some((owner, workload)) = index.owner(pod).zip(index.workload(pod)) else { return Ok(None) };
        if index.kind(pod) != Kind::Replica || !pod.is_ready || self.given_up.contains(&owner.uid) {
            return Ok(None);
        }
        let standing = standings.get(owner.uid.as_str());
        let now_up = standing.map_or_else(|| count_up(&workload.pods, Some(workload)), |it| it.up);
        let desired = workload.counts.map(|counts| counts.desired);
        let most_ready = self.most_ready.get(&owner.uid).copied().unwrap_or(0).max(standing.map_or(0, |it| it.target));
        let target = most_ready.min(desired.unwrap_or(u32::MAX));
        if index.budgets(pod).is_empty() {
            if round.has_chosen_from(&owner.uid) || standing.is_some_and(|it| it.down() > 0) {
                return Err(standing.filter(|it| it.down() > 0).map_or(Hold::Turn, |it| Hold::Workload(it.progress())));
            }
            // A pod that is missing for some other reason gets some time, and is then taken to be broken for good.
            let wanted = if standing.is_some() { target } else { desired.unwrap_or(target) };
            if now_up < wanted {
                let is_starting = workload.pods.iter().any(|it| !it.is_ready && it.trouble.is_none());
                // A StatefulSet makes no new pod while an earlier one is down.
                let may_block_others = owner.kind == "StatefulSet" && self.order.mode == Mode::Careful;
                let limit = if is_starting { LONGEST_START } else { PATIENCE };
                if may_block_others || self.timers.age(format!("short {}", owner.uid)) < limit {
                    return Err(Hold::Workload(format!(
                        "{} has only {now_up} of {wanted} pods Ready",
                        index.name(pod)
                    )));
                }
                self.most_ready.insert(owner.uid.clone(), now_up);
            }
        }
        let ready = standing.map_or(now_up, |it| it.target.max(now_up)).max(1);
        let noted_at = self.claimed_at.get(&pod.uid).copied().unwrap_or(self.timers.now.as_millis() as u64);
        let is_counted = pod.owner.as_ref().is_some_and(Owner::is_counted);
        Ok(Some(Move {
            pod: pod.uid.clone(),
            workload: owner.uid.clone(),
            name: index.name(pod),
            ready,
            is_counted,
            noted_at,
        }))
    }

    /// For each workload that another drain is about to take a pod from, the first of that drain's nodes.
    fn rivals(&mut self, index: &Index) -> HashMap<String, String> {
        let mut rivals = HashMap::new();
        for pod in index.snapshot.pods.iter().filter(|pod| pod.ends_at.is_none()) {
            let Some(node) = index.node(pod).filter(|node| node.ours.draining && !self.order.closes(node)) else {
                continue;
            };
            if let Some(claim) = node.moves.iter().find(|note| note.pod == pod.uid)
                && self.timers.age(format!("claim {}", pod.uid)) < CLAIM_LIFE
            {
                let first = rivals.entry(claim.workload.clone()).or_insert_with(|| node.name.clone());
                *first = std::cmp::min(first.clone(), node.name.clone());
            }
        }
        rivals
    }
}

/// Tasks may end by themselves while the replicas move, and a pod that asks not to be evicted gets the most time.
fn goes_last<'a>(index: &Index<'a>, pod: &'a LivePod) -> bool {
    index.kind(pod) != Kind::Replica || pod.spec.safe_to_evict == Some(false)
}

/// Whether the snapshot shows a note for the pod on its node.
fn is_claimed(index: &Index, pod: &LivePod) -> bool {
    index.node(pod).is_some_and(|node| node.moves.iter().any(|note| note.pod == pod.uid))
}
