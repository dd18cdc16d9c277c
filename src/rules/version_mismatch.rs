use super::rule::{Check, Context, Kind, PASS, Rule, Stage, Verdict};
use crate::domain::finding::{Edit, Finding, Literal};
use crate::domain::fleet::Member;
use crate::domain::known::unless_unknown;
use crate::domain::text::{join, quote};
use crate::domain::version::{Minor, ReleaseForm};

pub static RULE: Rule = Rule {
    code: "version_mismatch",
    kind: Kind::Refusal,
    explanation: "`version` is not a Kubernetes minor; `release_version` is not a release, or belongs to another \
                  minor or image; or nodes would be newer than the cluster or more than three minors older. An \
                  unquoted `1.30` is the number 1.3, and is named as such. Against the live cluster this is a \
                  warning at plan, since the same run may upgrade the cluster, and an error at apply.",
    bad: r#"
version         = "1.33"
release_version = "1.31.3-20250103"
"#,
    good: r#"
version         = "1.33"
release_version = "1.33.0-20250704"
"#,
    check: Check::Group(check),
};

/// How many minors a kubelet may be behind the control plane.
const MAX_SKEW: u32 = 3;

fn check(context: &Context, member: &Member) -> Verdict {
    let launch = &member.config.launch;
    if let Some(finding) = malformed_version(member).or_else(|| wrong_release(member)) {
        return Ok(vec![finding]);
    }
    let Some((asked, field)) = launch.version_asked()?.filter(|(asked, _)| member.live_version() != Some(*asked))
    else {
        return PASS;
    };
    let cluster = context.facts.cluster_version()?;
    let (title, problem) = if asked > cluster {
        ("Nodes would be newer than the cluster", "EKS refuses that, unless this run upgrades the cluster first")
    } else if asked.0.saturating_add(MAX_SKEW) < cluster.0 {
        ("Nodes would be too old for the cluster", "EKS refuses nodes that are more than three minors behind")
    } else {
        return PASS;
    };
    let message = format!("The {} asks for {asked} and the cluster runs {cluster}. {problem}.", member.config.subject);
    let unpinned = launch
        .release
        .given()
        .filter(|_| !launch.follows_latest())
        .map(|_| Edit::Set("release_version", Literal::Null));
    let edits = [Edit::expression("version", "aws_eks_cluster.main.version")].into_iter().chain(unpinned);
    let finding = RULE.finding(member, &field.origin, title, message);
    let finding = finding.with_fix("Follow the cluster, which also orders the upgrade:", edits);
    Ok(vec![finding.provisional_if(context.stage == Stage::Plan && asked > cluster)])
}

fn malformed_version(member: &Member) -> Option<Finding> {
    let field = &member.config.launch.version;
    let written = field.given()?;
    let (message, meant) = match Minor::parse(written) {
        // EKS began with 1.10, so only a single digit has lost its zero.
        Some(minor) if minor.0 >= 10 => return None,
        Some(minor) => (
            format!(
                "The version arrived as {}. Without quotes, {minor}0 is a number, and HCL drops its zero.",
                quote(written)
            ),
            format!("{minor}0"),
        ),
        None => {
            let parts: Vec<_> = written.trim().trim_start_matches(['v', 'V']).split('.').take(2).collect();
            let meant = Minor::parse(&parts.join(".")).unwrap_or(Minor(33));
            (format!("{} is not a Kubernetes minor version, so EKS refuses it.", quote(written)), meant.to_string())
        }
    };
    let finding = RULE.finding(member, &field.origin, "The version is not one that EKS has", message);
    Some(finding.with_fix("Write the minor version as a string:", [Edit::text("version", meant)]))
}

fn wrong_release(member: &Member) -> Option<Finding> {
    let launch = &member.config.launch;
    let release = launch.release.given().filter(|_| !launch.follows_latest())?;
    let is_live = member.live.is_some_and(|group| group.launch.release.as_ref() == Some(release));
    // A template may bring its own image.
    let expected = unless_unknown(member.shape.template)
        .and(member.shape.ami_type)
        .ok()
        .and_then(|ami_type| ami_type.release_form());
    let version = launch.version.given().and_then(|version| Minor::parse(version));
    let (title, message) = match (ReleaseForm::of(release), expected) {
        (None, _) if !is_live => {
            let examples = expected.map_or(ReleaseForm::ALL.to_vec(), |form| vec![form]);
            let examples = join(examples.into_iter().map(|form| quote(form.example())));
            let message = format!(
                "{} is not a release, so EKS refuses it. They look like {examples}, or are \"latest\".",
                quote(release)
            );
            ("The release is not one that EKS has", message)
        }
        (Some(form), Some(expected)) if form != expected => {
            let message = format!(
                "{} is a release of {form}, and the {} runs {expected}, whose releases look like {}. EKS refuses it.",
                quote(release),
                member.config.subject,
                quote(expected.example())
            );
            ("The release belongs to another image", message)
        }
        _ => {
            let (version, of_release) = version.zip(Minor::of_release(release)).filter(|(one, other)| one != other)?;
            let message = format!(
                "The release {} is of Kubernetes {of_release}, and version is {version}. EKS refuses the two together.",
                quote(release)
            );
            ("The release belongs to another version", message)
        }
    };
    let finding = RULE.finding(member, &launch.release.origin, title, message);
    Some(
        finding.with_fix(
            "Name one that fits, or leave the release to EKS:",
            [Edit::Set("release_version", Literal::Null)],
        ),
    )
}
