//! The paragraphs between an audit's verdict and its findings: costs, groups, and workloads that could move.

use std::collections::BTreeMap;

use super::cost::{Cost, monthly};
use super::movers::Mover;
use super::survey::Survey;
use super::view::GroupView;
use crate::domain::text::{abridged, counted, table};
use crate::report::Detail;

const MOST_ROWS: usize = 8;
const MOST_MOVERS: usize = 5;

/// `count` is the number of nodes that belong to no group that was read.
pub fn of_other_nodes(count: usize) -> Option<String> {
    let nodes = counted(count, "node");
    (count > 0).then(|| format!("Not judged or priced: {nodes} outside these groups, and the pods that run there."))
}

pub fn of_cost(survey: &Survey, cost: Option<Cost>, movers: &[Mover]) -> Option<String> {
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

/// A table of the groups, the most expensive first, or the largest first if there are no prices.
pub fn of_groups(survey: &Survey, views: &BTreeMap<String, GroupView>, detail: Detail) -> Option<String> {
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

pub fn of_movers(survey: &Survey, movers: &[Mover], detail: Detail) -> Option<String> {
    let row = |it: &Mover| [it.finding.subject.clone(), it.pods.to_string(), monthly(it.saving, &survey.region)];
    let rows = table(["could move to Spot", "pods", "saves a month"], movers.iter().map(row));
    (!movers.is_empty()).then(|| abridged_table(rows, detail.at_most(MOST_MOVERS)))
}

fn abridged_table(table: String, most_rows: usize) -> String {
    abridged(table.lines().map(String::from), most_rows.saturating_add(1)).join("\n").replace("\nand ", "\n  and ")
}
