//! The read-only attributes of a half.

use tf_provider::schema::AttributeType;

use crate::domain::group::Group;
use crate::domain::settings::{Limit, Repair};
use crate::domain::shape::NodeShape;
use crate::domain::tags::IgnoredTags;
use crate::domain::taint::Toleration;
use crate::provider::schema::{Number, Str, list, map, object};
use crate::provider::value::{
    Numeric, Text, TextList, TextMap, Value, ValueExt, count, or_unknown, text, text_list, text_map,
};

/// The status of a half that has no group.
const MISSING: &str = "MISSING";

/// Adds the functions that treat every attribute alike.
macro_rules! computed_block {
    ($($field:ident: $type:ty = $kind:ident($($detail:expr),*),)*) => {
        terraform_block! {
            pub struct Computed {
                $($field: $type = $kind($($detail),*),)*
            }
        }

        impl Computed {
            /// Fills in what a plan left unknown. The CLI holds us to the rest, and the next refresh corrects it.
            pub fn completed_by(self, actual: Computed) -> Computed {
                Computed { $($field: self.$field.unless_unknown(actual.$field),)* }
            }

            /// What holds whichever of the two comes true.
            pub fn common_with(self, other: Computed) -> Computed {
                Computed { $($field: if self.$field == other.$field { other.$field } else { Value::Unknown },)* }
            }
        }
    };
}

computed_block! {
    node_group_name: Text = computed(Str, "The real name, which a swap changes."),
    arn: Text = computed(Str, "The group's ARN."),
    status: Text = computed(Str, "EKS's status, or `MISSING` when the group is gone."),
    autoscaling_group_name: Text = computed(Str, "The Auto Scaling group behind it."),
    autoscaling_group_tags: TextMap =
        computed(map(Str), "The tags that the provider keeps on that Auto Scaling group."),
    tags_all: TextMap = computed(map(Str), "The group's tags, with `default_tags` and without the ownership tags."),
    node_selector: TextMap =
        computed(map(Str), "For a pod spec: the labels paired with the half's taints, else EKS's capacity type label."),
    tolerations: Value<Vec<Toleration>> =
        computed(list(toleration()), "For a pod spec: one for each taint, in Kubernetes spelling."),
    effective_node_role_arn: Text = computed(Str, "The role in force."),
    effective_subnet_ids: TextList = computed(list(Str), "The subnets in force."),
    effective_instance_types: TextList = computed(list(Str), "The types in force."),
    effective_disk_size: Numeric = computed(Number, "The disk size in force, or null under a launch template."),
    effective_ami_type: Text = computed(Str, "The AMI type in force."),
    effective_version: Text = computed(Str, "The Kubernetes minor in force."),
    effective_release_version: Text = computed(Str, "The release in force, or the id of a custom image."),
    effective_launch_template_id: Text = computed(Str, "The launch template in force."),
    effective_launch_template_version: Text = computed(Str, "The number of its version."),
    effective_min_size: Numeric = computed(Number, "The lower bound in force."),
    effective_max_size: Numeric = computed(Number, "The upper bound in force."),
    effective_labels: TextMap = computed(map(Str), "The labels in force."),
    effective_taints: TextList = computed(list(Str), "The taints in force, as `key=value:Effect`."),
    effective_max_unavailable: Numeric = computed(Number, "The limit in force, if it is a count."),
    effective_max_unavailable_percentage: Numeric = computed(Number, "The limit in force, if it is a share."),
    effective_update_strategy: Text = computed(Str, "The strategy in force."),
    effective_node_repair: Text = computed(Str, "`off`, or `on` with the limits in force."),
}

fn toleration() -> AttributeType {
    object([("key", Str), ("operator", Str), ("value", Str), ("effect", Str)])
}

impl Computed {
    pub fn of(group: Option<&Group>, ignored: &IgnoredTags) -> Computed {
        let Some(group) = group else { return Computed { status: text(MISSING), ..Computed::default() } };
        let Group { launch, settings, scaling_group, .. } = group;
        Computed {
            node_group_name: text(&group.name),
            arn: text(&group.arn),
            status: text(group.status.name()),
            autoscaling_group_name: scaling_group.as_ref().map(|scaling| scaling.name.clone()).into(),
            autoscaling_group_tags: text_map(scaling_group.iter().flat_map(|scaling| &scaling.tags)),
            tags_all: text_map(ignored.managed(&group.tags)),
            node_selector: Value::Null,
            tolerations: Value::Null,
            effective_node_role_arn: text(&launch.role),
            effective_subnet_ids: text_list(&launch.subnets),
            effective_instance_types: text_list(&launch.instance_types),
            effective_disk_size: count(launch.disk_gib),
            effective_ami_type: launch.ami_type.clone().into(),
            effective_version: launch.version.clone().into(),
            effective_release_version: launch.release.clone().into(),
            effective_launch_template_id: launch.template.as_ref().map(|template| template.id.clone()).into(),
            effective_launch_template_version: launch.template.as_ref().map(|template| template.number.clone()).into(),
            effective_min_size: count(settings.min_size),
            effective_max_size: count(settings.max_size),
            effective_labels: text_map(&settings.labels),
            effective_taints: text_list(&settings.taints),
            effective_max_unavailable: count(settings.update.max_unavailable.nodes()),
            effective_max_unavailable_percentage: count(settings.update.max_unavailable.percent()),
            effective_update_strategy: text(&settings.update.strategy),
            effective_node_repair: text(settings.repair.as_ref().map_or("off".to_owned(), describe_repair)),
        }
    }

    /// These follow the arguments, so that a pod spec that uses them is known at plan.
    pub fn with_scheduling(self, shape: &NodeShape) -> Computed {
        Computed {
            node_selector: or_unknown(shape.node_selector()).and_then(text_map),
            tolerations: or_unknown(shape.taints.clone()).map(|taints| taints.iter().map(Toleration::from).collect()),
            ..self
        }
    }
}

fn describe_repair(repair: &Repair) -> String {
    let limit = |limit: Limit| match limit {
        Limit::Nodes(nodes) => nodes.to_string(),
        Limit::Percent(percent) => format!("{percent}%"),
    };
    let parallel = repair.max_parallel.map(|most| format!("{} at a time", limit(most)));
    let unhealthy = repair.max_unhealthy.map(|most| format!("up to {} unhealthy", limit(most)));
    let overrides = repair
        .overrides
        .iter()
        .map(|rule| format!("{}/{}: {} after {} min", rule.condition, rule.reason, rule.action, rule.wait_minutes));
    ["on".to_owned()].into_iter().chain(parallel).chain(unhealthy).chain(overrides).collect::<Vec<_>>().join("; ")
}
