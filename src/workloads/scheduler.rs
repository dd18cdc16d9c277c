//! Which single nodes take a pod, given what already runs on them. It uses the same filters as `placement`.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::NodeSelector;

use super::neighbours::{HOSTNAME_LABEL, Spread, Term, ZONE_LABEL, ZONE_LABELS};
use super::node::Nodes;
use super::pod::Pod;
use super::quantity::{self, CPU, MEMORY, PODS, Resources};
use super::selector::{Label, Labelled, Matcher};
use crate::domain::known::Known;
use crate::domain::taint::Taint;

/// A pod that needs a node, with what its bound volumes require of one.
#[derive(Clone, Debug)]
pub struct Demand<'a> {
    pub pod: &'a Pod,
    pub volumes: Vec<&'a NodeSelector>,
}

impl Demand<'_> {
    pub fn depends_on_zone(&self) -> bool {
        let terms =
            self.volumes.iter().copied().chain(self.pod.required_affinity()).flat_map(|it| &it.node_selector_terms);
        let selected = terms.flat_map(|term| term.match_expressions.iter().flatten()).map(|it| &it.key);
        let topologies = self.pod.neighbourhood.iter().flat_map(|it| it.terms()).map(|term| &term.topology_key);
        selected.chain(topologies).chain(self.pod.node_selector.keys()).any(|key| ZONE_LABELS.contains(&key.as_str()))
    }

    /// Whether where one of the two goes can change where the other may.
    fn interacts_with(&self, other: &Demand) -> bool {
        let one_way = |one: &Pod, other: &Pod| {
            one.neighbourhood.as_ref().is_some_and(|own| {
                own.terms().any(|term| term.matches(&other.namespace, &other.labels)) || shares_a_port(one, other)
            })
        };
        one_way(self.pod, other.pod) || one_way(other.pod, self.pod)
    }
}

/// One node, real or expected, with the pods that are placed on it.
#[derive(Clone, Debug)]
pub struct Host<'a> {
    pub name: Cow<'a, str>,
    pub labels: Cow<'a, BTreeMap<String, String>>,
    pub taints: Cow<'a, [Taint]>,
    pub allocatable: Cow<'a, Resources>,
    /// For a node that is only expected: its group, which gives the labels that `labels` lacks. Such a node is taken
    /// to have any resource that `allocatable` does not list.
    pub model: Option<&'a Nodes>,
    /// Whether pods may be sent there. A closed node's pods still count for affinity and spread.
    pub is_open: bool,
    used: Resources,
    pods: Vec<&'a Pod>,
}

impl<'a> Host<'a> {
    pub fn real(
        name: &'a str,
        labels: &'a BTreeMap<String, String>,
        taints: &'a [Taint],
        allocatable: &'a Resources,
    ) -> Host<'a> {
        Host {
            name: name.into(),
            labels: Cow::Borrowed(labels),
            taints: taints.into(),
            allocatable: Cow::Borrowed(allocatable),
            model: None,
            is_open: true,
            used: Resources::default(),
            pods: Vec::new(),
        }
    }

    /// A node that a group will have. Without a zone, it takes no pod that depends on one.
    pub fn expected(
        name: String,
        model: &'a Nodes,
        mut labels: BTreeMap<String, String>,
        zone: Option<&str>,
        allocatable: &'a Resources,
    ) -> Host<'a> {
        labels.insert(HOSTNAME_LABEL.to_owned(), name.clone());
        labels.retain(|key, _| !ZONE_LABELS.contains(&key.as_str()));
        labels.extend(zone.into_iter().flat_map(|zone| ZONE_LABELS.map(|key| (key.to_owned(), zone.to_owned()))));
        Host {
            name: name.into(),
            labels: Cow::Owned(labels),
            taints: model.lasting_taints().cloned().collect(),
            allocatable: Cow::Borrowed(allocatable),
            model: Some(model),
            is_open: true,
            used: Resources::default(),
            pods: Vec::new(),
        }
    }

    /// Its domain for a topology key, which is the value of that label. Empty if it has a value that we do not know.
    pub fn domain(&self, topology_key: &str) -> Option<&str> {
        match Labelled::label(self, topology_key, &[]) {
            Ok(Label::Is(value)) => Some(value),
            Ok(Label::Opaque) => Some(""),
            _ => None,
        }
    }

    fn free(&self, resource: &str) -> u128 {
        let unlisted = if self.model.is_some() { u128::MAX } else { 0 };
        self.allocatable.0.get(resource).copied().unwrap_or(unlisted).saturating_sub(self.used.get(resource))
    }

    /// What a pod selects that this node lacks.
    fn unmatched(&self, pod: &Pod) -> Option<String> {
        pod.unmatched(&mut Matcher { node: self, assumed: &mut BTreeSet::new() }).ok().flatten()
    }

    /// Whether a DaemonSet with this pod has one here.
    pub fn runs_daemon(&self, pod: &Pod) -> bool {
        pod.untolerated(self.taints.iter()).next().is_none() && self.unmatched(pod).is_none()
    }

    /// How many other pods, none larger than `largest`, could land here before `pod` no longer fits.
    fn slack(&self, pod: &Pod, largest: &Resources) -> u128 {
        let spare = |(resource, asked): (&String, &u128)| (self.free(resource) - asked) / largest.get(resource).max(1);
        pod.requests.0.iter().map(spare).min().unwrap_or(0)
    }

    /// The scheduler's default score: the emptier, the better.
    fn emptiness(&self, pod: &Pod) -> u128 {
        let share = |resource| {
            let total = self.allocatable.get(resource);
            total.saturating_sub(self.used.get(resource) + pod.requests.get(resource)) * 100 / total.max(1)
        };
        share(CPU) + share(MEMORY)
    }
}

impl Labelled for Host<'_> {
    fn label<'a>(&'a self, key: &str, _: &'a [String]) -> Known<Label<'a>> {
        let of_model = || self.model.map_or(Label::Absent, |model| model.label(key, None));
        Ok(self.labels.get(key).map_or_else(of_model, |value| Label::Is(value)))
    }

    fn name(&self) -> Label<'_> {
        Label::Is(&self.name)
    }
}

fn shares_a_port(one: &Pod, other: &Pod) -> bool {
    let both = one.neighbourhood.as_ref().zip(other.neighbourhood.as_ref());
    both.is_some_and(|(one, other)| one.host_ports.iter().any(|port| other.host_ports.contains(port)))
}

/// A model of the Kubernetes scheduler over a set of hosts, which go by their positions in `hosts`.
#[derive(Clone, Default)]
pub struct Scheduler<'a> {
    pub hosts: Vec<Host<'a>>,
    /// The pods that have a required anti-affinity, each with its host. They also keep away pods that have none.
    shunning: Vec<(&'a Pod, usize)>,
}

/// What the pods that are already placed mean for one more.
struct Surroundings<'s> {
    /// The domains that anti-affinity rules out, each as a topology key and its value.
    shunned: BTreeSet<(&'s str, &'s str)>,
    /// For each term of its affinity, the domains that have such pods. `None` for the first pod of its kind.
    wanted: Vec<(&'s Term, Option<BTreeSet<&'s str>>)>,
    /// For each spread constraint, the domains that cannot take one more.
    crowded: Vec<(&'s Term, BTreeSet<&'s str>)>,
    depends_on_zone: bool,
}

impl<'a> Scheduler<'a> {
    pub fn add_host(&mut self, host: Host<'a>) -> usize {
        self.hosts.push(host);
        self.hosts.len() - 1
    }

    pub fn bind(&mut self, pod: &'a Pod, host: usize) {
        self.hosts[host].used.add(&pod.requests, 1);
        self.hosts[host].pods.push(pod);
        if pod.neighbourhood.as_ref().is_some_and(|it| !it.shunned.is_empty()) {
            self.shunning.push((pod, host));
        }
    }

    /// Takes a pod off a host, if it is there. The pod goes by its address, since replicas are equal in value.
    pub fn unbind(&mut self, pod: &Pod, host: usize) {
        let Some(position) = self.hosts[host].pods.iter().position(|it| std::ptr::eq(*it, pod)) else { return };
        self.hosts[host].pods.swap_remove(position);
        self.hosts[host].used.subtract(&pod.requests);
        if let Some(position) = self.shunning.iter().position(|(it, on)| std::ptr::eq(*it, pod) && *on == host) {
            self.shunning.swap_remove(position);
        }
    }

    /// Gives a new host the pod of a DaemonSet, if it would have one. `pod` is that on the node `elsewhere`.
    pub fn start_daemon(&mut self, pod: &'a Pod, elsewhere: &'a str, host: usize) {
        // A DaemonSet's pod selects its own node by name, so the host goes by that name for the test.
        let name = std::mem::replace(&mut self.hosts[host].name, elsewhere.into());
        let runs = self.hosts[host].runs_daemon(pod);
        self.hosts[host].name = name;
        if runs {
            self.bind(pod, host);
        }
    }

    /// The open hosts that take a pod.
    pub fn feasible(&self, demand: &Demand) -> Vec<usize> {
        let surroundings = self.surroundings(demand);
        let open = self.hosts.iter().enumerate().filter(|(_, host)| host.is_open);
        open.filter(|(_, host)| refusal(demand, &surroundings, host).is_none()).map(|(position, _)| position).collect()
    }

    /// The one among `hosts` that the scheduler would choose.
    pub fn emptiest(&self, pod: &Pod, hosts: impl IntoIterator<Item = usize>) -> Option<usize> {
        hosts.into_iter().max_by_key(|host| (self.hosts[*host].emptiness(pod), std::cmp::Reverse(*host)))
    }

    /// Why these hosts do not take a pod, the commonest reason first.
    pub fn reasons(&self, demand: &Demand, hosts: impl IntoIterator<Item = usize>) -> Vec<String> {
        let surroundings = self.surroundings(demand);
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        for reason in hosts.into_iter().filter_map(|host| refusal(demand, &surroundings, &self.hosts[host])) {
            *counts.entry(reason).or_default() += 1;
        }
        let mut reasons: Vec<_> = counts.into_iter().collect();
        reasons.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        reasons.into_iter().map(|(reason, _)| reason).collect()
    }

    /// Why each of these hosts would refuse a pod, were it the only one to be added. `None` if it would take it.
    pub fn refusals_if_added(&self, demand: &Demand, hosts: &[Host]) -> Vec<Option<String>> {
        let surroundings = self.surroundings(demand);
        hosts.iter().map(|host| refusal(demand, &surroundings, host)).collect()
    }

    /// Whether every one of these pods finds a node, in whatever order they are scheduled and wherever the others go.
    /// Each comes with the hosts that take it now. The answer errs towards no: a pod counts as safe only if the others
    /// are too few to crowd it out of all its hosts, and none of them has a rule about it.
    pub fn all_find_room(&self, waiting: &[(Demand, Vec<usize>)]) -> bool {
        let mut largest = Resources::default();
        waiting.iter().for_each(|(demand, _)| largest.raise_to(&demand.pod.requests));
        let others = waiting.len().saturating_sub(1) as u128;
        waiting.iter().enumerate().all(|(position, (demand, hosts))| {
            let mut pods_to_crowd_it_out = hosts.iter().scan(0, |sum: &mut u128, host| {
                *sum = sum.saturating_add(self.hosts[*host].slack(demand.pod, &largest)).saturating_add(1);
                Some(*sum)
            });
            pods_to_crowd_it_out.any(|needed| needed > others)
                && !waiting[..position].iter().any(|(other, _)| demand.interacts_with(other))
        })
    }

    fn surroundings<'s>(&'s self, demand: &Demand<'s>) -> Surroundings<'s> {
        let pod = demand.pod;
        let holds = |host: &Host, term: &Term| host.pods.iter().any(|it| term.matches(&it.namespace, &it.labels));
        let domains = |term: &'s Term| {
            let hosts = self.hosts.iter().filter(move |host| holds(host, term));
            hosts.filter_map(|host| host.domain(&term.topology_key))
        };
        let mut shunned = BTreeSet::new();
        for (other, host) in &self.shunning {
            let terms = other.neighbourhood.iter().flat_map(|it| &it.shunned);
            for term in terms.filter(|term| term.matches(&pod.namespace, &pod.labels)) {
                shunned.extend(
                    self.hosts[*host].domain(&term.topology_key).map(|value| (term.topology_key.as_str(), value)),
                );
            }
        }
        let mut surroundings = Surroundings {
            shunned,
            wanted: Vec::new(),
            crowded: Vec::new(),
            depends_on_zone: demand.depends_on_zone(),
        };
        let Some(own) = &pod.neighbourhood else { return surroundings };
        for term in &own.shunned {
            surroundings.shunned.extend(domains(term).map(|value| (term.topology_key.as_str(), value)));
        }
        let found: Vec<(&Term, BTreeSet<&str>)> =
            own.wanted.iter().map(|term| (term, domains(term).collect())).collect();
        // The scheduler lets a pod that wants to be near its own kind go anywhere while there is no other.
        let is_first_of_its_kind =
            found.iter().all(|(term, found)| found.is_empty() && term.matches(&pod.namespace, &pod.labels));
        surroundings.wanted =
            found.into_iter().map(|(term, found)| (term, (!is_first_of_its_kind).then_some(found))).collect();
        surroundings.crowded =
            own.spread.iter().map(|it| (&it.term, self.crowded_domains(pod, it, &own.spread))).collect();
        surroundings
    }

    /// The domains in which one more such pod would break `spread`, which is one of `all` its constraints.
    fn crowded_domains(&self, pod: &Pod, spread: &Spread, all: &[Spread]) -> BTreeSet<&str> {
        let counts_for_it = |host: &&Host| {
            all.iter().all(|other| host.domain(&other.term.topology_key).is_some_and(|value| !value.is_empty()))
                && (!spread.honours_selectors || host.unmatched(pod).is_none())
                && (!spread.honours_taints || pod.untolerated(host.taints.iter()).next().is_none())
        };
        let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
        for host in self.hosts.iter().filter(counts_for_it) {
            let matching = host.pods.iter().filter(|it| spread.term.matches(&it.namespace, &it.labels)).count();
            *counts.entry(host.domain(&spread.term.topology_key).unwrap_or_default()).or_default() += matching as u32;
        }
        let fewest = counts.values().copied().min().filter(|_| counts.len() as u32 >= spread.min_domains).unwrap_or(0);
        let itself = u32::from(spread.term.matches(&pod.namespace, &pod.labels));
        counts
            .into_iter()
            .filter(|(_, count)| count + itself > fewest + spread.max_skew)
            .map(|(domain, _)| domain)
            .collect()
    }
}

/// The first of the scheduler's filters that a host fails, in its words.
fn refusal(demand: &Demand, surroundings: &Surroundings, host: &Host) -> Option<String> {
    let pod = demand.pod;
    if let Some(taint) = pod.untolerated(host.taints.iter()).next() {
        return Some(format!("untolerated taint {taint}"));
    }
    if let Some(wanted) = host.unmatched(pod) {
        return Some(format!("no match for its node affinity/selector ({wanted})"));
    }
    if let Some((resource, asked)) = pod.requests.0.iter().find(|(resource, asked)| host.free(resource) < **asked) {
        let show = |amount| quantity::show(resource, amount);
        return Some(match host.allocatable.get(resource) {
            total if resource == PODS => format!("too many pods (a node takes {})", show(total)),
            total => format!("insufficient {resource} (it asks for {}, and a node has {})", show(*asked), show(total)),
        });
    }
    if surroundings.depends_on_zone && host.domain(ZONE_LABEL) == Some("") {
        return Some("no certainty of a node in the zone that it needs".into());
    }
    let mut matcher = Matcher { node: host, assumed: &mut BTreeSet::new() };
    if let Some(wanted) = demand.volumes.iter().find_map(|volume| matcher.unmatched_terms(volume).ok().flatten()) {
        return Some(format!("no match for its volume ({wanted})"));
    }
    let is_crowded = |(term, domains): &&(&Term, BTreeSet<&str>)| {
        host.domain(&term.topology_key).is_none_or(|value| value.is_empty() || domains.contains(value))
    };
    let is_lonely = |(term, domains): &&(&Term, Option<BTreeSet<&str>>)| {
        host.domain(&term.topology_key).is_none_or(|value| domains.as_ref().is_some_and(|all| !all.contains(value)))
    };
    if pod.neighbourhood.is_some() && host.pods.iter().any(|other| shares_a_port(pod, other)) {
        Some("no free host port".into())
    } else if let Some((term, _)) = surroundings.crowded.iter().find(is_crowded) {
        Some(format!("no match for its topology spread by {}", term.topology_key))
    } else if let Some((term, _)) = surroundings.wanted.iter().find(is_lonely) {
        Some(format!("no match for its pod affinity by {}", term.topology_key))
    } else {
        let shunned = surroundings.shunned.iter().find(|(key, value)| host.domain(key) == Some(value));
        shunned.map(|(key, _)| format!("no match for pod anti-affinity by {key}"))
    }
}
