//! Growing the receiver while a drain lacks room.

use std::collections::BTreeSet;
use std::time::Duration;

use super::order::Order;
use super::preview::{describe, preview};
use super::rehearsal::NO_PLACE;
use super::timers::RETRY;
use crate::workloads::live::{LivePod, Snapshot};

#[derive(Default)]
pub struct Growth {
    rehearsed_at: Option<Duration>,
    /// The uids of the pods that the last rehearsal stranded.
    stranded: BTreeSet<String>,
    /// Why it stranded them, for the user to read.
    pub findings: String,
    /// How often a rehearsal has asked for more nodes since a pod last moved.
    fruitless_tries: usize,
    /// Whether the receiver is grown no further, although a rehearsal asks for it.
    is_exhausted: bool,
}

impl Growth {
    /// Plays the rest of the drain through, and raises the size of the order's receiver if more nodes would help.
    pub fn rehearse(&mut self, snapshot: &Snapshot, order: &mut Order, now: Duration) {
        if self.rehearsed_at.is_some_and(|at| now < at + RETRY) {
            return;
        }
        let preview = preview(snapshot, order);
        self.rehearsed_at = Some(now);
        self.findings = describe(preview.errors().filter(|it| it.code == NO_PLACE.name));
        self.stranded = preview.stranded;
        if let Some(receiver) = order.receiver.as_mut().filter(|receiver| preview.size > receiver.size) {
            // Nodes that keep landing in the wrong zone must not run up to max_size.
            self.is_exhausted = self.fruitless_tries > receiver.zones.len();
            if !self.is_exhausted {
                receiver.size = preview.size;
            }
            self.fruitless_tries += 1;
        }
    }

    /// A pod has moved, so the nodes that were added have helped.
    pub fn note_progress(&mut self) {
        self.fruitless_tries = 0;
        self.is_exhausted = false;
    }

    /// Whether nodes that are still to come may take the pod.
    pub fn may_help(&self, pod: &LivePod) -> bool {
        !self.is_exhausted && !self.stranded.contains(&pod.uid)
    }
}
