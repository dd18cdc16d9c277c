use super::review::{NO_LIMIT, Review};
use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use crate::domain::ami;
use crate::domain::finding::{Edit, Literal};
use crate::domain::fleet::Member;
use crate::domain::half::Half;
use crate::domain::known::{CannotTell, unless_unknown};
use crate::domain::text::{join, quote};
use crate::domain::warm_pool::POOL_STATES;

pub static RULE: Rule = Rule {
    code: "invalid_warm_pool",
    kind: Kind::Refusal,
    explanation: "A warm pool is on the spot half, in China or beside a custom image, has a size or state that EKS does not take, \
                  or hibernates or reuses Bottlerocket nodes, which cannot do either.",
    bad: "
spot {
  warm_pool {}
  # ...
}
",
    good: "
on_demand {
  warm_pool {}
  # ...
}
",
    check: Check::Group(check),
};

fn check(_: &Context, member: &Member) -> Verdict {
    let block = &member.config.settings.warm_pool;
    let Some(pool) = block.get()? else { return PASS };
    if !pool.enabled.value? {
        return PASS;
    }
    let mut review = Review::new(&RULE, member, "warm pool");
    // A template may bring its own image.
    let ami_type = unless_unknown(member.shape.template).and(member.shape.reported_ami_type()).ok();
    let off = || Edit::expression("enabled", "false");
    if member.config.half == Half::Spot {
        let message = "Auto Scaling keeps no warm pool of Spot instances.".to_owned();
        review.report(block, message, "Move the block to on_demand, or set:", off());
    } else if member.config.launch.role.given().is_some_and(|role| role.starts_with("arn:aws-cn:")) {
        review.report(block, "EKS has no warm pools in China.".to_owned(), "Set:", off());
    } else if ami_type == Some(ami::CUSTOM) {
        review.report(
            block,
            "EKS keeps no warm pool of a custom image.".to_owned(),
            "Use one of EKS's images, or set:",
            off(),
        );
    }
    let least = review.within(&pool.min_size, 0..=NO_LIMIT);
    review.within(&pool.max_prepared, least.unwrap_or(0)..=NO_LIMIT);
    let stopped = || Edit::text("pool_state", POOL_STATES[0]);
    let is_bottlerocket = ami_type.is_some_and(|it| it.is_bottlerocket());
    match (pool.state(), pool.state.given()) {
        (Err(CannotTell::Opaque), Some(written)) => {
            let message = format!("{} is not a state. EKS takes {}.", quote(written), join(POOL_STATES));
            review.report(&pool.state, message, "For instance:", stopped());
        }
        (Ok("HIBERNATED"), _) if is_bottlerocket => {
            review.report(&pool.state, "Bottlerocket cannot hibernate.".to_owned(), "Set:", stopped());
        }
        _ => {}
    }
    if is_bottlerocket && pool.reuses_instances.value == Ok(true) {
        let message = "Bottlerocket nodes cannot return to the pool.".to_owned();
        review.report(&pool.reuses_instances, message, "Leave it out:", Edit::Set("reuse_on_scale_in", Literal::Null));
    }
    Ok(review.findings)
}
