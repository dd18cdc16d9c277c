use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use crate::domain::finding::{Edit, Level};
use crate::domain::fleet::Member;
use crate::domain::half::Halves;
use crate::domain::known::Known;
use crate::domain::taint::{Effect, Taint};
use crate::domain::text::join;

pub static RULE: Rule = Rule {
    code: "spot_taint_missing",
    kind: Kind::Policy,
    explanation: "The spot half has no `NoSchedule` or `NoExecute` taint that the on-demand half lacks. EKS adds \
                  none by itself, so CoreDNS, controllers and databases can land on nodes that AWS takes back at \
                  two minutes' notice. On a spot half that stands alone this is a warning, since a cluster that is \
                  all Spot must have no taint.",
    bad: r#"
spot {
  instance_types = ["m5.large", "m5a.large", "m6i.large"]
  min_size       = 0
  max_size       = 6
  labels         = { workload = "spot" }
}
"#,
    good: r#"
spot {
  instance_types = ["m5.large", "m5a.large", "m6i.large"]
  min_size       = 0
  max_size       = 6
  labels         = { workload = "spot" }

  taint {
    key    = "workload"
    value  = "spot"
    effect = "NO_SCHEDULE"
  }
}
"#,
    check: Check::Pair(check),
};

fn check(_: &Context, Halves { on_demand, spot }: Halves<Option<&Member>>) -> Verdict {
    let Some(spot) = spot else { return PASS };
    if !exclusive_taints(spot, on_demand)?.is_empty() {
        return PASS;
    }
    let subject = &spot.config.subject;
    let taints = spot.shape.taints.clone()?;
    let problem = match on_demand {
        _ if taints.is_empty() => "It has no taint".to_owned(),
        Some(on_demand) if taints.iter().any(Taint::keeps_pods_off) => {
            format!("The {} has its taints too ({})", on_demand.config.subject, join(&taints))
        }
        _ if taints.iter().any(Taint::is_temporary) => {
            format!("Its taints ({}) keep no pod off a node that has started", join(&taints))
        }
        _ => format!("Its taints ({}) are only a preference", join(&taints)),
    };
    let message = format!(
        "{problem}, so any pod that runs on On-Demand nodes can land on Spot. CoreDNS, controllers and databases \
         then stop when AWS takes the node back, at two minutes' notice."
    );
    let title = format!("Nothing keeps pods off the {subject}");
    let finding = RULE.finding(spot, &spot.config.settings.taints.origin, title, message);

    // The suggested taint matches a label that already sets the group apart, preferably one that says "spot".
    let theirs = on_demand.and_then(|member| member.config.settings.labels.all().ok()).unwrap_or_default();
    let own = spot.config.settings.labels.all().unwrap_or_default();
    let own = own.into_iter().filter(|(key, value)| theirs.get(key) != Some(value));
    let finding = match own.min_by_key(|(key, value)| !format!("{key}{value}").to_lowercase().contains("spot")) {
        Some((key, value)) => finding.with_fix("Add a taint that matches its label:", [taint_block(&key, &value)]),
        None => finding.with_fix(
            "Add a taint, with a label that lets pods ask for it:",
            [Edit::label("workload", "spot"), taint_block("workload", "spot")],
        ),
    };
    Ok(vec![if on_demand.is_some() { finding } else { finding.at_level(Level::Warning) }])
}

/// The taints that keep pods off the Spot group and not off the On-Demand one.
pub(super) fn exclusive_taints(spot: &Member, on_demand: Option<&Member>) -> Known<Vec<Taint>> {
    let mut taints = spot.shape.taints.clone()?;
    taints.retain(Taint::keeps_pods_off);
    if let Some(on_demand) = on_demand.filter(|_| !taints.is_empty()) {
        let theirs = on_demand.shape.taints.clone()?;
        taints.retain(|own| {
            !theirs.iter().any(|other| other.effect.repels() && (&other.key, &other.value) == (&own.key, &own.value))
        });
    }
    Ok(taints)
}

fn taint_block(key: &str, value: &str) -> Edit {
    let effect = Effect::NoSchedule.eks();
    Edit::Block("taint", vec![Edit::text("key", key), Edit::text("value", value), Edit::text("effect", effect)])
}
