//! The function `autoscaler_priorities`.

use async_trait::async_trait;
use tf_provider::schema::FunctionSchema;
use tf_provider::{Diagnostics, Function};

use super::groups::{Argument, Source, Unanswered, groups_parameter, sources};
use super::signature::{refuse, signature};
use crate::domain::priorities::Priorities;
use crate::provider::schema::Str;
use crate::provider::value::{Value, known_text};

pub struct AutoscalerPriorities;

#[async_trait]
impl Function for AutoscalerPriorities {
    type Input<'a> = (Argument,);
    type Output<'a> = Value<String>;

    fn schema(&self, _: &mut Diagnostics) -> Option<FunctionSchema> {
        signature(
            "The priority expander's configuration for several groups",
            "YAML for the ConfigMap of Cluster Autoscaler's priority expander: every Spot group first, and then every \
             On-Demand one. Groups that are not given rank with On-Demand, since they may be Spot. A pair's patterns \
             survive its swaps.",
            [groups_parameter()],
            &Str,
        )
    }

    async fn call<'a>(&self, diags: &mut Diagnostics, (groups,): Self::Input<'a>) -> Option<Value<String>> {
        match priorities(&groups) {
            Ok(priorities) => Some(Value::Value(priorities.to_string())),
            Err(Unanswered::Unknown) => Some(Value::Unknown),
            Err(Unanswered::Invalid(problem)) => refuse(diags, 0, problem),
        }
    }
}

fn priorities(groups: &Argument) -> Result<Priorities, Unanswered> {
    let mut priorities = Priorities::default();
    for source in sources(groups)? {
        match source {
            // Its plan has worked out which names outlast the apply.
            Source::Pair(pair) => known_text(&pair.autoscaler_priorities)?
                .and_then(|yaml| priorities.merge(yaml))
                .ok_or(Unanswered::Invalid("a pair lacks its autoscaler_priorities".into()))?,
            Source::Group(group) => match group.pair() {
                Some(pair) => priorities.add_half(pair, group.half()?, group.scaling_group()?),
                None => priorities.add_group(group.name()?.unwrap_or_default(), group.half()?, group.scaling_group()?),
            },
        }
    }
    Ok(priorities)
}
