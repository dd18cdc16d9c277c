//! A Terraform and OpenTofu provider for a pair of EKS managed node groups.
//!
//! `docs/guides/development.md` says what each module does, and which others it may use.

pub mod audit;
pub mod aws;
pub mod change;
pub mod cli;
pub mod cloud;
pub mod connector;
pub mod domain;
pub mod drain;
pub mod engine;
pub mod kubernetes;
mod panics;
pub mod plugin;
pub mod provider;
pub mod report;
pub mod rules;
pub mod select;
pub mod workloads;
