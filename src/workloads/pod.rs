//! What a pod asks of a node, and what about it matters on Spot.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    NodeAffinity, NodeSelector, PodSpec, PodTemplateSpec, PreferredSchedulingTerm, ResourceRequirements, Toleration,
};

use super::neighbours::{Neighbourhood, Term, Topology};
use super::quantity::{CPU, MEMORY, ONE, PODS, Resources};
use super::selector::{Match, Matcher, tolerates};
use crate::domain::known::Known;
use crate::domain::taint::Taint;

pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

#[derive(Debug)]
pub struct Pod {
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
    pub node_selector: BTreeMap<String, String>,
    pub node_affinity: Option<NodeAffinity>,
    /// What it asks of the pods around it, if anything.
    pub neighbourhood: Option<Box<Neighbourhood>>,
    /// With the one pod slot that it takes.
    pub requests: Resources,
    pub limits: Resources,
    pub grace_seconds: i64,
    pub safe_to_evict: Option<bool>,
    /// The volumes on the node's disk that the autoscaler has not been told it may lose.
    pub local_volumes: Vec<String>,
    pub has_claim: bool,
    /// What it uses that decides placement and is not modelled here.
    pub unmodelled: Vec<&'static str>,
}

impl Pod {
    pub fn new(namespace: &str, template: PodTemplateSpec, has_claim_template: bool) -> Result<Pod, String> {
        let spec = template.spec.as_ref().filter(|spec| !spec.containers.is_empty());
        let totals = totals(spec.ok_or("it has no containers. Check the indentation of its pod spec")?)?;
        Ok(Pod::with_totals(namespace, template, has_claim_template, totals))
    }

    /// A pod that runs must be moved, even if we cannot read what it asks for.
    pub fn live(namespace: &str, template: PodTemplateSpec) -> Pod {
        let totals = template.spec.as_ref().and_then(|spec| totals(spec).ok()).unwrap_or_default();
        Pod::with_totals(namespace, template, false, totals)
    }

    fn with_totals(
        namespace: &str,
        template: PodTemplateSpec,
        has_claim_template: bool,
        (requests, limits): (Resources, Resources),
    ) -> Pod {
        let (metadata, spec) = (template.metadata.unwrap_or_default(), template.spec.unwrap_or_default());
        let annotations = metadata.annotations.unwrap_or_default();
        let spared = annotations.get(&format!("{SAFE_TO_EVICT}-local-volumes")).map_or("", String::as_str);
        let volumes = || spec.volumes.iter().flatten();
        let on_disk = volumes().filter(|it| {
            it.host_path.is_some() || it.empty_dir.as_ref().is_some_and(|dir| dir.medium.as_deref() != Some("Memory"))
        });
        let has_claim = has_claim_template || volumes().any(|volume| volume.persistent_volume_claim.is_some());
        let labels = metadata.labels.unwrap_or_default();
        let neighbourhood = Neighbourhood::of(namespace, &labels, &spec).map(Box::new);
        let is_beyond_replicas = |term: &Term| term.among_replicas(namespace, &labels).is_none();
        let of_others = neighbourhood.iter().flat_map(|it| {
            [
                (!it.wanted.is_empty() || it.shunned.iter().any(is_beyond_replicas), "inter-pod affinity"),
                (it.spread.iter().any(|spread| is_beyond_replicas(&spread.term)), "topology spread"),
            ]
        });
        let unmodelled = of_others.chain(unmodelled(&spec, has_claim)).filter(|(used, _)| *used);
        let unmodelled = unmodelled.map(|(_, feature)| feature).collect();
        let mut tolerations = spec.tolerations.clone().unwrap_or_default();
        tolerations.extend(requests.0.keys().filter_map(|resource| admitted_toleration(resource)));
        Pod {
            namespace: namespace.to_owned(),
            neighbourhood,
            labels,
            requests,
            limits,
            grace_seconds: spec.termination_grace_period_seconds.unwrap_or(30),
            safe_to_evict: annotations.get(SAFE_TO_EVICT).and_then(|value| value.parse().ok()),
            local_volumes: on_disk
                .filter(|volume| !spared.split(',').any(|name| name == volume.name))
                .map(|volume| volume.name.clone())
                .collect(),
            has_claim,
            unmodelled,
            tolerations,
            node_selector: spec.node_selector.unwrap_or_default(),
            node_affinity: spec.affinity.and_then(|affinity| affinity.node_affinity),
        }
    }

    /// Whether no two of its replicas share a node.
    pub(super) fn takes_a_node_each(&self) -> bool {
        let is_by_host = |term: &Term| term.among_replicas(&self.namespace, &self.labels) == Some(Topology::Host);
        self.neighbourhood.as_ref().is_some_and(|it| !it.host_ports.is_empty() || it.shunned.iter().any(is_by_host))
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| tolerates(toleration, taint))
    }

    /// Whether it can keep running under a `NoExecute` taint, and not only for some seconds.
    pub fn outlasts(&self, taint: &Taint) -> bool {
        self.tolerations.iter().find(|it| tolerates(it, taint)).is_some_and(|it| it.toleration_seconds.is_none())
    }

    /// Those of the taints that keep it off a node.
    pub(super) fn untolerated<'a>(
        &self,
        taints: impl IntoIterator<Item = &'a Taint>,
    ) -> impl Iterator<Item = &'a Taint> {
        taints.into_iter().filter(|taint| taint.effect.repels() && !self.tolerates(taint))
    }

    pub fn required_affinity(&self) -> Option<&NodeSelector> {
        self.node_affinity.as_ref()?.required_during_scheduling_ignored_during_execution.as_ref()
    }

    /// What it selects or requires that a node lacks, if anything.
    pub(super) fn unmatched(&self, node: &mut Matcher) -> Known<Option<String>> {
        match (node.unmatched_entry(&self.node_selector)?, self.required_affinity()) {
            (None, Some(required)) => node.unmatched_terms(required),
            (unmatched, _) => Ok(unmatched),
        }
    }

    /// The weight of its preferred node affinity that a node satisfies.
    pub(super) fn preference(&self, node: &mut Matcher) -> Known<i64> {
        let terms = self.node_affinity.iter().flat_map(|it| &it.preferred_during_scheduling_ignored_during_execution);
        let weight = |term: &PreferredSchedulingTerm| {
            Ok(if node.matches(&term.preference)? == Match::Yes { i64::from(term.weight) } else { 0 })
        };
        terms.flatten().map(weight).sum()
    }
}

/// EKS runs the admission plugin ExtendedResourceToleration, which adds this to a pod that asks for a device.
fn admitted_toleration(resource: &str) -> Option<Toleration> {
    (resource.contains('/') && !resource.contains("kubernetes.io/")).then(|| Toleration {
        key: Some(resource.to_owned()),
        operator: Some("Exists".into()),
        effect: Some("NoSchedule".into()),
        ..Toleration::default()
    })
}

/// Each feature with whether the pod uses it.
fn unmodelled(spec: &PodSpec, has_claim: bool) -> [(bool, &'static str); 5] {
    fn is_set<T: Default + PartialEq>(member: &Option<T>) -> bool {
        member.as_ref().is_some_and(|member| *member != T::default())
    }
    let mut ports = spec.containers.iter().flat_map(|container| container.ports.iter().flatten());
    [
        (has_claim, "the zones of its volumes"),
        (ports.any(|port| port.host_port.is_some_and(|port| port > 0)), "host ports"),
        (is_set(&spec.runtime_class_name), "its runtime class"),
        (is_set(&spec.resource_claims), "resource claims"),
        (
            is_set(&spec.scheduler_name) && spec.scheduler_name.as_deref() != Some("default-scheduler"),
            "another scheduler",
        ),
    ]
}

/// Requests and limits. A limit stands in for a request that is left out.
fn declared(resources: Option<&ResourceRequirements>) -> Result<[Resources; 2], String> {
    let limits = Resources::parse(resources.and_then(|it| it.limits.as_ref()))?;
    let mut requests = limits.clone();
    requests.0.extend(Resources::parse(resources.and_then(|it| it.requests.as_ref()))?.0);
    Ok([requests, limits])
}

/// As the scheduler sums them: containers and sidecars together, or any init container with the sidecars before it.
fn totals(spec: &PodSpec) -> Result<(Resources, Resources), String> {
    let (mut running, mut starting): ([Resources; 2], [Resources; 2]) = Default::default();
    for container in spec.init_containers.iter().flatten() {
        for (kind, mut own) in declared(container.resources.as_ref())?.into_iter().enumerate() {
            if container.restart_policy.as_deref() == Some("Always") {
                running[kind].add(&own, 1);
            } else {
                own.add(&running[kind], 1);
                starting[kind].raise_to(&own);
            }
        }
    }
    for container in &spec.containers {
        running.iter_mut().zip(declared(container.resources.as_ref())?).for_each(|(total, own)| total.add(&own, 1));
    }
    running.iter_mut().zip(&starting).for_each(|(total, peak)| total.raise_to(peak));
    let [mut requests, mut limits] = running;

    // Pod-level resources win. Their limit stands in only where no container makes a request.
    let of_pod = spec.resources.as_ref();
    let (pod_requests, pod_limits) = (
        Resources::parse(of_pod.and_then(|it| it.requests.as_ref()))?,
        Resources::parse(of_pod.and_then(|it| it.limits.as_ref()))?,
    );
    for name in [CPU, MEMORY] {
        let request = pod_requests.0.get(name).or(requests.0.get(name)).or(pod_limits.0.get(name)).copied();
        requests.0.extend(request.map(|amount| (name.to_owned(), amount)));
    }
    limits.0.extend(pod_limits.0);
    requests.add(&Resources::parse(spec.overhead.as_ref())?, 1);
    requests.0.retain(|_, amount| *amount > 0);
    requests.0.insert(PODS.to_owned(), ONE);
    Ok((requests, limits))
}
