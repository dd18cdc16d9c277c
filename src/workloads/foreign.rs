//! Kinds that Kubernetes does not define: finding their pod templates, and telling those that run no pods.

use serde_json::Value as Json;

/// How far into a spec a template may lie. Kubeflow's and Ray's are among the deepest, at three.
const DEEPEST: usize = 4;

/// The suffixes of API groups whose objects only configure something. They are not searched for pod templates, since
/// a policy's pattern may look like one.
const CONFIGURING_GROUPS: [&str; 13] = [
    "k8s.io",
    "k8s.aws",
    "cert-manager.io",
    "cilium.io",
    "external-secrets.io",
    "gatekeeper.sh",
    "karpenter.sh",
    "kyverno.io",
    "networking.istio.io",
    "projectcalico.org",
    "security.istio.io",
    "traefik.io",
    "bitnami.com",
];
const CONFIGURING_KINDS: [&str; 6] =
    ["AlertmanagerConfig", "PodMonitor", "Probe", "PrometheusRule", "ServiceMonitor", "TriggerAuthentication"];

pub fn runs_no_pods(group: &str, kind: &str) -> bool {
    // Only Kubernetes's own groups have no dot.
    !group.contains('.')
        || CONFIGURING_GROUPS
            .iter()
            .any(|end| group.strip_suffix(end).is_some_and(|it| it.is_empty() || it.ends_with('.')))
        || CONFIGURING_KINDS.contains(&kind)
}

/// The JSON pointer of each object in `spec` that has a pod template as its member `template`.
pub fn template_holders(spec: &Json) -> Vec<String> {
    fn within(value: &Json, pointer: String, depth: usize) -> Vec<String> {
        if value["template"]["spec"]["containers"].is_array() {
            return vec![pointer];
        }
        let members: Vec<(String, &Json)> = match value {
            _ if depth == DEEPEST => Vec::new(),
            Json::Object(all) => all.iter().map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it)).collect(),
            Json::Array(all) => all.iter().enumerate().map(|(index, it)| (index.to_string(), it)).collect(),
            _ => Vec::new(),
        };
        members.into_iter().flat_map(|(step, member)| within(member, format!("{pointer}/{step}"), depth + 1)).collect()
    }
    within(spec, String::new(), 0)
}
