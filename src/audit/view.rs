//! One group as an answer gives it. The names are those of `aws_eks_node_group`, so that functions take either.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::domain::facts::Facts;
use crate::domain::fleet::Member;

/// What cannot be told is `None`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct GroupView {
    cluster_name: Option<String>,
    node_group_name: Option<String>,
    pair: Option<String>,
    pub(super) capacity_type: Option<&'static str>,
    pub(super) instance_types: Option<Vec<String>>,
    ami_type: Option<String>,
    disk_size: Option<u32>,
    subnet_ids: Option<Vec<String>>,
    zones: Option<BTreeSet<String>>,
    labels: Option<BTreeMap<String, String>>,
    taint: Option<Vec<TaintView>>,
    pub(super) scaling_config: [Scaling; 1],
    pub(super) max_pods: Option<u32>,
    pub(super) version: Option<String>,
    release_version: Option<String>,
    status: Option<String>,
    autoscaling_group_name: Option<String>,
    pub(super) nodes: Option<usize>,
    pub(super) hourly_cost: Option<f64>,
    pub(super) hourly_cost_on_demand: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
struct TaintView {
    key: String,
    value: String,
    effect: &'static str,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Scaling {
    pub min_size: Option<u32>,
    pub max_size: Option<u32>,
    pub desired_size: Option<u32>,
}

impl GroupView {
    pub fn without_capacity_type(self) -> GroupView {
        GroupView { capacity_type: None, ..self }
    }

    /// Shows the values in force, whether they come from the group or from its launch template.
    pub fn of(Member { config, shape, live }: &Member, facts: &Facts) -> GroupView {
        let (launch, settings) = (&config.launch, &config.settings);
        let name = config.pair_name.value.clone().ok().filter(|name| !name.is_empty());
        let zones = launch.subnets.get().and_then(|ids| facts.zones(ids));
        let taints = shape.taints.clone().ok().map(|taints| {
            taints.into_iter().map(|it| TaintView { effect: it.effect.eks(), key: it.key, value: it.value }).collect()
        });
        GroupView {
            cluster_name: config.cluster.value.clone().ok(),
            node_group_name: live.map(|group| group.name.clone()).or(name.clone().filter(|_| !config.is_half)),
            pair: name.filter(|_| config.is_half),
            capacity_type: Some(config.half.capacity_type()),
            instance_types: shape.hardware.names.clone().ok().map(|all| all.into_iter().map(String::from).collect()),
            ami_type: shape.reported_ami_type().ok().map(|it| it.0.to_owned()),
            disk_size: shape.disk_gib.ok(),
            subnet_ids: launch.subnets.value.clone().ok(),
            zones: zones.ok().map(|zones| zones.into_iter().map(String::from).collect()),
            labels: settings.labels.all().ok(),
            taint: taints,
            scaling_config: [Scaling {
                min_size: settings.min_size.count().ok().flatten(),
                max_size: settings.max_size.count().ok().flatten(),
                desired_size: live.map(|group| group.size).or(config.desired_size.count().ok().flatten()),
            }],
            max_pods: config.max_pods.count().ok().flatten(),
            version: live.map_or(launch.version.given(), |group| group.launch.version.as_ref()).cloned(),
            release_version: live.map_or(launch.release.given(), |group| group.launch.release.as_ref()).cloned(),
            status: live.map(|group| group.status.name().to_owned()),
            autoscaling_group_name: live.and_then(|group| Some(group.scaling_group.as_ref()?.name.clone())),
            ..GroupView::default()
        }
    }
}
