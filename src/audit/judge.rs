//! From what was read to what is reported.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::Audit;
use super::codes::NOT_CHECKED;
use super::cost::{Cost, monthly};
use super::movers::{Mover, movers};
use super::next_node::NextNode;
use super::pods::{self, Census};
use super::survey::{Gap, Section, Survey};
use super::view::GroupView;
use super::{groups, pending};
use crate::domain::config::GroupConfig;
use crate::domain::finding::Finding;
use crate::domain::fleet::{Fleet, Member};
use crate::domain::group::{Group, Status};
use crate::domain::text::{abridged, counted, join, table};
use crate::report::Detail;
use crate::rules::{self, Context, Judged, Policy, Stage};
use crate::workloads::PODS;

/// These say that EKS would refuse a group, and it has taken this one.
const MOOT_RULES: [&str; 8] = [
    "duplicate_instance_type",
    "invalid_instance_types",
    "invalid_name",
    "invalid_role_arn",
    "invalid_size",
    "invalid_tag",
    "launch_template_conflict",
    "too_many_scaling_tags",
];
const MOST_ROWS: usize = 8;
const MOST_MOVERS: usize = 5;

pub fn audit(survey: &Survey, policy: &Policy, detail: Detail) -> Audit {
    let live: Vec<&Group> = survey.groups.iter().filter(|group| group.status != Status::Deleting).collect();
    let configs: Vec<GroupConfig> = live.iter().map(|group| GroupConfig::of_live(group)).collect();
    let facts = &survey.facts;
    let members = || configs.iter().zip(&live).map(|(config, group)| Member::new(config, Some(group), facts));
    // A group that has failed takes no pod, so the others must not count on it.
    let serving = members().filter(|member| member.live.is_some_and(|group| group.status.is_viable()));
    let fleet = Fleet::of_cluster(serving.collect());
    let mut judged = rules::judge(&fleet, &Context { facts, stage: Stage::Apply });
    let mut findings = std::mem::take(&mut judged.findings);
    findings.retain(|finding| !MOOT_RULES.contains(&finding.code));
    findings.extend(survey.gaps.iter().filter_map(|gap| on_gap(survey, gap, &judged, policy)));

    let census = Census::of(survey);
    let (mut views, mut costs, mut unpriced) = (BTreeMap::new(), Vec::new(), BTreeSet::new());
    for (member, group) in members().zip(&live) {
        let nodes = census.as_ref().map(|census| census.nodes_of(group)).unwrap_or_default();
        findings.extend(groups::findings(survey, &member, group, &nodes));
        let cost = Cost::of(survey, group).and_then(|cost| cost.map_err(|name| unpriced.insert(name)).ok());
        let mut view = GroupView::of(&member, facts);
        let serving_nodes = nodes.iter().filter(|node| node.is_ready && !node.ours.full);
        view.max_pods = serving_nodes.map(|node| (node.allocatable.get(PODS) / 1000) as u32).min();
        view.nodes = survey.instances_of(group).map(|all| all.len());
        (view.hourly_cost, view.hourly_cost_on_demand) = cost.map(|it| (it.now, it.on_demand)).unzip();
        views.insert(group.name.clone(), view);
        costs.push(cost);
    }
    if !unpriced.is_empty() {
        let message = format!("The cost of groups with {} is left out, since AWS lists no price.", join(unpriced));
        findings.push(NOT_CHECKED.finding(&survey.cluster, message, ""));
    }
    let has_every_group = !survey.gaps.iter().any(|gap| matches!(gap.section, Section::Group(_)));
    let cost: Option<Cost> =
        costs.into_iter().sum::<Option<_>>().filter(|_| survey.prices.is_some() && has_every_group);

    let mut movable = Vec::new();
    if let Some(census) = &census {
        let next_nodes = Vec::from_iter(fleet.members.iter().filter_map(|member| NextNode::of(survey, census, member)));
        findings.extend(pending::findings(census, &next_nodes, has_every_group));
        findings.extend(pods::findings(census));
        movable = movers(survey, census, &next_nodes);
        movable.retain(|mover| policy.settle(mover.finding.clone()).is_some());
    }
    let pods = survey.snapshot.as_ref().map(|snapshot| format!(", {}", counted(snapshot.pods.len(), "pod")));
    let left_out = census.map(|it| it.other_nodes()).filter(|count| *count > 0).map(|count| {
        format!("Not judged or priced: {} outside these groups, and the pods that run there.", counted(count, "node"))
    });
    let summary = [
        left_out,
        of_cost(survey, cost, &movable),
        of_groups(survey, &views, detail),
        of_movers(survey, &movable, detail),
    ];
    findings.extend(movable.into_iter().map(|mover| mover.finding));
    Audit {
        scope: format!("{}, {}{}", survey.cluster, counted(live.len(), "node group"), pods.unwrap_or_default()),
        summary: summary.into_iter().flatten().collect(),
        findings: findings.into_iter().filter_map(|finding| policy.settle(finding)).collect(),
        groups: views,
        cost,
    }
}

/// `None` for a look-up that no rule has missed.
fn on_gap(survey: &Survey, Gap { section, cause, advice }: &Gap, judged: &Judged, policy: &Policy) -> Option<Finding> {
    let (subject, lost) = match section {
        Section::Group(name) => (name, "This group".to_owned()),
        Section::Rules(lookup) => {
            let rules = judged.unchecked.iter().filter(|it| it.lacked == *lookup).map(|it| it.rule);
            let wanted = rules
                .filter(|rule| !MOOT_RULES.contains(&rule.code) && policy.levels.of(rule.code, rule.level()).is_some());
            let codes = Some(wanted.map(|rule| rule.code).collect::<BTreeSet<_>>()).filter(|all| !all.is_empty())?;
            (&survey.cluster, format!("The part of {} that needs it", join(codes)))
        }
        Section::ScalingTags => (&survey.cluster, "The tags for scaling from zero".to_owned()),
        Section::Instances => (&survey.cluster, "How nodes are bought, and what they cost".to_owned()),
        Section::Prices => (&survey.cluster, "What nodes cost".to_owned()),
        Section::Pods => (&survey.cluster, "Pods and nodes".to_owned()),
    };
    Some(NOT_CHECKED.finding(subject, format!("{}. Left out: {lost}.", cause.trim_end_matches('.')), advice))
}

fn of_cost(survey: &Survey, cost: Option<Cost>, movers: &[Mover]) -> Option<String> {
    let (cost, money) = (cost?, |hourly| monthly(hourly, &survey.region));
    let mut text = format!("At list prices, these groups' instances cost {} a month. ", money(cost.now));
    text += &match cost.saving() {
        0.0 => "Nothing is saved by Spot.".to_owned(),
        saving => format!(
            "All On-Demand they would cost {}, so Spot saves {} ({:.0}%).",
            money(cost.on_demand),
            money(saving),
            100.0 * saving / cost.on_demand
        ),
    };
    if !movers.is_empty() {
        let more = money(movers.iter().map(|mover| mover.saving).sum());
        text += &format!(" Moving {} to Spot would save about {more} more.", counted(movers.len(), "workload"));
    }
    Some(text)
}

/// The dearest or largest come first.
fn of_groups(survey: &Survey, views: &BTreeMap<String, GroupView>, detail: Detail) -> Option<String> {
    let mut views: Vec<_> = views.iter().collect();
    let weight = |view: &GroupView| view.hourly_cost.or(view.nodes.map(|nodes| nodes as f64)).unwrap_or(0.0);
    views.sort_by(|(_, one), (_, other)| weight(other).total_cmp(&weight(one)));
    let money = |hourly: Option<f64>| match survey.prices {
        Some(_) => hourly.map_or("?".to_owned(), |hourly| monthly(hourly, &survey.region)),
        None => String::new(),
    };
    let row = |(name, view): &(&String, &GroupView)| {
        let ([size], types) = (view.scaling_config, view.instance_types.clone().unwrap_or_default());
        let nodes = view.nodes.map(|nodes| nodes as u32).or(size.desired_size).unwrap_or(0);
        let more = if types.len() > 1 { format!(" +{}", types.len() - 1) } else { String::new() };
        [
            (*name).clone(),
            view.capacity_type.unwrap_or_default().to_owned(),
            format!("{}{more}", types.first().map_or("?", String::as_str)),
            format!("{nodes} ({}-{})", size.min_size.unwrap_or(0), size.max_size.unwrap_or(0)),
            view.version.clone().unwrap_or_default(),
            money(view.hourly_cost),
            money(view.hourly_cost_on_demand),
            money(view.hourly_cost_on_demand.zip(view.hourly_cost).map(|(full, now)| full - now)),
        ]
    };
    let [now, full, saved] = if survey.prices.is_some() { ["a month", "On-Demand", "saved"] } else { [""; 3] };
    let header = ["group", "capacity", "types", "nodes", "version", now, full, saved];
    (!views.is_empty()).then(|| abridged_table(table(header, views.iter().map(row)), detail.at_most(MOST_ROWS)))
}

fn of_movers(survey: &Survey, movers: &[Mover], detail: Detail) -> Option<String> {
    let row = |it: &Mover| [it.finding.subject.clone(), it.pods.to_string(), monthly(it.saving, &survey.region)];
    let rows = table(["could move to Spot", "pods", "saves a month"], movers.iter().map(row));
    (!movers.is_empty()).then(|| abridged_table(rows, detail.at_most(MOST_MOVERS)))
}

fn abridged_table(table: String, most_rows: usize) -> String {
    abridged(table.lines().map(String::from), most_rows.saturating_add(1)).join("\n").replace("\nand ", "\n  and ")
}
