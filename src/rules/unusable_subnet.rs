use super::rule::{Check, Context, Kind, Rule, Stage, Verdict, despite_gaps};
use crate::domain::facts::Subnet;
use crate::domain::finding::Level;
use crate::domain::fleet::Member;
use crate::domain::known::Known;
use crate::domain::template::Feature;

pub static RULE: Rule = Rule {
    code: "unusable_subnet",
    kind: Kind::Refusal,
    explanation: "A subnet cannot hold managed nodes: it is on an Outpost or in a Wavelength Zone, or has no IPv4 range. \
                  Or it lacks a setting that they need: public addresses where its way out is an internet gateway, or \
                  IPv6 addresses on an IPv6 cluster. Those two are warnings at plan, since the same run may set them, \
                  and errors at apply. Host names made of instance ids only warn. A subnet that the half's nodes \
                  already run in is passed over.",
    bad: r#"
subnet_ids = ["subnet-0a", "subnet-0p"] # the second is public, and assigns no public address
"#,
    good: r#"
subnet_ids = ["subnet-0a", "subnet-0b"]
"#,
    check: Check::Group(check),
};

enum Fault {
    /// No setting of the subnet would help.
    Lasting(&'static str),
    /// The group fails without a setting, which the same run may yet make. It holds the problem, and then that setting.
    Unset(&'static str, &'static str),
    /// The nodes may work all the same, so it only warns. It holds the problem, and then the setting that avoids it.
    Doubtful(&'static str, &'static str),
}

fn check(context: &Context, member: &Member) -> Verdict {
    let subnets = &member.config.launch.subnets;
    let is_untried = |id: &&String| member.live.is_none_or(|group| !group.launch.subnets.contains(*id));
    despite_gaps(subnets.get()?.iter().filter(is_untried).map(|id| {
        let Some(subnet) = context.facts.subnet(id)? else { return Ok(Vec::new()) };
        let finding = |problem: &str| {
            RULE.finding(member, &subnets.origin, "Nodes cannot run in a subnet", format!("{id} {problem}."))
        };
        let mend = |setting: &str| format!("Set {setting} on the subnet, or choose another.");
        Ok(Vec::from_iter(fault(context, member, id, subnet)?.map(|fault| match fault {
            Fault::Lasting(problem) => finding(problem).with_advice("Choose another subnet."),
            Fault::Unset(problem, setting) => {
                finding(problem).with_advice(mend(setting)).provisional_if(context.stage == Stage::Plan)
            }
            Fault::Doubtful(problem, setting) => finding(problem).with_advice(mend(setting)).at_level(Level::Warning),
        })))
    }))
}

fn fault(context: &Context, member: &Member, id: &str, subnet: &Subnet) -> Known<Option<Fault>> {
    // A template's interface overrides the subnet, and EC2 gives no public address to an instance with several.
    let has = |feature| Ok(member.shape.template?.is_some_and(|template| template.features.contains(&feature)));
    Ok(Some(if subnet.is_on_outpost {
        Fault::Lasting("is on an Outpost, where EKS makes no managed group")
    } else if subnet.zone.contains("-wlz-") {
        Fault::Lasting("is in a Wavelength Zone, where EKS makes no managed group")
    } else if subnet.is_ipv6_only {
        Fault::Lasting("has no IPv4 range, and a node needs an IPv4 address even in an IPv6 cluster")
    } else if context.facts.cluster()?.is_ipv6() && !subnet.gives_ipv6_addresses {
        Fault::Unset(
            "assigns no IPv6 address, and the cluster uses IPv6. The group fails with Ec2SubnetMissingIpv6Assignment",
            "assign_ipv6_address_on_creation = true",
        )
    } else if context.facts.is_public(id)? && (has(Feature::NoPublicAddress)? || has(Feature::SeveralInterfaces)?) {
        Fault::Doubtful(
            "leads out through an internet gateway, and the launch template's interfaces get no public address. Without \
             VPC endpoints, the nodes reach neither the cluster nor a registry",
            "a route through a NAT gateway",
        )
    } else if context.facts.is_public(id)? && !subnet.gives_public_addresses && !has(Feature::PublicAddress)? {
        Fault::Unset(
            "leads out through an internet gateway, and assigns no public address. The group fails with \
             Ec2SubnetInvalidConfiguration",
            "map_public_ip_on_launch = true",
        )
    } else if subnet.gives_resource_names {
        Fault::Doubtful(
            "names its instances by their ids, which EKS does not support. Nodes may be refused when they join",
            "private_dns_hostname_type_on_launch = \"ip-name\"",
        )
    } else {
        return Ok(None);
    }))
}
