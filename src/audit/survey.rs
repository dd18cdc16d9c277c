//! What was read of a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::domain::facts::Facts;
use crate::domain::group::Group;
use crate::domain::known::Lookup;
use crate::domain::prices::{Prices, System};
use crate::domain::scaling::{Instance, ScalingReport};
use crate::workloads::live::Snapshot;

/// A part is `None` if it was not asked for, or if it could not be read and so is in `gaps`.
#[derive(Default)]
pub struct Survey {
    pub cluster: String,
    pub region: String,
    pub groups: Vec<Group>,
    pub facts: Facts,
    /// By the name of the Auto Scaling group, as `instances` is too.
    pub scaling: Option<BTreeMap<String, ScalingReport>>,
    pub instances: Option<BTreeMap<String, Vec<Instance>>>,
    pub prices: Option<BTreeMap<System, Prices>>,
    pub snapshot: Option<Arc<Snapshot>>,
    pub gaps: Vec<Gap>,
}

/// A part that could not be read.
pub struct Gap {
    pub section: Section,
    pub cause: String,
    pub advice: String,
}

pub enum Section {
    Group(String),
    /// The rules that need this look-up.
    Rules(Lookup),
    ScalingTags,
    Instances,
    Prices,
    Pods,
}

impl Survey {
    pub(super) fn scaling_of(&self, group: &Group) -> Option<&ScalingReport> {
        self.scaling.as_ref()?.get(&group.scaling_group.as_ref()?.name)
    }

    /// The group's running instances. `None` if instances were not read.
    pub(super) fn instances_of(&self, group: &Group) -> Option<Vec<&Instance>> {
        let all = self.instances.as_ref()?;
        let own = group.scaling_group.iter().filter_map(|scaling| all.get(&scaling.name)).flatten();
        Some(own.filter(|instance| instance.is_running()).collect())
    }

    pub(super) fn prices_of(&self, group: &Group) -> Option<&Prices> {
        self.prices.as_ref()?.get(&System::of(group.launch.ami()))
    }
}
