//! The argument `groups`: a pair, or any list or map of pairs, `aws_eks_node_group` resources and audited groups.

use std::collections::BTreeSet;

use serde::de::IgnoredAny;
use tf_provider::schema::{Parameter, Type};

use super::signature::parameter;
use crate::domain::config::GroupConfig;
use crate::domain::facts::Facts;
use crate::domain::fleet::Member;
use crate::domain::known::{CannotTell, Known};
use crate::domain::text::join;
use crate::provider::node_group::NodeGroup;
use crate::provider::pair::Pair;
use crate::provider::value::{Dynamic, Value, ValueExt, decode};
use crate::workloads::{Nodes, Zones};

const EXPECTED: &str = "a pair, an aws_eks_node_group or an eksspot_cluster, or a list or map of those";

/// An argument of any type comes with that type.
pub type Argument = Value<(IgnoredAny, Dynamic)>;

pub fn groups_parameter() -> Parameter {
    let description = "An `eksspot_node_group_pair`, or a list or map of pairs, `aws_eks_node_group` resources and \
                       `eksspot_cluster` groups, all of one cluster. They need not exist yet.";
    Parameter { allow_unknown: true, ..parameter("groups", Type::Any, description) }
}

pub enum Source {
    Pair(Box<Pair>),
    Group(Box<NodeGroup>),
}

/// Why there is no answer.
pub enum Unanswered {
    /// There will be one at apply.
    Unknown,
    Invalid(String),
}

impl From<CannotTell> for Unanswered {
    fn from(_: CannotTell) -> Unanswered {
        Unanswered::Unknown
    }
}

pub fn sources(argument: &Argument) -> Result<Vec<Source>, Unanswered> {
    let mut sources = Vec::new();
    argument.known()?.into_iter().try_for_each(|(_, value)| collect(value, &mut sources))?;
    Ok(sources)
}

/// Nulls are left out, as `count = 0` and `one()` give them.
fn collect(value: &Dynamic, sources: &mut Vec<Source>) -> Result<(), Unanswered> {
    match value {
        Dynamic::Nil => Ok(()),
        Dynamic::Ext(..) => Err(Unanswered::Unknown),
        Dynamic::Array(elements) => elements.iter().try_for_each(|element| collect(element, sources)),
        Dynamic::Map(members) => {
            let has =
                |names: [&str; 2]| names.iter().all(|name| members.iter().any(|(key, _)| key.as_str() == Some(name)));
            let source = if has(["cluster_name", "owner_id"]) {
                decode(value).map(Source::Pair)
            } else if has(["cluster_name", "scaling_config"]) {
                decode(value).map(Source::Group)
            } else if has(["cluster_name", "groups"]) {
                return collect(&value["groups"], sources);
            } else {
                return members.iter().try_for_each(|(_, member)| collect(member, sources));
            };
            sources.push(source.map_err(Unanswered::Invalid)?);
            Ok(())
        }
        _ => Err(Unanswered::Invalid(format!("it holds a plain value, and must be {EXPECTED}. Pass whole resources"))),
    }
}

/// One pair's halves go by their blocks' names, and otherwise by `NAME/spot` or the group's name.
pub fn nodes_of(sources: &[Source]) -> Result<Vec<Nodes>, Unanswered> {
    let (mut all, mut clusters) = (Vec::new(), BTreeSet::new());
    let mut add = |key: String, config: &GroupConfig, zones: Option<BTreeSet<String>>| -> Known<()> {
        clusters.extend(config.cluster.value.clone());
        let mut nodes = nodes(key, config)?;
        nodes.zones = zones.map_or(nodes.zones, Zones::Named);
        all.push(nodes);
        Ok(())
    };
    for source in sources {
        match source {
            Source::Pair(pair) => {
                for mut config in pair.lower_as_planned().values().flatten().cloned() {
                    let mut key = config.half.block().to_owned();
                    if sources.len() > 1 {
                        let name = config.pair_name.get()?;
                        (key, config.subject) = (format!("{name}/{key}"), format!("{} of {name}", config.subject));
                    }
                    add(key, &config, None)?;
                }
            }
            Source::Group(group) if !group.is_viable() => {}
            Source::Group(group) => {
                let name = group.name()?.unwrap_or_default();
                add(name.to_owned(), &group.lower(name, name, group.half()?), group.zones())?;
            }
        }
    }
    let mut keys = BTreeSet::new();
    let problem = match all.iter().find(|nodes| !keys.insert(&nodes.key)) {
        _ if all.is_empty() => format!("it holds no group, and must be {EXPECTED}"),
        _ if clusters.len() > 1 => format!("it holds groups of several clusters: {}", join(clusters)),
        Some(twice) => format!("it holds {} twice", twice.key),
        None => return Ok(all),
    };
    Err(Unanswered::Invalid(problem))
}

pub fn nodes(key: String, config: &GroupConfig) -> Known<Nodes> {
    Nodes::of(key, &Member::new(config, None, &Facts::default()))
}
