use std::collections::BTreeSet;

use super::invalid_label::mended;
use super::review::Review;
use super::rule::{Check, Context, Kind, Rule, Verdict};
use crate::domain::finding::Edit;
use crate::domain::fleet::Member;
use crate::domain::taint::{Effect, MAX_TAINTS, key_problem, value_problem};
use crate::domain::text::{join, nearest, quote};

pub static RULE: Rule = Rule {
    code: "invalid_taint",
    kind: Kind::Refusal,
    explanation: "A taint has a key or value that EKS refuses, an unknown effect, or the key and effect of an earlier \
                  taint; or a half has over 50. An effect may be spelt `NO_SCHEDULE` or `NoSchedule`, and likewise \
                  the other two.",
    bad: r#"
on_demand {
  taint {
    key    = "CriticalAddonsOnly"
    value  = "true"
    effect = "no-schedule"
  }
  # ...
}
"#,
    good: r#"
on_demand {
  taint {
    key    = "CriticalAddonsOnly"
    value  = "true"
    effect = "NoSchedule"
  }
  # ...
}
"#,
    check: Check::Group(check),
};

fn check(_: &Context, member: &Member) -> Verdict {
    let field = &member.config.settings.taints;
    let taints = field.get()?;
    let mut review = Review::new(&RULE, member, "taint");
    if taints.len() > MAX_TAINTS {
        let message = format!("It has {} taints, and EKS takes {MAX_TAINTS}.", taints.len());
        review.refuse(&field.origin, message, "Remove some.");
        return Ok(review.findings);
    }
    let mut slots = BTreeSet::new();
    for taint in taints {
        for (part, problem) in [(&taint.key, key_problem as fn(&str) -> _), (&taint.value, value_problem)] {
            if let Ok(text) = part.get()
                && let Some(problem) = problem(text)
            {
                let argument = part.origin.name();
                let message = format!("The {argument} {} {problem}. EKS refuses it.", quote(text));
                review.report(part, message, "For instance:", Edit::text(argument, mended(text)));
            }
        }
        let Ok(spelling) = taint.effect.get() else { continue };
        match (taint.key.get(), Effect::parse(spelling)) {
            (_, None) => {
                let effects = Effect::ALL.map(Effect::eks);
                let message = format!("{} is not an effect. EKS takes {}.", quote(spelling), join(effects));
                let meant = nearest(spelling, effects).unwrap_or(Effect::NoSchedule.eks());
                review.report(&taint.effect, message, "For instance:", Edit::text("effect", meant));
            }
            (Ok(key), Some(effect)) if !slots.insert((key, effect)) => {
                let message = format!(
                    "An earlier taint has the key {} and the effect {} too. A node holds only one such taint.",
                    quote(key),
                    effect.eks()
                );
                review.refuse(&taint.key.origin, message, "Remove one.");
            }
            _ => {}
        }
    }
    Ok(review.findings)
}
