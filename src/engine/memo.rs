//! Answers that are fetched once and shared, in flight too.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, try_join_all};

use crate::cloud::Result;

/// Each key's answer. `None` does not exist.
pub type Answers<K, V> = BTreeMap<K, Option<V>>;
type Batch<K, V> = Shared<BoxFuture<'static, Result<Arc<BTreeMap<K, V>>>>>;

/// Holds, for each key, the request that fetches it. Later callers await that same request.
pub struct Memo<K, V>(Mutex<BTreeMap<K, Batch<K, V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(Mutex::default())
    }
}

impl<K: Ord + Clone + Send + Sync + 'static, V: Clone + Send + Sync + 'static> Memo<K, V> {
    /// Fetches, in one batch, the keys that nobody has asked for yet.
    pub async fn get<F>(&self, keys: BTreeSet<K>, fetch: impl FnOnce(Vec<K>) -> F) -> Result<Answers<K, V>>
    where
        F: Future<Output = Result<BTreeMap<K, V>>> + Send + 'static,
    {
        let batches: Vec<Batch<K, V>> = {
            let mut memo = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let new: Vec<K> = keys.iter().filter(|key| memo.get(key).is_none_or(has_failed_for_now)).cloned().collect();
            if !new.is_empty() {
                // A task of its own, since a call that nobody awaits any more must still end and give up its turn.
                let task = tokio::spawn(fetch(new.clone())).map(|ended| ended.expect("a look-up does not panic"));
                let batch = task.map(|answer| answer.map(Arc::new)).boxed().shared();
                memo.extend(new.into_iter().map(|key| (key, batch.clone())));
            }
            keys.iter().map(|key| memo[key].clone()).collect()
        };
        let answers = try_join_all(batches).await?;
        Ok(keys.into_iter().zip(answers).map(|(key, batch)| (key.clone(), batch.get(&key).cloned())).collect())
    }

    pub async fn get_one<F>(&self, key: K, fetch: impl FnOnce(K) -> F) -> Result<Option<V>>
    where
        F: Future<Output = Result<Option<V>>> + Send + 'static,
    {
        let keys = BTreeSet::from([key.clone()]);
        let as_batch = |_| fetch(key.clone()).map(|answer| Ok(answer?.map(|value| (key, value)).into_iter().collect()));
        Ok(self.get(keys, as_batch).await?.into_values().flatten().next())
    }
}

/// A failure that may pass is not kept, so that it reaches only those who were waiting for it.
fn has_failed_for_now<K, V>(batch: &Batch<K, V>) -> bool {
    batch.peek().is_some_and(|answer| answer.as_ref().is_err_and(|error| error.is_retryable() || error.is_in_doubt()))
}
