//! State: the arguments, with read-only attributes that say what was observed.

use std::collections::BTreeSet;

use super::arguments::Pair;
use super::computed::Computed;
use super::convert::Configs;
use crate::domain::facts::Facts;
use crate::domain::half::{Half, Halves};
use crate::domain::observed::Observed;
use crate::domain::priorities::Priorities;
use crate::domain::shape::node_shape;
use crate::domain::tags::IgnoredTags;
use crate::provider::value::{Value, known_or_empty, owned_list, text, text_list};

pub fn scaling_group_names(observed: &Observed) -> Halves<Option<&str>> {
    Halves::from_fn(|half| Some(observed.current(half)?.scaling_group.as_ref()?.name.as_str()))
}

/// Gives each half the attributes that `make` returns, with the selector and tolerations of its arguments.
pub fn set_computed(pair: &mut Pair, configs: &Configs, mut make: impl FnMut(Half) -> Computed) {
    for config in configs.values().flatten() {
        if let Some(block) = pair.half_mut(config.half) {
            block.computed = make(config.half).with_scheduling(&node_shape(config, Ok(None), &Facts::default()));
        }
    }
}

/// The state of a pair with these arguments. `observed` learns which groups it names.
pub fn state_of(mut pair: Pair, observed: &mut Observed, ignored: &IgnoredTags) -> Pair {
    observed.name = known_or_empty(&pair.name).to_owned();
    observed.name_current_groups();
    let (configs, halves) = (pair.lower(&Value::Null), pair.halves());
    let spot_types = pair.half(Half::Spot).map(|block| block.computed.effective_instance_types.clone());
    set_computed(&mut pair, &configs, |half| Computed::of(observed.current(half), ignored));
    // The apply may have moved a type to the front for its zones, and the order of Spot types means nothing.
    if let Some((block, before)) = pair.half_mut(Half::Spot).zip(spot_types)
        && owned_list::<BTreeSet<_>>(&before) == owned_list(&block.computed.effective_instance_types)
        && !before.is_null()
    {
        block.computed.effective_instance_types = before;
    }
    pair.id = text(format_args!("{}:{}", observed.cluster, observed.name));
    pair.owner_id = text(&observed.owner);
    pair.unfinished = text_list(observed.unfinished(|half| halves.contains(&half)));
    pair.autoscaler_priorities = text(Priorities::of_pair(&observed.name, &halves, &scaling_group_names(observed)));
    pair
}
