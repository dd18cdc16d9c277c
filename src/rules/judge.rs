//! Running the rules.

use std::collections::BTreeSet;

use super::registry::RULES;
use super::rule::{Check, Context, Rule, Verdict};
use crate::domain::field::Origin;
use crate::domain::finding::{Finding, Level};
use crate::domain::fleet::{Fleet, Member};
use crate::domain::half::Half;
use crate::domain::known::{CannotTell, Lookup};
use crate::domain::standalone::in_node_group_syntax;

#[derive(Default)]
pub struct Judged {
    /// Each at its rule's own level.
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    /// The rules that wait for an unknown value, each with the key of the group.
    pub undecided: Vec<(String, &'static Rule)>,
    found: BTreeSet<Identity>,
}

/// What makes two findings the same: their code, level, subject and origin.
type Identity = (&'static str, Level, String, Origin);

fn identity(finding: &Finding) -> Identity {
    (finding.code, finding.level, finding.subject.clone(), finding.origin.clone())
}

/// A rule that could not tell, and the look-up that it lacked.
#[derive(Clone, Copy)]
pub struct Unchecked {
    pub rule: &'static Rule,
    pub lacked: Lookup,
}

pub fn judge(fleet: &Fleet, context: &Context) -> Judged {
    let mut judged = Judged::default();
    for rule in RULES {
        match rule.check {
            Check::Group(check) => {
                for member in &fleet.members {
                    judged.add(rule, member, check(context, member));
                }
            }
            Check::SpotGroup(check) => {
                for member in fleet.members.iter().filter(|member| member.config.half == Half::Spot) {
                    judged.add(rule, member, check(context, member));
                }
            }
            Check::Pair(check) => {
                for pair in &fleet.pairs {
                    let halves = pair.as_ref().map(|position| position.map(|position| &fleet.members[position]));
                    if let Some(spot) = halves.spot {
                        judged.add(rule, spot, check(context, halves));
                    }
                }
            }
            Check::Cluster(check) => {
                if let Some(first) = fleet.members.first() {
                    judged.add(rule, first, check(context, &fleet.members));
                }
            }
        }
    }
    // Rules write their fixes for a half. An `aws_eks_node_group` has some of those arguments in nested blocks.
    let alone: BTreeSet<&String> =
        fleet.members.iter().filter(|it| !it.config.is_half).map(|it| &it.config.key).collect();
    for finding in judged.findings.iter_mut().filter(|finding| alone.contains(&finding.subject)) {
        finding.fix.edits = in_node_group_syntax(std::mem::take(&mut finding.fix.edits));
    }
    judged
}

impl Judged {
    fn add(&mut self, rule: &'static Rule, member: &Member, verdict: Verdict) {
        match verdict {
            Ok(mut findings) => {
                // An argument on a pair reaches both of its halves, and is one mistake.
                findings.retain(|finding| !self.has(finding));
                self.found.extend(findings.iter().map(identity));
                self.findings.extend(findings);
            }
            Err(CannotTell::Lacks(lacked)) => self.unchecked.push(Unchecked { rule, lacked }),
            Err(CannotTell::UnknownValue) => self.undecided.push((member.config.key.clone(), rule)),
            Err(CannotTell::Opaque) => {}
        }
    }

    /// Whether the same rule has a finding of the same level at the same place.
    pub fn has(&self, finding: &Finding) -> bool {
        self.found.contains(&identity(finding))
    }
}
