use super::rule::{Check, Context, Kind, Rule, Verdict};
use crate::domain::finding::Edit;
use crate::domain::fleet::Member;
use crate::domain::taint::{key_problem, kubelet_refuses_label, value_problem};
use crate::domain::text::quote;

pub static RULE: Rule = Rule {
    code: "invalid_label",
    kind: Kind::Refusal,
    explanation: "A label is one that EKS refuses: over 63 characters with its prefix, an empty value, characters \
                  outside Kubernetes's alphabet, or a reserved prefix. Or it is one that EKS accepts and the kubelet \
                  dies on, such as `node-role.kubernetes.io/worker`, which otherwise shows only as nodes that never \
                  join.",
    bad: r#"
labels = { "node-role.kubernetes.io/worker" = "true" }
"#,
    good: r#"
labels = { "node.kubernetes.io/role" = "worker" }
"#,
    check: Check::Group(check),
};

fn check(_: &Context, member: &Member) -> Verdict {
    let findings = member.config.settings.labels.known.iter().filter_map(|(key, (value, origin))| {
        let name = key.rsplit('/').next().unwrap_or(key);
        let (message, better_key) = if let Some(problem) = key_problem(key) {
            (format!("The key {} {problem}. EKS refuses it.", quote(key)), mended(name))
        } else if let Some(problem) = prefix_problem(key) {
            (format!("The key {} {problem}.", quote(key)), name.to_owned())
        } else {
            let problem = if value.is_empty() {
                "is empty, which Kubernetes allows and EKS does not"
            } else {
                value_problem(value)?
            };
            (format!("The value {} of {} {problem}. EKS refuses it.", quote(value), quote(key)), key.clone())
        };
        let finding = RULE.finding(member, origin, "Invalid node label", message);
        Some(finding.with_fix("For instance:", [Edit::Entry(better_key, mended(value))]))
    });
    Ok(findings.collect())
}

fn prefix_problem(key: &str) -> Option<&'static str> {
    let (prefix, _) = key.split_once('/')?;
    if ["kubernetes.io", "k8s.io", "eks.amazonaws.com"].contains(&prefix) {
        return Some("has a prefix that EKS keeps for itself, so EKS refuses it");
    }
    kubelet_refuses_label(key).then_some(
        "is one that a kubelet may not set. EKS accepts it, the kubelet exits, and after some 15 minutes the group \
         fails with NodeCreationFailure",
    )
}

/// The nearest text that is valid as a name or a value.
pub(super) fn mended(text: &str) -> String {
    let replaced: String = text
        .trim()
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || "_.".contains(c) { c } else { '-' })
        .take(63)
        .collect();
    Some(replaced.trim_matches(['-', '_', '.'])).filter(|trimmed| !trimmed.is_empty()).unwrap_or("true").to_owned()
}
