//! What Cluster Autoscaler needs to know about a group.

use super::allocatable::ephemeral_storage_gib;
use super::group::Group;
use super::half::{CAPACITY_TYPE_LABEL, Half};
use super::instance::{Accelerator, InstanceType};
use super::known::{CannotTell, Known};
use super::settings::Settings;
use super::shape::{NodeShape, PodLimitSource};
use super::tags::Tags;

const TEMPLATE_PREFIX: &str = "k8s.io/cluster-autoscaler/node-template/";
/// An Auto Scaling group holds 50 tags, and EKS sets five.
pub const ROOM_FOR_TAGS: usize = 45;

/// One tag of the autoscaler's model of a node.
struct NodeTag {
    key: &'static str,
    /// Whether the autoscaler needs it to choose an empty group for some pods. The other tags only make its model more
    /// exact, and are left out when there is no room.
    is_needed: bool,
    value: fn(&NodeShape) -> Known<Option<String>>,
}

const NODE_TAGS: [NodeTag; 9] = [
    NodeTag {
        key: "resources/ephemeral-storage",
        is_needed: true,
        value: |shape| Ok(Some(format!("{}Gi", ephemeral_storage_gib(shape.disk_gib?)))),
    },
    NodeTag {
        key: "label/kubernetes.io/os",
        is_needed: true,
        value: |shape| Ok(shape.ami_type?.is_windows().then(|| "windows".to_owned())),
    },
    NodeTag {
        key: "label/node.kubernetes.io/windows-build",
        is_needed: true,
        value: |shape| Ok(shape.ami_type?.windows_build().map(str::to_owned)),
    },
    NodeTag {
        key: "resources/vpc.amazonaws.com/PrivateIPv4Address",
        is_needed: true,
        value: |shape| {
            let addresses = || shape.pod_limit().map(|addresses| addresses.to_string());
            shape.ami_type?.is_windows().then(addresses).transpose()
        },
    },
    NodeTag { key: "resources/aws.amazon.com/neuron", is_needed: true, value: |shape| neurons(shape, |it| it.gpus) },
    NodeTag {
        key: "resources/aws.amazon.com/neuroncore",
        is_needed: true,
        value: |shape| neurons(shape, |it| it.neuron_cores),
    },
    NodeTag {
        key: "resources/cpu",
        is_needed: false,
        value: |shape| Ok(Some(format!("{}m", shape.allocatable()?.cpu_millicores))),
    },
    NodeTag {
        key: "resources/memory",
        is_needed: false,
        value: |shape| Ok(Some(format!("{}Mi", shape.allocatable()?.memory_mib))),
    },
    NodeTag {
        key: "resources/pods",
        is_needed: false,
        value: |shape| match shape.pod_limit_source()? {
            PodLimitSource::Template => Ok(None),
            PodLimitSource::Argument | PodLimitSource::Eks => Ok(Some(shape.pod_limit()?.to_string())),
        },
    },
];

fn neurons(shape: &NodeShape, count: fn(&InstanceType) -> u32) -> Known<Option<String>> {
    let count = if shape.devices(Accelerator::Neuron)? > 0 { shape.hardware.least(count)? } else { 0 };
    Ok((count > 0).then(|| count.to_string()))
}

/// The tags that a group's Auto Scaling group should carry.
#[derive(Debug)]
pub struct WantedTags {
    pub tags: Tags,
    /// The keys whose values cannot be told yet. Their live values are left as they are.
    pub undecided: Vec<String>,
}

/// The user's tags, and the model of a node that lets the autoscaler scale the group up from zero.
pub fn scaling_group_tags(cluster: &str, settings: &Settings, shape: &NodeShape, tags: &Tags) -> WantedTags {
    let mut wanted = WantedTags { tags: tags_of_settings(cluster, shape.half, settings, tags), undecided: Vec::new() };
    for tag in NODE_TAGS {
        let key = format!("{TEMPLATE_PREFIX}{}", tag.key);
        match (tag.value)(shape) {
            _ if wanted.tags.contains_key(&key) => {}
            Ok(Some(value)) if tag.is_needed || wanted.tags.len() < ROOM_FOR_TAGS => _ = wanted.tags.insert(key, value),
            Ok(_) | Err(CannotTell::Opaque) => {}
            Err(_) => wanted.undecided.push(key),
        }
    }
    wanted
}

/// The tags without which the autoscaler may never choose a group that is empty.
pub fn tags_needed_at_zero(settings: &Settings, shape: &NodeShape) -> Tags {
    let mut needed = tags_of_settings("", shape.half, settings, &Tags::new());
    let value = |tag: &NodeTag| Some((format!("{TEMPLATE_PREFIX}{}", tag.key), (tag.value)(shape).ok()??));
    needed.extend(NODE_TAGS.iter().filter(|tag| tag.is_needed).filter_map(value));
    needed
}

/// The keys that the provider may have written for a group as it is now.
pub fn keys_kept_for(group: &Group, half: Half, tags: &Tags) -> Vec<String> {
    let of_nodes = NODE_TAGS.iter().map(|tag| format!("{TEMPLATE_PREFIX}{}", tag.key));
    tags_of_settings(group.cluster(), half, &group.settings, tags).into_keys().chain(of_nodes).collect()
}

/// A tag for each label and taint, and the user's own tags, which win over those.
fn tags_of_settings(cluster: &str, half: Half, settings: &Settings, tags: &Tags) -> Tags {
    let mut wanted = Tags::new();
    let labels = settings.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    for (key, value) in labels.chain([(CAPACITY_TYPE_LABEL, half.capacity_type())]) {
        wanted.insert(format!("{TEMPLATE_PREFIX}label/{key}"), value.to_owned());
    }
    // A key has one tag. Taints sort by effect, so the harshest is the one that stays.
    for taint in &settings.taints {
        wanted.insert(
            format!("{TEMPLATE_PREFIX}taint/{}", taint.key),
            format!("{}:{}", taint.value, taint.effect.kubernetes()),
        );
    }
    wanted.extend(tags.clone().into_iter().filter(|(key, _)| !is_set_by_eks(cluster, key)));
    wanted
}

/// Whether a tag of the Auto Scaling group belongs on its instances too.
pub fn reaches_instances(key: &str) -> bool {
    !key.starts_with(TEMPLATE_PREFIX)
}

/// Whether EKS puts this tag on the Auto Scaling group itself. We never write such a tag, because we would later remove
/// it as our own, and the autoscaler finds the group by it.
pub fn is_set_by_eks(cluster: &str, key: &str) -> bool {
    key.starts_with("eks:")
        || key.strip_prefix("kubernetes.io/cluster/") == Some(cluster)
        || key.strip_prefix("k8s.io/cluster-autoscaler/").is_some_and(|rest| rest == "enabled" || rest == cluster)
}
