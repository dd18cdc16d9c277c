//! From what exists and what is wanted to the steps between them. Plan and apply both ask here.

mod launch;
mod orders;
mod settings;
mod spec;
mod steps;
mod templates;

pub use launch::{Roll, assume_unreported_types, launch_for, roll, swap_causes};
pub use orders::{DrainOptions, Situation, order_of_destruction};
pub use settings::{
    attachments, closing, growth, keep_unplanned_drift, reconfiguration, retagging, scaling_group_retagging, size_for,
};
pub use spec::{Desired, GroupSpec, Inputs};
pub use steps::{Consent, Disruption, HalfChange, Lane, Step, change, destruction, stages};
pub use templates::{TemplateSetting, template_request};
