//! What an audit or a check has found, and the one object that the data source and the JSON format make of it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::codes::every_code;
use super::cost::Cost;
use super::view::GroupView;
use crate::domain::finding::{Finding, Level};
use crate::report::{Detail, Verdict, report};

#[derive(Default)]
pub struct Audit {
    /// What was looked at, in a few words.
    pub scope: String,
    pub summary: Vec<String>,
    /// The user's levels and `strict` have been applied to these already.
    pub findings: Vec<Finding>,
    pub groups: BTreeMap<String, GroupView>,
    pub cost: Option<Cost>,
}

#[derive(Default, Serialize)]
pub struct Answer {
    ok: bool,
    clean: bool,
    report: String,
    findings: Vec<FindingAnswer>,
    groups: BTreeMap<String, GroupView>,
    hourly_cost: Option<f64>,
    hourly_cost_on_demand: Option<f64>,
}

#[derive(Serialize)]
struct FindingAnswer {
    code: &'static str,
    level: Level,
    subject: String,
    title: String,
    message: String,
    fix: String,
    file: Option<String>,
    line: Option<u64>,
}

impl Audit {
    pub fn verdict(&self) -> Verdict {
        Verdict::of(self.findings.iter())
    }

    /// The worst first.
    pub fn ranked(&self) -> Vec<&Finding> {
        let ranks: BTreeMap<&str, usize> = every_code().zip(0..).collect();
        let mut findings = Vec::from_iter(&self.findings);
        findings.sort_by_cached_key(|finding| (finding.level, ranks.get(finding.code)));
        findings
    }

    pub fn report(&self, detail: Detail) -> String {
        report(&self.scope, &self.summary, &self.ranked(), detail)
    }

    pub fn into_answer(self, detail: Detail) -> Answer {
        let answer = |finding: &Finding| FindingAnswer {
            code: finding.code,
            level: finding.level,
            subject: finding.subject.clone(),
            title: finding.title.clone(),
            message: finding.message.clone(),
            fix: finding.fix.to_string(),
            file: finding.place.as_ref().map(|place| place.file.clone()),
            line: finding.place.as_ref().map(|place| place.line),
        };
        Answer {
            ok: self.verdict().is_ok(),
            clean: self.verdict().is_clean(),
            report: self.report(detail),
            findings: self.ranked().into_iter().map(answer).collect(),
            hourly_cost: self.cost.map(|cost| cost.now),
            hourly_cost_on_demand: self.cost.map(|cost| cost.on_demand),
            groups: self.groups,
        }
    }
}
