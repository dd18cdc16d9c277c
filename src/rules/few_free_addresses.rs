use std::collections::BTreeMap;

use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use crate::domain::fleet::Member;
use crate::domain::text::{counted, join};

pub static RULE: Rule = Rule {
    code: "few_free_addresses",
    kind: Kind::Advice,
    explanation: "A zone's subnets have too few free addresses for its share of the nodes that the half is about to \
                  start, or for even one more where it may grow. The VPC CNI fills a node's first interface as it \
                  starts. Turn the rule off if pods take their addresses from other subnets.",
    bad: r#"
subnet_ids = ["subnet-0a", "subnet-0d"] # the second is a /28 with one address left
"#,
    good: r#"
subnet_ids = ["subnet-0a", "subnet-0b"]
"#,
    check: Check::Group(check),
};

fn check(context: &Context, member: &Member) -> Verdict {
    let config = member.config;
    let subnets = &member.config.launch.subnets;
    let free = context.facts.free_addresses_by_zone(subnets.get()?)?;
    let least = config.settings.min_size.count()?.unwrap_or(0);
    let most = config.settings.max_size.count()?.unwrap_or(0);
    let (now, wanted) = match member.live {
        Some(live) => (live.size, least),
        None => (0, config.desired_size.count()?.unwrap_or(0).max(least)),
    };
    if now >= most {
        return PASS;
    }
    let nodes = wanted.saturating_sub(now).div_ceil(free.len().max(1) as u32).max(1);
    // In an IPv6 cluster, only the node itself takes an IPv4 address.
    let per_node = match context.facts.cluster()?.is_ipv6() {
        true => 1,
        false => member.shape.hardware.least(|it| it.addresses_per_interface)?,
    };
    let needed = nodes.saturating_mul(per_node);
    let short: BTreeMap<_, _> = free.into_iter().filter(|(_, free)| *free < needed).collect();
    if short.is_empty() {
        return PASS;
    }
    let message = format!(
        "To start {} in each zone, the {} needs {needed} free addresses there. Its subnets have {}. Nodes fail to \
         launch, or pods stay in ContainerCreating.",
        counted(nodes, "node"),
        config.subject,
        join(short.iter().map(|(zone, free)| format!("{free} in {zone}")))
    );
    let finding = RULE.finding(member, &subnets.origin, "The subnets are nearly full", message);
    Ok(vec![finding.with_advice("Use larger subnets, from a secondary range of the VPC if need be.")])
}
