//! A drain from start to end. [`Drain::next`] takes a snapshot and the time, and says what to do now.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::displaced::{Displaced, Standings, up};
use super::index::{Index, Kind};
use super::order::{Mode, Order};
use super::patches::{self, Marking, Patches, Wishes};
use super::preview::{NO_PLACE, describe, preview};
use super::round::Hold;
use super::timers::{PATIENCE, RETRY, Timers};
use crate::domain::taint::Taint;
use crate::domain::text::counted;
use crate::workloads::Host;
use crate::workloads::live::{LivePod, Move, Node, Snapshot};

/// How long a drain that must end in any case goes on without moving a pod.
const LONGEST_STANDSTILL: Duration = Duration::from_secs(5 * 60);
/// How often a workload's replacements may land on the old nodes before the drain gives up.
const MOST_RETURNS: u32 = 2;

#[derive(Debug, Default)]
pub struct Next {
    pub markings: Vec<Marking>,
    pub evictions: Vec<Arc<LivePod>>,
    /// The size that the receiver should have at least.
    pub grow_to: Option<u32>,
    pub state: State,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Done,
    /// With what it waits for.
    Moving(String),
    /// The same, when that is the receiver's nodes.
    AwaitingNodes(String),
    /// With the uid of the workload that did not come back, if that is why.
    Stuck(String, Option<String>),
}

/// Times are since the drain began.
pub struct Drain {
    pub(super) order: Order,
    /// The pods that we have asked to evict and that were not refused, by uid.
    pub(super) evicted: HashMap<String, Eviction>,
    /// When and why the API server last refused each pod.
    pub(super) refused: HashMap<String, (Duration, String)>,
    /// By workload. It outlives a node that takes its notes along.
    pub(super) moves: BTreeMap<String, Move>,
    /// The most Ready pods that each workload has been seen with.
    pub(super) best: HashMap<String, u32>,
    /// The pods that the old nodes held when they were closed. Any other has come back.
    residents: Option<HashSet<String>>,
    closed_nodes: HashSet<String>,
    returns: HashMap<String, u32>,
    /// The workloads that are no longer waited for.
    pub(super) given_up: HashSet<String>,
    /// The pods that are left to end with their nodes.
    pub(super) abandoned: HashSet<String>,
    /// The namespaces in which a replacement has been admitted.
    pub(super) proven: HashSet<String>,
    /// When each pod that the last round claimed was first claimed, by uid.
    pub(super) claims: HashMap<String, u64>,
    /// Whether any replacement has turned Ready.
    pub(super) has_recovered: bool,
    patches: Patches,
    /// When a node last left its load balancers.
    unbalanced_at: Option<Duration>,
    pub(super) timers: Timers,
    pub(super) pods_at_start: usize,
    growth: Growth,
    /// What it ended or left behind against its promise, for the user to read.
    pub casualties: BTreeSet<String>,
    last_progress: Duration,
}

pub(super) struct Eviction {
    pub pod: Arc<LivePod>,
    asked_at: Duration,
    is_confirmed: bool,
}

#[derive(Default)]
struct Growth {
    rehearsed_at: Option<Duration>,
    /// What the last rehearsal found.
    stranded: BTreeSet<String>,
    findings: String,
    /// How often the receiver has been grown since a pod last moved.
    fruitless: usize,
    /// Whether it is grown no further, although a rehearsal asks for it.
    is_exhausted: bool,
}

impl Drain {
    pub fn new(order: Order) -> Drain {
        Drain {
            order,
            evicted: HashMap::new(),
            refused: HashMap::new(),
            moves: BTreeMap::new(),
            best: HashMap::new(),
            residents: None,
            closed_nodes: HashSet::new(),
            returns: HashMap::new(),
            given_up: HashSet::new(),
            abandoned: HashSet::new(),
            proven: HashSet::new(),
            claims: HashMap::new(),
            has_recovered: false,
            patches: Patches::default(),
            unbalanced_at: None,
            timers: Timers::default(),
            pods_at_start: 0,
            growth: Growth::default(),
            casualties: BTreeSet::new(),
            last_progress: Duration::ZERO,
        }
    }

    /// An eviction that is neither confirmed nor refused counts as done, and is asked for again.
    pub fn confirm(&mut self, pod: &LivePod, now: Duration) {
        self.evicted.entry(pod.uid.clone()).and_modify(|eviction| eviction.is_confirmed = true);
        self.last_progress = now;
        (self.growth.fruitless, self.growth.is_exhausted) = (0, false);
    }

    pub fn refuse(&mut self, pod: &LivePod, reason: String, now: Duration) {
        self.evicted.remove(&pod.uid);
        self.refused.insert(pod.uid.clone(), (now, reason));
    }

    pub fn abandon(&mut self, pod: &LivePod, reason: &str) {
        self.evicted.remove(&pod.uid);
        self.abandoned.insert(pod.uid.clone());
        self.casualties.insert(format!("pod {pod} was not moved: {reason}"));
    }

    pub fn next(&mut self, snapshot: &Snapshot, now: Duration) -> Next {
        self.timers.begin_round(now);
        let mut index = Index::new(snapshot, &self.order);
        index.leaving.retain(|pod| !self.abandoned.contains(&pod.uid));
        let mut next = Next::default();
        if self.residents.is_none() {
            next.grow_to = self.order.receiver.as_ref().map(|receiver| receiver.size);
        }
        let daemon = self.awaited_daemon(&index);
        if let Some(waiting) = self.awaited_nodes(snapshot).or(daemon.clone().filter(|_| self.residents.is_none())) {
            next.markings = self.patches.due(patches::wanted(&index, &self.order, &Wishes::default()), now);
            return Next { state: State::AwaitingNodes(waiting), ..next };
        }
        self.remember(&index);
        let notes = self.notes(&index);
        let standings = self.standings(&index, &notes);
        let mut claims = Vec::new();
        let state = match self.stuck_workload(&standings) {
            Some(stuck) => stuck,
            None if !self.is_closed(&index) => State::Moving("closing the old nodes".into()),
            None => self.move_pods(&index, &standings, &mut claims, &mut next),
        };
        self.claims = claims.iter().map(|(pod, note)| (pod.uid.clone(), note.noted_at)).collect();
        let wishes = Wishes {
            // For a new taint that ends no pod, the nodes need not be closed.
            closed: self.order.ends_nodes() || !index.leaving.is_empty() || !self.evicted.is_empty(),
            full: self.needs_filling(&index),
            unbalanced: daemon.is_none(),
            claims: &claims,
            evicted: self.evicted.keys().map(String::as_str).collect(),
        };
        let wanted = patches::wanted(&index, &self.order, &wishes);
        let unbalanced = || wanted.iter().filter(|it| it.marks.unbalanced);
        if unbalanced().any(|it| self.unbalanced_at.is_none() || !it.node.ours.unbalanced) {
            self.unbalanced_at = Some(now);
        }
        next.markings = self.patches.due(wanted, now);
        next.state = match state {
            State::Done => daemon.map_or_else(|| self.ending(snapshot), State::AwaitingNodes),
            State::Moving(waiting)
                if self.order.mode == Mode::BestEffort && now >= self.last_progress + LONGEST_STANDSTILL =>
            {
                self.casualties.insert(format!("nothing moved for five minutes while {waiting}"));
                self.abandoned.extend(index.leaving.iter().map(|pod| pod.uid.clone()));
                self.given_up.extend(standings.keys().map(|uid| (*uid).to_owned()));
                self.last_progress = now;
                State::Moving(waiting)
            }
            state => state,
        };
        next
    }

    /// Once every pod has moved.
    fn ending(&self, snapshot: &Snapshot) -> State {
        // With no node left to send requests to, waiting would save none.
        let has_others = snapshot.nodes.iter().any(|node| !self.order.closes(node));
        let is_early = self.unbalanced_at.is_some_and(|at| self.timers.now < at + self.order.load_balancer_delay);
        if !self.patches.are_all_seen() || (is_early && has_others) {
            return State::Moving("waiting for load balancers to let go of the empty nodes".into());
        }
        State::Done
    }

    /// Pods would pile up on the first nodes to come, so all are awaited for a while, and one at least for good.
    fn awaited_nodes(&mut self, snapshot: &Snapshot) -> Option<String> {
        let receiver = self.order.receiver.as_ref().filter(|it| it.is_successor && self.residents.is_none())?;
        let has_started = |node: &&Arc<Node>| {
            node.is_ready && !node.taints.iter().any(|taint| taint.is_temporary() || taint.key.ends_with("/not-ready"))
        };
        let started = snapshot.nodes_of(&receiver.group).filter(has_started).count() as u32;
        let is_awaited = started < receiver.size && (started == 0 || self.timers.age("nodes".into()) < PATIENCE);
        is_awaited
            .then(|| format!("waiting for the nodes of {}: {started} of {} are Ready", receiver.group, receiver.size))
    }

    /// A DaemonSet, such as an ingress, that serves on the old nodes and not yet on any new one.
    fn awaited_daemon(&mut self, index: &Index) -> Option<String> {
        self.order.receiver.as_ref().filter(|it| it.is_successor && self.order.mode == Mode::Careful)?;
        let daemons = |is_among: &dyn Fn(&Node) -> bool| -> Vec<&LivePod> {
            let pods = index.snapshot.pods.iter().map(Arc::as_ref);
            pods.filter(|pod| pod.is_daemon && index.node(pod).is_some_and(is_among)).collect()
        };
        let (old, new) = (daemons(&|node| self.order.closes(node)), daemons(&|node| self.order.receives(node)));
        let serves = |pods: &[&LivePod], like: &LivePod| pods.iter().any(|it| it.is_ready && it.owner == like.owner);
        let starting = new.iter().copied().find(|pod| !pod.is_ready && !serves(&new, pod) && serves(&old, pod));
        // Its controller may not have got to the new nodes yet. Its pod selects its own node by name.
        let is_due = |pod: &&LivePod| {
            let (name, mut nodes) = (pod.node.as_deref().unwrap_or_default(), index.snapshot.nodes.iter());
            pod.is_ready
                && !new.iter().any(|it| it.owner == pod.owner)
                && nodes.find(|node| self.order.receives(node)).is_some_and(|node| {
                    Host::real(name, &node.labels, &node.taints, &node.allocatable).runs_daemon(&pod.spec)
                })
        };
        let due = index.daemons(|node| self.order.closes(node)).map(Arc::as_ref).find(is_due);
        let pod =
            starting.or(due.filter(|_| self.residents.is_none() && self.timers.age("daemons".into()) < PATIENCE))?;
        let trouble = pod.trouble.as_ref().map(|trouble| format!(": {trouble}")).unwrap_or_default();
        Some(format!("waiting for {} to be Ready on a new node{trouble}", index.name(pod)))
    }

    fn is_closed(&self, index: &Index) -> bool {
        let is_closed = |node: &Node| node.ours.draining && node.is_cordoned();
        index.leaving.is_empty() || index.snapshot.nodes.iter().all(|node| !self.order.closes(node) || is_closed(node))
    }

    /// Whether a replacement, of this drain's pods or of another's, would ignore the cordon.
    fn needs_filling(&self, index: &Index) -> bool {
        let (cordon, evicted) = (Taint::cordon(), self.evicted.values().map(|eviction| &eviction.pod));
        index
            .snapshot
            .pods
            .iter()
            .chain(evicted)
            .any(|pod| !pod.is_daemon && pod.priority >= 0 && pod.spec.tolerates(&cordon))
    }

    fn remember(&mut self, index: &Index) {
        let closing = || index.snapshot.nodes.iter().filter(|node| self.order.closes(node));
        if self.pods_at_start == 0 {
            let of_groups =
                |pod: &&Arc<LivePod>| !pod.is_daemon && index.node(pod).is_some_and(|it| self.order.is_of_groups(it));
            self.pods_at_start = index.snapshot.pods.iter().filter(of_groups).count();
        }
        let residents = self.residents.get_or_insert_default();
        for pod in &index.leaving {
            let owner = index.owner(pod);
            let was_closed = pod.node.as_ref().is_some_and(|node| self.closed_nodes.contains(node));
            if let Some(owner) = owner.filter(|_| residents.insert(pod.uid.clone()) && was_closed) {
                *self.returns.entry(owner.uid.clone()).or_default() += 1;
            }
            if let Some((owner, workload)) = owner.zip(index.workload(pod)) {
                let best = self.best.entry(owner.uid.clone()).or_default();
                *best = up(&workload.pods, Some(workload)).max(*best);
            }
        }
        self.closed_nodes.extend(closing().filter(|node| node.ours.draining).map(|node| node.name.clone()));
    }

    fn move_pods<'a>(
        &mut self,
        index: &Index<'a>,
        standings: &Standings<'a>,
        claims: &mut Vec<(&'a Arc<LivePod>, Move)>,
        next: &mut Next,
    ) -> State {
        let now = self.timers.now;
        let away: Vec<&Displaced> = standings.values().filter(|it| it.is_ours && it.down() > 0).collect();
        for pod in index.leaving.iter().filter(|pod| pod.ends_at.is_none()) {
            if let Some(doubtful) =
                self.evicted.get_mut(&pod.uid).filter(|it| !it.is_confirmed && now >= it.asked_at + RETRY)
            {
                doubtful.asked_at = now;
                next.evictions.push((*pod).clone());
            }
        }
        let (ending, mut waiting): (Vec<_>, Vec<_>) =
            index.leaving.iter().copied().partition(|pod| pod.ends_at.is_some() || self.evicted.contains_key(&pod.uid));
        let ending: Vec<_> = ending.into_iter().filter(|pod| pod.priority >= 0).collect();
        if let Some(pod) = waiting.iter().find(|pod| self.has_returned_too_often(index, pod)) {
            let reason = format!("The pods of {} keep coming back to the old nodes", index.name(pod));
            if self.order.mode == Mode::Careful {
                return State::Stuck(reason, None);
            }
            self.casualties.insert(reason);
            waiting.retain(|pod| !self.has_returned_too_often(index, pod));
        }
        let (expendable, waiting): (Vec<_>, Vec<_>) =
            waiting.into_iter().partition(|pod| index.kind(pod) == Kind::Expendable);

        // What is wrong for one replacement is often wrong for the next, so nothing more goes meanwhile.
        let troubled = away.iter().find(|it| it.trouble().is_some());
        let holds = match troubled {
            Some(_) => Vec::new(),
            None => self.choose(index, standings, &waiting, &ending, claims, next),
        };
        let is_moving = !(away.is_empty() && ending.is_empty() && claims.is_empty() && next.evictions.is_empty());
        let worst = holds.iter().max_by_key(|(_, hold)| hold);
        let lacks_room = holds.iter().any(|(_, hold)| matches!(hold, Hold::Room(_)));
        let is_pending = |it: &&&Displaced| it.pods.iter().any(|pod| pod.node.is_none());
        if (lacks_room && !is_moving) || troubled.filter(is_pending).is_some() {
            self.rehearse(index.snapshot, next);
        }
        let waits_for = match (troubled.or(away.first()), ending.first(), worst) {
            (Some(displaced), ..) => displaced.progress(),
            (_, Some(pod), _) => format!("pod {pod} is ending"),
            // A refused eviction is asked for again and again, which is no progress.
            _ if is_moving => waiting.iter().find_map(|pod| self.last_refusal(pod)).unwrap_or("evicting".to_owned()),
            (.., Some(_)) => match self.when_nothing_moves(index, &holds, next) {
                Ok(waits_for) => waits_for,
                Err(state) => return state,
            },
            (.., None) => {
                for pod in expendable.into_iter().filter(|pod| self.abandoned.insert(pod.uid.clone())) {
                    next.evictions.push(pod.clone());
                }
                return State::Done;
            }
        };
        let closing = || index.snapshot.nodes.iter().filter(|node| self.order.closes(node));
        let occupied: BTreeSet<_> = waiting.iter().chain(&ending).map(|pod| &pod.node).collect();
        State::Moving(format!(
            "draining {}, with {} of {} empty: {waits_for}",
            self.order.groups.join(" and "),
            closing().count() - occupied.len(),
            counted(closing().count(), "node")
        ))
    }

    fn last_refusal(&self, pod: &LivePod) -> Option<String> {
        self.refused.get(&pod.uid).map(|(_, reason)| format!("pod {pod} cannot be evicted, since {reason}"))
    }

    fn has_returned_too_often<'a>(&self, index: &Index<'a>, pod: &'a LivePod) -> bool {
        index.owner(pod).and_then(|owner| self.returns.get(&owner.uid)).is_some_and(|returns| *returns > MOST_RETURNS)
    }

    pub(super) fn evict(&mut self, pod: &Arc<LivePod>, next: &mut Next) {
        self.evicted
            .insert(pod.uid.clone(), Eviction { pod: pod.clone(), asked_at: self.timers.now, is_confirmed: false });
        next.evictions.push(pod.clone());
    }

    /// Plays the rest of the drain through, to tell whether more nodes would help.
    fn rehearse(&mut self, snapshot: &Snapshot, next: &mut Next) {
        let now = self.timers.now;
        if self.growth.rehearsed_at.is_none_or(|at| now >= at + RETRY) {
            let preview = preview(snapshot, &self.order);
            self.growth.rehearsed_at = Some(now);
            self.growth.findings = describe(preview.errors().filter(|it| it.code == NO_PLACE.name));
            self.growth.stranded = preview.stranded;
            if let Some(receiver) = self.order.receiver.as_mut().filter(|receiver| preview.size > receiver.size) {
                // Nodes that keep landing in the wrong zone must not run up to max_size.
                self.growth.is_exhausted = self.growth.fruitless > receiver.zones.len();
                if !self.growth.is_exhausted {
                    receiver.size = preview.size;
                }
                self.growth.fruitless += 1;
            }
        }
        next.grow_to = self.order.receiver.as_ref().map(|receiver| receiver.size);
    }

    /// What is awaited, or else how the drain ends.
    fn when_nothing_moves<'a>(
        &mut self,
        index: &Index<'a>,
        holds: &[(&'a Arc<LivePod>, Hold)],
        next: &mut Next,
    ) -> Result<String, State> {
        let is_hopeless = |pod: &LivePod, hold: &Hold| match hold {
            Hold::Room(_) => {
                self.order.receiver.is_none() || self.growth.is_exhausted || self.growth.stranded.contains(&pod.uid)
            }
            Hold::Irreplaceable(_) => true,
            Hold::Job => self.order.mode == Mode::Forced,
            Hold::Turn | Hold::Workload(_) | Hold::Budget(_) => false,
        };
        let in_words = |(pod, hold): &(&'a Arc<LivePod>, Hold)| match hold {
            Hold::Turn => format!("pod {pod} waits its turn"),
            Hold::Workload(progress) => progress.clone(),
            Hold::Budget(reason) => format!("pod {pod} cannot be evicted, since {reason}"),
            Hold::Job => format!("an eviction would fail {}, so its pod {pod} is left to end", index.name(pod)),
            Hold::Room(reason) => format!("no node has room for pod {pod} of {}: {reason}", index.name(pod)),
            Hold::Irreplaceable(why) => format!("pod {pod} would be lost. {why}"),
        };
        let (hopeless, hopeful): (Vec<_>, Vec<_>) = holds.iter().partition(|(pod, hold)| is_hopeless(pod, hold));
        // A task that has no place may yet end by itself.
        let fatal = hopeless.iter().find(|(pod, hold)| !(pod.runs_to_completion && matches!(hold, Hold::Room(_))));
        let worst = hopeful.iter().max_by_key(|(_, hold)| hold);
        match (self.order.mode, fatal, worst) {
            (Mode::Careful, Some(held), _) if self.timers.age("hopeless".into()) >= PATIENCE => {
                let reason = format!("{}\n\n{}", in_words(held), self.growth.findings);
                Err(State::Stuck(reason.trim_end().to_owned(), None))
            }
            (Mode::Careful, Some(held), _) => Ok(in_words(held)),
            (.., Some(held @ (_, Hold::Room(_)))) => {
                Err(State::AwaitingNodes(format!("waiting for nodes, since {}", in_words(held))))
            }
            (.., Some(held)) => Ok(in_words(held)),
            (Mode::Careful, ..) => Ok(hopeless.first().map(|held| in_words(held)).unwrap_or_default()),
            (Mode::BestEffort, ..) => {
                self.casualties.extend(hopeless.iter().map(|held| in_words(held)));
                self.abandoned.extend(hopeless.iter().map(|(pod, _)| pod.uid.clone()));
                Err(State::Done)
            }
            (Mode::Forced, ..) => {
                let mut waits_for = "evicting the pods that have no place".to_owned();
                for held @ (pod, _) in hopeless {
                    waits_for = self.last_refusal(pod).unwrap_or(waits_for);
                    if self.refused.get(&pod.uid).is_none_or(|(at, _)| self.timers.now >= *at + RETRY) {
                        self.evict(pod, next);
                    }
                    self.casualties.insert(in_words(held));
                }
                Ok(waits_for)
            }
        }
    }
}
