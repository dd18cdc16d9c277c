//! A real Kubernetes control plane on loopback, with the simulator's instances as its nodes.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

use super::kubelets::Kubelets;
use super::process::{Daemon, free_port, wait_until};
use super::simulator::Simulator;
use super::{RUNTIME, repository};

pub struct ControlPlane {
    pub api: Api,
    pub kubelets: Kubelets,
    /// The controller manager is the last, where `pause_controllers` looks for it.
    daemons: Vec<Daemon>,
    folder: tempfile::TempDir,
}

/// The API, as its administrator.
#[derive(Clone)]
pub struct Api(pub(super) kube::Client);

impl Api {
    pub async fn send(&self, method: &str, path: &str, body: &Json) -> kube::Result<Json> {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        self.0
            .request(
                http::Request::builder()
                    .method(method)
                    .uri(path)
                    .header("content-type", content_type)
                    .body(body)
                    .unwrap(),
            )
            .await
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Json) -> Json {
        RUNTIME.block_on(self.send(method, path, &body)).unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    pub fn list(&self, resource: &str) -> Vec<Json> {
        self.call("GET", &format!("/api/v1/{resource}"), Json::Null)["items"].as_array().unwrap().clone()
    }

    pub fn create(&self, object: &Json) {
        let version = object["apiVersion"].as_str().unwrap();
        let kind = object["kind"].as_str().unwrap().to_lowercase();
        let root = if version == "v1" { "api" } else { "apis" };
        let cluster_wide = kind.starts_with("cluster")
            || ["node", "namespace", "persistentvolume", "priorityclass"].contains(&kind.as_str());
        let namespace = if cluster_wide {
            String::new()
        } else {
            format!("namespaces/{}/", object["metadata"]["namespace"].as_str().unwrap_or("default"))
        };
        self.call(
            "POST",
            &format!("/{root}/{version}/{namespace}{kind}{}", if kind.ends_with('s') { "es" } else { "s" }),
            object.clone(),
        );
    }

    pub fn create_all(&self, yaml: &str) {
        serde_saphyr::from_multiple::<Json>(yaml).unwrap().iter().for_each(|object| self.create(object));
    }
}

fn kubeconfig(cluster: Json, user: Json) -> Json {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "it",
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    })
}

fn run(folder: &Path, command_line: &str) -> Daemon {
    let mut words = command_line.split_whitespace();
    let program = words.next().unwrap();
    Daemon::start(Command::new(program).args(words).current_dir(folder), &folder.join(format!("{program}.log")))
}

impl ControlPlane {
    /// Becomes the API of the simulator's cluster `shop`, with the documented RBAC for drains.
    pub fn start(aws: &Simulator) -> ControlPlane {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, contents: String| fs::write(folder.path().join(name), contents).unwrap();
        let (etcd, peer, port) = (free_port(), free_port(), free_port());
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let endpoint = format!("https://127.0.0.1:{port}");
        let authority = BASE64_STANDARD.encode(identity.cert.pem());
        let admin =
            kubeconfig(json!({"server": endpoint, "certificate-authority-data": authority}), json!({"token": "admin"}));
        write("tls.crt", identity.cert.pem());
        write("tls.key", identity.signing_key.serialize_pem());
        write("accounts.pub", identity.signing_key.public_key_pem());
        write("tokens.csv", "admin,admin,admin,system:masters\n".into());
        write("admin.json", admin.to_string());
        write(
            "webhook.json",
            kubeconfig(json!({"server": format!("{}/authenticate", aws.url)}), json!({})).to_string(),
        );

        let mut daemons = vec![
            run(
                folder.path(),
                &format!(
                    "etcd --data-dir etcd --unsafe-no-fsync --listen-client-urls http://127.0.0.1:{etcd} --advertise-client-urls http://127.0.0.1:{etcd} \
                 --listen-peer-urls http://127.0.0.1:{peer} --initial-advertise-peer-urls http://127.0.0.1:{peer} --initial-cluster default=http://127.0.0.1:{peer}"
                ),
            ),
            run(
                folder.path(),
                &format!(
                    "kube-apiserver --etcd-servers=http://127.0.0.1:{etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
                 --tls-cert-file=tls.crt --tls-private-key-file=tls.key --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24 \
                 --service-account-issuer=https://127.0.0.1 --service-account-key-file=accounts.pub --service-account-signing-key-file=tls.key \
                 --enable-admission-plugins=ExtendedResourceToleration --disable-admission-plugins=ServiceAccount,TaintNodesByCondition --authorization-mode=RBAC --token-auth-file=tokens.csv \
                 --authentication-token-webhook-config-file=webhook.json --authentication-token-webhook-cache-ttl=0s"
                ),
            ),
        ];
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let api = Api(RUNTIME.block_on(async {
            let mut config =
                kube::Config::from_custom_kubeconfig(serde_json::from_value(admin).unwrap(), &Default::default())
                    .await
                    .unwrap();
            // The client must not retry: a 429 from the Eviction API is the answer that a test wants to see.
            (config.proxy_url, config.default_retry) = (None, false);
            config.try_into().unwrap()
        }));
        wait_until("the API server is ready", || {
            let exited = daemons.iter_mut().any(|daemon| daemon.0.try_wait().unwrap().is_some());
            assert!(
                !exited,
                "{}",
                ["etcd.log", "kube-apiserver.log"]
                    .map(|log| fs::read_to_string(folder.path().join(log)).unwrap())
                    .concat()
            );
            ["/api/v1/namespaces/default", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:basic-user"]
                .iter()
                .all(|path| RUNTIME.block_on(api.send("GET", path, &Json::Null)).is_ok())
        });
        let client =
            "--kubeconfig=admin.json --leader-elect=false --secure-port=0 --kube-api-qps=500 --kube-api-burst=500";
        daemons.push(run(folder.path(), &format!("kube-scheduler {client}")));
        daemons.push(run(
            folder.path(),
            &format!("kube-controller-manager {client} --controllers=deployment,replicaset,statefulset,job,disruption,daemonset,persistentvolume-binder,taint-eviction-controller"),
        ));
        api.create_all(&fs::read_to_string(repository("examples/drain/rbac.yaml")).unwrap());

        aws.world().clusters.entry("shop".into()).and_modify(|cluster| {
            (cluster.endpoint, cluster.certificate_authority) = (endpoint, authority);
        });
        let kubelets = Kubelets::start(&api, aws);
        let count = aws.world().groups.values().flat_map(|group| &group.instances).filter(|it| it.joins).count();
        wait_until("the nodes are Ready", || kubelets.ready_nodes() >= count);
        ControlPlane { api, kubelets, daemons, folder }
    }

    pub fn kubeconfig(&self) -> std::path::PathBuf {
        self.folder.path().join("admin.json")
    }

    /// Waits for that many ready pods, and starts counting the fewest from there.
    pub fn await_ready(&self, app: &str, count: usize) {
        wait_until(&format!("{count} pods of {app} are ready"), || self.kubelets.ready(app).now == count);
        self.kubelets.reset_fewest(app);
    }

    pub fn fewest_ready(&self, app: &str) -> usize {
        self.kubelets.ready(app).fewest
    }

    /// Stops the controller manager now, and lets it go on after a while.
    pub fn pause_controllers(&self, pause: Duration) {
        let id = self.daemons.last().unwrap().0.id().to_string();
        let signal = move |name: &str| Command::new("kill").args([name, &id]).status().unwrap();
        assert!(signal("-STOP").success());
        std::thread::spawn(move || {
            std::thread::sleep(pause);
            signal("-CONT");
        });
    }
}

/// A Deployment, StatefulSet or DaemonSet whose pods have the label `app`.
pub fn workload(kind: &str, app: &str, replicas: Option<u32>, spec: Json) -> Json {
    let labels = json!({"app": app});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": app}, "spec": spec})
}

pub fn budget(name: &str, app: &str, mut spec: Json) -> Json {
    spec["selector"] = json!({"matchLabels": {"app": app}});
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec})
}

/// The spec of a pod that runs only on the spot half of the tests' pair.
pub fn pod_spec(cpu: &str) -> Json {
    json!({
        "nodeSelector": {"workload": "spot"},
        "tolerations": [{"key": "workload", "operator": "Exists"}],
        "containers": [{"name": "main", "image": "pause", "resources": {"requests": {"cpu": cpu}}}],
    })
}
