use super::rule::{Check, Context, Kind, PASS, Rule, Stage, Verdict};
use crate::domain::ami::AmiType;
use crate::domain::finding::Edit;
use crate::domain::fleet::Member;
use crate::domain::group::Group;
use crate::domain::half::Half;
use crate::domain::taint::Taint;
use crate::domain::text::abridged;

pub static RULE: Rule = Rule {
    code: "no_untainted_nodes",
    kind: Kind::Advice,
    explanation: "Every half repels CoreDNS, which tolerates `CriticalAddonsOnly` and none of your own taints, and \
                  so do the cluster's other managed groups. Unless it runs on other nodes, the cluster has no DNS. \
                  Start-up taints that an agent removes, such as Cilium's, do not count.",
    bad: r#"
on_demand {
  taint {
    key    = "workload"
    value  = "system"
    effect = "NO_SCHEDULE"
  }
  # ...
}
"#,
    good: r#"
on_demand {
  taint {
    key    = "CriticalAddonsOnly"
    value  = "true"
    effect = "NO_SCHEDULE"
  }
  # ...
}
"#,
    check: Check::Cluster(check),
};

fn check(context: &Context, members: &[Member]) -> Verdict {
    let mut obstacles = Vec::new();
    // CoreDNS runs only on Linux, so the taints of a Windows group make no difference to it.
    for member in members.iter().filter(|member| !member.shape.ami_type.is_ok_and(AmiType::is_windows)) {
        let taints = member.shape.taints.clone()?;
        let Some(position) = taints.iter().position(repels_coredns) else { return PASS };
        obstacles.push((member, taints[position].clone(), &member.config.settings.taints.get()?[position].key.origin));
    }
    // The finding points at an On-Demand group if there is one, since that is where CoreDNS belongs.
    let Some((member, _, origin)) = obstacles.iter().min_by_key(|(member, ..)| member.config.half == Half::Spot) else {
        return PASS;
    };
    if context.facts.other_groups()?.iter().any(takes_coredns) {
        return PASS;
    }
    let tainted =
        obstacles.iter().map(|(member, taint, _)| format!("the {} is tainted {taint}", member.config.subject));
    let message = format!(
        "CoreDNS tolerates none of your own taints, and {}. No other managed group of the cluster takes it, so it \
         stays Pending and the cluster has no DNS.",
        abridged(tainted, 3).join(" while ").replace("while and", "and")
    );
    let finding = RULE.finding(member, origin, "No group takes CoreDNS", message);
    let finding = match member.config.half {
        Half::OnDemand => finding.with_fix(
            "Remove this taint, or use the key that system add-ons tolerate:",
            [Edit::text("key", "CriticalAddonsOnly")],
        ),
        Half::Spot => finding.with_advice("Give the cluster On-Demand nodes for its system pods."),
    };
    // A lone half is meant to stand beside others, which the same run may be about to make.
    Ok(vec![finding.provisional_if(obstacles.len() == 1 && context.stage == Stage::Plan)])
}

fn takes_coredns(group: &Group) -> bool {
    group.status.is_viable()
        && !group.launch.ami().is_some_and(AmiType::is_windows)
        && !group.settings.taints.iter().any(repels_coredns)
}

fn repels_coredns(taint: &Taint) -> bool {
    let tolerated = ["CriticalAddonsOnly", "node-role.kubernetes.io/control-plane"].contains(&taint.key.as_str());
    taint.keeps_pods_off() && !tolerated
}
