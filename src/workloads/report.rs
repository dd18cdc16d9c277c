//! What a report says of an assessment before its findings.

use super::assess::Assessment;
use super::capacity::{Capacity, Usage};
use crate::domain::half::Half;
use crate::domain::text::{counted, join, printable, table};
use crate::report::{self, Detail};

pub fn report(assessment: &Assessment) -> String {
    let scope = counted(assessment.workloads.len(), "workload");
    report::report(&scope, &summary(assessment), &assessment.findings(), Detail::Brief)
}

pub fn summary(Assessment { workloads, groups, skipped, on_spot }: &Assessment) -> Vec<String> {
    let has_spot = groups.iter().any(|group| group.half == Some(Half::Spot));
    let mut sentences = match on_spot {
        _ if workloads.is_empty() || !has_spot => Vec::new(),
        0 => vec!["Nothing uses Spot: no workload both tolerates and selects a Spot group's nodes.".to_owned()],
        count => vec![format!("{} can run on Spot.", counted(*count, "workload"))],
    };
    sentences.extend(
        (!skipped.is_empty()).then(|| format!("These kinds may run pods, and were not read: {}.", join(skipped))),
    );
    let header = ["group", "smallest type", "workloads", "nodes needed", "requests", "limits"];
    let paragraphs = [sentences.join(" "), table(header, groups.iter().map(row))];
    paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty()).collect()
}

fn row(capacity: &Capacity) -> [String; 6] {
    let shares = |usage: Option<Usage>| {
        usage.map_or("?".to_owned(), |usage| format!("cpu {}%, memory {}%", usage.cpu_percent, usage.memory_percent))
    };
    let needed = capacity.nodes_needed.map_or("?".to_owned(), |needed| needed.to_string());
    [
        printable(&capacity.key),
        capacity.smallest_type.clone().unwrap_or("not known".into()),
        capacity.workloads.to_string(),
        format!("{needed} of {}", capacity.max_size),
        shares(capacity.requests),
        shares(capacity.limits),
    ]
}
