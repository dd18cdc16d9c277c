//! The configuration of Cluster Autoscaler's priority expander, whose patterns match names of Auto Scaling groups.

use std::collections::BTreeMap;
use std::fmt;

use super::half::{Half, Halves};
use super::ownership::GroupName;

const UUID: &str = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
const LEVELS: Halves<u32> = Halves { spot: 30, on_demand: 20 };
/// It ranks with On-Demand. Any lower, it would put On-Demand above groups that may be Spot.
const ALL_OTHERS: &str = ".*";

#[derive(Default)]
pub struct Priorities(Halves<Vec<String>>);

impl Priorities {
    /// `scaling_groups` gives the names that are in use, for imported groups that do not follow our scheme.
    pub fn of_pair(pair: &str, halves: &[Half], scaling_groups: &Halves<Option<&str>>) -> Priorities {
        let mut priorities = Priorities::default();
        halves.iter().for_each(|half| priorities.add_half(pair, *half, scaling_groups[*half]));
        priorities
    }

    /// It covers the half's later groups too.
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

    /// Takes in what another of these has written. `None` if it is something else.
    pub fn merge(&mut self, yaml: &str) -> Option<()> {
        let mut levels: BTreeMap<u32, Vec<String>> = serde_saphyr::from_str(yaml).ok()?;
        for half in Half::BOTH {
            let patterns = levels.remove(&LEVELS[half]).into_iter().flatten();
            patterns.filter(|pattern| pattern != ALL_OTHERS).for_each(|pattern| self.add(half, pattern));
        }
        Some(())
    }

    fn add_exactly(&mut self, half: Half, name: Option<&str>) {
        name.into_iter().for_each(|name| self.add(half, format!("^{}$", literal(name))));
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

/// Of `eks-GROUP-UUID`.
fn group_in(scaling_group: &str) -> Option<&str> {
    scaling_group.strip_prefix("eks-").and_then(|rest| rest.get(..rest.len().checked_sub(37)?))
}

fn literal(text: &str) -> String {
    regex_lite::escape(text).replace("\\-", "-")
}
