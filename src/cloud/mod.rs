//! What the engine asks of AWS and of the cluster, in the provider's own terms.

mod api;
mod error;
mod kubernetes;

pub use api::{Cloud, Connection, Connector, Role, UpdateStatus};
pub use error::{CloudError, ErrorKind, Result};
pub use kubernetes::{Eviction, KUBERNETES_API, Kubernetes};
