use super::review::{NO_LIMIT, Review};
use super::rule::{Check, Context, Kind, Rule, Verdict};
use crate::domain::field::TextField;
use crate::domain::finding::{Edit, Literal};
use crate::domain::fleet::Member;
use crate::domain::settings::LimitConfig;
use crate::domain::text::{nearest, quote, quote_list};

pub static RULE: Rule = Rule {
    code: "invalid_update_config",
    kind: Kind::Refusal,
    explanation: "An update or repair setting is one that EKS refuses: a limit that is not a whole number in range, a \
                  limit given both as a count and as a percentage, `max_unavailable` above `max_size`, or an unknown \
                  strategy or repair action.",
    bad: "
on_demand {
  max_size        = 3
  max_unavailable = 4
  # ...
}
",
    good: "
on_demand {
  max_size        = 3
  max_unavailable = 1
  # ...
}
",
    check: Check::Group(check),
};

fn check(_: &Context, member: &Member) -> Verdict {
    let settings = &member.config.settings;
    let mut review = Review::new(&RULE, member, "update setting");
    let max_size = settings.max_size.count().ok().flatten().filter(|size| *size > 0);
    if let Some((unavailable, max_size)) = limit(&mut review, &settings.max_unavailable, 100).zip(max_size)
        && unavailable > max_size
    {
        let message = format!("max_unavailable ({unavailable}) is above max_size ({max_size}). EKS refuses that.");
        review.report(
            &settings.max_unavailable.nodes,
            message,
            "For instance:",
            Edit::number("max_unavailable", max_size),
        );
    }
    choice(&mut review, &settings.update_strategy, &["DEFAULT", "MINIMAL"]);

    if let Some(repair) = settings.repair.given() {
        limit(&mut review, &repair.max_parallel, NO_LIMIT);
        limit(&mut review, &repair.max_unhealthy, NO_LIMIT);
        for rule in repair.overrides.value.iter().flatten() {
            review.within(&rule.wait_minutes, 1..=NO_LIMIT);
            choice(&mut review, &rule.action, &["Replace", "Reboot", "NoAction"]);
        }
    }
    Ok(review.findings)
}

/// Returns the count, if the limit is a valid one.
fn limit(review: &mut Review, LimitConfig { nodes, percent }: &LimitConfig, most: u32) -> Option<u32> {
    if nodes.given().is_some() && percent.given().is_some() {
        let message =
            format!("Both {} and {} are set. EKS takes one of them.", nodes.origin.name(), percent.origin.name());
        review.report(percent, message, "Remove one:", Edit::Set(nodes.origin.name(), Literal::Null));
        return None;
    }
    review.within(percent, 1..=100);
    review.within(nodes, 1..=most)
}

fn choice(review: &mut Review, field: &TextField, choices: &[&str]) {
    if let Some(text) = field.given().filter(|text| !choices.contains(&text.as_str())) {
        let argument = field.origin.name();
        let message = format!("{argument} is {}. EKS takes one of {}.", quote(text), quote_list(choices));
        let meant = nearest(text, choices.iter().copied()).unwrap_or(choices[0]);
        review.report(field, message, "For instance:", Edit::text(argument, meant));
    }
}
