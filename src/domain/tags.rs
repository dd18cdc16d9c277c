//! Tags: which are ours to manage, which EKS refuses, and the difference between two sets.

use std::collections::BTreeMap;

use super::ownership;
use super::text::quote;

pub type Tags = BTreeMap<String, String>;

/// The provider's `ignore_tags`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IgnoredTags {
    pub keys: Vec<String>,
    pub key_prefixes: Vec<String>,
}

impl IgnoredTags {
    pub fn covers(&self, key: &str) -> bool {
        self.keys.iter().any(|ignored| ignored == key) || self.key_prefixes.iter().any(|prefix| key.starts_with(prefix))
    }

    /// The tags that the configuration answers for: not AWS's, not our bookkeeping, and not ignored.
    pub fn managed(&self, tags: &Tags) -> Tags {
        unreserved(tags, |key| !self.covers(key))
    }

    /// The tags that are left to other people.
    pub fn foreign(&self, tags: &Tags) -> Tags {
        unreserved(tags, |key| self.covers(key))
    }
}

fn unreserved(tags: &Tags, keep: impl Fn(&str) -> bool) -> Tags {
    tags.iter()
        .filter(|(key, _)| !is_reserved(key) && keep(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// Why EKS or the provider refuses a tag, and what to do.
pub fn problem(key: &str, value: &str) -> Option<String> {
    let problem = if is_reserved(key) {
        "starts with a reserved prefix: \"aws:\" is AWS's and \"eksspot:\" is the provider's. Choose another key"
    } else if !(1..=128).contains(&key.chars().count()) {
        "is refused by EKS, which takes keys of 1 to 128 characters. Choose another key"
    } else if value.chars().count() > 256 {
        "has a value of over 256 characters, which EKS refuses. Shorten it"
    } else {
        return None;
    };
    Some(format!("The tag {} {problem}.", quote(key)))
}

fn is_reserved(key: &str) -> bool {
    key.starts_with(ownership::TAG_PREFIX) || key.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("aws:"))
}

/// The difference between two maps of tags or labels.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Delta {
    pub set: Tags,
    pub remove: Vec<String>,
}

impl Delta {
    pub fn between(current: &Tags, wanted: &Tags) -> Delta {
        let changed = wanted.iter().filter(|(key, value)| current.get(*key) != Some(value));
        Delta {
            set: changed.map(|(key, value)| (key.clone(), value.clone())).collect(),
            remove: current.keys().filter(|key| !wanted.contains_key(*key)).cloned().collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.remove.is_empty()
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.set.keys().chain(&self.remove)
    }

    pub fn apply_to(&self, tags: &mut Tags) {
        tags.retain(|key, _| !self.remove.contains(key));
        tags.extend(self.set.clone());
    }
}

/// Copies into `wanted` what somebody has changed since the plan, for each key that the plan itself did not change.
pub fn keep_unplanned_entries(wanted: &mut Tags, at_plan: &Tags, now: &Tags) {
    let mut drift = Delta::between(at_plan, now);
    drift.set.retain(|key, _| wanted.get(key) == at_plan.get(key));
    drift.remove.retain(|key| wanted.get(key) == at_plan.get(key));
    drift.apply_to(wanted);
}
