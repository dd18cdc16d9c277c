//! Which pods go now.
//!
//! A Ready replica goes in two steps. Its move is first noted on its node, and it is evicted once a snapshot shows
//! that note and no rival one. Watches deliver nodes in order, so of two drains that want the same workload, the
//! later always sees the earlier. The notes also tell a retry how many pods each workload had before.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::displaced::{Standings, up};
use super::index::{Index, Kind, host_now};
use super::order::{Mode, Pace};
use super::progress::{Drain, Next};
use super::round::{Hold, Round};
use super::timers::{LONGEST_START, PATIENCE, RETRY};
use crate::domain::taint::Taint;
use crate::workloads::live::{LivePod, Move};

/// After this, another drain's note on a pod that still runs is taken to be that of a run that was killed.
const CLAIM_LIFE: Duration = Duration::from_secs(15);

impl Drain {
    /// Claims or evicts every pod that may go now, and returns why the others may not.
    pub(super) fn choose<'a>(
        &mut self,
        index: &Index<'a>,
        standings: &Standings<'a>,
        waiting: &[&'a Arc<LivePod>],
        ending: &[&'a Arc<LivePod>],
        claims: &mut Vec<(&'a Arc<LivePod>, Move)>,
        next: &mut Next,
    ) -> Vec<(&'a Arc<LivePod>, Hold)> {
        // Kept apart from `self`, since the round borrows them.
        let gone: Vec<Arc<LivePod>> = self.evicted.values().map(|eviction| eviction.pod.clone()).collect();
        let examples: HashMap<&str, &LivePod> =
            gone.iter().filter_map(|pod| Some((pod.owner.as_ref()?.uid.as_str(), pod.as_ref()))).collect();
        let index: &Index = index;
        let mut round = Round::new(index, index.scheduler(|node| host_now(node, &self.order)));
        let mut on_trial: HashSet<&str> = HashSet::new();
        let mut moving = ending.iter().filter(|pod| index.kind(pod) != Kind::Replica).count();
        round.nodes.extend(ending.iter().filter_map(|pod| pod.node.as_deref()));
        for (uid, displaced) in standings.iter().filter(|(_, it)| it.down() > 0) {
            let pending = displaced.pods.iter().filter(|pod| pod.node.is_none()).map(|pod| pod.as_ref());
            let example = examples.get(uid).copied().or(displaced.pods.first().map(|pod| pod.as_ref()));
            let example = example
                .or_else(|| gone.iter().map(Arc::as_ref).find(|pod| index.owner(pod).is_some_and(|it| it.uid == *uid)));
            let unmade = (displaced.target as usize).saturating_sub(displaced.pods.len());
            pending.chain(example.into_iter().cycle().take(unmade)).for_each(|pod| round.expect(pod));
            if displaced.is_ours {
                moving += displaced.down() as usize;
                on_trial.extend(displaced.name.split('/').next());
                let latest = |pod: &&Arc<LivePod>| self.moves.get(*uid).is_some_and(|note| note.pod == pod.uid);
                round.nodes.extend(gone.iter().filter(latest).filter_map(|pod| pod.node.as_deref()));
            }
        }
        let rivals = self.rivals(index);
        let (most_pods, most_nodes) = match self.order.pace {
            Pace::ByWorkloads => ((self.pods_at_start / 3).max(1), usize::MAX),
            Pace::ByNodes(limit) => {
                let size = index.snapshot.nodes.iter().filter(|node| self.order.is_of_groups(node)).count();
                (usize::MAX, limit.of(size as u32) as usize)
            }
        };

        let goes_last =
            |pod: &&'a Arc<LivePod>| index.kind(pod) != Kind::Replica || pod.spec.safe_to_evict == Some(false);
        let is_claimed =
            |pod: &LivePod| index.node(pod).is_some_and(|node| node.moves.iter().any(|it| it.pod == pod.uid));
        let is_single = |pod: &'a LivePod| index.workload(pod).is_some_and(|it| it.pods.len() == 1);
        let all_full = index.snapshot.nodes.iter().all(|node| node.ours.full || !self.order.closes(node));
        let mut queue = waiting.to_vec();
        // Pods that are claimed keep their turn, and by nodes, a node that was begun is finished first.
        queue.sort_by_cached_key(|pod| {
            let is_untouched = most_pods == usize::MAX && index.node(pod).is_none_or(|node| node.moves.is_empty());
            (goes_last(pod), !is_claimed(pod), is_untouched, is_single(pod))
        });
        let mut holds = Vec::new();
        let mut are_others_first = false;
        for pod in queue {
            let (namespace, node) = (pod.spec.namespace.as_str(), pod.node.as_deref().unwrap_or_default());
            let is_out_of_turn = moving + round.chosen.len() >= most_pods
                || (round.nodes.len() >= most_nodes && !round.nodes.contains(node))
                || (are_others_first && goes_last(&pod))
                // A kubelet undoes `full` whenever it reports.
                || (!all_full && pod.spec.tolerates(&Taint::cordon()))
                // Until one replacement has started, all might fail to, and a single replica has no other to rely on.
                || (!self.has_recovered && is_single(pod) && moving + round.chosen.len() > 0)
                // Admission can refuse every new pod of a namespace, so one goes ahead to find out.
                || (on_trial.contains(namespace) && !self.proven.contains(namespace));
            let verdict = if is_out_of_turn { Err(Hold::Turn) } else { self.judge(index, standings, &mut round, pod) };
            are_others_first |= !goes_last(&pod) && !matches!(verdict, Err(Hold::Room(_)));
            let note = match verdict {
                Ok(note) => note,
                Err(hold) => {
                    holds.push((pod, hold));
                    continue;
                }
            };
            round.choose(pod);
            let Some(note) = note else {
                self.evict(pod, next);
                continue;
            };
            on_trial.insert(namespace);
            let rival = rivals.get(note.workload.as_str()).filter(|_| index.budgets(pod).is_empty());
            match rival {
                // Of two drains that have claimed at once, the one on the later node gives way.
                Some(theirs) if !is_claimed(pod) || theirs.as_str() < node => {
                    holds.push((pod, Hold::Workload(format!("another drain is moving a pod of {}", note.name))));
                    continue;
                }
                None if index.node(pod).is_some_and(|node| node.moves.contains(&note)) => {
                    self.moves.insert(note.workload.clone(), note.clone());
                    self.evict(pod, next);
                }
                _ => {}
            }
            claims.push((pod, note));
        }
        holds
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
        if let Some((_, reason)) = self.refused.get(&pod.uid).filter(|(at, _)| self.timers.now < *at + RETRY) {
            return Err(Hold::Budget(reason.clone()));
        }
        round.check_budget(pod)?;
        round.reserve(pod)?;
        Ok(note)
    }

    /// Without a budget, a workload loses a Ready pod only while it has all the others.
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
        let now_up = standing.map_or_else(|| up(&workload.pods, Some(workload)), |it| it.up);
        let desired = workload.counts.map(|counts| counts.desired);
        let best = self.best.get(&owner.uid).copied().unwrap_or(0).max(standing.map_or(0, |it| it.target));
        let target = best.min(desired.unwrap_or(u32::MAX));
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
                self.best.insert(owner.uid.clone(), now_up);
            }
        }
        let ready = standing.map_or(now_up, |it| it.target.max(now_up)).max(1);
        let noted_at = self.claims.get(&pod.uid).copied().unwrap_or(self.timers.now.as_millis() as u64);
        let is_counted = pod.owner.as_ref().is_some_and(|it| ["ReplicaSet", "StatefulSet"].contains(&it.kind.as_str()));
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
