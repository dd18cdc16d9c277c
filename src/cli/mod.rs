//! The commands `check` and `audit`.

mod arguments;
mod audit;
mod check;
mod configuration;
mod formats;
mod input;
mod manifests;
mod plan_file;
mod planned;
mod planned_template;
mod run;
mod sources;

pub use run::run;
