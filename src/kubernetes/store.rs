//! The objects that a drain follows, kept up to date from the API's events.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::future::ready;
use std::sync::Arc;
use std::time::SystemTime;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::objects::{self, Claim, Volume};
use crate::workloads::live::{Budget, Controller, LivePod, Node, Snapshot};

/// How long one watch request lasts. It must be below the client's read timeout, since a watch may stay silent.
const WATCH_SECONDS: u32 = 50;

#[derive(Default)]
pub struct Store {
    nodes: Table<Node>,
    pods: Table<LivePod>,
    replica_sets: Table<Controller>,
    stateful_sets: Table<Controller>,
    jobs: Table<Controller>,
    budgets: Table<Budget>,
    claims: Table<Claim>,
    volumes: Table<Volume>,
    /// How many kinds have been listed to the end.
    listed: usize,
}

/// By uid.
type Table<T> = BTreeMap<String, Arc<T>>;
pub type Change = Box<dyn FnOnce(&mut Store) + Send>;
/// The number of tables in a store.
const KINDS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// The changes end once every kind has been listed.
    List,
    ListAndWatch,
}

impl Store {
    /// The changes that fill a new store. After an error, the stream and its store are of no further use.
    pub fn changes(client: &Client, reading: Reading) -> BoxStream<'static, watcher::Result<Change>> {
        let kinds: [_; KINDS] = [
            follow(client, reading, objects::node, |store| &mut store.nodes),
            follow(client, reading, objects::pod, |store| &mut store.pods),
            follow(client, reading, objects::replica_set, |store| &mut store.replica_sets),
            follow(client, reading, objects::stateful_set, |store| &mut store.stateful_sets),
            follow(client, reading, objects::job, |store| &mut store.jobs),
            follow(client, reading, objects::budget, |store| &mut store.budgets),
            follow(client, reading, objects::claim, |store| &mut store.claims),
            follow(client, reading, objects::volume, |store| &mut store.volumes),
        ];
        stream::select_all(kinds).boxed()
    }

    pub fn is_complete(&self) -> bool {
        self.listed >= KINDS
    }

    pub fn snapshot(&self, version: u64) -> Snapshot {
        let volumes: HashMap<&str, &Volume> = self.volumes.values().map(|it| (it.name.as_str(), it.as_ref())).collect();
        let of_claim = |claim: &Arc<Claim>| {
            let nodes = volumes.get(claim.volume.as_str())?.nodes.clone();
            Some(((claim.namespace.clone(), claim.name.clone()), nodes))
        };
        let controllers = self.replica_sets.iter().chain(&self.stateful_sets).chain(&self.jobs);
        let mut nodes: Vec<_> = self.nodes.values().cloned().collect();
        nodes.sort_by(|one, other| one.name.cmp(&other.name));
        Snapshot {
            version,
            taken_at: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs() as i64),
            nodes,
            pods: self.pods.values().cloned().collect(),
            controllers: controllers.map(|(uid, controller)| (uid.clone(), controller.clone())).collect(),
            budgets: self.budgets.values().cloned().collect(),
            volumes: self.claims.values().filter_map(of_claim).collect(),
        }
    }
}

/// The changes to one table. An object for which `convert` gives `None` is left out of it.
fn follow<K, T>(
    client: &Client,
    reading: Reading,
    convert: fn(K) -> Option<T>,
    table: fn(&mut Store) -> &mut Table<T>,
) -> BoxStream<'static, watcher::Result<Change>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static,
    T: Send + Sync + 'static,
{
    let change = move |event: Event<K>| -> Change {
        match event {
            Event::Init => Box::new(|_| {}),
            Event::InitDone => Box::new(|store| store.listed += 1),
            Event::InitApply(object) | Event::Apply(object) => {
                let uid = object.uid().unwrap_or_default();
                let kept = convert(object);
                Box::new(move |store| match kept {
                    Some(kept) => drop(table(store).insert(uid, Arc::new(kept))),
                    None => drop(table(store).remove(&uid)),
                })
            }
            Event::Delete(object) => Box::new(move |store| drop(object.uid().map(|uid| table(store).remove(&uid)))),
        }
    };
    let config = watcher::Config::default().timeout(WATCH_SECONDS);
    let events = watcher::watcher(Api::<K>::all(client.clone()), config);
    let is_wanted =
        move |event: &Event<K>| ready(Ok(reading == Reading::ListAndWatch || !matches!(event, Event::InitDone)));
    events.try_take_while(is_wanted).map_ok(change).boxed()
}
