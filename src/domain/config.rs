//! One node group as somebody configured it, with inheritance resolved.

use super::field::{Entries, Field, NumberField, Origin};
use super::half::Half;
use super::launch::LaunchConfig;
use super::settings::SettingsConfig;

#[derive(Clone, Debug, PartialEq)]
pub struct GroupConfig {
    /// How its nodes are bought.
    pub half: Half,
    /// Whether it is a half of a pair, and not an `aws_eks_node_group` or the like.
    pub is_half: bool,
    /// What a report of several resources lists it under: an address, or a live group's name.
    pub key: String,
    /// What findings call it, after "the".
    pub subject: String,
    pub origin: Origin,
    pub cluster: Field<String>,
    /// Its pair's name if it is a half, and otherwise its own.
    pub pair_name: Field<String>,
    pub launch: LaunchConfig,
    pub settings: SettingsConfig,
    pub desired_size: NumberField,
    pub max_pods: NumberField,
    pub force_update: Field<bool>,
    pub triggers: Entries,
    pub target_groups: Field<Vec<String>>,
    /// With the provider's `default_tags`.
    pub tags: Entries,
}
