use super::rule::{Check, Context, Kind, Rule, Verdict};
use crate::domain::finding::Edit;
use crate::domain::fleet::Member;
use crate::domain::ownership::MAX_NAME_LENGTH;
use crate::domain::text::quote;

pub static RULE: Rule = Rule {
    code: "invalid_name",
    kind: Kind::Refusal,
    explanation: "`name` or `cluster_name` is one that EKS refuses. Names hold letters, digits, `-` and `_`, and \
                  start with a letter or digit. `name` may have 48 characters, which leaves room within EKS's 63 for \
                  a suffix such as `-on-demand-12`.",
    bad: r#"
name = "apps.v2"
"#,
    good: r#"
name = "apps-v2"
"#,
    check: Check::Group(check),
};

const MAX_GROUP_NAME_LENGTH: usize = 63;
const MAX_CLUSTER_NAME_LENGTH: usize = 100;

fn check(_: &Context, member: &Member) -> Verdict {
    let config = member.config;
    let longest = if config.is_half { MAX_NAME_LENGTH } else { MAX_GROUP_NAME_LENGTH };
    let names = [(&config.pair_name, longest), (&config.cluster, MAX_CLUSTER_NAME_LENGTH)];
    let findings = names.into_iter().filter_map(|(field, most)| {
        // hashicorp/aws makes up a name that is left out.
        let name = field.get().ok().filter(|name| config.is_half || !name.is_empty())?;
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        let problem = if name.starts_with("arn:") {
            "is an ARN, and EKS wants the bare name".to_owned()
        } else if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(allowed) {
            "is refused by EKS, which takes letters, digits, '-' and '_', starting with a letter or digit".to_owned()
        } else if name.len() > most {
            format!("has {} characters, and there is room for {most}", name.len())
        } else {
            return None;
        };
        let bare = if name.starts_with("arn:") { name.rsplit('/').next()? } else { name.trim() };
        let mended: String = bare
            .trim_start_matches(|c: char| !c.is_ascii_alphanumeric())
            .chars()
            .map(|c| if allowed(c) { c } else { '-' })
            .take(most)
            .collect();
        let argument = field.origin.name();
        let finding =
            RULE.finding(member, &field.origin, format!("Invalid {argument}"), format!("{} {problem}.", quote(name)));
        Some(
            finding.with_fix("For instance:", [Edit::text(argument, if mended.is_empty() { "main" } else { &mended })]),
        )
    });
    Ok(findings.collect())
}
