//! The provider as Terraform sees it: its block, its resource, its data sources and its functions.

#[macro_use]
mod schema;

mod addresses;
mod cluster;
mod config;
mod functions;
mod instance_types;
mod node_group;
mod nodes;
mod pair;
mod session;
mod value;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use config::{EksSpot, ProviderConfig};
pub use functions::assess_groups;
pub use node_group::NodeGroup;
pub use pair::{Pair, PairResource, PrivateState};
pub use session::Session;
pub use value::{Dynamic, decode, unknown};

use crate::cloud::Connector;
use crate::plugin::Plugin;

pub fn plugin(connector: Arc<dyn Connector>) -> Plugin {
    let session = Arc::new(Session::new(connector));
    Plugin {
        provider: Box::new(EksSpot(session.clone())),
        resources: BTreeMap::from([("eksspot_node_group_pair", Box::new(PairResource(session.clone())) as _)]),
        data_sources: BTreeMap::from([
            ("eksspot_cluster", Box::new(cluster::Cluster(session.clone())) as _),
            ("eksspot_instance_types", Box::new(instance_types::InstanceTypes(session.clone())) as _),
            ("eksspot_nodes", Box::new(nodes::Nodes(session.clone())) as _),
        ]),
        functions: functions::all(),
        stop: session.stop.clone(),
    }
}
