//! The `node` block: what the provider puts in a launch template of its own.

use std::collections::BTreeSet;
use std::fmt;

use super::field::{Field, NumberField, Origin, TextField};
use super::known::Known;
use super::text::join;

pub const DEFAULT_DISK_TYPE: &str = "gp3";
/// Keeps pods that are not on the host's network from the node's role.
pub const DEFAULT_HOP_LIMIT: u32 = 1;

/// A script or settings, which may hold secrets. It does not print.
#[derive(Clone, PartialEq)]
pub struct PrivateText(String);

impl PrivateText {
    /// The same text whichever editor saved it. `None` if it is blank.
    pub fn new(saved: &str) -> Option<PrivateText> {
        let text = saved.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        (!text.trim().is_empty()).then_some(PrivateText(text))
    }

    /// Text that we have written ourselves. `None` if it is empty.
    pub fn exactly(text: String) -> Option<PrivateText> {
        (!text.is_empty()).then_some(PrivateText(text))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for PrivateText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

/// As written, with the half's arguments over the pair's.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeConfig {
    pub disk_type: TextField,
    pub disk_iops: NumberField,
    pub disk_throughput: NumberField,
    pub disk_kms_key: TextField,
    pub security_groups: Field<BTreeSet<String>>,
    pub hop_limit: NumberField,
    pub setup_script: Field<Option<PrivateText>>,
    pub settings: Field<Option<PrivateText>>,
    pub image: TextField,
    pub key_name: TextField,
    pub detailed_monitoring: Field<bool>,
    pub cpu_credits: TextField,
    pub placement_group: TextField,
    pub capacity_reservation: TextField,
}

impl NodeConfig {
    /// Each argument with its value as text, or `None` where it has its default. Equal values make equal nodes.
    pub fn values(&self) -> [(&Origin, Known<Option<String>>); 14] {
        type Entry<'a> = (&'a Origin, Known<Option<String>>);
        fn entry<T>(field: &Field<T>, show: impl Fn(&T) -> Option<String>) -> Entry<'_> {
            (&field.origin, field.get().map(show))
        }
        fn number(field: &NumberField, default: Option<u32>) -> Entry<'_> {
            (&field.origin, field.count().map(|count| count.filter(|_| count != default).map(|it| it.to_string())))
        }
        let private = |text: &Option<PrivateText>| text.as_ref().map(|text| text.0.clone());
        let NodeConfig {
            disk_type,
            disk_iops,
            disk_throughput,
            disk_kms_key,
            security_groups,
            hop_limit,
            setup_script,
            settings,
            image,
            key_name,
            detailed_monitoring,
            cpu_credits,
            placement_group,
            capacity_reservation,
        } = self;
        [
            entry(disk_type, |kind| kind.clone().filter(|kind| kind != DEFAULT_DISK_TYPE)),
            number(disk_iops, None),
            number(disk_throughput, None),
            entry(disk_kms_key, Clone::clone),
            entry(security_groups, |ids| (!ids.is_empty()).then(|| join(ids))),
            number(hop_limit, Some(DEFAULT_HOP_LIMIT)),
            entry(setup_script, private),
            entry(settings, private),
            entry(image, Clone::clone),
            entry(key_name, Clone::clone),
            entry(detailed_monitoring, |is_on| is_on.then(|| "true".to_owned())),
            entry(cpu_credits, Clone::clone),
            entry(placement_group, Clone::clone),
            entry(capacity_reservation, Clone::clone),
        ]
    }

    /// Whether its settings name a pod limit.
    pub fn sets_max_pods(&self) -> Known<bool> {
        Ok(self.settings.get()?.as_ref().is_some_and(|text| names_pod_limit(&text.0)))
    }
}

/// Whether the text mentions a pod limit. It is only searched, since a script cannot be parsed for one.
pub fn names_pod_limit(user_data: &str) -> bool {
    ["maxPods", "max-pods"].iter().any(|setting| user_data.contains(setting))
}
