//! Runs the steps that `change` decides on. Whatever happens, it returns what now exists.

mod attach;
mod clusters;
mod context;
mod create;
mod drain;
mod failure;
mod group_cache;
mod job;
mod look;
mod lookups;
mod marks;
mod memo;
mod moving;
mod observe;
mod rivals;
mod run;
mod shrink;
mod survey;
mod tag;
mod templates;
mod update;
mod wait;

pub use clusters::Clusters;
pub use context::Engine;
pub use failure::{Notice, degraded};
pub use group_cache::GroupCache;
pub use job::{Dependencies, Job, Operation, Outcome, Timeouts};
pub use lookups::{Gathered, Lookups};
pub use observe::{find_pair, observe};
pub use survey::{Scope, survey};
