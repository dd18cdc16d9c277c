//! From Terraform's values to plain groups, and back. Everything else in the provider reads only the plain ones.

use std::collections::BTreeMap;

use super::arguments::{HalfBlock, Pair, Shared};
use super::blocks::{
    Conduct, RemoteAccessBlock, RepairBlock, TaintBlock, TemplateBlock, WarmPoolBlock, flag_field, number_field,
    optional_field, repeated_field, string_field, text_field,
};
use super::computed::Computed;
use super::{disagreement, node_block};
use crate::domain::ami::{self, AmiType};
use crate::domain::catalog;
use crate::domain::config::GroupConfig;
use crate::domain::field::{Entries, Field, ListField, Origin, TextField};
use crate::domain::group::Group;
use crate::domain::half::{Half, Halves};
use crate::domain::launch::{Launch, LaunchConfig};
use crate::domain::settings::{Limit, LimitConfig, Settings, SettingsConfig, UpdatePolicy};
use crate::domain::tags::Tags;
use crate::domain::taint::Taint;
use crate::provider::value::{
    Text, TextList, TextMap, Value, ValueExt, blocks, count, known_map, known_text, owned_list, owned_text, text,
    text_list, text_map,
};
use crate::rules::Levels;

/// A half that is left out is `None`.
pub type Configs = Halves<Option<GroupConfig>>;

impl Pair {
    /// Each half as a plain group, with what it inherits from the pair and the provider merged in.
    pub fn lower(&self, default_tags: &TextMap) -> Configs {
        Halves::from_fn(|half| match self.block(half) {
            Value::Value(block) => Some(lower_half(self, half, block, default_tags)),
            Value::Unknown => Some(lower_half(self, half, &HalfBlock::unknown(), default_tags)),
            Value::Null => None,
        })
    }

    /// For a pair that comes without its state. Its read-only attributes say which AMI type an unset one is.
    pub fn lower_as_planned(&self) -> Configs {
        let mut configs = self.lower(&Value::Null);
        for half in Half::BOTH {
            if let (Some(config), Some(block)) = (&mut configs[half], self.half(half))
                && config.launch.ami_type.value == Ok(None)
                && config.launch.has_own_image() == Ok(false)
            {
                config.launch.ami_type.value = owned_text(&block.computed.effective_ami_type);
            }
        }
        configs
    }

    /// The levels that `rules` sets. What is unknown or invalid is left out.
    pub fn levels(&self) -> Levels {
        let mut levels = Levels::default();
        known_map(&self.rules).iter().flatten().for_each(|(code, setting)| _ = levels.set(code, setting));
        levels
    }

    pub fn conduct(&self) -> Conduct {
        Conduct::lower(&self.drain, &self.timeouts)
    }
}

fn lower_half(pair: &Pair, half: Half, block: &HalfBlock, default_tags: &TextMap) -> GroupConfig {
    let HalfBlock {
        instance_types,
        min_size,
        max_size,
        desired_size,
        disk_size,
        max_unavailable,
        max_unavailable_percentage,
        update_strategy,
        force_update_version,
        target_group_arns,
        taint,
        launch_template,
        remote_access,
        node_repair,
        warm_pool,
        shared:
            Shared { node_role_arn, subnet_ids, ami_type, version, release_version, max_pods, triggers, labels, tags, node },
        computed: _,
    } = block;
    let origin = Origin::of(half.block());
    let at = |name| origin.argument(name);
    let inherited_text = |name, own: &Text, of_pair: &Text| -> TextField {
        if known_text(own) != Ok(None) {
            return text_field(own, at(name));
        }
        let value = known_text(of_pair).map(|value| disagreement::for_half(value?, half));
        Field { value, origin: Origin::of(name) }
    };
    let (subnet_ids, subnets_origin) = inherited("subnet_ids", &origin, subnet_ids, &pair.shared.subnet_ids);
    let (max_pods, max_pods_origin) = inherited("max_pods", &origin, max_pods, &pair.shared.max_pods);
    let mut ami_type = inherited_text("ami_type", ami_type, &pair.shared.ami_type);
    if ami_type.value == Ok(None) {
        // It follows the half's own types.
        ami_type.origin = at("ami_type");
    }
    GroupConfig {
        half,
        is_half: true,
        key: String::new(),
        subject: format!("{half} half"),
        cluster: string_field(&pair.cluster_name, Origin::of("cluster_name")),
        pair_name: string_field(&pair.name, Origin::of("name")),
        launch: LaunchConfig {
            role: inherited_text("node_role_arn", node_role_arn, &pair.shared.node_role_arn),
            subnets: Field { value: owned_list(subnet_ids), origin: subnets_origin },
            instance_types: list_field(instance_types, at("instance_types")),
            ami_type,
            version: inherited_text("version", version, &pair.shared.version),
            release: inherited_text("release_version", release_version, &pair.shared.release_version),
            disk_gib: number_field(disk_size, at("disk_size")),
            template: optional_field(launch_template, at("launch_template"), TemplateBlock::lower),
            remote_access: RemoteAccessBlock::field(remote_access, at("remote_access")),
            node: node_block::lower((node, &origin), &pair.shared.node),
        },
        settings: SettingsConfig {
            min_size: number_field(min_size, at("min_size")),
            max_size: number_field(max_size, at("max_size")),
            labels: merge(half, [(&pair.shared.labels, Origin::of("labels")), (labels, at("labels"))]),
            taints: repeated_field(taint, at("taint"), TaintBlock::lower),
            max_unavailable: LimitConfig {
                nodes: number_field(max_unavailable, at("max_unavailable")),
                percent: number_field(max_unavailable_percentage, at("max_unavailable_percentage")),
            },
            update_strategy: text_field(update_strategy, at("update_strategy")),
            repair: optional_field(node_repair, at("node_repair"), RepairBlock::lower),
            warm_pool: optional_field(warm_pool, at("warm_pool"), WarmPoolBlock::lower),
        },
        desired_size: number_field(desired_size, at("desired_size")),
        max_pods: number_field(max_pods, max_pods_origin),
        force_update: flag_field(force_update_version, false, at("force_update_version")),
        triggers: merge(half, [(&pair.shared.triggers, Origin::of("triggers")), (triggers, at("triggers"))]),
        target_groups: Field { value: owned_list(target_group_arns), origin: at("target_group_arns") },
        tags: merge(
            half,
            [(default_tags, Origin::default()), (&pair.shared.tags, Origin::of("tags")), (tags, at("tags"))],
        ),
        origin,
    }
}

fn inherited<'a, T>(
    name: &'static str,
    half: &Origin,
    own: &'a Value<T>,
    of_pair: &'a Value<T>,
) -> (&'a Value<T>, Origin) {
    if own.is_null() { (of_pair, Origin::of(name)) } else { (own, half.argument(name)) }
}

/// Nulls are left out.
pub fn list_field(list: &TextList, origin: Origin) -> ListField {
    let element = |(index, element): (usize, &Text)| {
        Some(Field { value: element.known().transpose()?.cloned(), origin: origin.index(index) })
    };
    let value = list.known().map(|list| list.into_iter().flatten().enumerate().filter_map(element).collect());
    Field { value, origin }
}

/// The last map wins, and a null leaves its key out. An unknown value may turn out null.
pub fn merge<const N: usize>(half: Half, maps: [(&TextMap, Origin); N]) -> Entries {
    let mut merged: BTreeMap<&String, (&Text, Origin)> = BTreeMap::new();
    let mut entries = Entries { known: BTreeMap::new(), is_complete: true, origin: Origin::default() };
    for (map, origin) in maps.into_iter().filter(|(map, _)| !map.is_null()) {
        if map.is_unknown() {
            merged.clear();
            entries.is_complete = false;
        }
        // The CLI crashes when it looks for a key beside one that was written as a bare number or boolean.
        let is_bare = |key: &String| key.parse::<f64>().is_ok() || key.parse::<bool>().is_ok();
        let can_point_at_keys = origin != Origin::default() && !map.iter().flatten().any(|(key, _)| is_bare(key));
        let origin_of = |key| if can_point_at_keys { origin.key(key) } else { origin.clone() };
        merged.extend(map.iter().flatten().map(|(key, value)| (key, (value, origin_of(key)))));
        entries.origin = origin;
    }
    for (key, (value, origin)) in merged {
        entries.is_complete &= !value.is_unknown();
        let value = value.as_deref_option().and_then(|value| disagreement::for_half(value, half));
        entries.known.extend(value.map(|value| (key.clone(), (value, origin))));
    }
    entries
}

impl HalfBlock {
    /// The arguments that describe a live group. Those that equal their default are left out, and so are versions,
    /// which stay as they are when unset.
    pub fn of(group: &Group, tags: Tags) -> HalfBlock {
        let Launch {
            role,
            subnets,
            instance_types,
            ami_type: _,
            version: _,
            release: _,
            disk_gib,
            template,
            remote_access,
        } = &group.launch;
        let Settings { min_size, max_size, labels, taints, update, repair, warm_pool } = &group.settings;
        let default_policy = UpdatePolicy::default();
        let default_ami = AmiType::default_for(instance_types.iter().filter_map(|name| catalog::find(name)));
        let ami_type = group.launch.ami().filter(|ami_type| *ami_type != ami::CUSTOM && Some(*ami_type) != default_ami);
        let default_disk = group.launch.ami().map(AmiType::default_disk_gib);
        let unavailable = Some(update.max_unavailable).filter(|limit| *limit != default_policy.max_unavailable);
        HalfBlock {
            instance_types: text_list(instance_types).filter(|list| !list.is_empty()),
            min_size: count(*min_size),
            max_size: count(*max_size),
            desired_size: Value::Null,
            disk_size: count(disk_gib.filter(|gib| Some(*gib) != default_disk && template.is_none())),
            max_unavailable: count(unavailable.and_then(Limit::nodes)),
            max_unavailable_percentage: count(unavailable.and_then(Limit::percent)),
            update_strategy: text(&update.strategy).filter(|strategy| *strategy != default_policy.strategy),
            force_update_version: Value::Null,
            target_group_arns: Value::Null,
            taint: blocks(taints.iter().filter(|taint| **taint != Taint::retiring()).map(TaintBlock::of)),
            launch_template: blocks(template.as_ref().map(TemplateBlock::of)),
            remote_access: blocks(remote_access.as_ref().map(RemoteAccessBlock::of)),
            node_repair: blocks(repair.as_ref().map(RepairBlock::of)),
            warm_pool: blocks(warm_pool.as_ref().map(WarmPoolBlock::of)),
            shared: Shared {
                node_role_arn: text(role),
                subnet_ids: text_list(subnets),
                ami_type: ami_type.map(|ami_type| ami_type.0.to_owned()).into(),
                version: Value::Null,
                release_version: Value::Null,
                max_pods: Value::Null,
                triggers: Value::Null,
                node: blocks([]),
                labels: text_map(labels).filter(|map| !map.is_empty()),
                tags: text_map(tags).filter(|map| !map.is_empty()),
            },
            computed: Computed::default(),
        }
    }
}
