//! The configuration of Cluster Autoscaler's priority expander, whose patterns match names of Auto Scaling groups.

use std::collections::BTreeMap;
use std::fmt;

use super::half::{Half, Halves};
use super::ownership::GroupName;

const UUID: &str = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
const LEVELS: Halves<u32> = Halves { spot: 30, on_demand: 20 };
/// Matches the cluster's other groups. They rank with On-Demand and not below it, since some of them may be Spot.
const ALL_OTHERS: &str = ".*";

#[derive(Default)]
pub struct Priorities(Halves<Vec<String>>);

impl Priorities {
    /// `scaling_groups` gives the names that are in use, for imported groups that do not follow our scheme.
    pub fn of_pair(pair: &str, halves: &[Half], scaling_groups: &Halves<Option<&str>>) -> Priorities {
        let mut priorities = Priorities::default();
        for &half in halves {
            priorities.add_half(pair, half, scaling_groups[half]);
        }
        priorities
    }

    /// Adds a pattern that also matches the half's future groups, so that a swap does not change it.
    pub fn add_half(&mut self, pair: &str, half: Half, scaling_group: Option<&str>) {
        self.add(half, format!("^eks-{}-{half}-[0-9]+-{UUID}$", literal(pair)));
        let follows_scheme = |name: &str| {
            group_in(name).and_then(GroupName::parse).is_some_and(|group| group.pair == pair && group.half == half)
        };
        self.add_exactly(half, scaling_group.filter(|name| !follows_scheme(name)));
    }

    pub fn add_group(&mut self, group: &str, half: Half, scaling_group: Option<&str>) {
        self.add(half, format!("^eks-{}-{UUID}$", literal(group)));
        self.add_exactly(half, scaling_group.filter(|name| group_in(name) != Some(group)));
    }

    /// Adds the patterns from the YAML that another `Priorities` printed. `None` if it does not parse.
    pub fn merge(&mut self, yaml: &str) -> Option<()> {
        let mut levels: BTreeMap<u32, Vec<String>> = serde_saphyr::from_str(yaml).ok()?;
        for half in Half::BOTH {
            let patterns = levels.remove(&LEVELS[half]).into_iter().flatten();
            patterns.filter(|pattern| pattern != ALL_OTHERS).for_each(|pattern| self.add(half, pattern));
        }
        Some(())
    }

    fn add_exactly(&mut self, half: Half, name: Option<&str>) {
        if let Some(name) = name {
            self.add(half, format!("^{}$", literal(name)));
        }
    }

    fn add(&mut self, half: Half, pattern: String) {
        if !self.0[half].contains(&pattern) {
            self.0[half].push(pattern);
        }
    }
}

impl fmt::Display for Priorities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for half in Half::SPOT_FIRST.into_iter().filter(|half| *half == Half::OnDemand || !self.0[*half].is_empty()) {
            writeln!(f, "{}:", LEVELS[half])?;
            for pattern in self.0[half].iter().map(String::as_str).chain((half == Half::OnDemand).then_some(ALL_OTHERS))
            {
                // A JSON string is a YAML string, whatever it holds.
                writeln!(f, "  - {}", serde_json::Value::from(pattern))?;
            }
        }
        Ok(())
    }
}

/// The node group's name within `eks-GROUP-UUID`, which is how EKS names an Auto Scaling group.
fn group_in(scaling_group: &str) -> Option<&str> {
    scaling_group.strip_prefix("eks-").and_then(|rest| rest.get(..rest.len().checked_sub(37)?))
}

fn literal(text: &str) -> String {
    regex_lite::escape(text).replace("\\-", "-")
}
