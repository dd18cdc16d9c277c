//! The data source `eksspot_nodes`.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tf_provider::schema::Schema;
use tf_provider::value::ValueEmpty;
use tf_provider::{DataSource, Diagnostics};

use super::schema::{Number, Str, block, computed, list, object, required};
use super::session::Session;
use super::value::{Text, Value};
use crate::cloud::{CloudError, ErrorKind};
use crate::domain::scaling::Instance;

pub struct Nodes(pub Arc<Session>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NodesState {
    cluster_name: Text,
    node_group_name: Text,
    nodes: Value<Vec<Instance>>,
    spot_count: Value<usize>,
    on_demand_count: Value<usize>,
}

#[async_trait]
impl DataSource for Nodes {
    type State<'a> = NodesState;
    type ProviderMetaState<'a> = ValueEmpty;

    fn schema(&self, _: &mut Diagnostics) -> Option<Schema> {
        let node = object([
            ("instance_id", Str),
            ("node_name", Str),
            ("instance_type", Str),
            ("zone", Str),
            ("state", Str),
            ("lifecycle", Str),
        ]);
        let fields = [
            required("cluster_name", Str, "The EKS cluster."),
            required("node_group_name", Str, "Any managed node group of it."),
            computed(
                "nodes",
                list(node),
                "The instances that have not terminated. `lifecycle` is EC2's word, such as `spot`, or `on-demand` \
                 where EC2 has none. `node_name` is the private DNS name.",
            ),
            computed("spot_count", Number, "How many are Spot."),
            computed("on_demand_count", Number, "How many are On-Demand."),
        ];
        Some(Schema {
            version: 0,
            block: block(
                "The instances of a managed node group, and how each was really bought. The answer is EC2's, not a \
                 label's.",
                fields,
            ),
        })
    }

    async fn read<'a>(&self, diags: &mut Diagnostics, config: NodesState, _: ValueEmpty) -> Option<NodesState> {
        let (cluster, name) = (config.cluster_name.as_deref_option()?, config.node_group_name.as_deref_option()?);
        let listing = async {
            let cloud = &self.0.connect().await?.cloud;
            let missing = || {
                CloudError::new(
                    ErrorKind::NotFound,
                    "eks:DescribeNodegroup",
                    format!("the cluster {cluster} has no node group {name}"),
                )
            };
            match cloud.group(cluster, name).await?.ok_or_else(missing)?.scaling_group {
                Some(scaling_group) => {
                    Ok(cloud.instances(&[scaling_group.name]).await?.into_values().flatten().collect())
                }
                None => Ok(Vec::new()),
            }
        };
        let nodes: Vec<Instance> = self.0.ask(diags, &format!("list the nodes of {name}"), listing).await?;
        let count = |lifecycle: &str| nodes.iter().filter(|node| node.lifecycle == lifecycle).count().into();
        Some(NodesState {
            spot_count: count("spot"),
            on_demand_count: count("on-demand"),
            nodes: nodes.into(),
            ..config
        })
    }
}
