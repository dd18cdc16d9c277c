use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use crate::domain::finding::Edit;
use crate::domain::fleet::Member;
use crate::domain::known::CannotTell;
use crate::domain::release::{self, LATEST};

pub static RULE: Rule = Rule {
    code: "release_behind",
    kind: Kind::Advice,
    explanation: "`release_version` is unset, and a half's release is over 90 days older than the newest. An unset \
                  release keeps its live value, so the nodes get no patches until you ask. A release that you name is \
                  your choice, and draws nothing. In the examples, the pair was made half a year ago.",
    bad: "
release_version = null
",
    good: r#"
release_version = "latest"
"#,
    check: Check::Group(check),
};

const MOST_DAYS: u64 = 90;

fn check(context: &Context, member: &Member) -> Verdict {
    let written = &member.config.launch;
    let Some(live) = member.live.map(|group| &group.launch) else { return PASS };
    let (Some(release), Some(parameter)) = (&live.release, live.newest_parameter()) else { return PASS };
    // A new version or image starts at its newest release.
    let keeps_version = written.version_asked()?.is_none_or(|(asked, _)| Some(asked) == member.live_version());
    if written.release.text()?.is_some() || !keeps_version || Some(member.shape.reported_ami_type()?) != live.ami() {
        return PASS;
    }
    let newest = context.facts.release(&parameter)?;
    let dates = match live.dating_parameter() {
        Some(own) => context.facts.release(&own)?.published.zip(newest.published),
        None => release::date_of(release).zip(release::date_of(&newest.name)),
    };
    let (own_date, newest_date) = dates.ok_or(CannotTell::Opaque)?;
    let days = release::whole_days(newest_date.duration_since(own_date).unwrap_or_default());
    if days <= MOST_DAYS {
        return PASS;
    }
    let subject = &member.config.subject;
    let message = format!(
        "The {subject} runs {release}, which is {days} days older than the newest, {}. Its nodes lack the security \
         patches since, and so does each new one.",
        newest.name
    );
    let finding = RULE.finding(member, &written.release.origin, "Nodes run an old image", message);
    let (advice, release) = match member.config.is_half {
        true => ("To roll them now and whenever there is a new release, set:", LATEST),
        false => ("To roll them, set:", newest.name.as_str()),
    };
    Ok(vec![finding.with_fix(advice, [Edit::text("release_version", release)])])
}
