//! A panic must not take the plugin down, since the state of running operations would go with it.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;

/// The summary of the diagnostic that reports a panic.
pub const SUMMARY: &str = "Internal error in the eksspot provider";

/// Runs `work`. If it panics, the error is the detail of the diagnostic.
pub async fn catch<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        format!("The provider panicked: {message}\n\nThis is a bug. Please report it with the configuration.")
    })
}
