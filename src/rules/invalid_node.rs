use super::review::Review;
use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use super::{node_disk, node_texts};
use crate::domain::ami;
use crate::domain::field::TextField;
use crate::domain::finding::Edit;
use crate::domain::fleet::Member;
use crate::domain::half::Half;
use crate::domain::node::NodeConfig;
use crate::domain::text::{join, quote};

pub static RULE: Rule = Rule {
    code: "invalid_node",
    kind: Kind::Refusal,
    explanation: "A `node` block stands beside `launch_template` or `remote_access`, or has an image beside `version` or \
                  `release_version`. Or it holds what EC2 would refuse or the node would ignore: a disk outside the \
                  limits of its type or smaller than the image, a malformed id, CPU credits for a type that does not \
                  burst, a reservation on Spot, `settings` that do not parse or have a key that nodeadm does not know, \
                  or over 16 KiB of user data. No message quotes a script or settings.",
    bad: r#"
node {
  settings = yamlencode({ kublet = { flags = ["--v=2"] } })
}
"#,
    good: r#"
node {
  settings = yamlencode({ kubelet = { flags = ["--v=2"] } })
}
"#,
    check: Check::Group(check),
};

const CREDIT_MODES: [&str; 2] = ["standard", "unlimited"];

fn check(_: &Context, member: &Member) -> Verdict {
    let Some(node) = member.config.launch.node.get()? else { return PASS };
    let mut review = Review::new(&RULE, member, "node block");
    check_neighbours(&mut review, node);
    check_ids(&mut review, node);
    check_purchase(&mut review, node);
    review.within(&node.hop_limit, 1..=64);
    node_disk::check(&mut review, node);
    node_texts::check(&mut review, node);
    Ok(review.findings)
}

/// The arguments that cannot stand beside the block.
fn check_neighbours(review: &mut Review, node: &NodeConfig) {
    let launch = &review.member.config.launch;
    if launch.template.given().is_some() {
        let message = format!("A half has one launch template, and {} has the provider make one.", launch.node.origin);
        review.refuse(
            &launch.template.origin,
            message,
            "Keep one of the two. A node block on the pair reaches both halves.",
        );
    }
    if launch.remote_access.given().is_some() {
        let message =
            format!("EKS refuses remote_access beside the launch template that {} makes.", launch.node.origin);
        review.refuse(&launch.remote_access.origin, message, "Use key_name and security_group_ids in the node block.");
    }
    if launch.ami_type.text() == Ok(Some(ami::CUSTOM.0)) {
        let message = "Beside a node block, ami_type says which of EKS's images the nodes are built like.".to_owned();
        review.report(&launch.ami_type, message, "For instance:", Edit::text("ami_type", ami::KNOWN[0]));
    }
    for field in
        [&launch.version, &launch.release].into_iter().filter(|it| it.given().and(node.image.given()).is_some())
    {
        let message =
            format!("A custom image decides what its nodes run, so EKS refuses {} beside it.", field.origin.name());
        review.leave_out(field, message, "Set it only on a half without image_id:");
    }
}

fn check_ids(review: &mut Review, node: &NodeConfig) {
    fn given(field: &TextField) -> Vec<&String> {
        Vec::from_iter(field.given())
    }
    let lists = [
        (&node.image.origin, given(&node.image), "ami-"),
        (&node.capacity_reservation.origin, given(&node.capacity_reservation), "cr-"),
        (&node.security_groups.origin, node.security_groups.value.iter().flatten().collect(), "sg-"),
    ];
    for (origin, ids, prefix) in lists {
        let is_id = |id: &str| {
            id.strip_prefix(prefix).is_some_and(|it| !it.is_empty() && it.chars().all(|c| c.is_ascii_alphanumeric()))
        };
        if let Some(id) = ids.into_iter().find(|id| !is_id(id)) {
            review.refuse(
                origin,
                format!("{} is not an id, so EC2 refuses it.", quote(id)),
                &format!("Give one such as \"{prefix}0123456789abcdef0\"."),
            );
        }
    }
}

/// CPU credits and capacity reservations, which only some instances can use.
fn check_purchase(review: &mut Review, node: &NodeConfig) {
    let member = review.member;
    let steady: Vec<_> = member.shape.hardware.known.iter().filter(|it| !it.burstable).map(|it| &it.name).collect();
    match node.cpu_credits.given() {
        Some(mode) if !CREDIT_MODES.contains(&mode.as_str()) => {
            let message = format!("{} is neither \"standard\" nor \"unlimited\".", quote(mode));
            review.report(&node.cpu_credits, message, "For instance:", Edit::text("cpu_credits", CREDIT_MODES[0]));
        }
        Some(_) if !steady.is_empty() => {
            let message =
                format!("CPU credits are for burstable types, and the {} has {}.", member.config.subject, join(steady));
            review.leave_out(&node.cpu_credits, message, "Set it only on a half of T types:");
        }
        _ => {}
    }
    if member.config.half == Half::Spot && node.capacity_reservation.given().is_some() {
        let message = "Spot instances cannot use a capacity reservation.".to_owned();
        review.leave_out(&node.capacity_reservation, message, "Set it only in the on-demand half's node block:");
    }
}
