use std::collections::BTreeSet;

use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use crate::domain::autoscaler::{self, ROOM_FOR_TAGS};
use crate::domain::fleet::Member;
use crate::domain::settings::Settings;

pub static RULE: Rule = Rule {
    code: "too_many_scaling_tags",
    kind: Kind::Advice,
    explanation: "A half's tags, labels and taints do not fit on its Auto Scaling group, which takes 50 tags. EKS uses \
                  five and the autoscaler's model of a node at least two, which leaves 43.",
    bad: r#"
tags = { for number in range(42) : "key-${number}" => "value" }
"#,
    good: r#"
tags = { for number in range(41) : "key-${number}" => "value" }
"#,
    check: Check::Group(check),
};

fn check(_: &Context, member: &Member) -> Verdict {
    let config = member.config;
    if !config.is_half {
        return PASS;
    }
    let taints = BTreeSet::from_iter(config.settings.taints()?);
    let settings = Settings { labels: config.settings.labels.all()?, taints, ..Settings::default() };
    let wanted = autoscaler::scaling_group_tags(config.cluster.get()?, &settings, &member.shape, &config.tags.all()?);
    if wanted.tags.len() <= ROOM_FOR_TAGS {
        return PASS;
    }
    let message = format!(
        "With one for each label and taint, it needs {} tags, and has room for {ROOM_FOR_TAGS}. Some would be missing \
         from its instances, and the autoscaler might not scale the half up from zero.",
        wanted.tags.len()
    );
    let title = format!("The {}'s Auto Scaling group has no room for its tags", config.subject);
    let advice = format!("Remove {} of its tags, labels or taints.", wanted.tags.len() - ROOM_FOR_TAGS);
    Ok(vec![RULE.finding(member, &config.tags.origin, title, message).with_advice(advice)])
}
