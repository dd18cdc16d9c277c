use super::instance_lists::{sound_types, types_edit};
use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use crate::domain::finding::{Edit, Level};
use crate::domain::fleet::Member;
use crate::domain::text::{join, table};

pub static RULE: Rule = Rule {
    code: "type_not_offered",
    kind: Kind::Advice,
    explanation: "A type is not offered in the zone of one of the half's subnets. That is an error where a zone \
                  offers none of the half's types. EKS has been seen to refuse a group over a single gap.",
    bad: r#"
spot {
  subnet_ids     = ["subnet-0a", "subnet-0e"] # us-east-1e offers only old types
  instance_types = ["m5.large", "m5a.large", "m6i.large"]
  # ...
}
"#,
    good: r#"
spot {
  subnet_ids     = ["subnet-0a", "subnet-0b"]
  instance_types = ["m5.large", "m5a.large", "m6i.large"]
  # ...
}
"#,
    check: Check::Group(check),
};

fn check(context: &Context, member: &Member) -> Verdict {
    let subject = &member.config.subject;
    let launch = &member.config.launch;
    let subnets = launch.subnets.get()?;
    let zones = context.facts.zones(subnets)?;
    let types = member.shape.hardware.all()?;
    let mut gaps = Vec::new();
    for instance in types {
        let mut missing = Vec::new();
        for zone in &zones {
            missing.extend((!context.facts.is_offered(&instance.name, zone)?).then_some(*zone));
        }
        gaps.extend((!missing.is_empty()).then_some((&instance.name, missing)));
    }
    if gaps.is_empty() {
        return PASS;
    }
    let has_no_type = |zone: &&str| gaps.iter().filter(|(_, missing)| missing.contains(zone)).count() == types.len();
    let barren: Vec<&str> = zones.iter().copied().filter(has_no_type).collect();
    let gap_table =
        table(["type", "not offered in"], gaps.iter().map(|(name, missing)| [name.to_string(), join(missing)]));
    let finding = |title: String, consequence: &str| {
        RULE.finding(member, &launch.instance_types.origin, title, format!("{gap_table}\n\n{consequence}"))
    };
    if barren.is_empty() {
        let consequence = "Those zones have fewer types to draw on, and EKS may refuse the group over the gap.";
        let finding = finding(format!("Some zones lack a type of the {subject}"), consequence);
        return Ok(vec![match types_edit(&sound_types(context, member)) {
            Some(edit) => finding.with_fix("Leave out the types that a zone lacks:", [edit]),
            None => finding.with_advice("Choose types that every zone offers."),
        }]);
    }
    let consequence = format!("No node can start in {}, and EKS refuses the group.", join(&barren));
    let finding = finding(format!("A zone offers none of the {subject}'s types"), &consequence).at_level(Level::Error);
    let is_usable =
        |id: &&String| context.facts.subnet(id).ok().flatten().is_some_and(|it| !barren.contains(&it.zone.as_str()));
    let usable: Vec<&String> = subnets.iter().filter(is_usable).collect();
    Ok(vec![match usable.len() {
        0 => finding.with_advice("Choose other types."),
        1 => finding.with_advice("Choose other types, or a subnet in another zone in place of that one."),
        _ => finding.with_fix("Choose other types, or leave that zone out:", [Edit::list("subnet_ids", usable)]),
    }])
}
