//! Serves tf-provider's typed traits to Terraform and OpenTofu.
//!
//! The crate's own `serve` is not used: it answers a client that has no certificate, dies on Ctrl-C
//! with the state of a running create, and cannot upgrade state.

mod diagnostics;
mod handlers;
mod log;
mod schema;
mod server;
mod service;
mod tls;
mod wire;

pub use diagnostics::Report;
pub use handlers::{FullResource, FunctionHandler, IdentityAttribute, Plugin};
pub use server::{serve, started_by_cli};

mod proto {
    tonic::include_proto!("tfplugin6");

    pub mod controller {
        tonic::include_proto!("plugin");
    }
}
