use super::instance_lists::{SUGGESTED_TYPES, mix_architectures, types_edit};
use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use crate::domain::fleet::Member;
use crate::domain::half::Halves;
use crate::domain::instance::InstanceType;
use crate::select::{Selection, Wanted};

pub static RULE: Rule = Rule {
    code: "architectures_differ",
    kind: Kind::Advice,
    explanation: "The halves differ in architecture. A pod that falls back from one to the other fails with `exec \
                  format error` unless its image is built for both.",
    bad: r#"
on_demand {
  instance_types = ["t3.medium"]
  # ...
}

spot {
  instance_types = ["m6g.large", "m7g.large", "m8g.large"]
  # ...
}
"#,
    good: r#"
on_demand {
  instance_types = ["t4g.medium"]
  # ...
}

spot {
  instance_types = ["m6g.large", "m7g.large", "m8g.large"]
  # ...
}
"#,
    check: Check::Pair(check),
};

fn check(_: &Context, halves: Halves<Option<&Member>>) -> Verdict {
    let Halves { on_demand: Some(on_demand), spot: Some(spot) } = halves else { return PASS };
    let spot_types = spot.shape.hardware.all()?;
    let on_demand_types = on_demand.shape.hardware.all()?;
    let (Some(own), Some(theirs)) = (spot_types.first(), on_demand_types.first()) else { return PASS };
    if own.architecture == theirs.architecture || mix_architectures(spot_types) || mix_architectures(on_demand_types) {
        return PASS;
    }
    let message = format!(
        "The {} is {} ({}) and the {} is {} ({}). A pod that moves from one to the other fails with \"exec format \
         error\" unless its image is built for both.",
        spot.config.subject, own.architecture, own.name, on_demand.config.subject, theirs.architecture, theirs.name
    );
    let title =
        format!("{} differ in architecture", if spot.config.is_half { "The halves" } else { "Spot and On-Demand" });
    let finding = RULE.finding(spot, &spot.config.launch.instance_types.origin, title, message);
    let wanted = Wanted { like: None, architecture: theirs.architecture, ..Wanted::like(own) };
    Ok(vec![match Selection::of(&wanted) {
        Ok(selection) => {
            let types: Vec<&InstanceType> = selection.types().iter().copied().take(SUGGESTED_TYPES).collect();
            finding.with_fix("Use one architecture, for instance with these on Spot:", types_edit(&types))
        }
        Err(_) => finding.with_advice("Use one architecture."),
    }])
}
