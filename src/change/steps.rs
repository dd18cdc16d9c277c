//! The steps that take each half from what exists to what is wanted, and their order.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::launch::{roll, swap_causes};
use super::settings::{attachments, reconfiguration, retagging, scaling_group_retagging};
use super::spec::{Desired, GroupSpec};
use crate::domain::group::Group;
use crate::domain::half::{Half, Halves};
use crate::domain::observed::Observed;
use crate::domain::own_template::OwnName;
use crate::domain::ownership::GroupName;
use crate::domain::scaling::{Attachment, Attachments};
use crate::domain::update::SettingsUpdate;

/// One piece of work on one group. Each works out its request afresh when it runs, so it is safe to repeat.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Writes our pair and owner tags on an imported or joined group.
    Claim {
        group: String,
    },
    /// Tags a group as unfinished. If this run is killed, the tag makes the next one search the cluster for what this
    /// one made, and complete the work.
    Mark {
        group: String,
    },
    Create {
        group: String,
        predecessor: Option<String>,
    },
    /// Attaches load balancers to the group's Auto Scaling group, and detaches target groups.
    Attach {
        group: String,
        attach: Attachments,
        detach: Vec<String>,
    },
    /// Empties and ends the nodes that a lower size would end.
    Shrink {
        group: String,
    },
    /// Moves the pods that a new `NoExecute` taint would end.
    Clear {
        group: String,
    },
    /// Sends the new sizes, labels, taints and policies to EKS.
    Configure {
        group: String,
    },
    /// Takes a drain's marks off the nodes that stay.
    Reopen {
        group: String,
    },
    /// Updates the node group's own tags.
    Retag {
        group: String,
    },
    Roll {
        group: String,
    },
    /// Updates the tags of its Auto Scaling group, which the autoscaler reads.
    TagScalingGroup {
        group: String,
    },
    /// Closes a group and moves its pods, once `successor` is ready for them. A half that is removed has none.
    Drain {
        group: String,
        successor: Option<String>,
    },
    Delete {
        group: String,
    },
    /// Deletes the launch templates of our own that no group uses.
    Sweep,
    /// Does the same as `Reopen` and `Sweep`, and takes off the unfinished mark.
    Finish {
        group: String,
    },
}

impl Step {
    /// The group whose pods it moves.
    pub fn drained_group(&self) -> Option<&str> {
        match self {
            Step::Drain { group, .. } | Step::Shrink { group } | Step::Clear { group } => Some(group),
            _ => None,
        }
    }
}

/// The ways in which a change touches running pods. An apply may do only those that its plan named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Disruption {
    /// A half that is gone or has failed gets a new group.
    Make,
    Swap,
    /// The half is no longer configured.
    Remove,
    Roll,
    /// A lower size ends nodes.
    Shrink,
    /// A new NoExecute taint ends the pods that do not tolerate it.
    Evict,
}

/// The disruptions that a plan announced for each half.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Consent(pub Halves<BTreeSet<Disruption>>);

impl Consent {
    /// A swap moves every pod, so consent to one covers all.
    pub fn covers(&self, half: Half, disruption: Disruption) -> bool {
        self.0[half].contains(&disruption) || self.0[half].contains(&Disruption::Swap)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HalfChange {
    /// The group that the half ends with, if any.
    pub keeper: Option<String>,
    pub steps: Vec<Step>,
    pub disruptions: BTreeSet<Disruption>,
}

/// Steps for one half, to run in order.
pub type Lane<'a> = (Half, &'a [Step]);

/// The steps for each half. [`stages`] puts them in order.
pub fn change(observed: &Observed, desired: &Desired) -> Halves<HalfChange> {
    // A run may be killed after it makes a half's template and before it makes the group. That half has no group to
    // mark, so the other half is marked, which makes the next run look for the template.
    let makes_lone_template = |half: Half| {
        observed.serving(half).is_none() && desired[half].iter().any(|spec| spec.config.launch.node.given().is_some())
    };
    Halves::from_fn(|half| match &desired[half] {
        Some(spec) => half_change(observed, spec, makes_lone_template(half.other())),
        None => removal(observed, half),
    })
}

/// Orders the halves' steps. Stages run one after another, and the lanes of a stage side by side.
///
/// 1. Attachments and claims come first, so that a failure leaves no group detached or under another owner.
/// 2. Missing halves are made side by side, and stay unfinished until both stand.
/// 3. Existing halves change one at a time, spot first.
/// 4. A half that is removed goes last, when the other is ready for its pods.
pub fn stages(change: &Halves<HalfChange>) -> Vec<Vec<Lane<'_>>> {
    let makes_a_half = change.values().any(|half| half.disruptions.contains(&Disruption::Make));
    // If the run is killed, only the other half's mark makes the next run look for the new group. So it goes on first.
    let goes_first = |step: &&Step| {
        matches!(step, Step::Attach { .. } | Step::Claim { .. } | Step::Sweep)
            || (makes_a_half && matches!(step, Step::Mark { .. }))
    };
    let mut first: Vec<Lane> = Vec::new();
    let mut makes = Vec::new();
    let mut finishes = Vec::new();
    let mut updates = Vec::new();
    let mut removals = Vec::new();
    for half in Half::SPOT_FIRST {
        let HalfChange { steps, disruptions, .. } = &change[half];
        let (early, rest) = steps.split_at(steps.iter().take_while(goes_first).count());
        first.push((half, early));
        if disruptions.contains(&Disruption::Make) {
            let (make, finish) =
                rest.split_at(rest.iter().take_while(|step| !matches!(step, Step::Finish { .. })).count());
            makes.push((half, make));
            finishes.push((half, finish));
        } else if disruptions.contains(&Disruption::Remove) {
            removals.push((half, rest));
        } else {
            updates.push(vec![(half, rest)]);
        }
    }
    [first, makes, finishes].into_iter().chain(updates).chain([removals]).collect()
}

/// The groups to delete, in order. Spot goes first.
pub fn destruction(observed: &Observed) -> Vec<(Half, String)> {
    Half::SPOT_FIRST
        .into_iter()
        .flat_map(|half| observed.groups_of(half).map(move |group| (half, group.name.clone())))
        .collect()
}

fn half_change(observed: &Observed, spec: &GroupSpec, needs_mark: bool) -> HalfChange {
    let groups: Vec<&Group> = observed.groups_of(spec.half).collect();
    let current = observed.serving(spec.half);
    // The group that state names is preferred. If the user undoes an edit while its swap is unfinished, the old group
    // then stays and the successor goes.
    let fitting = groups.iter().filter(|group| group.status.is_viable() && swap_causes(group, spec).is_empty());
    let keeper = fitting.max_by_key(|group| (observed.is_named(group), group.generation())).copied();
    let others = groups.iter().copied().filter(|group| keeper.is_none_or(|keeper| keeper.name != group.name));
    let (mut serving, mut failed): (Vec<&Group>, Vec<&Group>) = others.partition(|group| group.status.is_viable());
    let is_replacing = keeper.is_none() || groups.len() > 1;
    let attach = attachments(spec, &serving);

    let mut change = HalfChange::begin(observed, spec.half, is_replacing || needs_mark);
    // The old groups are attached first, since the CLI may just have detached them. This also shows that we have the
    // permission, before a successor is made.
    for old in serving.iter().filter(|_| !attach.is_empty()) {
        change.steps.insert(0, Step::Attach { group: old.name.clone(), attach: attach.clone(), detach: Vec::new() });
    }
    change.disruptions.extend((!serving.is_empty()).then_some(Disruption::Swap));
    let kept = if let Some(keeper) = keeper {
        change.attach_in_place(keeper, spec, attach);
        change.update_in_place(keeper, spec, is_replacing || needs_mark);
        change.retire(&failed, Some(&keeper.name));
        keeper.name.clone()
    } else {
        // A group that failed with some nodes may be all that the half has, so it stays until there is another.
        if current.is_none() {
            serving.extend(failed.iter().rposition(|group| group.has_nodes()).map(|last| failed.remove(last)));
            change.disruptions.insert(Disruption::Make);
        }
        // The other failed groups go first, or each retry would leave one more against the quota.
        let predecessor = current.map(|current| current.name.clone());
        change.retire(&failed, predecessor.as_deref());
        let taken =
            observed.taken.iter().chain(groups.iter().map(|group| &group.name)).chain(&observed.named[spec.half]);
        let group = GroupName::next(&spec.pair_name, spec.half, taken.map(String::as_str));
        change.create(&group, predecessor, attach);
        group
    };
    change.retire(&serving, Some(&kept));
    let leaves_marks = change.steps.iter().any(|step| matches!(step, Step::Mark { .. } | Step::Reopen { .. }));
    if is_replacing || leaves_marks || keeper.is_some_and(Group::is_unfinished) {
        change.steps.push(Step::Finish { group: kept.clone() });
    }
    HalfChange { keeper: Some(kept), ..change }
}

fn removal(observed: &Observed, half: Half) -> HalfChange {
    let groups: Vec<&Group> = observed.groups_of(half).collect();
    let mut change = HalfChange::begin(observed, half, true);
    change.retire(&groups, None);
    change.steps.extend(groups.iter().any(|group| group.launch.own_template().is_some()).then_some(Step::Sweep));
    change.disruptions.extend((!groups.is_empty()).then_some(Disruption::Remove));
    change
}

impl HalfChange {
    /// The steps that come before any other: claiming groups, deleting spare templates, and marking the serving group.
    fn begin(observed: &Observed, half: Half, needs_mark: bool) -> HalfChange {
        let unclaimed =
            observed.groups_of(half).filter(|group| group.owner() != Some(&observed.owner) || group.pair().is_none());
        let claims = unclaimed.map(|group| Step::Claim { group: group.name.clone() });
        let unmarked = observed.serving(half).filter(|current| needs_mark && !current.is_unfinished());
        let mark = unmarked.map(|current| Step::Mark { group: current.name.clone() });
        let has_spare = observed.spare_templates().filter_map(OwnName::of).any(|name| name.half() == Some(half));
        let steps = claims.chain(has_spare.then_some(Step::Sweep)).chain(mark).collect();
        HalfChange { steps, ..HalfChange::default() }
    }

    /// The step after which an edit of `desired_size` has had its effect.
    pub fn last_sizing_step(&self) -> Option<&Step> {
        self.steps
            .iter()
            .rfind(|step| matches!(step, Step::Create { .. } | Step::Configure { .. } | Step::Drain { .. }))
    }

    fn create(&mut self, group: &str, predecessor: Option<String>, attach: Attachments) {
        self.steps.push(Step::Create { group: group.to_owned(), predecessor });
        self.steps.push(Step::TagScalingGroup { group: group.to_owned() });
        if !attach.is_empty() {
            self.steps.push(Step::Attach { group: group.to_owned(), attach, detach: Vec::new() });
        }
    }

    fn attach_in_place(&mut self, keeper: &Group, spec: &GroupSpec, mut attach: Attachments) {
        attach.retain(|wanted| !keeper.attachments().any(|attached| attached == wanted));
        let attached = keeper.attachments().filter_map(Attachment::target_group);
        let detach: Vec<String> = attached.filter(|arn| spec.dropped_target_groups.contains(*arn)).cloned().collect();
        if !attach.is_empty() || !detach.is_empty() {
            self.steps.push(Step::Attach { group: keeper.name.clone(), attach, detach });
        }
    }

    /// Settings go before a roll, so that it runs under the new `max_unavailable`.
    fn update_in_place(&mut self, keeper: &Group, spec: &GroupSpec, is_marked: bool) {
        let group = || keeper.name.clone();
        let update = reconfiguration(keeper, spec, keeper.size);
        let retags = !retagging(keeper, spec).is_empty();
        let refused = keeper.scaling_group.as_ref().is_some_and(|scaling| scaling.refusal.is_some());
        let delta = scaling_group_retagging(keeper, spec);
        // The run may stop after it updates the group and before it tags the Auto Scaling group. Without a mark, the
        // next plan would take the update for ignored drift, and defer those tags.
        if (update.is_some() || retags) && !delta.is_empty() && !refused && !is_marked && !keeper.is_unfinished() {
            self.steps.push(Step::Mark { group: group() });
        }
        if let Some(update) = update {
            self.reconfigure(keeper, &update);
        }
        if retags {
            self.steps.push(Step::Retag { group: group() });
        }
        let rolls = roll(keeper, spec).is_some();
        if rolls {
            self.steps.push(Step::Roll { group: group() });
            self.disruptions.insert(Disruption::Roll);
        }
        // Tags that AWS refused, or that are deferred, are written only beside other work. Otherwise every plan would
        // show a change.
        let is_deferred = |key| spec.deferred_scaling_tags.contains(key) && !keeper.is_unfinished();
        let is_due = !refused && !delta.keys().all(is_deferred);
        if rolls || is_due || (!self.steps.is_empty() && !delta.is_empty()) {
            self.steps.push(Step::TagScalingGroup { group: group() });
        }
    }

    /// Where the update would end pods, they are moved first.
    fn reconfigure(&mut self, keeper: &Group, update: &SettingsUpdate) {
        let group = || keeper.name.clone();
        let shrinks = update.shrinks(keeper);
        let evicts = update.evicting_taints(keeper).next().is_some();
        if shrinks {
            self.steps.push(Step::Shrink { group: group() });
            self.disruptions.insert(Disruption::Shrink);
        }
        if evicts {
            self.steps.push(Step::Clear { group: group() });
            self.disruptions.insert(Disruption::Evict);
        }
        self.steps.push(Step::Configure { group: group() });
        if shrinks || evicts {
            self.steps.push(Step::Reopen { group: group() });
        }
    }

    fn retire(&mut self, groups: &[&Group], successor: Option<&str>) {
        for group in groups {
            self.steps.push(Step::Drain { group: group.name.clone(), successor: successor.map(str::to_owned) });
            self.steps.push(Step::Delete { group: group.name.clone() });
        }
    }
}
