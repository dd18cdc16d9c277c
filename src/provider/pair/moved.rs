//! A `moved` block from an `aws_eks_node_group`. The provider is not configured yet, so the refresh that follows does the rest.

use serde::Deserialize;
use serde_json::Value as Json;
use tf_provider::Diagnostics;
use uuid::Uuid;

use super::arguments::{HalfBlock, Pair};
use super::computed::Computed;
use super::private::PrivateState;
use crate::domain::half::{Half, Halves};
use crate::domain::ownership::PAIR_TAG;
use crate::domain::tags::Tags;
use crate::plugin::Report;
use crate::provider::value::text;

const SOURCE_TYPE: &str = "aws_eks_node_group";

/// The attributes that every release of hashicorp/aws gives it.
#[derive(Deserialize)]
struct Source {
    cluster_name: String,
    node_group_name: String,
    arn: String,
    capacity_type: Option<String>,
    tags_all: Option<Tags>,
}

pub fn moved(diags: &mut Diagnostics, source_type: &str, state: Json) -> Option<(Pair, PrivateState)> {
    let refuse = |why: String| diags.fail(format!("This {source_type} cannot become a pair"), why);
    let (source, half) = read(source_type, state).map_err(refuse).ok()?;
    let computed =
        Computed { node_group_name: text(&source.node_group_name), arn: text(&source.arn), ..Computed::default() };
    let block = HalfBlock { computed, ..HalfBlock::default() };
    let Halves { on_demand, spot } = Halves::from_fn(|own| (own == half).then(|| block.clone()).into());
    let pair = Pair {
        cluster_name: text(&source.cluster_name),
        // Until the configuration gives one.
        name: text(&source.node_group_name),
        owner_id: text(Uuid::new_v4()),
        on_demand,
        spot,
        ..Pair::default()
    };
    Some((pair, PrivateState { is_imported: true, is_moved: true, ..PrivateState::default() }))
}

fn read(source_type: &str, state: Json) -> Result<(Source, Half), String> {
    if source_type != SOURCE_TYPE {
        return Err(format!("A moved block turns only an {SOURCE_TYPE} into one."));
    }
    let source: Source = serde_json::from_value(state)
        .map_err(|_| "Its state lacks its cluster, name or ARN. Refresh it with hashicorp/aws first.")?;
    if let Some(pair) = source.tags_all.as_ref().and_then(|tags| tags.get(PAIR_TAG)) {
        let cluster = &source.cluster_name;
        return Err(format!("It belongs to the pair {pair} already. Import that as {cluster}:{pair}."));
    }
    let kind = source.capacity_type.as_deref().filter(|it| !it.is_empty()).unwrap_or(Half::OnDemand.capacity_type());
    let half = Half::BOTH.into_iter().find(|half| half.capacity_type() == kind);
    let half = half.ok_or_else(|| format!("Its capacity type is {kind}, and a half is ON_DEMAND or SPOT."))?;
    Ok((source, half))
}
