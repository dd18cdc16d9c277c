use super::instance_lists::mix_architectures;
use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use crate::domain::ami::AmiType;
use crate::domain::finding::Edit;
use crate::domain::fleet::Member;
use crate::domain::instance::Architecture;
use crate::domain::text::{quote, quote_list};

pub static RULE: Rule = Rule {
    code: "ami_mismatch",
    kind: Kind::Refusal,
    explanation: "The AMI type is for another architecture than the half's types, so EKS refuses the group. Left \
                  unset, it follows the types.",
    bad: r#"
ami_type = "AL2023_ARM_64_STANDARD" # with t3 and m5 types
"#,
    good: r#"
ami_type = "AL2023_x86_64_STANDARD"
"#,
    check: Check::Group(check),
};

fn check(_: &Context, member: &Member) -> Verdict {
    let subject = &member.config.subject;
    let launch = &member.config.launch;
    let types = member.shape.hardware.all()?;
    let Some(first) = types.first().filter(|_| !mix_architectures(types)) else { return PASS };
    if first.architecture == Architecture::Mac {
        let message = format!("{} is a Mac host, and EKS has no image for those.", first.name);
        let finding =
            RULE.finding(member, &launch.instance_types.origin, format!("No image boots on the {subject}"), message);
        return Ok(vec![finding.with_advice("Choose an x86 or Arm type.")]);
    }
    let Some(written) = launch.ami_type.text()?.filter(|written| !AmiType(written).boots_on(first)) else {
        return PASS;
    };
    let fitting = AmiType::default_for(types.iter().copied()).map(|fitting| Edit::text("ami_type", fitting.0));
    let names = quote_list(types.iter().map(|it| &it.name));
    let message = format!(
        "{} does not boot on {names}, which are {}. EKS refuses the group.",
        quote(written),
        first.architecture
    );
    let finding =
        RULE.finding(member, &launch.ami_type.origin, format!("The AMI type does not fit the {subject}"), message);
    let advice = match member.config.is_half {
        true => "Leave ami_type out, or choose one for these types:",
        false => "Choose one for these types, since an unset one is x86:",
    };
    Ok(vec![finding.with_fix(advice, fitting)])
}
