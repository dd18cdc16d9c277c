use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use crate::domain::finding::Edit;
use crate::domain::fleet::Member;
use crate::select::MAX_TYPES;

pub static RULE: Rule = Rule {
    code: "invalid_instance_types",
    kind: Kind::Refusal,
    explanation: "A half has no instance type, in its list or in its launch template, or it has more than the 20 that \
                  EKS takes.",
    bad: "
spot {
  instance_types = []
  # ...
}
",
    good: r#"
spot {
  instance_types = ["m5.large", "m5a.large", "m6i.large"]
  # ...
}
"#,
    check: Check::Group(check),
};

fn check(_: &Context, member: &Member) -> Verdict {
    let subject = &member.config.subject;
    let origin = &member.config.launch.instance_types.origin;
    let names = member.shape.hardware.names.as_ref().map_err(|reason| *reason)?;
    if names.len() > MAX_TYPES {
        let message = format!("It lists {} types, and EKS takes {MAX_TYPES}.", names.len());
        let finding = RULE.finding(member, origin, format!("The {subject} has too many instance types"), message);
        return Ok(vec![
            finding.with_fix("Keep the first of them:", [Edit::list("instance_types", &names[..MAX_TYPES])]),
        ]);
    }
    if !names.is_empty() {
        return PASS;
    }
    let message = "Neither instance_types nor a launch template gives a type, so EKS would choose t3.medium for you.";
    let finding = RULE.finding(member, origin, format!("The {subject} has no instance type"), message);
    Ok(vec![
        finding.with_fix("List the types:", [Edit::list("instance_types", ["m5.large", "m6a.large", "m7i.large"])]),
    ])
}
