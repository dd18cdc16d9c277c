//! The resource's small blocks, each with its conversions to and from plain values.

use std::time::Duration;

use crate::change::DrainOptions;
use crate::domain::field::{Field, NumberField, Origin, TextField};
use crate::domain::known::Known;
use crate::domain::launch::{RemoteAccess, TemplateConfig};
use crate::domain::settings::{
    Limit, LimitConfig, Repair, RepairConfig, RepairOverride, RepairOverrideConfig, TaintConfig,
};
use crate::domain::taint::Taint;
use crate::domain::template::TemplateVersion;
use crate::domain::warm_pool::{WarmPool, WarmPoolConfig};
use crate::engine::Timeouts;
use crate::provider::schema::{Bool, Number, Str, set};
use crate::provider::value::{
    Blocks, Flag, Numeric, Text, TextList, Value, ValueExt, blocks, count, known_block, known_blocks, known_delay,
    known_duration, owned_list, owned_text, text, text_list,
};

pub fn text_field(text: &Text, origin: Origin) -> TextField {
    Field { value: owned_text(text), origin }
}

/// Unset reads as empty.
pub fn string_field(text: &Text, origin: Origin) -> Field<String> {
    Field { value: owned_text(text).map(Option::unwrap_or_default), origin }
}

pub fn number_field(number: &Numeric, origin: Origin) -> NumberField {
    Field { value: number.known().map(|number| number.cloned()), origin }
}

pub fn flag_field(flag: &Flag, default: bool, origin: Origin) -> Field<bool> {
    Field { value: flag.known().map(|flag| flag.copied().unwrap_or(default)), origin }
}

pub fn repeated_field<B, T>(blocks: &Blocks<B>, origin: Origin, lower: fn(&B, &Origin) -> T) -> Field<Vec<T>> {
    let each = |blocks: Vec<&B>| blocks.into_iter().enumerate().map(|(at, it)| lower(it, &origin.index(at))).collect();
    Field { value: known_blocks(blocks).map(each), origin }
}

pub fn optional_field<B, T>(blocks: &Blocks<B>, origin: Origin, lower: fn(&B, &Origin) -> T) -> Field<Option<T>> {
    let origin = if matches!(known_block(blocks), Ok(Some(_))) { origin.index(0) } else { origin };
    Field { value: known_block(blocks).map(|block| block.map(|block| lower(block, &origin))), origin }
}

terraform_block! {
    pub struct TaintBlock {
        key: Text = required(Str, "Up to 63 characters."),
        value: Text = optional(Str, "Empty and absent are the same."),
        effect: Text =
            required(Str, "`NO_SCHEDULE`, `NO_EXECUTE` or `PREFER_NO_SCHEDULE`, or the same in Kubernetes spelling."),
    }
}

impl TaintBlock {
    pub fn lower(&self, origin: &Origin) -> TaintConfig {
        let TaintBlock { key, value, effect } = self;
        TaintConfig {
            key: string_field(key, origin.argument("key")),
            value: string_field(value, origin.argument("value")),
            effect: string_field(effect, origin.argument("effect")),
        }
    }

    pub fn of(taint: &Taint) -> TaintBlock {
        let value = text(&taint.value).filter(|value| !value.is_empty());
        TaintBlock { key: text(&taint.key), value, effect: text(taint.effect.eks()) }
    }
}

terraform_block! {
    pub struct TemplateBlock {
        id: Text = optional(Str, "The template's id. Give this or `name`."),
        name: Text = optional(Str, "The template's name."),
        version: Text = optional(
            Str,
            "A number, `$Latest` or `$Default` (the default). Aliases are resolved on refresh, so they lag a template \
             edited in the same run: prefer its `latest_version`. A change rolls the half.",
        ),
    }
}

impl TemplateBlock {
    pub fn lower(&self, origin: &Origin) -> TemplateConfig {
        let TemplateBlock { id, name, version } = self;
        TemplateConfig {
            id: text_field(id, origin.argument("id")),
            name: text_field(name, origin.argument("name")),
            version: text_field(version, origin.argument("version")),
        }
    }

    pub fn of(template: &TemplateVersion) -> TemplateBlock {
        TemplateBlock { id: text(&template.id), name: Value::Null, version: text(&template.number) }
    }
}

terraform_block! {
    pub struct RemoteAccessBlock {
        ec2_ssh_key: Text = optional(Str, "The name of an EC2 key pair."),
        source_security_group_ids: TextList = optional(set(Str), "The security groups that may connect."),
    }
}

impl RemoteAccessBlock {
    /// A block without a key or groups, as a module's `dynamic` may leave, is no access.
    pub fn field(blocks: &Blocks<RemoteAccessBlock>, origin: Origin) -> Field<Option<RemoteAccess>> {
        let Field { value, origin } = optional_field(blocks, origin, |block, _| block.lower());
        let access = value.and_then(Option::transpose);
        Field { value: access.map(|access| access.filter(|access| *access != RemoteAccess::default())), origin }
    }

    fn lower(&self) -> Known<RemoteAccess> {
        let RemoteAccessBlock { ec2_ssh_key, source_security_group_ids } = self;
        Ok(RemoteAccess {
            ssh_key: owned_text(ec2_ssh_key)?,
            source_security_groups: owned_list(source_security_group_ids)?,
        })
    }

    pub fn of(access: &RemoteAccess) -> RemoteAccessBlock {
        RemoteAccessBlock {
            ec2_ssh_key: access.ssh_key.clone().into(),
            source_security_group_ids: text_list(&access.source_security_groups),
        }
    }
}

terraform_block! {
    pub struct RepairBlock {
        enabled: Flag = optional(Bool, "Defaults to `true` when the block is there."),
        max_parallel_nodes_repaired_count: Numeric = optional(Number, "The most nodes under repair at once."),
        max_parallel_nodes_repaired_percentage: Numeric =
            optional(Number, "The same as a share of the unhealthy nodes."),
        max_unhealthy_node_threshold_count: Numeric = optional(Number, "Repair stops above this many unhealthy nodes."),
        max_unhealthy_node_threshold_percentage: Numeric = optional(Number, "The same as a share of the nodes."),
        r#override: Blocks<OverrideBlock> = repeated(OverrideBlock::members(), "Another action for one fault."),
    }
}

impl RepairBlock {
    pub fn lower(&self, origin: &Origin) -> RepairConfig {
        let RepairBlock {
            enabled,
            max_parallel_nodes_repaired_count: parallel_count,
            max_parallel_nodes_repaired_percentage: parallel_percent,
            max_unhealthy_node_threshold_count: unhealthy_count,
            max_unhealthy_node_threshold_percentage: unhealthy_percent,
            r#override,
        } = self;
        let number = |number, name| number_field(number, origin.argument(name));
        RepairConfig {
            enabled: flag_field(enabled, true, origin.argument("enabled")),
            max_parallel: LimitConfig {
                nodes: number(parallel_count, "max_parallel_nodes_repaired_count"),
                percent: number(parallel_percent, "max_parallel_nodes_repaired_percentage"),
            },
            max_unhealthy: LimitConfig {
                nodes: number(unhealthy_count, "max_unhealthy_node_threshold_count"),
                percent: number(unhealthy_percent, "max_unhealthy_node_threshold_percentage"),
            },
            overrides: repeated_field(r#override, origin.argument("override"), OverrideBlock::lower),
        }
    }

    pub fn of(repair: &Repair) -> RepairBlock {
        RepairBlock {
            enabled: Value::Value(true),
            max_parallel_nodes_repaired_count: count(repair.max_parallel.and_then(Limit::nodes)),
            max_parallel_nodes_repaired_percentage: count(repair.max_parallel.and_then(Limit::percent)),
            max_unhealthy_node_threshold_count: count(repair.max_unhealthy.and_then(Limit::nodes)),
            max_unhealthy_node_threshold_percentage: count(repair.max_unhealthy.and_then(Limit::percent)),
            r#override: blocks(repair.overrides.iter().map(OverrideBlock::of)),
        }
    }
}

terraform_block! {
    pub struct OverrideBlock {
        node_monitoring_condition: Text = required(Str, "The condition that the monitoring agent reports."),
        node_unhealthy_reason: Text = required(Str, "The reason that it gives."),
        min_repair_wait_time_mins: Numeric = required(Number, "Minutes to wait before repairing."),
        repair_action: Text = required(Str, "`Replace`, `Reboot` or `NoAction`."),
    }
}

impl OverrideBlock {
    fn lower(&self, origin: &Origin) -> RepairOverrideConfig {
        let OverrideBlock {
            node_monitoring_condition,
            node_unhealthy_reason,
            min_repair_wait_time_mins,
            repair_action,
        } = self;
        RepairOverrideConfig {
            condition: text_field(node_monitoring_condition, origin.argument("node_monitoring_condition")),
            reason: text_field(node_unhealthy_reason, origin.argument("node_unhealthy_reason")),
            wait_minutes: number_field(min_repair_wait_time_mins, origin.argument("min_repair_wait_time_mins")),
            action: text_field(repair_action, origin.argument("repair_action")),
        }
    }

    fn of(rule: &RepairOverride) -> OverrideBlock {
        OverrideBlock {
            node_monitoring_condition: text(&rule.condition),
            node_unhealthy_reason: text(&rule.reason),
            min_repair_wait_time_mins: count(rule.wait_minutes),
            repair_action: text(&rule.action),
        }
    }
}

terraform_block! {
    pub struct WarmPoolBlock {
        enabled: Flag = optional(Bool, "Defaults to `true` when the block is there."),
        min_size: Numeric = optional(Number, "The fewest instances in the pool. Defaults to 0."),
        max_group_prepared_capacity: Numeric =
            optional(Number, "The most instances in the pool and the group together. Defaults to `max_size`."),
        pool_state: Text = optional(Str, "`STOPPED` (the default), `RUNNING` or `HIBERNATED`."),
        reuse_on_scale_in: Flag = optional(Bool, "Return instances to the pool instead of ending them."),
    }
}

impl WarmPoolBlock {
    pub fn lower(&self, origin: &Origin) -> WarmPoolConfig {
        let WarmPoolBlock { enabled, min_size, max_group_prepared_capacity, pool_state, reuse_on_scale_in } = self;
        WarmPoolConfig {
            enabled: flag_field(enabled, true, origin.argument("enabled")),
            min_size: number_field(min_size, origin.argument("min_size")),
            max_prepared: number_field(max_group_prepared_capacity, origin.argument("max_group_prepared_capacity")),
            state: text_field(pool_state, origin.argument("pool_state")),
            reuses_instances: flag_field(reuse_on_scale_in, false, origin.argument("reuse_on_scale_in")),
        }
    }

    pub fn of(pool: &WarmPool) -> WarmPoolBlock {
        WarmPoolBlock {
            enabled: Value::Value(true),
            min_size: count(pool.min_size),
            max_group_prepared_capacity: count(pool.max_prepared),
            pool_state: text(&pool.state),
            reuse_on_scale_in: Value::Value(pool.reuses_instances),
        }
    }
}

terraform_block! {
    pub struct DrainBlock {
        enabled: Flag = optional(
            Bool,
            "Defaults to `true`. With `false`, EKS removes the old nodes all at once, whatever the budgets say.",
        ),
        timeout: Text = optional(Str, "How long one half's drain may take. Defaults to `timeouts.update`."),
        force: Flag = optional(Bool, "Go on although a pod has nowhere to go or would be lost. Budgets still hold."),
        load_balancer_delay: Text = optional(
            Str,
            "How long to wait between removing a node from its load balancers and terminating it. Defaults to `60s`, as \
             in EKS's own rolls, and may be `0s`.",
        ),
    }
}

terraform_block! {
    pub struct TimeoutsBlock {
        create: Text = optional(Str, "For making one group. Defaults to `60m`."),
        update: Text = optional(Str, "For one update of one group. Defaults to `60m`."),
        delete: Text = optional(Str, "For deleting one group. Defaults to `60m`."),
    }
}

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60 * 60);
const DEFAULT_LOAD_BALANCER_DELAY: Duration = Duration::from_secs(60);

/// How changes are carried out.
pub struct Conduct {
    pub drains: Known<bool>,
    /// In this and in `timeouts`, a value that is unknown or invalid has its default.
    pub drain: DrainOptions,
    pub timeouts: Timeouts,
    pub invalid_durations: Vec<(Origin, String)>,
}

impl Conduct {
    pub fn lower(drain: &Blocks<DrainBlock>, timeouts: &Blocks<TimeoutsBlock>) -> Conduct {
        let DrainBlock { enabled, timeout, force, load_balancer_delay } =
            known_block(drain).map_or_else(|_| DrainBlock::unknown(), |block| block.cloned().unwrap_or_default());
        let TimeoutsBlock { create, update, delete } =
            known_block(timeouts).ok().flatten().cloned().unwrap_or_default();
        let mut invalid_durations = Vec::new();
        let mut duration = |text: &Text, block, name, default| {
            let parse = if name == "load_balancer_delay" { known_delay } else { known_duration };
            let origin = || Origin::of(block).index(0).argument(name);
            let duration = parse(text).map_err(|problem| invalid_durations.push((origin(), problem)));
            duration.ok().flatten().unwrap_or(default)
        };
        let update = duration(&update, "timeouts", "update", DEFAULT_TIMEOUT);
        let timeouts = Timeouts {
            create: duration(&create, "timeouts", "create", DEFAULT_TIMEOUT),
            update,
            delete: duration(&delete, "timeouts", "delete", DEFAULT_TIMEOUT),
            drain: duration(&timeout, "drain", "timeout", update),
        };
        let drain = DrainOptions {
            force: force == Value::Value(true),
            load_balancer_delay: duration(
                &load_balancer_delay,
                "drain",
                "load_balancer_delay",
                DEFAULT_LOAD_BALANCER_DELAY,
            ),
        };
        Conduct { drains: enabled.known().map(|enabled| enabled != Some(&false)), drain, timeouts, invalid_durations }
    }
}
