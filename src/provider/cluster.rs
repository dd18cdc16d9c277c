//! The data source `eksspot_cluster`.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tf_provider::schema::{AttributeType, Schema};
use tf_provider::value::ValueEmpty;
use tf_provider::{AttributePath, DataSource, Diagnostics};

use super::schema::{Bool, Number, Str, block, computed, list, map, object, optional, required};
use super::session::Session;
use super::value::{Flag, Text, TextMap, known_map};
use crate::audit::{self, Answer};
use crate::engine::{Scope, survey};
use crate::plugin::Report;
use crate::report::Detail;
use crate::rules::{Levels, Policy};

pub struct Cluster(pub Arc<Session>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterState {
    cluster_name: Text,
    rules: TextMap,
    include_pods: Flag,
    include_prices: Flag,
    #[serde(flatten, skip_deserializing)]
    answer: Answer,
}

fn group() -> AttributeType {
    object([
        ("cluster_name", Str),
        ("node_group_name", Str),
        ("pair", Str),
        ("status", Str),
        ("capacity_type", Str),
        ("instance_types", list(Str)),
        ("ami_type", Str),
        ("version", Str),
        ("release_version", Str),
        ("disk_size", Number),
        ("max_pods", Number),
        ("subnet_ids", list(Str)),
        ("zones", list(Str)),
        ("labels", map(Str)),
        ("taint", list(object([("key", Str), ("value", Str), ("effect", Str)]))),
        ("scaling_config", list(object([("min_size", Number), ("max_size", Number), ("desired_size", Number)]))),
        ("autoscaling_group_name", Str),
        ("nodes", Number),
        ("hourly_cost", Number),
        ("hourly_cost_on_demand", Number),
    ])
}

#[async_trait]
impl DataSource for Cluster {
    type State<'a> = ClusterState;
    type ProviderMetaState<'a> = ValueEmpty;

    fn schema(&self, _: &mut Diagnostics) -> Option<Schema> {
        let finding = object([
            ("code", Str),
            ("level", Str),
            ("subject", Str),
            ("title", Str),
            ("message", Str),
            ("fix", Str),
            ("file", Str),
            ("line", Number),
        ]);
        let fields = [
            required("cluster_name", Str, "The EKS cluster."),
            optional("rules", map(Str), "A level for any finding, by its code: `off`, `warn` or `error`."),
            optional("include_pods", Bool, "Also read the cluster's pods and nodes."),
            optional("include_prices", Bool, "Also say what the nodes cost, and what Spot saves."),
            computed("ok", Bool, "Whether there is no error."),
            computed("clean", Bool, "Whether there is no error and no warning."),
            computed("report", Str, "The findings as text for a person."),
            computed(
                "findings",
                list(finding),
                "The worst first. `level` is `error`, `warning` or `note`, and `subject` names the group or workload at \
                 fault. Only the `check` command gives a `file` and `line`.",
            ),
            computed(
                "groups",
                map(group()),
                "By name, for `check_workloads` and `autoscaler_priorities`. `pair` is null unless this provider made the \
                 group, and `max_pods` needs `include_pods`.",
            ),
            computed("hourly_cost", Number, "Of the instances that run, at list prices. It needs `include_prices`."),
            computed("hourly_cost_on_demand", Number, "Of the same instances, were they all On-Demand."),
        ];
        let description = "An audit of every managed node group of a cluster, whoever made it. It changes nothing.";
        Some(Schema { version: 0, block: block(description, fields) })
    }

    async fn validate<'a>(&self, diags: &mut Diagnostics, config: ClusterState) -> Option<()> {
        levels(diags, &config.rules).map(drop)
    }

    async fn read<'a>(&self, diags: &mut Diagnostics, config: ClusterState, _: ValueEmpty) -> Option<ClusterState> {
        let policy = Policy { levels: levels(diags, &config.rules)?, strict: self.0.settings().strict };
        let cluster = config.cluster_name.as_deref_option()?;
        let scope =
            Scope { cluster, pods: config.include_pods.contains(&true), prices: config.include_prices.contains(&true) };
        let reading = async {
            let connected = self.0.connect().await?;
            survey(&connected.cloud, &connected.clusters, scope, &|doing| tracing::info!("{cluster}: {doing}")).await
        };
        let survey = self.0.ask(diags, &format!("read the node groups of {cluster}"), reading).await?;
        Some(ClusterState {
            answer: audit::audit(&survey, &policy, Detail::Brief).into_answer(Detail::Brief),
            ..config
        })
    }
}

fn levels(diags: &mut Diagnostics, rules: &TextMap) -> Option<Levels> {
    let mut levels = Levels::default();
    for (code, setting) in known_map(rules).unwrap_or_default() {
        if let Err(invalid) = levels.set_among(audit::every_code(), &code, &setting) {
            diags.fail_at(AttributePath::new("rules"), invalid.title(), invalid.to_string());
        }
    }
    diags.errors.is_empty().then_some(levels)
}
