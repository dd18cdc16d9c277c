use super::rule::{Check, Context, Kind, PASS, Rule, Verdict, despite_gaps};
use crate::domain::finding::Edit;
use crate::domain::fleet::Member;
use crate::domain::text::join;

pub static RULE: Rule = Rule {
    code: "template_security_groups",
    kind: Kind::Advice,
    explanation: "A launch template names security groups, so EKS leaves out the cluster's own, and no rule of the \
                  cluster's groups lets those reach the API server. Where a rule does, as in terraform-aws-modules/eks, \
                  it passes. `node {}` always adds the cluster's group. The rule also fires when two of a node's groups have \
                  the tag `kubernetes.io/cluster/NAME`, since load balancers then cannot tell which to open.",
    bad: r#"
spot {
  launch_template {
    name = "database-clients" # names only a group of its own
  }
  # ...
}
"#,
    good: r#"
spot {
  node {
    security_group_ids = ["sg-0da7aba5e"]
  }
  # ...
}
"#,
    check: Check::Group(check),
};

fn check(context: &Context, member: &Member) -> Verdict {
    despite_gaps([drops_cluster_group(context, member), has_two_tagged(context, member)])
}

fn has_two_tagged(context: &Context, member: &Member) -> Verdict {
    let launch = &member.config.launch;
    let (named, origin) = match (launch.node.get()?, member.shape.template?) {
        (Some(node), _) => (node.security_groups.get()?, &node.security_groups.origin),
        (None, Some(template)) => (&template.security_groups, &launch.template.origin),
        (None, None) => return PASS,
    };
    if named.is_empty() {
        return PASS;
    }
    let cluster = context.facts.cluster()?;
    let own = cluster.security_group.iter().filter(|own| launch.node.given().is_some() || named.contains(*own));
    let mut tagged = Vec::from_iter(own);
    for id in named.iter().filter(|id| Some(*id) != cluster.security_group.as_ref()) {
        let is_tagged = context.facts.security_group(id)?.is_some_and(|group| group.clusters.contains(&cluster.name));
        tagged.extend(is_tagged.then_some(id));
    }
    if tagged.len() < 2 {
        return PASS;
    }
    let extra = &tagged[1..];
    let tag = format!("kubernetes.io/cluster/{}", cluster.name);
    let title = format!("The {}'s nodes have several security groups with the cluster's tag", member.config.subject);
    let message = format!(
        "{} all have the tag {tag}. The AWS Load Balancer Controller expects exactly one, and stops opening ports on \
         these nodes.",
        join(&tagged)
    );
    Ok(vec![RULE.finding(member, origin, title, message).with_advice(format!("Remove that tag from {}.", join(extra)))])
}

fn drops_cluster_group(context: &Context, member: &Member) -> Verdict {
    let Some(named) = member.shape.template?.map(|it| &it.security_groups).filter(|ids| !ids.is_empty()) else {
        return PASS;
    };
    let Some(own) = &context.facts.cluster()?.security_group else { return PASS };
    if named.contains(own) || context.facts.admits_to_api(named, member.config.launch.subnets.get())? {
        return PASS;
    }
    let message = format!(
        "The template names {}, so EKS does not add the cluster's group, {own}. No rule of the cluster's groups admits \
         those on port 443. Nodes then fail to join, or pods lose the API server and one another.",
        join(named)
    );
    let title = format!("The {}'s launch template drops the cluster's security group", member.config.subject);
    let finding = RULE.finding(member, &member.config.launch.template.origin, title, message);
    Ok(vec![
        finding.with_fix("Add it in the template:", [Edit::list("vpc_security_group_ids", named.iter().chain([own]))]),
    ])
}
