//! What the test suite and the maintainers' commands share.

// The suite and xtask each compile all of this module, and each uses only a part of it.
#![allow(dead_code)]

pub mod control_plane;
pub mod hcl;
pub mod kubelets;
pub mod process;
pub mod project;
pub mod simulator;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Runs the servers behind the synchronous tests.
pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
