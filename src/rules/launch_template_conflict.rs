use super::rule::{Check, Context, Kind, PASS, Rule, Stage, Verdict, despite_gaps};
use crate::domain::ami;
use crate::domain::field::Origin;
use crate::domain::finding::{Edit, Finding};
use crate::domain::fleet::Member;
use crate::domain::text::{join, quote};

pub static RULE: Rule = Rule {
    code: "launch_template_conflict",
    kind: Kind::Refusal,
    explanation: "An argument is one that EKS bars beside a launch template (`disk_size`, `remote_access`) or beside \
                  what that template holds: `instance_types` beside a type, and `ami_type`, `version` or \
                  `release_version` beside an image. It also fires on a template that holds a subnet, an instance \
                  profile, a Spot request, a shutdown behaviour, hibernation, or security groups on both \
                  the instance and an interface, and on a block without exactly one of \
                  `id` and `name`. A template that does not exist is an error only at apply, since the run may create \
                  it.",
    bad: r#"
spot {
  disk_size = 50

  launch_template {
    name    = "workers"
    version = "1"
  }
  # ...
}
"#,
    good: r#"
spot {
  launch_template {
    name    = "workers"
    version = "1"
  }
  # ...
}
"#,
    check: Check::Group(check),
};

fn check(context: &Context, member: &Member) -> Verdict {
    let launch = &member.config.launch;
    let Some(template) = launch.template.get()? else {
        if launch.ami_type.text()? != Some(ami::CUSTOM.0) || launch.node.get()?.is_some() {
            return PASS;
        }
        let message = "The AMI type CUSTOM takes its image from a launch template, and there is none.";
        return Ok(vec![conflict(member, &launch.ami_type.origin, message).with_fix("Add one:", [template_block()])]);
    };
    let mut findings = Vec::new();
    if let (Ok(id), Ok(name)) = (template.id.text(), template.name.text())
        && id.is_some() == name.is_some()
    {
        let finding = conflict(member, &template.name.origin, "EKS wants exactly one of a template's id and name.");
        findings.push(finding.with_fix("For instance:", [template_block()]));
    }
    if let Some(version) = template.version.given().filter(|version| !is_version(version)) {
        let message =
            format!("{} is not a template version. EKS takes a number, \"$Latest\" or \"$Default\".", quote(version));
        findings
            .push(conflict(member, &template.version.origin, message).with_fix("For instance:", [latest_version()]));
    }
    if let Some(size) = launch.disk_gib.given() {
        let finding = conflict(member, &launch.disk_gib.origin, "EKS refuses disk_size beside a launch template.");
        findings.push(match member.shape.ami_type {
            Ok(ami_type) if ami_type != ami::CUSTOM => {
                let volume = Edit::Block("ebs", vec![Edit::expression("volume_size", size.to_string())]);
                let mapping = vec![Edit::text("device_name", ami_type.pod_device()), volume];
                finding.with_fix("Move it into the template:", [Edit::Block("block_device_mappings", mapping)])
            }
            _ => finding.with_advice(
                "Move it into the template's block_device_mappings. The device is /dev/xvda on Amazon Linux, \
                 /dev/xvdb on Bottlerocket and /dev/sda1 on Windows.",
            ),
        });
    }
    if let Some(access) = launch.remote_access.given() {
        let finding =
            conflict(member, &launch.remote_access.origin, "EKS refuses remote_access beside a launch template.");
        let key = access.ssh_key.as_ref().map(|key| Edit::text("key_name", key));
        findings.push(finding.with_fix("Move the key and the security groups into the template.", key));
    }
    despite_gaps([Ok(findings), against_contents(context, member)])
}

fn conflict(member: &Member, origin: &Origin, message: impl Into<String>) -> Finding {
    RULE.finding(member, origin, format!("Launch template conflict on the {}", member.config.subject), message)
}

fn is_version(version: &str) -> bool {
    ["$Latest", "$Default"].contains(&version)
        || version.parse::<u64>().is_ok_and(|number| number > 0 && number.to_string() == version)
}

fn latest_version() -> Edit {
    Edit::expression("version", "aws_launch_template.nodes.latest_version")
}

fn template_block() -> Edit {
    Edit::Block("launch_template", vec![Edit::expression("id", "aws_launch_template.nodes.id"), latest_version()])
}

fn against_contents(context: &Context, member: &Member) -> Verdict {
    let launch = &member.config.launch;
    let Some(named) = launch.template_ref()? else { return PASS };
    let that = |origin: &Origin, problem: &str| conflict(member, origin, format!("The {named}, {problem}."));
    let template = match context.facts.template(&named)? {
        Some(template) => template,
        None if context.stage == Stage::Plan => return PASS,
        None => {
            let finding = that(&launch.template.origin, "does not exist in this account and region");
            return Ok(vec![finding.with_fix("Refer to it, so that it is made first:", [template_block()])]);
        }
    };
    let mut findings = Vec::new();
    if !template.barred.is_empty() {
        let problem = format!("holds {}, which EKS refuses", join(&template.barred));
        findings.push(that(&launch.template.origin, &problem).with_advice("Remove that from the template."));
    }
    if let Some(held) = template.instance_type.as_ref().filter(|_| launch.instance_types.known().next().is_some()) {
        let problem = format!("holds the type {held}, and EKS refuses types in both places");
        findings
            .push(that(&launch.instance_types.origin, &problem).with_advice("Remove instance_type from the template."));
    }
    for field in [&launch.ami_type, &launch.version, &launch.release] {
        let Some(says_custom) = field.given().map(|value| value == ami::CUSTOM.0) else { continue };
        let argument = field.origin.name();
        if template.has_image && !says_custom {
            let finding = that(&field.origin, &format!("holds an image, so EKS refuses {argument} beside it"));
            findings.push(finding.with_advice(format!("Set {argument} only for groups without a custom image.")));
        } else if !template.has_image && says_custom {
            let finding = that(&field.origin, "holds no image, which the AMI type CUSTOM needs");
            findings.push(finding.with_advice("Remove ami_type, or set image_id in the template."));
        }
    }
    Ok(findings)
}
