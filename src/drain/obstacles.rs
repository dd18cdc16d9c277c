//! What stands in the way of evicting a pod, wherever it would go.

use super::index::{Index, Kind};
use crate::domain::finding::{Finding, Level};
use crate::workloads::live::LivePod;
use crate::workloads::{BUDGET_BLOCKS_DRAIN, Code, OVERLAPPING_BUDGETS};

const LOST_FOR_GOOD: Code = Code { name: "lost_for_good", level: Level::Error, meaning: "An eviction would end it." };
const JOB_AWAITED: Code = Code { name: "job_awaited", level: Level::Warning, meaning: "The drain waits for its end." };
pub const BUDGET_SPENT: Code = Code {
    name: "budget_spent",
    level: Level::Warning,
    meaning: "Its budget allows no disruption for now, so a drain waits.",
};

/// What evicting a pod of this kind runs into.
pub fn on_eviction<'a>(index: &Index<'a>, pod: &'a LivePod, kind: &Kind) -> Option<Finding> {
    let finding = |code: Code, message: String, advice: &str| Some(code.finding(&index.name(pod), message, advice));
    match kind {
        Kind::Expendable => None,
        Kind::Irreplaceable(why) => finding(LOST_FOR_GOOD, format!("{why}."), "Let it end, or delete it yourself."),
        Kind::Unrepeatable => finding(
            JOB_AWAITED,
            "An eviction would fail this run, so the drain waits for it to end.".into(),
            "Give a Job a podFailurePolicy that ignores DisruptionTarget, or allow for it in drain { timeout }.",
        ),
        Kind::Replica | Kind::Task => on_budgets(index, pod),
    }
}

/// What its budgets have against evicting a pod.
pub fn on_budgets<'a>(index: &Index<'a>, pod: &'a LivePod) -> Option<Finding> {
    let finding = |code: Code, message: String, advice: &str| Some(code.finding(&index.name(pod), message, advice));
    match &index.budgets(pod)[..] {
        [one, other, ..] => finding(
            OVERLAPPING_BUDGETS,
            format!("The budgets {} and {} both select it, so the Eviction API refuses it.", one.name, other.name),
            "Narrow their selectors so that one covers it.",
        ),
        [budget] if budget.allowed == 0 && budget.has_operator => finding(
            BUDGET_SPENT,
            format!("The budget {} allows no disruption, and belongs to an operator.", budget.name),
            "Many operators move such a pod themselves once its node is cordoned. The drain waits for that.",
        ),
        [budget] if budget.allowed == 0 => match budget.blocks_for_good() {
            Some(why) => finding(
                BUDGET_BLOCKS_DRAIN,
                format!("The budget {} allows no disruption ({why}).", budget.name),
                "Let the budget spare one pod, or add a replica.",
            ),
            None => finding(
                BUDGET_SPENT,
                format!("The budget {} needs {} healthy and has {}.", budget.name, budget.needed, budget.healthy),
                "The drain waits for that to change, so mend the pods that are not Ready.",
            ),
        },
        _ => None,
    }
}
