//! The commands `check` and `audit`.

mod arguments;
mod audit;
mod check;
mod configuration;
mod formats;
mod input;
mod manifests;
mod paths;
mod plan_file;
mod plan_index;
mod planned;
mod planned_template;
mod run;
mod sources;

pub use run::run;
