//! The resource's identity, which `import { identity = ... }` takes.

use serde::{Deserialize, Serialize};

use super::arguments::Pair;
use crate::domain::group::Group;
use crate::plugin::IdentityAttribute;
use crate::provider::value::known_or_empty;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub cluster_name: Option<String>,
    pub name: Option<String>,
    pub node_group_name: Option<String>,
    pub account_id: Option<String>,
    pub region: Option<String>,
}

pub const ATTRIBUTES: &[IdentityAttribute] = &[
    IdentityAttribute { name: "cluster_name", is_required: true, description: "The EKS cluster." },
    IdentityAttribute { name: "name", is_required: false, description: "The pair's name." },
    IdentityAttribute {
        name: "node_group_name",
        is_required: false,
        description: "For an import only: any existing group, which becomes the half of its capacity type.",
    },
    IdentityAttribute { name: "account_id", is_required: false, description: "It must be the provider's." },
    IdentityAttribute { name: "region", is_required: false, description: "It must be the provider's." },
];

impl Identity {
    pub fn of(state: &Pair) -> Identity {
        let arn = state.halves().into_iter().find_map(|half| state.half(half)?.computed.arn.as_ref_option());
        let group = arn.map(|arn| Group { arn: arn.clone(), ..Group::default() });
        Identity {
            cluster_name: Some(known_or_empty(&state.cluster_name).to_owned()),
            name: Some(known_or_empty(&state.name).to_owned()),
            node_group_name: None,
            account_id: group.as_ref().map(|group| group.account().to_owned()),
            region: group.as_ref().map(|group| group.region().to_owned()),
        }
    }
}
