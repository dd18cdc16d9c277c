//! The configuration of a group that stands alone, as an `aws_eks_node_group` does.

use std::collections::BTreeMap;

use super::ami;
use super::config::GroupConfig;
use super::field::{Entries, Field, Origin};
use super::finding::Edit;
use super::group::Group;
use super::half::Half;
use super::launch::{LaunchConfig, TemplateConfig};
use super::number::Number;
use super::settings::{LimitConfig, SettingsConfig, TaintConfig};
use super::tags::{IgnoredTags, Tags};
use super::taint::Taint;

/// The blocks of an `aws_eks_node_group` whose arguments are written directly on a half.
const NESTED: [(&str, &[&str]); 2] = [
    ("scaling_config", &["min_size", "max_size", "desired_size"]),
    ("update_config", &["max_unavailable", "max_unavailable_percentage", "update_strategy"]),
];

fn block_of(argument: &str) -> Option<&'static str> {
    NESTED.into_iter().find(|(_, arguments)| arguments.contains(&argument)).map(|(block, _)| block)
}

fn unset<T: Default>(argument: &'static str) -> Field<T> {
    let origin = block_of(argument).map_or(Origin::default(), |block| Origin::of(block).index(0)).argument(argument);
    Field { value: Ok(T::default()), origin }
}

fn entries(map: &Tags, argument: &'static str) -> Entries {
    let origin = Origin::of(argument);
    let known = map.iter().map(|(key, value)| (key.clone(), (value.clone(), origin.key(key)))).collect();
    Entries { known, is_complete: true, origin }
}

/// Edits for a half, as an `aws_eks_node_group` takes them.
pub fn in_node_group_syntax(edits: Vec<Edit>) -> Vec<Edit> {
    let mut plain = Vec::new();
    let mut blocks = BTreeMap::<_, Vec<Edit>>::new();
    for edit in edits {
        match &edit {
            Edit::Set(argument, _) if let Some(block) = block_of(argument) => {
                blocks.entry(block).or_default().push(edit)
            }
            _ => plain.push(edit),
        }
    }
    plain.into_iter().chain(blocks.into_iter().map(|(block, edits)| Edit::Block(block, edits))).collect()
}

impl GroupConfig {
    /// A configuration with no argument set. Findings call it "the group `label`".
    pub fn standing_alone(key: &str, label: &str, half: Half) -> GroupConfig {
        GroupConfig {
            half,
            is_half: false,
            key: key.to_owned(),
            subject: format!("group {label}"),
            origin: Origin::default(),
            cluster: unset("cluster_name"),
            pair_name: unset("node_group_name"),
            launch: LaunchConfig {
                role: unset("node_role_arn"),
                subnets: unset("subnet_ids"),
                instance_types: unset("instance_types"),
                ami_type: unset("ami_type"),
                version: unset("version"),
                release: unset("release_version"),
                disk_gib: unset("disk_size"),
                template: unset("launch_template"),
                remote_access: unset("remote_access"),
                node: unset("node"),
            },
            settings: SettingsConfig {
                min_size: unset("min_size"),
                max_size: unset("max_size"),
                labels: entries(&Tags::new(), "labels"),
                taints: unset("taint"),
                max_unavailable: LimitConfig {
                    nodes: unset("max_unavailable"),
                    percent: unset("max_unavailable_percentage"),
                },
                update_strategy: unset("update_strategy"),
                repair: unset("node_repair_config"),
                warm_pool: unset("warm_pool_config"),
            },
            desired_size: unset("desired_size"),
            max_pods: unset("max_pods"),
            force_update: unset("force_update_version"),
            triggers: entries(&Tags::new(), "triggers"),
            target_groups: unset("target_group_arns"),
            tags: entries(&Tags::new(), "tags"),
        }
    }

    /// What would have made a live group. Its version and release stay unset, since nothing says that they are pinned.
    pub fn of_live(group: &Group) -> GroupConfig {
        fn field<T>(value: T) -> Field<T> {
            Field { value: Ok(value), origin: Origin::default() }
        }
        let Group { name, launch: live, settings: in_force, .. } = group;
        let mut config = GroupConfig::standing_alone(name, name, group.half.unwrap_or(Half::OnDemand));
        config.is_half = group.pair().is_some();
        config.cluster.value = Ok(group.cluster().to_owned());
        config.pair_name.value = Ok(group.pair().unwrap_or(name).to_owned());
        config.tags = entries(&IgnoredTags::default().managed(&group.tags), "tags");

        let launch = &mut config.launch;
        launch.role.value = Ok(Some(live.role.clone()));
        launch.subnets.value = Ok(live.subnets.iter().cloned().collect());
        launch.instance_types.value = Ok(live.instance_types.iter().cloned().map(field).collect());
        launch.ami_type.value = Ok(live.ami_type.clone().filter(|it| it != ami::CUSTOM.0 || live.template.is_some()));
        launch.disk_gib.value = Ok(live.disk_gib.filter(|_| live.template.is_none()).map(Number::from));
        launch.remote_access.value = Ok(live.remote_access.clone());
        launch.template.value = Ok(live.template.as_ref().map(|template| TemplateConfig {
            id: field(Some(template.id.clone())),
            name: field(None),
            version: field(Some(template.number.clone())),
        }));

        let settings = &mut config.settings;
        settings.min_size.value = Ok(Some(in_force.min_size.into()));
        settings.max_size.value = Ok(Some(in_force.max_size.into()));
        settings.labels = entries(&in_force.labels, "labels");
        let taint = |taint: &Taint| TaintConfig {
            key: field(taint.key.clone()),
            value: field(taint.value.clone()),
            effect: field(taint.effect.eks().to_owned()),
        };
        settings.taints.value = Ok(in_force.taints.iter().filter(|it| **it != Taint::retiring()).map(taint).collect());
        config
    }
}
