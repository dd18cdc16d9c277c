//! The [`Kubernetes`] trait, as requests to a cluster's API server.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::future::try_join_all;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec};
use k8s_openapi::api::core::v1 as core;
use kube::Api;
use kube::api::{DeleteParams, EvictParams, ListParams, Patch, Preconditions};
use kube::core::Status;
use kube::runtime::watcher;
use tokio::sync::Mutex;

use super::client::{Connection, refusal};
use super::marks;
use super::mirror::Mirror;
use super::store::{Reading, Store};
use crate::cloud::{Cloud, CloudError, ErrorKind, Eviction, KUBERNETES_API, Kubernetes, Result};
use crate::domain::facts::Cluster;
use crate::domain::text::join;
use crate::workloads::live::{LivePod, Marks, Move, Node, Snapshot};

/// What a drain needs to be allowed, each as an API group, a resource and its verbs.
const PERMISSIONS: [(&str, &str, &[&str]); 10] = [
    ("", "nodes", &["list", "watch", "patch"]),
    ("", "nodes/status", &["patch"]),
    ("", "pods", &["list", "watch"]),
    ("", "pods/eviction", &["create"]),
    ("", "persistentvolumeclaims", &["list", "watch"]),
    ("", "persistentvolumes", &["list", "watch"]),
    ("apps", "replicasets", &["list", "watch"]),
    ("apps", "statefulsets", &["list", "watch"]),
    ("batch", "jobs", &["list", "watch"]),
    ("policy", "poddisruptionbudgets", &["list", "watch"]),
];

pub struct ClusterApi {
    connection: Arc<Connection>,
    mirror: Mutex<Option<Arc<Mirror>>>,
}

impl ClusterApi {
    pub fn new(cloud: Arc<dyn Cloud>, cluster: Cluster) -> Self {
        ClusterApi { connection: Arc::new(Connection::new(cloud, cluster)), mirror: Mutex::default() }
    }

    /// The running mirror. One is started at the first call, and again after each that has ended.
    async fn mirror(&self) -> Result<Arc<Mirror>> {
        let mut current = self.mirror.lock().await;
        match current.as_ref().filter(|mirror| !mirror.has_ended()) {
            Some(mirror) => Ok(mirror.clone()),
            None => Ok(current.insert(Arc::new(Mirror::start(self.connection.clone()).await?)).clone()),
        }
    }

    async fn is_allowed(&self, group: &str, resource: &str, verb: &str) -> Result<bool> {
        let mut parts = resource.split('/').map(str::to_owned);
        let attributes = ResourceAttributes {
            verb: Some(verb.into()),
            group: Some(group.into()),
            resource: parts.next(),
            subresource: parts.next(),
            ..Default::default()
        };
        let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
        let review = &SelfSubjectAccessReview { spec, ..Default::default() };
        let answer: SelfSubjectAccessReview =
            self.connection.call(|client| async { Api::all(client).create(&Default::default(), review).await }).await?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }
}

#[async_trait]
impl Kubernetes for ClusterApi {
    async fn check_access(&self) -> Result<()> {
        let mut reviews = Vec::new();
        for (group, resource, verbs) in PERMISSIONS {
            reviews.extend(verbs.iter().map(|verb| async move {
                let is_allowed = self.is_allowed(group, resource, verb).await?;
                Ok::<_, CloudError>((!is_allowed).then(|| format!("{verb} {resource}")))
            }));
        }
        let missing: Vec<String> = try_join_all(reviews).await?.into_iter().flatten().collect();
        if missing.is_empty() {
            return Ok(());
        }
        let message = format!("the provider's identity may not {}", join(missing));
        Err(CloudError::new(ErrorKind::Denied, KUBERNETES_API, message))
    }

    async fn read(&self) -> Result<Arc<Snapshot>> {
        let mut changes = Store::changes(&self.connection.client().await?, Reading::List);
        let mut store = Store::default();
        while let Some(change) = changes.next().await {
            match change {
                Ok(change) => change(&mut store),
                Err(watcher::Error::InitialListFailed(error)) => return Err(self.connection.error(error)),
                Err(error) => {
                    return Err(CloudError::new(ErrorKind::Refused, KUBERNETES_API, error.to_string()));
                }
            }
        }
        Ok(Arc::new(store.snapshot(0)))
    }

    /// A watch ends whenever its token does, so only a second failure in a row is reported.
    async fn watch(&self, seen: u64, longest: Duration) -> Result<Arc<Snapshot>> {
        match self.mirror().await?.after(seen, longest).await {
            Err(_) => self.mirror().await?.after(seen, longest).await,
            snapshot => snapshot,
        }
    }

    async fn mark(&self, node: &Node, marks: Marks, moves: &[Move]) -> Result<()> {
        let patch = &Patch::Merge(marks::patch(node, marks, moves));
        let status = &Patch::Merge(marks::status_patch(node, marks.full));
        // The annotation goes on before the pod limit is lowered, and comes off after it is restored. A run that is
        // killed in between then never leaves a lowered limit that a retry cannot tell as ours.
        let patching = |client| async move {
            let api = Api::<core::Node>::all(client);
            let params = &Default::default();
            if node.ours.full && !marks.full {
                api.patch_status(&node.name, params, status).await?;
            }
            api.patch(&node.name, params, patch).await?;
            if marks.full && !node.ours.full {
                api.patch_status(&node.name, params, status).await?;
            }
            Ok(())
        };
        self.connection
            .call(patching)
            .await
            .or_else(|error| if error.kind == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }

    async fn evict(&self, pod: &LivePod) -> Result<Eviction> {
        // A StatefulSet's replacement has the same name, and must not be evicted in its place.
        let preconditions = Some(Preconditions { uid: Some(pod.uid.clone()), resource_version: None });
        let params = &EvictParams {
            delete_options: Some(DeleteParams { preconditions, ..Default::default() }),
            ..Default::default()
        };
        let evicting = |client| async {
            match Api::<core::Pod>::namespaced(client, &pod.spec.namespace).evict(&pod.name, params).await {
                Ok(_) => Ok(Ok(Eviction::Accepted)),
                // A 401 stays an error of the request, so that `call` tries again with a new token.
                Err(kube::Error::Api(status)) if status.code != 401 => Ok(verdict(&status)),
                Err(error) => Err(error),
            }
        };
        self.connection.call(evicting).await?
    }

    async fn last_warning(&self, uid: &str) -> Result<Option<String>> {
        let params = &ListParams::default().fields(&format!("involvedObject.uid={uid},type=Warning"));
        let events =
            self.connection.call(|client| async { Api::<core::Event>::all(client).list(params).await }).await?;
        Ok(events.into_iter().max_by_key(|event| event.last_timestamp.clone()).and_then(|event| event.message))
    }
}

/// What an eviction that was not granted means.
fn verdict(status: &Status) -> Result<Eviction> {
    let causes = || status.details.iter().flat_map(|details| &details.causes);
    let reason = [&status.message].into_iter().chain(causes().map(|cause| &cause.message));
    let reason = reason.map(String::as_str).collect::<Vec<_>>().join(" ");
    let is_namespace_ending = causes().any(|cause| cause.reason == "NamespaceTerminating");
    match status.code {
        // The pod has gone already.
        404 => Ok(Eviction::Accepted),
        // 409 is a race for the budget, or a pod of the same name that is not the one we meant.
        409 | 429 => Ok(Eviction::Blocked(reason)),
        403 if is_namespace_ending => Ok(Eviction::Blocked(reason)),
        500 if status.message.contains("more than one PodDisruptionBudget") => {
            Err(CloudError { kind: ErrorKind::Refused, ..refusal(status) })
        }
        _ => Err(refusal(status)),
    }
}
