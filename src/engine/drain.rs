//! Emptying a whole group: for a successor, for the other half, for a new taint, or before a destroy.

use tokio::time::timeout;

use super::context::Engine;
use super::failure::{self, Attempt, Notice};
use super::job::Agenda;
use super::wait::Backoff;
use crate::change::{self, GroupSpec, Step};
use crate::domain::group::{Group, Status};
use crate::domain::half::Half;
use crate::domain::text::join;
use crate::drain::Order;

impl Engine {
    /// Moves the pods off the group `name`, which is deleted next.
    pub(super) async fn drain(
        &self,
        agenda: Agenda<'_>,
        half: Half,
        step: &Step,
        name: &str,
        successor: Option<&str>,
    ) -> Attempt {
        let Some(mut old) = self.sized(half, name).await? else { return Ok(()) };
        // A group that failed at creation takes no updates, and its nodes are all that it has to give up.
        let is_serving = old.status.is_viable();
        if self.dependencies.drain.is_some() && is_serving {
            // The autoscaler may add a node at any moment until the group is closed.
            self.close_if_possible(half, &old).await?;
            old = self.sized(half, name).await?.ok_or_else(|| failure::vanished(name))?;
            self.count_uncounted_nodes(&mut old).await;
        }
        let new = match successor {
            Some(successor) => Some(self.sized(half, successor).await?.ok_or_else(|| failure::vanished(successor))?),
            None => None,
        };
        if let Some(new) = new.as_ref().filter(|new| !new.status.is_viable()) {
            return Err(failure::create_failed(new, Some(name)));
        }
        match (self.checked_order(agenda, half, step, None).await?, new) {
            (Some(order), _) => self.move_pods(half, order).await,
            (None, Some(new)) if is_serving => self.hand_over_without_drain(agenda.spec(half), &old, &new).await,
            (None, _) => Ok(()),
        }
    }

    /// Moves the pods that a new taint would end. The nodes stay cordoned until the taint is on them.
    pub(super) async fn clear(&self, agenda: Agenda<'_>, half: Half, step: &Step, name: &str) -> Attempt {
        self.sized(half, name).await?;
        match self.checked_order(agenda, half, step, None).await? {
            Some(order) => self.move_pods(half, order).await,
            None => Ok(()),
        }
    }

    /// For nodes that are to end in any case, so whatever stands in the way is only a warning.
    pub(super) async fn drain_if_possible(&self, half: Half, order: Order) {
        let (names, limit) = (join(&order.groups), self.dependencies.timeouts.drain);
        let draining = async {
            let checking = async { self.kubernetes().await?.check_access().await };
            checking.await.map_err(|error| error.to_string())?;
            self.move_pods(half, order).await.map_err(|notice| notice.detail)
        };
        let late =
            |_| format!("After {} it was still {}.", humantime::format_duration(limit), self.ledger().progress[half]);
        if let Err(reason) = timeout(limit, draining).await.map_err(late).flatten() {
            self.warn(Notice::not_drained(&names, &reason));
        }
        self.ledger().to_reopen[half] = None;
    }

    /// Without a drain, only the group's status says whether the successor has nodes.
    async fn hand_over_without_drain(&self, spec: &GroupSpec, old: &Group, before: &Group) -> Attempt {
        let half = spec.half;
        let growth = |live: &Group| change::growth(live, change::size_for(spec, Some(old.size)));
        let mut new = before.clone();
        if growth(before).is_some() {
            self.adjust(half, &before.name, growth).await?;
            new = self.sized(half, &before.name).await?.ok_or_else(|| failure::vanished(&before.name))?;
        }
        let lacks_nodes = old.has_nodes() && new.status == Status::Degraded;
        if lacks_nodes && !self.ledger().observed.is_named(&new) {
            let reason = format!(
                "{} is DEGRADED, so it may lack the nodes to take over.\n\n{}",
                new.name,
                failure::health(&new)
            );
            return Err(failure::stalled(half, &reason));
        }
        self.release_nodes(half, &new).await?;
        // A retry finds the size already raised, and only the status says that the launches failed.
        if new.size > before.size || lacks_nodes { self.await_instances(half, &new).await } else { Ok(()) }
    }

    /// EKS ends a creation when its nodes have joined, but ends a resize at once. Auto Scaling is asked and not EC2,
    /// which would count the instances that are being terminated too.
    async fn await_instances(&self, half: Half, group: &Group) -> Attempt {
        let (name, mut backoff) = (&group.name, Backoff::new());
        loop {
            let report = self.measured(half, name).await?.and_then(|(_, report)| report);
            let running = report.ok_or_else(|| failure::no_scaling_group(name))?.in_service;
            if running >= group.size {
                return Ok(());
            }
            self.report(half, format!("waiting for the instances of {name}: {running} of {} are running", group.size));
            backoff.pause().await;
        }
    }

    /// Stops the autoscaler from growing the group. Whether a DEGRADED group takes updates is not documented, so a
    /// refusal is tolerated there: the drain cordons its nodes either way.
    async fn close_if_possible(&self, half: Half, group: &Group) -> Attempt {
        match self.adjust(half, &group.name, change::closing).await {
            Err(refusal) if group.status == Status::Degraded => {
                tracing::warn!("{} stays open to the autoscaler: {}", group.name, refusal.detail);
                Ok(())
            }
            result => result,
        }
    }
}
