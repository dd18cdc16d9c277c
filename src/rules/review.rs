//! A collector for rules that check many arguments of one group, such as numbers against their ranges.

use std::ops::RangeInclusive;

use super::rule::Rule;
use crate::domain::field::{Field, NumberField, Origin};
use crate::domain::finding::{Edit, Finding, Level, Literal};
use crate::domain::fleet::Member;

/// The largest of AWS's integers.
pub const NO_LIMIT: u32 = i32::MAX as u32;

/// Collects the findings of one rule on one group, all under one title.
pub struct Review<'a> {
    rule: &'a Rule,
    pub member: &'a Member<'a>,
    title: String,
    pub findings: Vec<Finding>,
}

impl<'a> Review<'a> {
    pub fn new(rule: &'a Rule, member: &'a Member<'a>, what: &str) -> Review<'a> {
        Review { rule, member, title: format!("Invalid {what} on the {}", member.config.subject), findings: Vec::new() }
    }

    /// For a fault that `edit` mends.
    pub fn report<T>(&mut self, field: &Field<T>, message: String, advice: &str, edit: Edit) {
        self.findings
            .push(self.rule.finding(self.member, &field.origin, &self.title, message).with_fix(advice, [edit]));
    }

    /// For a fault that no one edit mends.
    pub fn refuse(&mut self, origin: &Origin, message: String, advice: &str) {
        self.findings.push(self.rule.finding(self.member, origin, &self.title, message).with_advice(advice));
    }

    /// For an argument that should be unset.
    pub fn leave_out<T>(&mut self, field: &Field<T>, message: String, advice: &str) {
        self.report(field, message, advice, Edit::Set(field.origin.name(), Literal::Null));
    }

    /// For something that AWS accepts, and that may not work.
    pub fn warn(&mut self, origin: &Origin, message: String, advice: &str) {
        let finding = self.rule.finding(self.member, origin, &self.title, message);
        self.findings.push(finding.with_advice(advice).at_level(Level::Warning));
    }

    /// Returns the number if it is known, whole and in range. A known number that is not is reported.
    pub fn within(&mut self, field: &NumberField, range: RangeInclusive<u32>) -> Option<u32> {
        let number = field.given()?;
        if let Some(count) = number.count().filter(|count| range.contains(count)) {
            return Some(count);
        }
        let (least, most) = range.into_inner();
        let bounds = if most == NO_LIMIT {
            format!("of at least {least} that fits in 31 bits")
        } else {
            format!("from {least} to {most}")
        };
        let argument = field.origin.name();
        let nearest = (number.float().unwrap_or(0.0).ceil() as u32).clamp(least, most);
        let message = format!("{argument} is {number}. EKS takes a whole number {bounds}.");
        self.report(field, message, "For instance:", Edit::number(argument, nearest));
        None
    }
}
