//! What EKS changes without replacing nodes, as it is in force and as it is configured.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::field::{Entries, Field, NumberField, TextField};
use super::known::{CannotTell, Known};
use super::resolve::{Impact, Resolver};
use super::tags::keep_unplanned_entries;
use super::taint::{Effect, Taint};
use super::warm_pool::{WarmPool, WarmPoolConfig};

/// Kept in private state, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub min_size: u32,
    pub max_size: u32,
    pub labels: BTreeMap<String, String>,
    pub taints: BTreeSet<Taint>,
    pub update: UpdatePolicy,
    /// `None` while repair is off.
    pub repair: Option<Repair>,
    pub warm_pool: Option<WarmPool>,
}

impl Settings {
    /// For each setting that the plan did not change, takes its value from `now`, so that an apply does not undo what
    /// somebody has changed since the plan.
    pub fn keep_unplanned_drift(&mut self, at_plan: &Settings, now: &Settings) {
        fn keep<T: Clone + PartialEq>(wanted: &mut T, at_plan: &T, now: &T) {
            if wanted == at_plan {
                *wanted = now.clone();
            }
        }
        let Settings { min_size, max_size, labels, taints, update, repair, warm_pool } = self;
        let bounds = (*min_size, *max_size);
        keep(min_size, &at_plan.min_size, &now.min_size);
        keep(max_size, &at_plan.max_size, &now.max_size);
        // One planned bound and one drifted bound may cross. The planned ones then win.
        if min_size > max_size {
            (*min_size, *max_size) = bounds;
        }
        keep_unplanned_entries(labels, &at_plan.labels, &now.labels);
        keep(taints, &at_plan.taints, &now.taints);
        keep(update, &at_plan.update, &now.update);
        keep(repair, &at_plan.repair, &now.repair);
        keep(warm_pool, &at_plan.warm_pool, &now.warm_pool);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Limit {
    Nodes(u32),
    Percent(u32),
}

impl Limit {
    pub fn from_either(nodes: Option<u32>, percent: Option<u32>) -> Option<Limit> {
        nodes.map(Limit::Nodes).or(percent.map(Limit::Percent))
    }

    pub fn nodes(self) -> Option<u32> {
        if let Limit::Nodes(nodes) = self { Some(nodes) } else { None }
    }

    pub fn percent(self) -> Option<u32> {
        if let Limit::Percent(percent) = self { Some(percent) } else { None }
    }

    /// How many nodes that is in a group of `size`: at least one.
    pub fn of(self, size: u32) -> u32 {
        match self {
            Limit::Nodes(nodes) => nodes.max(1),
            Limit::Percent(percent) => (size.saturating_mul(percent) / 100).clamp(1, 100),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UpdatePolicy {
    pub max_unavailable: Limit,
    pub strategy: String,
}

/// EKS's own defaults.
impl Default for UpdatePolicy {
    fn default() -> Self {
        UpdatePolicy { max_unavailable: Limit::Nodes(1), strategy: "DEFAULT".into() }
    }
}

impl UpdatePolicy {
    pub fn or_default(max_unavailable: Option<Limit>, strategy: Option<&str>) -> Self {
        let default = UpdatePolicy::default();
        UpdatePolicy {
            max_unavailable: max_unavailable.unwrap_or(default.max_unavailable),
            strategy: strategy.map_or(default.strategy, str::to_owned),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Repair {
    pub max_parallel: Option<Limit>,
    pub max_unhealthy: Option<Limit>,
    pub overrides: BTreeSet<RepairOverride>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RepairOverride {
    pub condition: String,
    pub reason: String,
    pub wait_minutes: u32,
    pub action: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SettingsConfig {
    pub min_size: NumberField,
    pub max_size: NumberField,
    pub labels: Entries,
    pub taints: Field<Vec<TaintConfig>>,
    pub max_unavailable: LimitConfig,
    pub update_strategy: TextField,
    pub repair: Field<Option<RepairConfig>>,
    pub warm_pool: Field<Option<WarmPoolConfig>>,
}

/// As written, valid or not.
#[derive(Clone, Debug, PartialEq)]
pub struct TaintConfig {
    pub key: Field<String>,
    pub value: Field<String>,
    pub effect: Field<String>,
}

/// EKS takes one of the two.
#[derive(Clone, Debug, PartialEq)]
pub struct LimitConfig {
    pub nodes: NumberField,
    pub percent: NumberField,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RepairConfig {
    pub enabled: Field<bool>,
    pub max_parallel: LimitConfig,
    pub max_unhealthy: LimitConfig,
    pub overrides: Field<Vec<RepairOverrideConfig>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RepairOverrideConfig {
    pub condition: TextField,
    pub reason: TextField,
    pub wait_minutes: NumberField,
    pub action: TextField,
}

impl LimitConfig {
    pub fn limit(&self) -> Known<Option<Limit>> {
        Ok(Limit::from_either(self.nodes.count()?, self.percent.count()?))
    }
}

impl SettingsConfig {
    /// In the order written. If one effect is misspelt, the whole list cannot be told.
    pub fn taints(&self) -> Known<Vec<Taint>> {
        let parse = |taint: &TaintConfig| {
            Ok(Taint {
                key: taint.key.get()?.clone(),
                value: taint.value.get()?.clone(),
                effect: Effect::parse(taint.effect.get()?).ok_or(CannotTell::Opaque)?,
            })
        };
        self.taints.get()?.iter().map(parse).collect()
    }

    pub fn update_policy(&self) -> Known<UpdatePolicy> {
        Ok(UpdatePolicy::or_default(self.max_unavailable.limit()?, self.update_strategy.text()?))
    }

    pub fn repair(&self) -> Known<Option<Repair>> {
        let Some(repair) = self.repair.get()? else { return Ok(None) };
        if !repair.enabled.value? {
            return Ok(None);
        }
        let to_override = |rule: &RepairOverrideConfig| {
            Ok(RepairOverride {
                condition: rule.condition.get()?.clone().unwrap_or_default(),
                reason: rule.reason.get()?.clone().unwrap_or_default(),
                wait_minutes: rule.wait_minutes.count()?.unwrap_or(0),
                action: rule.action.get()?.clone().unwrap_or_default(),
            })
        };
        Ok(Some(Repair {
            max_parallel: repair.max_parallel.limit()?,
            max_unhealthy: repair.max_unhealthy.limit()?,
            overrides: repair.overrides.get()?.iter().map(to_override).collect::<Known<_>>()?,
        }))
    }

    pub fn resolve(&self, resolver: &mut Resolver, live: &Settings) -> Settings {
        use Impact::{EndsPods, InPlace};
        let SettingsConfig {
            min_size,
            max_size,
            labels,
            taints,
            max_unavailable,
            update_strategy: _,
            repair,
            warm_pool,
        } = self;
        // Without a block, a pool that somebody else has made is left alone.
        let pool = warm_pool.get().and_then(|it| it.as_ref().map_or(Ok(live.warm_pool.clone()), WarmPoolConfig::pool));
        let taint_set = self.taints().map(BTreeSet::from_iter);
        Settings {
            min_size: resolver.count(min_size, InPlace, Some(live.min_size)).unwrap_or(0),
            max_size: resolver.count(max_size, EndsPods, Some(live.max_size)).unwrap_or(0),
            labels: resolver.known(labels.all(), &labels.origin, InPlace, || live.labels.clone()),
            taints: resolver.known(taint_set, &taints.origin, EndsPods, || live.taints.clone()),
            update: resolver
                .known(self.update_policy(), &max_unavailable.nodes.origin, InPlace, || live.update.clone()),
            repair: resolver.known(self.repair(), &repair.origin, InPlace, || live.repair.clone()),
            warm_pool: resolver.known(pool, &warm_pool.origin, InPlace, || live.warm_pool.clone()),
        }
    }
}
