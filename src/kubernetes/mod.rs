//! A real cluster's API, behind the [`Kubernetes`](crate::cloud::Kubernetes) trait.
//!
//! `calls` implements the trait over the connection in `client`. What it reads is cut down by `objects` and collected
//! in a `store`, which `mirror` keeps up to date during a drain. `marks` has all that is written on nodes.

mod calls;
mod client;
mod marks;
mod mirror;
mod objects;
mod store;

pub use calls::ClusterApi;
