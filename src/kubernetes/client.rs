//! A connection to a cluster's API, through the kube crate and an EKS token.

use std::sync::Arc;
use std::time::Duration;

use kube::core::Status;
use kube::{Client, Config};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::cloud::{Cloud, CloudError, ErrorKind, KUBERNETES_API, Result};
use crate::domain::facts::Cluster;

/// EKS honours a token for 15 minutes.
const TOKEN_RENEWAL: Duration = Duration::from_secs(10 * 60);

pub struct Connection {
    cloud: Arc<dyn Cloud>,
    cluster: Cluster,
    session: Mutex<Option<Session>>,
}

/// A client, which holds one token.
struct Session {
    client: Client,
    signed_at: Instant,
}

impl Connection {
    pub fn new(cloud: Arc<dyn Cloud>, cluster: Cluster) -> Connection {
        // Two TLS back ends are linked, so rustls does not pick one. This fails only if one is set already.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        Connection { cloud, cluster, session: Mutex::default() }
    }

    pub async fn client(&self) -> Result<Client> {
        let mut session = self.session.lock().await;
        if let Some(current) = session.as_ref().filter(|it| it.signed_at.elapsed() < TOKEN_RENEWAL) {
            return Ok(current.client.clone());
        }
        let kubeconfig = json!({
            "clusters": [{"name": "eks", "cluster": {
                "server": self.cluster.endpoint,
                "certificate-authority-data": self.cluster.certificate_authority,
            }}],
            "users": [{"name": "eks", "user": {"token": self.cloud.cluster_token(&self.cluster.name).await?}}],
            "contexts": [{"name": "eks", "context": {"cluster": "eks", "user": "eks"}}],
            "current-context": "eks",
        });
        let unusable =
            |error: &dyn std::error::Error| CloudError::new(ErrorKind::Refused, KUBERNETES_API, error.to_string());
        let kubeconfig = serde_json::from_value(kubeconfig).map_err(|error| unusable(&error))?;
        let mut config =
            Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.map_err(|error| unusable(&error))?;
        // kube would retry a 429. From the Eviction API that is a budget's answer, which the drain must see and report.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        config.read_timeout = Some(Duration::from_secs(70));
        let client = Client::try_from(config).map_err(|error| unusable(&error))?;
        *session = Some(Session { client: client.clone(), signed_at: Instant::now() });
        Ok(client)
    }

    /// A token also ends with the credentials that signed it, so a 401 is tried once more with a new one.
    pub async fn call<T, F: Future<Output = kube::Result<T>>>(&self, request: impl Fn(Client) -> F) -> Result<T> {
        let mut answer = request(self.client().await?).await;
        if matches!(&answer, Err(kube::Error::Api(status)) if status.code == 401) {
            self.drop_token().await;
            answer = request(self.client().await?).await;
        }
        answer.map_err(|error| self.error(error))
    }

    pub async fn drop_token(&self) {
        self.session.lock().await.take();
    }

    pub fn error(&self, error: kube::Error) -> CloudError {
        match error {
            kube::Error::Api(status) => refusal(&status),
            error => {
                let endpoint = self.cluster.endpoint.clone().unwrap_or_default();
                CloudError::new(ErrorKind::Unreachable, KUBERNETES_API, format!("{endpoint}: {error}"))
            }
        }
    }
}

/// An error that the API server answered with, sorted by what the caller should do next.
pub fn refusal(status: &Status) -> CloudError {
    let kind = match status.code {
        401 | 403 => ErrorKind::Denied,
        404 => ErrorKind::NotFound,
        409 | 410 | 429 | 500.. => ErrorKind::Transient,
        _ => ErrorKind::Refused,
    };
    CloudError::answered(kind, KUBERNETES_API, format!("{} {}", status.code, status.reason), &status.message)
}
