//! The function `headroom_manifests`.

use async_trait::async_trait;
use tf_provider::schema::{FunctionSchema, Parameter, Type};
use tf_provider::{Diagnostics, Function};

use super::groups;
use super::signature::{parameter, refuse, signature};
use crate::domain::half::Half;
use crate::domain::number::Number as Amount;
use crate::domain::text::quote;
use crate::provider::pair::Pair;
use crate::provider::schema::{Str, type_of_block};
use crate::provider::value::Value;
use crate::workloads::{self, Nodes};

fn pair_parameter() -> Parameter {
    let description = "An `eksspot_node_group_pair`. It need not exist yet.";
    Parameter { allow_unknown: true, ..parameter("pair", type_of_block(&Pair::schema()), description) }
}

pub struct HeadroomManifests;

#[async_trait]
impl Function for HeadroomManifests {
    type Input<'a> = (Value<Pair>, String, Amount);
    type Output<'a> = Value<String>;

    fn schema(&self, _: &mut Diagnostics) -> Option<FunctionSchema> {
        signature(
            "Placeholder pods that keep spare nodes warm",
            "YAML for a PriorityClass and a Deployment in the `default` namespace. Each placeholder asks for 70% of \
             the half's smallest type, and all of its GPUs, so it holds one node and leaves room for DaemonSets. Its \
             priority is -1: any real pod preempts it, and the autoscaler then adds a node for it.",
            [
                pair_parameter(),
                parameter("half", Type::String, "`on_demand` or `spot`."),
                parameter("nodes", Type::Number, "How many nodes to keep warm."),
            ],
            &Str,
        )
    }

    async fn call<'a>(&self, diags: &mut Diagnostics, (pair, half, count): Self::Input<'a>) -> Option<Value<String>> {
        let Some(half) = Half::BOTH.into_iter().find(|known| known.block() == half) else {
            return refuse(diags, 1, format!("{} is neither \"on_demand\" nor \"spot\"", quote(&half)));
        };
        let Some(count) = count.count() else {
            return refuse(diags, 2, format!("{count} is not a whole number of nodes"));
        };
        let Value::Value(pair) = pair else { return Some(Value::Unknown) };
        let Some(config) = &pair.lower_as_planned()[half] else {
            return refuse(diags, 1, format!("the pair has no {} block", half.block()));
        };
        let nodes = groups::nodes(half.block().to_owned(), config);
        let Ok(nodes @ Nodes { pair_name: Ok(name), .. }) = &nodes else { return Some(Value::Unknown) };
        let unsized_half = format!(
            "the size of the {half} half's nodes is not known: it needs instance_types that are in the provider's \
             table, and an AMI type other than Windows"
        );
        workloads::headroom(name, nodes, count).map(Value::Value).or_else(|| refuse(diags, 0, unsized_half))
    }
}
