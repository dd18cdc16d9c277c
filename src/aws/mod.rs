//! The cloud, over the AWS SDK.

mod autoscaling;
mod client;
mod config;
mod ec2;
mod eks;
mod errors;
mod instance_types;
mod integers;
mod network;
mod own_templates;
mod pricing;
mod retries;
mod roles;
mod ssm;
mod sts;
mod templates;
mod trust;

pub use client::Aws;
pub use config::load;
pub use instance_types::all_instance_types;
