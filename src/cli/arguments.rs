//! The command line. The comments here are its help.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::audit::every_code;
use crate::report::Detail;
use crate::rules::{Levels, Policy};

const EXIT_CODES: &str = "Exits with 0 when there is no error, 1 when there is one, and 2 when it could not run.";

/// A Terraform and OpenTofu provider for a pair of EKS managed node groups, On-Demand and Spot.
///
/// Terraform starts it as a plugin. By hand, it finds mistakes in node groups, whichever provider made them.
#[derive(Parser)]
#[command(name = env!("CARGO_PKG_NAME"), version, arg_required_else_help = true, after_help = EXIT_CODES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Check every aws_eks_node_group and pair in a saved plan. It needs no credentials
    #[command(after_help = EXIT_CODES)]
    Check(Check),
    /// Check the live managed node groups of a cluster. It changes nothing
    #[command(after_help = EXIT_CODES)]
    Audit(Audit),
}

#[derive(Args)]
pub struct Check {
    /// The output of `terraform show -json PLAN`, or - for standard input
    #[arg(value_name = "PLAN.json")]
    pub plan: PathBuf,
    /// Also say where these workloads would run: a YAML or JSON file, or a folder of them
    #[arg(long, value_name = "PATH")]
    pub manifests: Vec<PathBuf>,
    /// Check only this cluster's groups. Give its name, or the address of its aws_eks_cluster
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    /// The root module's folder, for files and lines [default: the plan's if it has .tf files, else the current one]
    #[arg(long)]
    pub dir: Option<PathBuf>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Audit {
    /// The EKS cluster's name
    pub cluster: String,
    /// Also read its pods and nodes
    #[arg(long)]
    pub pods: bool,
    /// Also say what the nodes cost, and what Spot saves
    #[arg(long)]
    pub prices: bool,
    /// The AWS region [default: AWS_REGION, then the profile's]
    #[arg(long)]
    pub region: Option<String>,
    /// A profile of the shared AWS files
    #[arg(long)]
    pub profile: Option<String>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Output {
    /// How to write the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Set a finding to off, warn or error
    #[arg(long = "rule", value_name = "CODE=LEVEL", value_parser = levels)]
    rules: Vec<Levels>,
    /// Make warnings errors
    #[arg(long)]
    strict: bool,
    /// Give every finding in full, and not only the first of each kind
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

fn levels(setting: &str) -> Result<Levels, String> {
    let (code, level) = setting.split_once('=').ok_or("Write it as CODE=off, CODE=warn or CODE=error.")?;
    let mut levels = Levels::default();
    // Reports call this level "warning", so that spelling is taken too.
    let level = if level == "warning" { "warn" } else { level };
    levels.set_among(every_code(), code, level).map_err(|invalid| invalid.to_string())?;
    Ok(levels)
}

impl Output {
    pub fn policy(&self) -> Policy {
        Policy { levels: self.rules.iter().fold(Levels::default(), Levels::overridden_by), strict: self.strict }
    }

    pub fn detail(&self) -> Detail {
        if self.all { Detail::Full } else { Detail::Brief }
    }
}
