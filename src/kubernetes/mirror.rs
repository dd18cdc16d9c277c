//! A copy of the cluster that a background task keeps up to date, shared by all the drains of that cluster.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::runtime::watcher;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::client::{Connection, refusal};
use super::store::{Change, Reading, Store};
use crate::cloud::{CloudError, ErrorKind, KUBERNETES_API, Result};
use crate::workloads::live::Snapshot;

/// Versions keep rising when one mirror takes over from another.
static VERSIONS: AtomicU64 = AtomicU64::new(1);

/// It ends at its first error, such as a token that has run out, since it can no longer say what it missed.
pub struct Mirror {
    state: watch::Receiver<State>,
    /// Dropping it ends the task.
    _task: JoinSet<()>,
}

#[derive(Default)]
struct State {
    store: Store,
    version: u64,
    error: Option<CloudError>,
}

impl Mirror {
    pub async fn start(connection: Arc<Connection>) -> Result<Mirror> {
        let changes = Store::changes(&connection.client().await?, Reading::ListAndWatch);
        let (sender, state) = watch::channel(State::default());
        let mut task = JoinSet::new();
        task.spawn(async move {
            let error = match follow(changes, &sender).await {
                watcher::Error::InitialListFailed(error)
                | watcher::Error::WatchStartFailed(error)
                | watcher::Error::WatchFailed(error) => connection.error(error),
                watcher::Error::WatchError(status) => refusal(&status),
                error => CloudError::new(ErrorKind::Transient, KUBERNETES_API, error.to_string()),
            };
            // The token may be what failed, so the next mirror starts with a new one.
            connection.drop_token().await;
            sender.send_modify(|state| state.error = Some(error));
        });
        Ok(Mirror { state, _task: task })
    }

    pub fn has_ended(&self) -> bool {
        self.has_lost_its_task() || self.state.borrow().error.is_some()
    }

    /// The task holds the only sender, so the channel closes when the task ends.
    fn has_lost_its_task(&self) -> bool {
        self.state.has_changed().is_err()
    }

    /// The first complete snapshot whose version is above `seen`, or the latest once `longest` has passed.
    pub async fn after(&self, seen: u64, longest: Duration) -> Result<Arc<Snapshot>> {
        let mut state = self.state.clone();
        let _ = state.wait_for(|it| it.error.is_some() || it.store.is_complete()).await;
        let _ = timeout(longest, state.wait_for(|it| it.error.is_some() || it.version > seen)).await;
        let state = state.borrow();
        match &state.error {
            Some(error) => Err(error.clone()),
            // The task panicked. Its store may lack pods, and a drain would take their nodes for empty.
            None if self.has_lost_its_task() => {
                Err(CloudError::new(ErrorKind::Transient, KUBERNETES_API, "the watch ended unexpectedly".to_owned()))
            }
            None => Ok(Arc::new(state.store.snapshot(state.version))),
        }
    }
}

/// Applies each change to the state, and returns the first error.
async fn follow(
    mut changes: BoxStream<'static, watcher::Result<Change>>,
    state: &watch::Sender<State>,
) -> watcher::Error {
    loop {
        match changes.next().await.expect("a watcher's stream never ends") {
            Ok(change) => state.send_modify(|state| {
                change(&mut state.store);
                state.version = VERSIONS.fetch_add(1, Ordering::Relaxed);
            }),
            Err(error) => return error,
        }
    }
}
