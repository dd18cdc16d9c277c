//! What can be found about a workload, or about a group's room for them.
//!
//! An error means that the workload cannot run, or cannot be drained.

use crate::domain::field::Origin;
use crate::domain::finding::{Finding, Fix, Level};

#[derive(Clone, Copy, Debug)]
pub struct Code {
    pub name: &'static str,
    pub level: Level,
    pub meaning: &'static str,
}

/// Declares each code as a constant, and all of them as `CODES`, the worst first.
macro_rules! codes {
    ($($constant:ident = $name:literal, $level:ident, $meaning:literal;)*) => {
        $(pub const $constant: Code = Code { name: $name, level: $crate::domain::finding::Level::$level, meaning: $meaning };)*
        pub const CODES: &[Code] = &[$($constant,)*];
    };
}

pub(crate) use codes;

codes! {
    FITS_NOWHERE = "fits_nowhere", Error, "Every group refuses it.";
    REPLICAS_DO_NOT_FIT = "replicas_do_not_fit", Error, "Its anti-affinity, spread or host port allows fewer replicas than it has.";
    BUDGET_BLOCKS_DRAIN = "budget_blocks_drain", Error, "Its budget allows no disruption, even with every pod healthy.";
    OVERLAPPING_BUDGETS = "overlapping_budgets", Error, "Two budgets select it, so the Eviction API refuses it.";
    OVER_MAX_SIZE = "over_max_size", Error, "What can run nowhere else needs more nodes than `max_size`.";
    SPREAD_MAY_BLOCK = "spread_may_block", Warning, "Its spread counts nodes that it cannot use, once their group has some.";
    NOT_DRAWN_TO_SPOT = "not_drawn_to_spot", Warning, "It tolerates Spot, and neither selects nor prefers it.";
    SELECTS_GROUP_NAME = "selects_group_name", Warning, "It selects a group by its real name, which a swap changes.";
    SOME_TYPES_ONLY = "some_types_only", Warning, "It selects only some of a group's types.";
    SPOT_SINGLE_REPLICA = "spot_single_replica", Warning, "It can land on Spot with one replica.";
    SPOT_NO_BUDGET = "spot_no_budget", Warning, "It can land on Spot, and has no disruption budget.";
    SPOT_PERSISTENT_VOLUME = "spot_persistent_volume", Warning, "It can land on Spot with a persistent volume.";
    SPOT_LONG_GRACE_PERIOD = "spot_long_grace_period", Warning, "It can land on Spot with a grace period beyond the two-minute notice.";
    NO_CONTROLLER = "no_controller", Warning, "A pod that nothing recreates. It blocks scale-down.";
    LOCAL_STORAGE = "local_storage", Warning, "It has `hostPath` or disk-backed `emptyDir` volumes without `safe-to-evict`. It blocks scale-down.";
    NOT_SAFE_TO_EVICT = "not_safe_to_evict", Warning, "It is annotated `safe-to-evict: \"false\"`. It blocks scale-down.";
    KUBE_SYSTEM_NO_BUDGET = "kube_system_no_budget", Warning, "It is in `kube-system` without a budget. It holds up scale-down.";
    DAEMONSET_SKIPS_SPOT = "daemonset_skips_spot", Warning, "A DaemonSet that only a taint keeps off Spot.";
    OVERCOMMITTED = "overcommitted", Warning, "Limits exceed what the nodes have.";
    NEAR_MAX_SIZE = "near_max_size", Warning, "`max_size` is too small once jobs, and what could use another group, are counted.";
    DAEMONSET_RUNS_NOWHERE = "daemonset_runs_nowhere", Note, "A DaemonSet that has a pod on no group.";
    NOT_MODELLED = "not_modelled", Note, "It uses something that affects placement and is not modelled.";
}

impl Code {
    pub fn finding(self, subject: &str, message: impl Into<String>, advice: impl Into<String>) -> Finding {
        Finding {
            code: self.name,
            level: self.level,
            subject: subject.to_owned(),
            origin: Origin::default(),
            place: None,
            title: self.meaning.trim_end_matches('.').replace('`', ""),
            message: message.into(),
            fix: Fix { advice: advice.into(), ..Fix::default() },
            is_provisional: false,
        }
    }
}
