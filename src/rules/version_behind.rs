use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use crate::domain::ami;
use crate::domain::finding::Edit;
use crate::domain::fleet::Member;

pub static RULE: Rule = Rule {
    code: "version_behind",
    kind: Kind::Advice,
    explanation: "`version` is unset and a half runs an older minor than the cluster. An unset version keeps its live \
                  value, so nodes do not follow a cluster upgrade until you ask. In the examples, the pair was made \
                  on 1.33 and the cluster has moved to 1.34.",
    bad: "
version = null
",
    good: r#"
version = "1.34"
"#,
    check: Check::Group(check),
};

fn check(context: &Context, member: &Member) -> Verdict {
    let launch = &member.config.launch;
    let Some(live) = member.live_version() else { return PASS };
    if launch.version_asked()?.is_some()
        || launch.has_own_image()?
        || member.live.is_some_and(|group| group.launch.ami() == Some(ami::CUSTOM))
    {
        return PASS;
    }
    let cluster = context.facts.cluster_version()?;
    if live >= cluster {
        return PASS;
    }
    let message = format!(
        "The {} runs {live} and the cluster runs {cluster}. Without a version, nodes never follow the cluster, and in \
         time they hold up its next upgrade.",
        member.config.subject
    );
    let finding = RULE.finding(member, &launch.version.origin, "Nodes are older than the cluster", message);
    Ok(vec![finding.with_fix("To roll them, set:", [Edit::text("version", cluster)])])
}
