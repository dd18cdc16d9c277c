//! The command `check`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::plan_file::{HOW_TO_MAKE_ONE, MAX_BYTES, Plan};
use super::planned::{Planned, PlannedCluster, clusters};
use super::sources::{Sources, configuration_files};
use super::{arguments, input, manifests};
use crate::audit::{Audit, CANNOT_TELL, GroupView, NOT_CHECKED};
use crate::domain::facts::Facts;
use crate::domain::finding::Finding;
use crate::domain::fleet::{Fleet, Member};
use crate::domain::text::{counted, did_you_mean, join, quote};
use crate::rules::{self, Context, Judged, Kind, Policy, Stage};

/// These would not run here even if every value were known.
const NEED_AWS: [&str; 3] = ["few_free_addresses", "template_security_groups", "type_not_offered"];

pub fn check(arguments: &arguments::Check) -> Result<Audit, String> {
    let (text, file) = (input::read_text(&arguments.plan, MAX_BYTES)?, input::name(&arguments.plan));
    let plan = Plan::parse(&text).map_err(|problem| format!("{file} {problem}.\n\n{HOW_TO_MAKE_ONE}"))?;
    if plan.has_errored {
        return Err(format!("{file} is of a plan that failed, and lacks resources. Mend that error, and plan again."));
    }
    let mut clusters = clusters(&plan)?;
    if let Some(wanted) = &arguments.cluster {
        let hint = did_you_mean(wanted, clusters.iter().filter_map(|cluster| cluster.name));
        clusters.retain(|cluster| cluster.name == Some(wanted));
        if clusters.is_empty() {
            return Err(format!("{file} has no node group of a cluster {}.{hint}", quote(wanted)));
        }
    }

    let (policy, mut sources) = (arguments.output.policy(), Sources::new(root_folder(arguments)?));
    let mut audit = Audit::default();
    for cluster in &clusters {
        let by_address: HashMap<&str, &Planned> =
            cluster.resources.iter().map(|it| (it.resource.address.as_str(), it)).collect();
        for finding in judge(cluster, &policy, &mut audit.groups) {
            let planned = by_address[finding.subject.as_str()];
            let own = Policy { levels: planned.levels.clone().overridden_by(&policy.levels), strict: policy.strict };
            audit
                .findings
                .extend(own.settle(finding).map(|it| Finding { place: sources.place(planned, &it.origin), ..it }));
        }
    }
    audit.scope = counted(audit.groups.len(), "node group");
    if clusters.len() > 1 {
        audit.scope += &format!(" of {} clusters", clusters.len());
    }
    match &clusters[..] {
        [] => audit.summary.push("The plan has no aws_eks_node_group and no pair.".to_owned()),
        _ => audit.summary.push("Rules that need AWS, as for zones and releases, run only in an audit.".to_owned()),
    }
    match &clusters[..] {
        _ if arguments.manifests.is_empty() => {}
        [cluster] => manifests::assess(&arguments.manifests, cluster, &policy, &mut audit)?,
        [] => audit.findings.extend(policy.settle(NOT_CHECKED.finding(
            "manifests",
            "There is no group to place them on.",
            "",
        ))),
        _ => {
            return Err(format!(
                "{file} has groups of several clusters. Say with --cluster which one the manifests are for."
            ));
        }
    }
    Ok(audit)
}

fn root_folder(arguments: &arguments::Check) -> Result<PathBuf, String> {
    let beside_plan = arguments.plan.parent().filter(|folder| !configuration_files(folder).is_empty());
    match &arguments.dir {
        Some(folder) if configuration_files(folder).is_empty() => {
            Err(format!("{} holds no .tf file.", folder.display()))
        }
        folder => Ok(folder.as_deref().or(beside_plan).unwrap_or(Path::new(".")).to_owned()),
    }
}

/// The findings, whose subjects are addresses. The groups go into `views`.
fn judge(cluster: &PlannedCluster, policy: &Policy, views: &mut BTreeMap<String, GroupView>) -> Vec<Finding> {
    let (either, certain): (Vec<&Planned>, Vec<&Planned>) = cluster.resources.iter().partition(|it| it.is_either);
    // A group that may be either could be the one that takes the system pods.
    let among_unknown = (!either.is_empty()).then(|| Facts { other_groups: None, ..cluster.facts.clone() });
    let facts = among_unknown.as_ref().unwrap_or(&cluster.facts);
    let judge = |fleet: &Fleet| rules::judge(fleet, &Context { facts, stage: Stage::Apply });

    let fleet =
        Fleet::of_cluster(certain.iter().flat_map(|it| &it.configs).map(|it| Member::new(it, None, facts)).collect());
    for member in &fleet.members {
        let half = if member.config.is_half { format!(".{}", member.config.half.block()) } else { String::new() };
        views.insert(format!("{}{half}", member.config.key), GroupView::of(member, facts));
    }
    let Judged { mut findings, mut undecided, .. } = judge(&fleet);
    for planned in either {
        let [as_one, as_other] =
            [0, 1].map(|it| Fleet::of_cluster(vec![Member::new(&planned.configs[it], None, facts)]));
        let view = GroupView::of(&as_one.members[0], facts).without_capacity_type();
        views.insert(planned.resource.address.clone(), view);
        let (one, other) = (judge(&as_one), judge(&as_other));
        let holds_either_way = |finding: &Finding| one.has(finding) && other.has(finding);
        let either_way = one.findings.iter().chain(&other.findings).filter(|it| !holds_either_way(it));
        undecided.extend(either_way.filter_map(|it| Some((it.subject.clone(), rules::find(it.code)?))));
        undecided.extend(one.undecided.iter().chain(&other.undecided).cloned());
        findings.extend(one.findings.iter().filter(|it| holds_either_way(it)).cloned());
    }

    // What AWS would refuse needs no note, since the apply will say so.
    let mut waiting: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for (address, rule) in undecided {
        if rule.kind != Kind::Refusal
            && !NEED_AWS.contains(&rule.code)
            && policy.levels.of(rule.code, rule.level()).is_some()
        {
            waiting.entry(address).or_default().insert(rule.code);
        }
    }
    findings.extend(
        waiting
            .iter()
            .map(|(address, codes)| CANNOT_TELL.finding(address, format!("Not judged: {}.", join(codes)), "")),
    );
    findings
}
