use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use crate::domain::ami::{self, AmiType};
use crate::domain::finding::{Edit, Level};
use crate::domain::fleet::Member;
use crate::domain::text::{nearest, quote};

pub static RULE: Rule = Rule {
    code: "ami_unsupported",
    kind: Kind::Refusal,
    explanation: "An Amazon Linux 2 type is used with Kubernetes 1.33 or later, for which EKS has no such image. An \
                  AMI type that the provider does not know only warns, since EKS may have added it.",
    bad: r#"
ami_type = "AL2_x86_64"
version  = "1.33"
"#,
    good: r#"
ami_type = "AL2023_x86_64_STANDARD"
version  = "1.33"
"#,
    check: Check::Group(check),
};

fn check(context: &Context, member: &Member) -> Verdict {
    let launch = &member.config.launch;
    let Some(written) = launch.ami_type.text()? else { return PASS };
    let ami_type = AmiType(written);
    let origin = &launch.ami_type.origin;
    if !ami_type.is_known() {
        let misspelt = ami::KNOWN.iter().any(|known| known.eq_ignore_ascii_case(written.trim()));
        let (level, problem) = if misspelt {
            (Level::Error, "differs from a real AMI type in its capitals or spaces, so EKS refuses it")
        } else {
            (
                Level::Warning,
                "is not an AMI type that this provider knows. Unless EKS has added it since, it refuses the group",
            )
        };
        let finding = RULE.finding(member, origin, "Unknown AMI type", format!("{} {problem}.", quote(written)));
        return Ok(vec![match nearest(written, ami::KNOWN) {
            Some(meant) => finding.at_level(level).with_fix("Did you mean:", [Edit::text("ami_type", meant)]),
            None => finding.at_level(level),
        }]);
    }
    if !ami_type.is_al2() || launch.has_own_image()? {
        return PASS;
    }
    let version = launch.version_asked()?.map(|(version, _)| version).or(member.live_version());
    let version = version.map_or_else(|| context.facts.cluster_version(), Ok)?;
    if ami_type.exists_for(version) {
        return PASS;
    }
    let successor = AmiType::default_for(member.shape.hardware.known.iter().copied());
    let successor = successor.unwrap_or(ami_type.after_al2());
    let message = format!(
        "{written} ended with Kubernetes 1.32, and the {} would run {version}. EKS refuses it.",
        member.config.subject
    );
    let finding = RULE.finding(member, origin, "Amazon Linux 2 does not exist for this version", message);
    Ok(vec![finding.with_fix("Move to AL2023, which takes a new group:", [Edit::text("ami_type", successor.0)])])
}
