//! The simulator and a model cluster, behind a wire that can be cut at any call.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use eksspot::aws::Aws;
use eksspot::cloud::{self, Cloud, CloudError, Connection, Connector, ErrorKind, Eviction, KUBERNETES_API, Kubernetes};
use eksspot::domain::facts::Cluster;
use eksspot::workloads::live::{LivePod, Marks, Move, Node, Snapshot};
use fastrand::Rng;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::model::{App, Machine, Model};
use crate::support::simulator::{Simulator, World};

/// Another pair. Its groups' names begin as those of our spot half do, and nothing may touch them.
pub const NEIGHBOUR: &str = "apps-spot";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Before,
    After,
}

/// Stops a run before or after its nth call, with a kill or else with an error.
///
/// The error lasts for the rest of the run, so that the provider cannot look again either. Reads are counted only for
/// an error before the call: they change nothing, so the other stops would only repeat those at the writes.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub call: usize,
    pub when: When,
    pub kill: bool,
}

/// How a call fails once the stop has been reached.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    /// The call took effect.
    ReplyLost,
    Refused,
}

#[derive(Clone)]
pub struct Site {
    pub aws: Simulator,
    state: Arc<Mutex<State>>,
    killed: Arc<Notify>,
}

#[derive(Clone)]
struct State {
    stop: Option<Stop>,
    calls: usize,
    destroying: bool,
    /// Gives each call a time of its own on the way there and back, so that runs interleave.
    delays: Option<Rng>,
    cluster: Model,
    /// When the cluster's clock last moved.
    looked_at: Instant,
    /// For each node, how many rolls its group had ended when it came.
    rolls: BTreeMap<String, usize>,
}

impl std::fmt::Debug for Site {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Site")
    }
}

fn is_ours(group: &str) -> bool {
    eksspot::domain::ownership::GroupName::parse(group).is_some_and(|name| name.pair != NEIGHBOUR)
}

impl State {
    /// Brings the cluster up to the present, with our groups' instances as its nodes.
    fn catch_up(&mut self, world: &World, is_our_doing: bool) {
        let now = self.cluster.now + std::mem::replace(&mut self.looked_at, Instant::now()).elapsed();
        self.cluster.advance(now);
        let rolls = |group: &str| {
            let updates = world.groups.get(&("shop".into(), group.into())).into_iter().flat_map(|it| &it.updates);
            updates.filter(|it| it["type"] == "VersionUpdate" && it["status"] == "Successful").count()
        };
        let mut gone = self.cluster.machines.clone();
        for group in world.groups.values().filter(|group| is_ours(group.name())) {
            let is_tainted = group.description["taints"].to_string().contains("retiring");
            for instance in group.instances.iter().filter(|instance| instance.joins) {
                let id = instance.id.clone();
                let zone = instance.zone.clone();
                let name = instance.node_name();
                gone.remove(&name);
                self.rolls.entry(name.clone()).or_insert_with(|| rolls(group.name()));
                let new = Machine { id, zone, group: group.name().into(), ready_at: now, ..Machine::default() };
                self.cluster.machines.entry(name).or_insert(new).is_tainted = is_tainted;
            }
        }
        for (name, machine) in gone {
            // In a roll it is EKS that drains the nodes, so pods that end with them are no fault of the provider.
            let is_rolled = rolls(&machine.group) > self.rolls[&name];
            self.cluster.remove_machine(&name, is_our_doing && !is_rolled && !self.destroying);
        }
    }
}

impl Site {
    pub fn new() -> Site {
        let aws = Simulator::in_process();
        (aws.world().page_size, aws.world().operation_time) = (100, Duration::from_millis(40));
        let cluster = Model::new(0);
        let looked_at = Instant::now();
        let state =
            State { stop: None, calls: 0, destroying: false, delays: None, cluster, looked_at, rolls: BTreeMap::new() };
        Site { aws, state: Arc::new(Mutex::new(state)), killed: Arc::default() }
    }

    /// A copy that shares nothing with this one, so that many runs can begin from the same point.
    pub fn fork(&self) -> Site {
        let copy = Site::new();
        *copy.aws.world() = self.aws.world().clone();
        *copy.state() = self.state().clone();
        copy
    }

    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap();
        state.catch_up(&self.aws.world(), true);
        state
    }

    /// Deploys one workload with a budget and one without. They get replicas only if there are nodes for them.
    pub fn deploy_workloads(&self) {
        let app = App { replicas: 3, millicores: 100, start: Duration::from_millis(150), ..App::default() };
        self.state().cluster.deploy(App { budget: Some(1), ..app.clone() });
        self.state().cluster.deploy(app);
        self.aws.world().calls.clear();
    }

    pub fn delay_calls(&self, seed: u64) {
        self.state().delays = Some(Rng::with_seed(seed));
    }

    async fn travel(&self) {
        let delay = self.state.lock().unwrap().delays.as_mut().map(|rng| Duration::from_millis(rng.u64(..60)));
        if let Some(delay) = delay {
            sleep(delay).await;
        }
    }

    /// In a destroy, pods that end with their nodes do not count as harm.
    pub fn expect_destroy(&self, destroying: bool) {
        self.state().destroying = destroying;
    }

    /// Returns whether the previous stop was reached.
    pub fn stop_at(&self, stop: Option<Stop>) -> bool {
        let mut state = self.state();
        let calls = std::mem::take(&mut state.calls);
        std::mem::replace(&mut state.stop, stop).is_some_and(|previous| calls > previous.call)
    }

    pub async fn killed(&self) {
        self.killed.notified().await;
    }

    pub fn clear_faults(&self) {
        let mut world = self.aws.world();
        (world.failing_creations, world.failing_updates, world.failing_deletions) = Default::default();
    }

    pub async fn autoscale(&self, rng: &mut Rng) {
        self.resize_one_group(rng);
        // This gives the pods of the nodes that have gone the time to start elsewhere.
        self.settle().await;
    }

    /// Lets the cluster's controllers and scheduler finish. They act only when the state is looked at.
    pub async fn settle(&self) {
        for _ in 0..3 {
            sleep(Duration::from_secs(1)).await;
            drop(self.state());
        }
    }

    fn resize_one_group(&self, rng: &mut Rng) {
        let mut state = self.state();
        let mut world = self.aws.world();
        let active = world.groups.values().filter(|group| is_ours(group.name()) && group.status() == "ACTIVE");
        let bounds: Vec<_> = active
            .map(|group| {
                (
                    group.name().to_owned(),
                    ["minSize", "maxSize"].map(|size| group.description["scalingConfig"][size].as_u64().unwrap()),
                )
            })
            .collect();
        if let Some((name, [min, max])) = rng.choice(bounds) {
            world.autoscale(&name, rng.u64(min..=max));
        }
        state.catch_up(&world, false);
    }

    pub fn pair_is_finished(&self) -> bool {
        let world = self.aws.world();
        let ours: Vec<_> = world.groups.values().filter(|group| is_ours(group.name())).collect();
        ours.len() == 2 && ours.iter().all(|group| group.description["tags"].get("eksspot:unfinished").is_none())
    }

    /// Checks that exactly the groups in `names` exist, with their templates and tags, and that no pod came to harm.
    pub fn assert_sound(&self, names: &[String], context: &str) {
        let cluster = self.state().cluster.clone();
        let world = self.aws.world();
        assert_eq!(cluster.harm, [""; 0], "{context}");
        assert!(names.is_empty() || cluster.down() == 0, "{context}: a replica is still down");
        let is_clean = |machine: &Machine| machine.marks == Marks::default() && machine.moves.is_empty();
        assert!(cluster.machines.values().all(is_clean), "{context}: a node is still marked: {:?}", cluster.machines);
        let mut existing: Vec<_> = world.groups.values().filter(|group| is_ours(group.name())).collect();
        existing.sort_by_key(|group| group.is_spot());
        assert_eq!(
            existing.iter().map(|group| group.name()).collect::<Vec<_>>(),
            names,
            "{context}: a group is orphaned or missing"
        );
        let mut in_use =
            Vec::from_iter(existing.iter().filter_map(|it| it.description["launchTemplate"]["name"].as_str()));
        let mut made = world.own_templates();
        in_use.sort_unstable();
        made.sort_unstable();
        assert_eq!(made, in_use, "{context}: a template is orphaned or missing");
        assert_eq!(world.deleted_in_use, [""; 0], "{context}");
        for group in existing {
            let tags =
                group.description["tags"].as_object().unwrap().iter().filter(|(key, _)| !key.starts_with("eksspot:"));
            let wanted: Vec<&String> = tags.map(|(key, _)| key).collect();
            let plain = |key: &&String| !key.contains([':', '/']);
            assert_eq!(
                group.scaling_tags.keys().filter(plain).collect::<Vec<_>>(),
                wanted,
                "{context}: the Auto Scaling group's tags"
            );
            assert!(
                group.instances.iter().all(|it| wanted.iter().all(|key| it.tags.contains_key(*key))),
                "{context}: an instance lacks a tag"
            );
        }
        let strayed = world.calls.iter().find(|call| {
            call.is_write()
                && (call.input.to_string().contains("apps-spot-spot-")
                    || call.input.to_string().contains("apps-spot-on-"))
        });
        assert!(strayed.is_none(), "{context}: the neighbour was touched by {strayed:?}");
    }

    /// Makes one call, unless the stop says otherwise.
    async fn through_wire<T>(&self, is_write: bool, call: impl FnOnce() -> T) -> Result<T, Cut> {
        let (index, stop) = {
            let mut state = self.state();
            let counts = is_write || state.stop.is_none_or(|stop| stop.when == When::Before && !stop.kill);
            state.calls += usize::from(counts);
            (state.calls.wrapping_sub(1), state.stop.filter(|stop| state.calls > stop.call).map(|stop| (stop, counts)))
        };
        let Some((stop, counts)) = stop else { return Ok(call()) };
        let takes_effect = counts && index == stop.call && stop.when == When::After;
        if takes_effect {
            call();
        }
        if stop.kill {
            self.killed.notify_waiters();
            std::future::pending::<()>().await;
        }
        Err(if takes_effect { Cut::ReplyLost } else { Cut::Refused })
    }

    async fn ask_cluster<T>(&self, is_write: bool, call: impl FnOnce(&mut Model) -> T) -> cloud::Result<T> {
        let answer = self.through_wire(is_write, || call(&mut self.state().cluster)).await;
        let kind = |cut: Cut| if cut == Cut::ReplyLost { ErrorKind::Unreachable } else { ErrorKind::Denied };
        answer.map_err(|cut| CloudError::new(kind(cut), KUBERNETES_API, ""))
    }
}

impl HttpConnector for Site {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let site = self.clone();
        HttpConnectorFuture::new(async move {
            let request =
                request.try_into_http1x().unwrap().map(|body| axum::body::Bytes::from(body.bytes().unwrap().to_vec()));
            let is_parameter = request.headers().contains_key("x-amz-target");
            let is_write =
                request.method() != "GET" && !request.body().starts_with(b"Action=Describe") && !is_parameter;
            let answer = site.through_wire(is_write, || {
                let response = site.aws.answer(&request).unwrap();
                drop(site.state());
                response
            });
            site.travel().await;
            let answer = answer.await;
            site.travel().await;
            let response = match answer {
                Ok(response) => response,
                Err(Cut::ReplyLost) => return Err(ConnectorError::io("the reply is lost".into())),
                Err(Cut::Refused) => {
                    // Expired credentials are a refusal that the provider does not retry.
                    let expired = Simulator::in_process();
                    expired.world().expired_keys.insert("key".into());
                    expired.answer(&request).unwrap()
                }
            };
            Ok(response.map(SdkBody::from).try_into().unwrap())
        })
    }
}

#[async_trait]
impl Connector for Site {
    async fn cloud(&self, _: &Connection) -> cloud::Result<Arc<dyn Cloud>> {
        let wire = SharedHttpConnector::new(self.clone());
        // The SDK retries only under throttling. Without retries, each call is exactly one place to stop.
        let is_throttled = self.aws.world().rate_limit.is_some();
        let retries =
            if is_throttled { RetryConfig::standard().with_max_attempts(26) } else { RetryConfig::disabled() };
        let config = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new("us-east-1"))
            .endpoint_url("http://127.0.0.1:1")
            .credentials_provider(SharedCredentialsProvider::new(Credentials::new("key", "secret", None, None, "test")))
            .retry_config(retries)
            .http_client(http_client_fn(move |_, _| wire.clone()));
        Ok(Arc::new(Aws::new(config.build())))
    }

    fn kubernetes(&self, _: Arc<dyn Cloud>, _: Cluster) -> Arc<dyn Kubernetes> {
        Arc::new(self.clone())
    }
}

#[async_trait]
impl Kubernetes for Site {
    async fn check_access(&self) -> cloud::Result<()> {
        self.ask_cluster(false, |_| ()).await
    }

    async fn read(&self) -> cloud::Result<Arc<Snapshot>> {
        self.ask_cluster(false, |cluster| Arc::new(cluster.snapshot())).await
    }

    async fn watch(&self, _: u64, longest: Duration) -> cloud::Result<Arc<Snapshot>> {
        sleep(longest.min(Duration::from_millis(200))).await;
        self.read().await
    }

    async fn mark(&self, node: &Node, marks: Marks, moves: &[Move]) -> cloud::Result<()> {
        self.ask_cluster(true, |cluster| cluster.mark(&node.name, marks, moves)).await
    }

    async fn evict(&self, pod: &LivePod) -> cloud::Result<Eviction> {
        self.ask_cluster(true, |cluster| cluster.evict(&pod.uid)).await
    }

    async fn last_warning(&self, _: &str) -> cloud::Result<Option<String>> {
        self.ask_cluster(false, |_| None).await
    }
}
