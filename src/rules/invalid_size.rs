use super::review::{NO_LIMIT, Review};
use super::rule::{Check, Context, Kind, Rule, Verdict};
use crate::domain::finding::Edit;
use crate::domain::fleet::Member;

pub static RULE: Rule = Rule {
    code: "invalid_size",
    kind: Kind::Refusal,
    explanation: "A size is not a whole number, is out of range, or is out of order. EKS wants `min_size` <= \
                  `desired_size` <= `max_size`, with `max_size`, `disk_size` and `max_pods` at least 1.",
    bad: "
spot {
  min_size = 4
  max_size = 3
  # ...
}
",
    good: "
spot {
  min_size = 1
  max_size = 3
  # ...
}
",
    check: Check::Group(check),
};

fn check(_: &Context, member: &Member) -> Verdict {
    let config = member.config;
    let settings = &member.config.settings;
    let mut review = Review::new(&RULE, member, "size");
    let min = review.within(&settings.min_size, 0..=NO_LIMIT);
    let max = review.within(&settings.max_size, 1..=NO_LIMIT);
    let desired = review.within(&config.desired_size, 0..=NO_LIMIT);
    review.within(&config.launch.disk_gib, 1..=NO_LIMIT);
    review.within(&config.max_pods, 1..=NO_LIMIT);

    // Against bounds that are themselves out of order, the desired size would be a second report of one mistake.
    let (field, disorder, edit) = match (min, desired, max) {
        (Some(min), _, Some(max)) if min > max => (
            &settings.min_size,
            format!("min_size ({min}) is above max_size ({max})"),
            Edit::number("min_size", desired.unwrap_or(max).min(max)),
        ),
        (Some(min), Some(desired), _) if desired < min => (
            &config.desired_size,
            format!("desired_size ({desired}) is below min_size ({min})"),
            Edit::number("desired_size", min),
        ),
        (_, Some(desired), Some(max)) if desired > max => (
            &config.desired_size,
            format!("desired_size ({desired}) is above max_size ({max})"),
            Edit::number("desired_size", max),
        ),
        _ => return Ok(review.findings),
    };
    review.report(field, format!("{disorder}. EKS refuses that."), "For instance:", edit);
    Ok(review.findings)
}
