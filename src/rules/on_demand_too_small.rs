use super::rule::{Check, Context, Kind, PASS, Rule, Verdict, despite_gaps};
use crate::domain::finding::Edit;
use crate::domain::fleet::Member;
use crate::domain::group::Group;
use crate::domain::half::Half;
use crate::domain::known::Known;

pub static RULE: Rule = Rule {
    code: "on_demand_too_small",
    kind: Kind::Advice,
    explanation: "The on-demand half's `min_size` is under 2. The pods that must not stop can then share one node, \
                  or have none. A half that scales to zero is passed over while another On-Demand group of the \
                  cluster keeps two nodes.",
    bad: "
on_demand {
  min_size = 1
  # ...
}
",
    good: "
on_demand {
  min_size = 2
  # ...
}
",
    check: Check::Cluster(check),
};

fn check(context: &Context, members: &[Member]) -> Verdict {
    let on_demand = || members.iter().filter(|member| member.config.half == Half::OnDemand);
    let has_steady_nodes = has_steady_nodes(context, on_demand());
    despite_gaps(on_demand().map(|member| {
        let config = member.config;
        let settings = &member.config.settings;
        let consequence = match settings.min_size.count()? {
            Some(0) if has_steady_nodes? => return PASS,
            Some(0) => "With min_size = 0, CoreDNS and the autoscaler itself can be left with no node to run on.",
            Some(1) => "With min_size = 1, the pods that must not stop can all be on one node, and stop with it.",
            _ => return PASS,
        };
        let too_small = [&settings.min_size, &config.desired_size, &settings.max_size]
            .into_iter()
            .filter(|size| matches!(size.count(), Ok(Some(0 | 1))));
        let title = format!("The {} can shrink below two nodes", config.subject);
        let finding = RULE.finding(member, &settings.min_size.origin, title, consequence);
        Ok(vec![finding.with_fix("Keep two nodes:", too_small.map(|size| Edit::number(size.origin.name(), 2)))])
    }))
}

/// Whether some On-Demand group of the cluster always has two nodes.
fn has_steady_nodes<'a>(context: &Context, members: impl Iterator<Item = &'a Member<'a>>) -> Known<bool> {
    for member in members {
        if member.config.settings.min_size.count()? >= Some(2) {
            return Ok(true);
        }
    }
    let is_steady =
        |group: &Group| group.half == Some(Half::OnDemand) && group.status.is_viable() && group.settings.min_size >= 2;
    Ok(context.facts.other_groups()?.iter().any(is_steady))
}
