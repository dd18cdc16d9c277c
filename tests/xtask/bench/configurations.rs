//! The same node groups, as each contender writes them.

use std::ops::Range;

use crate::support::hcl::{ROLE, pair, statements};

/// EKS's default quota of 30 groups.
pub const PAIRS_PER_CLUSTER: usize = 15;

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    /// The CLI's built-in `terraform_data`, holding a pair's arguments.
    NoPlugin,
    Ours,
    Peer,
    /// Our pairs, in a configuration that loads the peer as well.
    Both,
}

/// What the pairs hold. The edits build on each other, in this order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Shape {
    /// A spot half alone.
    Lone,
    /// With `node {}` and the newest release. The peer has a launch template for each group.
    WithNode,
    /// Only the arguments that AWS stores, as `-generate-config-out` writes them.
    Stored,
    Plain,
    Relabelled,
    Swapped,
}

const SCRIPT: &str = "echo ready";

impl Contender {
    pub fn requirements(self) -> String {
        let (ours, peer) =
            ("eksspot = { source = \"terraform.local/eksspot/eksspot\" }\n", "aws = { source = \"hashicorp/aws\" }\n");
        let (required, uses) = match self {
            Contender::NoPlugin => (String::new(), ""),
            Contender::Ours => (ours.to_owned(), ""),
            Contender::Peer => (peer.to_owned(), ""),
            Contender::Both => (format!("{ours}{peer}"), "data \"aws_partition\" \"loaded\" {}\n"),
        };
        format!("terraform {{\nrequired_providers {{\n{required}}}\n}}\n{uses}")
    }

    /// Each pair is written out, and they use four different sets of types.
    pub fn pairs(self, indexes: Range<usize>, shape: Shape) -> String {
        let one = |index| match self {
            Contender::NoPlugin => {
                let arguments = [place(index), spot_types(index, shape), spot_labels(shape)].join("; ");
                hcl(&format!("resource \"terraform_data\" \"p{index}\" {{ input = {{ {arguments} }} }}"))
            }
            Contender::Ours | Contender::Both => our_pair(index, shape),
            Contender::Peer => peer_groups(index, shape),
        };
        indexes.map(one).collect()
    }
}

fn hcl(text: &str) -> String {
    statements(text).join("\n") + "\n"
}

fn place(index: usize) -> String {
    let cluster = index / PAIRS_PER_CLUSTER;
    format!("cluster_name = \"c{cluster}\"; node_role_arn = \"{ROLE}\"; subnet_ids = [\"subnet-0a\", \"subnet-0b\"]")
}

fn spot_types(index: usize, shape: Shape) -> String {
    let size = ["large", "xlarge", "2xlarge", "4xlarge"][(index + usize::from(shape == Shape::Swapped)) % 4];
    format!("instance_types = {:?}", ["m5", "m5a", "m6i", "m6a", "m7i"].map(|family| format!("{family}.{size}")))
}

fn spot_labels(shape: Shape) -> String {
    format!("labels = {{ workload = \"spot\"{} }}", if shape >= Shape::Relabelled { "; team = \"shop\"" } else { "" })
}

fn our_pair(index: usize, shape: Shape) -> String {
    let name = format!("p{index}");
    let stored = pair().with(&place(index)).with(&format!("name = {name:?}"));
    let stored = stored.spot(&spot_types(index, shape)).spot(&spot_labels(shape));
    // The peer does not drain either.
    let plain = stored.clone().undrained();
    let node = format!("release_version = \"latest\"; node {{ setup_script = {SCRIPT:?} }}");
    let pair = match shape {
        Shape::Lone => plain.spot_only(),
        Shape::WithNode => plain.with(&node),
        Shape::Stored => stored.spot_without("desired_size"),
        Shape::Plain | Shape::Relabelled | Shape::Swapped => plain,
    };
    pair.named(&name)
}

fn peer_groups(index: usize, shape: Shape) -> String {
    let group = |half: &str, own: &str| {
        let (label, place) = (format!("{half}{index}"), place(index));
        let (template, reference) = if shape == Shape::WithNode { peer_template(&label) } else { Default::default() };
        template
            + &hcl(&format!(
                "resource \"aws_eks_node_group\" \"{label}\" {{ {place}; node_group_name_prefix = \"p{index}-{half}-\"; \
                 {own}; {reference}; lifecycle {{ create_before_destroy = true }} }}"
            ))
    };
    let on_demand = "instance_types = [\"t3.medium\"]; scaling_config { min_size = 2; desired_size = 2; max_size = 3 }";
    let spot = format!(
        "{}; {}; capacity_type = \"SPOT\"; taint {{ key = \"workload\"; value = \"spot\"; effect = \"NO_SCHEDULE\" }}; \
         scaling_config {{ min_size = 0; desired_size = 2; max_size = 6 }}",
        spot_types(index, shape),
        spot_labels(shape)
    );
    if shape == Shape::Lone { group("spot", &spot) } else { group("od", on_demand) + &group("spot", &spot) }
}

/// The resource with what `node {}` gives, and the block that refers to it.
fn peer_template(label: &str) -> (String, String) {
    let user_data = format!(
        "MIME-Version: 1.0\nContent-Type: multipart/mixed;boundary=B\n\n--B\nContent-Type: text/x-shellscript\n\n{SCRIPT}\n--B--\n"
    );
    let resource = format!(
        "resource \"aws_launch_template\" \"{label}\" {{ name = \"{label}\"; user_data = base64encode({user_data:?}); \
         metadata_options {{ http_tokens = \"required\" }}; block_device_mappings {{ device_name = \"/dev/xvda\"; \
         ebs {{ volume_type = \"gp3\"; volume_size = 20; encrypted = true }} }} }}"
    );
    let address = format!("aws_launch_template.{label}");
    (hcl(&resource), format!("launch_template {{ id = {address}.id; version = {address}.latest_version }}"))
}

/// From the peer's groups of the shape `Lone` to our pairs of that shape.
pub fn moved_blocks(indexes: Range<usize>) -> String {
    let block =
        |index| format!("moved {{\nfrom = aws_eks_node_group.spot{index}\nto = eksspot_node_group_pair.p{index}\n}}\n");
    indexes.map(block).collect()
}

/// Deployments as a chart renders them, every other one on Spot with a budget.
pub fn manifests(count: usize) -> String {
    let deployment = |index: usize| {
        let (name, namespace, cpu) = (format!("app-{index}"), format!("team-{}", index % 40), 50 + index % 900);
        let (spot, budget) = match index % 2 {
            0 => (String::new(), String::new()),
            _ => (
                "      nodeSelector:\n        workload: spot\n      tolerations:\n        - key: workload\n          \
                 value: spot\n          effect: NoSchedule\n"
                    .to_owned(),
                format!(
                    "---\napiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata:\n  name: {name}\n  namespace: \
                     {namespace}\nspec:\n  maxUnavailable: 1\n  selector:\n    matchLabels:\n      app: {name}\n"
                ),
            ),
        };
        format!(
            "---
# Source: chart/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
  namespace: {namespace}
  labels:
    app: {name}
    app.kubernetes.io/managed-by: Helm
spec:
  replicas: {replicas}
  selector:
    matchLabels:
      app: {name}
  template:
    metadata:
      labels:
        app: {name}
    spec:
{spot}      containers:
        - name: main
          image: shop/{name}:1.4.2
          env:
            - name: LOG_LEVEL
              value: info
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet:
              path: /healthz
              port: 8080
          resources:
            requests:
              cpu: {cpu}m
              memory: 256Mi
            limits:
              memory: 512Mi
{budget}",
            replicas = 1 + index % 5
        )
    };
    (0..count).map(deployment).collect()
}
