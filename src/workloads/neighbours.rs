//! What a pod requires of the pods around it: affinity, anti-affinity, spread and host ports.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PodAffinityTerm, PodSpec, TopologySpreadConstraint};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use super::selector::selects;

pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// Every label that holds the name of a node's zone.
pub const ZONE_LABELS: [&str; 3] =
    [ZONE_LABEL, "failure-domain.beta.kubernetes.io/zone", "topology.ebs.csi.aws.com/zone"];
const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Only what the scheduler enforces. Preferences never leave a pod Pending.
#[derive(Debug, Default, PartialEq)]
pub struct Neighbourhood {
    /// Its required pod affinity.
    pub wanted: Vec<Term>,
    /// Its required pod anti-affinity.
    pub shunned: Vec<Term>,
    pub spread: Vec<Spread>,
    /// Each with its protocol.
    pub host_ports: Vec<(i32, String)>,
}

/// Some pods, and the label that says which nodes count as near them.
#[derive(Debug, PartialEq)]
pub struct Term {
    pub topology_key: String,
    selector: Option<LabelSelector>,
    namespaces: Vec<String>,
    namespace_selector: Option<LabelSelector>,
}

/// A topology spread constraint. A domain is one value of its topology key, such as one zone.
#[derive(Debug, PartialEq)]
pub struct Spread {
    pub term: Term,
    pub max_skew: u32,
    pub min_domains: u32,
    /// Whether nodes that the pod does not select are left out of the count.
    pub honours_selectors: bool,
    /// The same for nodes whose taints it does not tolerate.
    pub honours_taints: bool,
}

impl Neighbourhood {
    /// `None` for a pod that requires nothing of others.
    pub fn of(namespace: &str, labels: &BTreeMap<String, String>, spec: &PodSpec) -> Option<Neighbourhood> {
        let terms = |terms: Option<&Vec<PodAffinityTerm>>| {
            let convert = |term: &PodAffinityTerm| {
                let mut namespaces = term.namespaces.clone().unwrap_or_default();
                if namespaces.is_empty() && term.namespace_selector.is_none() {
                    namespaces.push(namespace.to_owned());
                }
                let selector = with_own_labels(&term.label_selector, &term.match_label_keys, labels);
                Term {
                    topology_key: term.topology_key.clone(),
                    selector: selector.map(|it| without_own_labels(it, &term.mismatch_label_keys, labels)),
                    namespaces,
                    namespace_selector: term.namespace_selector.clone(),
                }
            };
            terms.into_iter().flatten().map(convert).collect()
        };
        let spread = |constraint: &TopologySpreadConstraint| Spread {
            term: Term {
                topology_key: constraint.topology_key.clone(),
                selector: with_own_labels(&constraint.label_selector, &constraint.match_label_keys, labels),
                namespaces: vec![namespace.to_owned()],
                namespace_selector: None,
            },
            max_skew: constraint.max_skew.unsigned_abs(),
            min_domains: constraint.min_domains.map_or(1, i32::unsigned_abs),
            honours_selectors: constraint.node_affinity_policy.as_deref() != Some("Ignore"),
            honours_taints: constraint.node_taints_policy.as_deref() == Some("Honor"),
        };
        let affinity = spec.affinity.as_ref();
        let constraints = spec.topology_spread_constraints.iter().flatten();
        let ports = spec.containers.iter().flat_map(|container| container.ports.iter().flatten());
        let on_host = ports.filter_map(|port| {
            let number = if spec.host_network == Some(true) { Some(port.container_port) } else { port.host_port };
            Some((number.filter(|number| *number > 0)?, port.protocol.clone().unwrap_or("TCP".into())))
        });
        let attraction = affinity.and_then(|it| it.pod_affinity.as_ref());
        let repulsion = affinity.and_then(|it| it.pod_anti_affinity.as_ref());
        let neighbourhood = Neighbourhood {
            wanted: terms(attraction.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref())),
            shunned: terms(repulsion.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref())),
            spread: constraints.filter(|it| it.when_unsatisfiable != "ScheduleAnyway").map(spread).collect(),
            host_ports: on_host.collect(),
        };
        (neighbourhood != Neighbourhood::default()).then_some(neighbourhood)
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.wanted.iter().chain(&self.shunned).chain(self.spread.iter().map(|spread| &spread.term))
    }
}

/// Applies `matchLabelKeys`: the selector also requires the pod's own value of each of these labels.
fn with_own_labels(
    selector: &Option<LabelSelector>,
    keys: &Option<Vec<String>>,
    labels: &BTreeMap<String, String>,
) -> Option<LabelSelector> {
    let mut selector = selector.clone()?;
    let own = keys.iter().flatten().filter_map(|key| Some((key.clone(), labels.get(key)?.clone())));
    selector.match_labels.get_or_insert_default().extend(own);
    Some(selector)
}

/// Applies `mismatchLabelKeys`: the selector leaves out the pods that have the pod's own value of any of these labels.
fn without_own_labels(
    mut selector: LabelSelector,
    keys: &Option<Vec<String>>,
    labels: &BTreeMap<String, String>,
) -> LabelSelector {
    for (key, value) in keys.iter().flatten().filter_map(|key| labels.get_key_value(key)) {
        selector.match_expressions.get_or_insert_default().push(LabelSelectorRequirement {
            key: key.clone(),
            operator: "NotIn".to_owned(),
            values: Some(vec![value.clone()]),
        });
    }
    selector
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topology {
    Host,
    Zone,
}

impl Topology {
    /// What messages call one of its domains.
    pub fn noun(self) -> &'static str {
        match self {
            Topology::Host => "node",
            Topology::Zone => "zone",
        }
    }
}

impl Term {
    /// Whether it goes by host or by zone, if it matches the replicas of a pod with this namespace and these labels.
    pub fn among_replicas(&self, namespace: &str, labels: &BTreeMap<String, String>) -> Option<Topology> {
        let topology = match self.topology_key.as_str() {
            HOSTNAME_LABEL => Topology::Host,
            key if ZONE_LABELS.contains(&key) => Topology::Zone,
            _ => return None,
        };
        self.matches(namespace, labels).then_some(topology)
    }

    /// Its `matchLabels`. Every pod that it matches has these, so they can be looked up in an index.
    pub fn required_labels(&self) -> impl Iterator<Item = (&String, &String)> {
        self.selector.iter().flat_map(|selector| selector.match_labels.iter().flatten())
    }

    pub fn matches(&self, namespace: &str, labels: &BTreeMap<String, String>) -> bool {
        self.selector.as_ref().is_some_and(|selector| selects(selector, labels)) && self.covers(namespace)
    }

    /// Of a namespace's labels we know only its name, so a selector on others is taken to cover it.
    fn covers(&self, namespace: &str) -> bool {
        let by_selector = |selector: &LabelSelector| {
            let mut by_name = selector.clone();
            by_name.match_labels.iter_mut().for_each(|labels| labels.retain(|key, _| key == NAMESPACE_NAME_LABEL));
            by_name.match_expressions.iter_mut().for_each(|all| all.retain(|it| it.key == NAMESPACE_NAME_LABEL));
            selects(&by_name, &BTreeMap::from([(NAMESPACE_NAME_LABEL.to_owned(), namespace.to_owned())]))
        };
        self.namespaces.iter().any(|name| name == namespace)
            || self.namespace_selector.as_ref().is_some_and(by_selector)
    }
}
