//! The whole suite, as one binary. Most tests drive a real CLI against the simulator.

#[path = "../support/mod.rs"]
mod support;

mod architecture;
mod audit;
mod autoscaler;
mod changes;
mod check;
mod conventions;
mod data_sources;
mod docs;
mod drain;
mod examples;
mod faults;
mod groups;
mod halves;
mod harsh;
mod import;
mod inputs;
mod lifecycle;
mod lookups;
mod migration;
mod model;
mod moto;
mod node;
mod plugin;
mod properties;
mod provider_block;
mod recovery;
mod releases;
mod rivals;
mod rules;
mod scheduler;
mod scheduler_replicas;
mod shapes;
mod steps;
mod template_rules;
mod templates;
mod warm_pool;
mod workloads;

use std::path::Path;

use support::project::{Project, Run};
use support::simulator::Simulator;

fn plugin() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_terraform-provider-eksspot"))
}

/// Runs the binary by hand, in a project's folder and environment.
fn by_hand(project: &Project, arguments: &[&str]) -> Run {
    Run::of(support::process::spawn(&mut project.command_of(plugin(), arguments)))
}

/// A fresh simulator, and an empty project whose CLI talks to it.
fn setup_with(cli: &'static str) -> (Simulator, Project) {
    let aws = Simulator::start();
    let project = Project::new(cli, plugin(), &aws.url);
    (aws, project)
}

fn setup() -> (Simulator, Project) {
    setup_with("terraform")
}

/// Like `setup`, with `pair` applied and the record of its calls cleared.
fn applied(pair: impl std::fmt::Display) -> (Simulator, Project) {
    let (aws, project) = setup();
    project.write(pair).apply().succeeded();
    aws.world().calls.clear();
    (aws, project)
}

const ON_DEMAND: &str = "apps-on-demand-1";
const SPOT: &str = "apps-spot-1";
/// Three types that call for a swap of the usual spot half.
const OTHER_SPOT_TYPES: &str = r#"instance_types = ["c5.xlarge", "c5a.xlarge", "c6i.xlarge"]"#;
