//! The provider's functions. None calls AWS.

mod allocatable;
mod groups;
mod headroom;
mod parse_taint;
mod priorities;
mod signature;
mod workloads;

use std::collections::BTreeMap;

pub use workloads::assess_groups;

use crate::plugin::FunctionHandler;

pub fn all() -> BTreeMap<&'static str, Box<dyn FunctionHandler>> {
    BTreeMap::from([
        ("allocatable", Box::new(allocatable::AllocatableFunction) as _),
        ("autoscaler_priorities", Box::new(priorities::AutoscalerPriorities) as _),
        ("parse_taint", Box::new(parse_taint::ParseTaint) as _),
        ("check_workloads", Box::new(workloads::CheckWorkloads) as _),
        ("headroom_manifests", Box::new(headroom::HeadroomManifests) as _),
    ])
}
