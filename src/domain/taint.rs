//! Taints, in the spellings of both EKS and Kubernetes, and the limits on the keys and values of taints and labels.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The most that EKS takes for one group.
pub const MAX_TAINTS: usize = 50;

/// Ordered from the mildest to the harshest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Effect {
    PreferNoSchedule,
    NoSchedule,
    NoExecute,
}

impl Effect {
    pub const ALL: [Effect; 3] = [Effect::NoSchedule, Effect::NoExecute, Effect::PreferNoSchedule];

    pub fn parse(spelling: &str) -> Option<Effect> {
        Effect::ALL.into_iter().find(|effect| spelling == effect.eks() || spelling == effect.kubernetes())
    }

    pub fn eks(self) -> &'static str {
        match self {
            Effect::PreferNoSchedule => "PREFER_NO_SCHEDULE",
            Effect::NoSchedule => "NO_SCHEDULE",
            Effect::NoExecute => "NO_EXECUTE",
        }
    }

    pub fn kubernetes(self) -> &'static str {
        match self {
            Effect::PreferNoSchedule => "PreferNoSchedule",
            Effect::NoSchedule => "NoSchedule",
            Effect::NoExecute => "NoExecute",
        }
    }

    /// Whether it keeps out the pods that do not tolerate it.
    pub fn repels(self) -> bool {
        self != Effect::PreferNoSchedule
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Taint {
    pub key: String,
    pub effect: Effect,
    /// Empty for a taint without a value.
    pub value: String,
}

impl Taint {
    /// Closes a group to new pods, and so to the autoscaler, while it is drained. It has a value
    /// because the autoscaler skips a taint that EKS reports without one.
    pub fn retiring() -> Taint {
        Taint { key: "eksspot/retiring".into(), value: "true".into(), effect: Effect::NoSchedule }
    }

    /// The taint that stands for a cordon in the scheduler.
    pub fn cordon() -> Taint {
        Taint { key: "node.kubernetes.io/unschedulable".into(), value: String::new(), effect: Effect::NoSchedule }
    }

    /// Whether it is a start-up taint, which an agent such as Cilium takes off each node when the node is ready.
    pub fn is_temporary(&self) -> bool {
        self.key.ends_with("agent-not-ready")
            || self.key == "cni.istio.io/not-ready"
            || self.key.starts_with("startup-taint.")
            || self.key.starts_with("ignore-taint.")
    }

    /// Whether it goes on keeping out the pods that do not tolerate it, after the node has started.
    pub fn keeps_pods_off(&self) -> bool {
        self.effect.repels() && !self.is_temporary()
    }

    /// A node holds one taint for each key and effect.
    pub fn same_slot(&self, other: &Taint) -> bool {
        self.key == other.key && self.effect == other.effect
    }

    /// Whether a pod that selects this label and tolerates this taint is drawn to the same nodes by both.
    pub fn pairs_with(&self, key: &str, value: &str) -> bool {
        self.key == key && (self.value.is_empty() || self.value == value)
    }
}

/// As `kubectl taint` writes it.
impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect.kubernetes())
    }
}

/// What a pod needs to tolerate a taint, in Kubernetes spelling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Toleration {
    pub key: String,
    pub operator: String,
    pub value: Option<String>,
    pub effect: String,
}

impl From<&Taint> for Toleration {
    fn from(taint: &Taint) -> Self {
        Toleration {
            key: taint.key.clone(),
            operator: if taint.value.is_empty() { "Exists" } else { "Equal" }.to_owned(),
            value: Some(taint.value.clone()).filter(|value| !value.is_empty()),
            effect: taint.effect.kubernetes().to_owned(),
        }
    }
}

/// Why Kubernetes refuses this as the key of a label or taint, or EKS as too long.
pub fn key_problem(key: &str) -> Option<&'static str> {
    let dns_label = |label: &str| is_name(label) && !label.contains(|c: char| c.is_ascii_uppercase() || c == '_');
    match key.rsplit_once('/') {
        _ if key.is_empty() => Some("is empty"),
        Some((prefix, _)) if !prefix.split('.').all(dns_label) => {
            Some("has a prefix that is not a lower-case DNS name")
        }
        Some((_, name)) if !is_name(name) => Some(NAME_RULE),
        None if !is_name(key) => Some(NAME_RULE),
        _ if key.len() > 63 => Some("is over 63 characters, which for EKS include the prefix"),
        _ => None,
    }
}

/// Why Kubernetes refuses this as the value of a label or taint.
pub fn value_problem(value: &str) -> Option<&'static str> {
    if !value.is_empty() && !is_name(value) {
        Some(NAME_RULE)
    } else {
        (value.len() > 63).then_some("is over 63 characters")
    }
}

/// Whether a kubelet exits when it is given this label. It may set only a few under `kubernetes.io` and `k8s.io`.
pub fn kubelet_refuses_label(key: &str) -> bool {
    const KUBELET_MAY_SET: [&str; 7] = [
        "beta.kubernetes.io/os",
        "beta.kubernetes.io/arch",
        "beta.kubernetes.io/instance-type",
        "topology.kubernetes.io/zone",
        "topology.kubernetes.io/region",
        "failure-domain.beta.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region",
    ];
    let Some((prefix, _)) = key.split_once('/') else { return false };
    let within = |domain: &str| prefix.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let is_allowed = within("node.kubernetes.io") || within("kubelet.kubernetes.io") || KUBELET_MAY_SET.contains(&key);
    (within("kubernetes.io") || within("k8s.io")) && !is_allowed
}

const NAME_RULE: &str =
    "may hold only letters, digits, '-', '_' and '.', and must start and end with a letter or digit";

fn is_name(name: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    name.starts_with(alphanumeric)
        && name.ends_with(alphanumeric)
        && name.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}
