//! Whether a group's own launch template still fits `node {}`, and what to put in a new one.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::spec::GroupSpec;
use crate::domain::ami::{AmiType, Family};
use crate::domain::autoscaler::{is_set_by_eks, reaches_instances};
use crate::domain::facts::Cluster;
use crate::domain::field::Origin;
use crate::domain::group::Group;
use crate::domain::half::{CAPACITY_TYPE_LABEL, NODE_GROUP_LABEL};
use crate::domain::known::Known;
use crate::domain::node::{DEFAULT_DISK_TYPE, DEFAULT_HOP_LIMIT, NodeConfig, PrivateText};
use crate::domain::own_template::{ONLY_VERSION, OwnName, TemplateRequest, Volume, owner_digest};
use crate::domain::ownership::{CLUSTER_TAG, OWNER_TAG, PAIR_TAG};
use crate::domain::settings::Settings;
use crate::domain::taint::Taint;
use crate::domain::text::digest;
use crate::domain::user_data::{Bootstrap, UserData};

const IMAGE_LABEL: &str = "eks.amazonaws.com/nodegroup-image";

/// The arguments for which `group`'s template does not fit. Empty while that cannot be told.
pub(super) fn node_causes<'a>(group: &Group, spec: &'a GroupSpec) -> Vec<&'a Origin> {
    let written = &spec.config.launch;
    let Some(node) = written.node.given() else { return Vec::new() };
    let Some(name) = group.launch.own_template() else { return vec![&written.node.origin] };
    let mut causes = Vec::new();
    match contents_digest(spec, node, Some(group)) {
        Ok(wanted) if wanted != name.contents => {
            causes.extend(&spec.template_edits);
            causes.extend(causes.is_empty().then_some(&written.node.origin));
        }
        Ok(_) => {}
        // Whatever the unknown values turn out to be, these have changed.
        Err(_) => causes.extend(&spec.template_edits),
    }
    let is_on_other_version = group.launch.template.as_ref().is_some_and(|it| it.number != ONLY_VERSION);
    causes.extend((is_on_other_version && causes.is_empty()).then_some(&written.node.origin));
    // A custom image registers with the labels and taints in its template. Drift alone is put right, or ignored, in
    // place.
    if written.has_own_image() == Ok(true) && registration_digest(&spec.settings) != name.registration {
        let live = &group.settings;
        let settings = &spec.config.settings;
        let is_retainted = live.taints.iter().filter(|it| **it != Taint::retiring()).ne(&spec.settings.taints);
        causes.extend((live.labels != spec.settings.labels).then_some(&settings.labels.origin));
        causes.extend(is_retainted.then_some(&settings.taints.origin));
    }
    causes
}

/// A digest of the arguments that go into the template. A group whose template's name holds another is swapped, so a
/// change to what is hashed here swaps every user's groups. The user data itself is left out for that reason: a later
/// release of the provider may write it differently.
fn contents_digest(spec: &GroupSpec, node: &NodeConfig, live: Option<&Group>) -> Known<String> {
    let mut values: BTreeMap<&str, String> = BTreeMap::new();
    for (origin, value) in node.values() {
        values.extend(value?.map(|value| (origin.name(), value)));
    }
    let shape = spec.shape(live);
    let ami_type = shape.ami_type.ok().or(live.and_then(|live| live.launch.ami()));
    let is_custom = node.image.given().is_some();
    let default_gib = ami_type.filter(|_| !is_custom).map(AmiType::default_disk_gib);
    let disk_gib = spec.config.launch.disk_gib.count()?.filter(|gib| Some(*gib) != default_gib);
    values.extend(disk_gib.map(|gib| ("disk_size", gib.to_string())));
    // EKS starts the kubelet of its own Windows images itself, so `max_pods` is not in their templates.
    if is_custom || !ami_type.is_some_and(|it| it.is_windows()) {
        values.extend(spec.config.max_pods.count()?.map(|limit| ("max_pods", limit.to_string())));
    }
    if is_custom {
        let family = spec.config.launch.ami_type.text()?.and_then(|written| AmiType(written).family());
        values.extend(family.filter(|it| *it != Family::Al2023).map(|family| ("family", format!("{family:?}"))));
    }
    Ok(digest(&json!(values).to_string(), 16))
}

/// A digest of the labels and taints, which a custom image's user data holds.
fn registration_digest(settings: &Settings) -> String {
    digest(&json!([settings.labels, Vec::from_iter(settings.taints.iter().map(Taint::to_string))]).to_string(), 8)
}

/// What a template takes from outside its half's arguments.
pub struct TemplateInputs<'a> {
    pub group: &'a str,
    pub predecessor: Option<&'a Group>,
    pub owner: &'a str,
    pub cluster: &'a Cluster,
    /// The device that a custom image boots from.
    pub root_device: Option<&'a str>,
}

/// The template to make for a new group. The error is a message for the user.
pub fn template_request(
    spec: &GroupSpec,
    node: &NodeConfig,
    inputs: &TemplateInputs,
) -> Result<TemplateRequest, String> {
    let TemplateInputs { group, predecessor, owner, cluster, root_device } = *inputs;
    let live_ami_type = || predecessor.and_then(|old| old.launch.ami());
    let ami_type = spec.shape(predecessor).ami_type.ok().or_else(live_ami_type);
    let (ami_type, family) = ami_type
        .and_then(|ami_type| Some((ami_type, ami_type.family()?)))
        .ok_or("The AMI family, which decides the user data's format, cannot be told. Set ami_type.")?;
    let contents = contents_digest(spec, node, predecessor).map_err(|_| "A value of the node block is not valid.")?;
    let user_data = UserData {
        family,
        script: node.setup_script.given(),
        settings: node.settings.given(),
        max_pods: spec.config.max_pods.count().unwrap_or_default(),
        bootstrap: node.image.given().map(|image| bootstrap(spec, image, inputs)).transpose()?,
    };
    let mut launch_tags = spec.managed_tags();
    launch_tags.retain(|key, _| reaches_instances(key) && !is_set_by_eks(&cluster.name, key));
    let ours = [(CLUSTER_TAG, cluster.name.as_str()), (PAIR_TAG, &spec.pair_name), (OWNER_TAG, owner)];
    let name = OwnName {
        group,
        owner: &owner_digest(owner),
        contents: &contents,
        registration: &registration_digest(&spec.settings),
    }
    .to_string();
    let added_groups: BTreeSet<String> = node.security_groups.value.clone().unwrap_or_default();
    Ok(TemplateRequest {
        name,
        tags: launch_tags.clone().into_iter().chain(ours.map(|(key, value)| (key.into(), value.into()))).collect(),
        launch_tags,
        volumes: volumes(spec, node, ami_type, root_device.unwrap_or(family.root_device())),
        // EKS leaves out the cluster's security group when a template names any, so it is added here.
        security_groups: added_groups.into_iter().chain(cluster.security_group.clone()).collect(),
        hop_limit: node.hop_limit.count().unwrap_or_default().unwrap_or(DEFAULT_HOP_LIMIT),
        user_data: PrivateText::exactly(user_data.write().map_err(|problem| format!("node.settings {problem}."))?),
        image: node.image.given().cloned(),
        key_name: node.key_name.given().cloned(),
        detailed_monitoring: node.detailed_monitoring.value == Ok(true),
        cpu_credits: node.cpu_credits.given().cloned(),
        placement_group: node.placement_group.given().cloned(),
        capacity_reservation: node.capacity_reservation.given().cloned(),
    })
}

fn volumes(spec: &GroupSpec, node: &NodeConfig, ami_type: AmiType, root_device: &str) -> Vec<Volume> {
    let for_pods = Volume {
        device: if ami_type.is_bottlerocket() { ami_type.pod_device() } else { root_device }.to_owned(),
        // A custom image's snapshot may be larger than EKS's default.
        gib: spec.launch.disk_gib.or(node.image.given().is_none().then(|| ami_type.default_disk_gib())),
        kind: node.disk_type.given().map_or(DEFAULT_DISK_TYPE, String::as_str).to_owned(),
        iops: node.disk_iops.count().unwrap_or_default(),
        throughput: node.disk_throughput.count().unwrap_or_default(),
        kms_key: node.disk_kms_key.given().cloned(),
    };
    let for_system = ami_type.is_bottlerocket().then(|| Volume {
        device: root_device.to_owned(),
        gib: None,
        kind: DEFAULT_DISK_TYPE.to_owned(),
        iops: None,
        throughput: None,
        kms_key: for_pods.kms_key.clone(),
    });
    for_system.into_iter().chain([for_pods]).collect()
}

/// What a custom image needs to join. It includes the labels and taints, because EKS adds those only some time after a
/// node joins, and pods could land before that.
fn bootstrap(spec: &GroupSpec, image: &str, inputs: &TemplateInputs) -> Result<Bootstrap, String> {
    let cluster = inputs.cluster;
    let needed = |detail: &Option<String>| {
        detail
            .clone()
            .ok_or_else(|| format!("EKS does not yet give the details that nodes need to join {}.", cluster.name))
    };
    let of_eks =
        [(NODE_GROUP_LABEL, inputs.group), (CAPACITY_TYPE_LABEL, spec.half.capacity_type()), (IMAGE_LABEL, image)];
    let mut labels = spec.settings.labels.clone();
    labels.extend(of_eks.map(|(key, value)| (key.to_owned(), value.to_owned())));
    Ok(Bootstrap {
        cluster: cluster.name.clone(),
        endpoint: needed(&cluster.endpoint)?,
        certificate_authority: needed(&cluster.certificate_authority)?,
        service_cidr: needed(&cluster.service_cidr)?,
        labels,
        taints: spec.settings.taints.iter().cloned().collect(),
    })
}
