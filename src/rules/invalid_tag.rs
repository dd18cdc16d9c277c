use super::rule::{Check, Context, Kind, Rule, Verdict};
use crate::domain::fleet::Member;
use crate::domain::ownership::TAG_COUNT;
use crate::domain::tags;

pub static RULE: Rule = Rule {
    code: "invalid_tag",
    kind: Kind::Refusal,
    explanation: "A tag's key is empty, over 128 characters, or starts with `aws:` or `eksspot:`; its value is over \
                  256 characters; or a half has over 46 tags, `default_tags` included. EKS takes 50, and the provider \
                  keeps 4 for ownership, and one more for `triggers`.",
    bad: r#"
tags = { "aws:team" = "shop" }
"#,
    good: r#"
tags = { team = "shop" }
"#,
    check: Check::Group(check),
};

fn check(_: &Context, member: &Member) -> Verdict {
    let all = &member.config.tags;
    let ours =
        if member.config.is_half { TAG_COUNT + usize::from(!member.config.triggers.known.is_empty()) } else { 0 };
    let most = 50 - ours;
    if all.known.len() > most {
        let message = format!(
            "The {} has {} tags, default_tags included. EKS takes 50{}.",
            member.config.subject,
            all.known.len(),
            if ours > 0 { format!(" and the provider needs {ours}") } else { String::new() },
        );
        let finding = RULE.finding(member, &all.origin, "Too many tags", message);
        return Ok(vec![finding.with_advice(format!("Remove {}.", all.known.len() - most))]);
    }
    let findings = all.known.iter().filter_map(|(key, (value, origin))| {
        Some(RULE.finding(member, origin, "Invalid tag", tags::problem(key, value)?))
    });
    Ok(findings.collect())
}
