//! The value of an `aws_eks_node_group`, or of a group of `eksspot_cluster`, which has the same names and a few more.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::pair::blocks::{RemoteAccessBlock, TaintBlock, TemplateBlock, optional_field, repeated_field};
use super::pair::convert::{list_field, merge};
use super::value::{
    Blocks, Numeric, Text, TextList, TextMap, ValueExt, known_block, known_text, owned_list, owned_text,
};
use crate::domain::config::GroupConfig;
use crate::domain::field::Origin;
use crate::domain::group::Status;
use crate::domain::half::Half;
use crate::domain::known::Known;
use crate::domain::number::Number;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeGroup {
    cluster_name: Text,
    node_group_name: Text,
    status: Text,
    capacity_type: Text,
    node_role_arn: Text,
    subnet_ids: TextList,
    instance_types: TextList,
    ami_type: Text,
    version: Text,
    release_version: Text,
    disk_size: Numeric,
    labels: TextMap,
    tags: TextMap,
    /// The data source `aws_eks_node_group` calls it `taints`.
    #[serde(alias = "taints")]
    taint: Blocks<TaintBlock>,
    scaling_config: Blocks<Scaling>,
    update_config: Blocks<Updates>,
    launch_template: Blocks<TemplateBlock>,
    remote_access: Blocks<RemoteAccessBlock>,
    resources: Blocks<Resources>,

    // Only a group of `eksspot_cluster` has the fields below.
    pair: Text,
    zones: TextList,
    max_pods: Numeric,
    autoscaling_group_name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scaling {
    min_size: Numeric,
    max_size: Numeric,
    desired_size: Numeric,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Updates {
    max_unavailable: Numeric,
    max_unavailable_percentage: Numeric,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    autoscaling_groups: Blocks<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: Text,
}

fn number<B>(blocks: &Blocks<B>, member: fn(&B) -> &Numeric) -> Known<Option<Number>> {
    known_block(blocks)?.map_or(Ok(None), |block| Ok(member(block).known()?.cloned()))
}

/// hashicorp/aws keeps zero for a number that is unset.
fn unless_zero(number: Known<Option<Number>>) -> Known<Option<Number>> {
    Ok(number?.filter(|number| number.count() != Some(0)))
}

impl NodeGroup {
    pub fn name(&self) -> Known<Option<&str>> {
        known_text(&self.node_group_name)
    }

    /// Capacity Blocks are not interrupted either, and count as On-Demand.
    pub fn half(&self) -> Known<Half> {
        Ok(if known_text(&self.capacity_type)? == Some(Half::Spot.capacity_type()) {
            Half::Spot
        } else {
            Half::OnDemand
        })
    }

    /// Whether it has not failed, and is not being deleted.
    pub(super) fn is_viable(&self) -> bool {
        self.status.as_deref_option().is_none_or(|status| Status::parse(status).is_viable())
    }

    pub(super) fn pair(&self) -> Option<&str> {
        self.pair.as_deref_option()
    }

    pub(super) fn zones(&self) -> Option<BTreeSet<String>> {
        owned_list(&self.zones).ok().filter(|_| !self.zones.is_null())
    }

    pub(super) fn scaling_group(&self) -> Known<Option<&str>> {
        let Some(resources) = known_block(&self.resources)? else { return known_text(&self.autoscaling_group_name) };
        known_block(&resources.autoscaling_groups)?.map_or(Ok(None), |group| known_text(&group.name))
    }

    /// The group as the rules see it. `key` is the subject of its findings, and their messages call it `label`.
    pub fn lower(&self, key: &str, label: &str, half: Half) -> GroupConfig {
        let mut config = GroupConfig::standing_alone(key, label, half);
        config.is_half = self.pair().is_some();
        config.cluster.value = owned_text(&self.cluster_name).map(Option::unwrap_or_default);
        config.pair_name.value = self.name().map(|name| self.pair().or(name).unwrap_or_default().to_owned());
        config.desired_size.value = number(&self.scaling_config, |it| &it.desired_size);
        config.max_pods.value = self.max_pods.known().map(Option::<&_>::cloned);
        config.tags = merge(half, [(&self.tags, Origin::of("tags"))]);

        let launch = &mut config.launch;
        launch.role.value = owned_text(&self.node_role_arn);
        launch.subnets.value = owned_list(&self.subnet_ids);
        launch.instance_types = list_field(&self.instance_types, Origin::of("instance_types"));
        launch.ami_type.value = owned_text(&self.ami_type);
        launch.version.value = owned_text(&self.version);
        launch.release.value = owned_text(&self.release_version);
        launch.disk_gib.value = unless_zero(self.disk_size.known().map(Option::<&_>::cloned));
        launch.remote_access = RemoteAccessBlock::field(&self.remote_access, Origin::of("remote_access"));
        launch.template = optional_field(&self.launch_template, Origin::of("launch_template"), TemplateBlock::lower);
        // hashicorp/aws fills in both the id and the name, and the rules expect only one of them.
        if let Ok(Some(template)) = &mut launch.template.value {
            let other = if template.id.given().is_none() && template.name.given().is_some() {
                &mut template.id
            } else {
                &mut template.name
            };
            other.value = Ok(None);
        }

        let settings = &mut config.settings;
        settings.min_size.value = number(&self.scaling_config, |it| &it.min_size);
        settings.max_size.value = number(&self.scaling_config, |it| &it.max_size);
        settings.max_unavailable.nodes.value = unless_zero(number(&self.update_config, |it| &it.max_unavailable));
        settings.max_unavailable.percent.value =
            unless_zero(number(&self.update_config, |it| &it.max_unavailable_percentage));
        settings.labels = merge(half, [(&self.labels, Origin::of("labels"))]);
        settings.taints = repeated_field(&self.taint, Origin::of("taint"), TaintBlock::lower);
        config
    }
}
