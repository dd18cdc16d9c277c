//! Running the rules.

use std::collections::BTreeSet;

use super::registry::RULES;
use super::rule::{Check, Context, Rule, Verdict};
use crate::domain::field::Origin;
use crate::domain::finding::{Finding, Level};
use crate::domain::fleet::{Fleet, Member};
use crate::domain::group_config::in_node_group_syntax;
use crate::domain::half::Half;
use crate::domain::known::{CannotTell, Lookup};

#[derive(Default)]
pub struct Judged {
    /// Each at its rule's own level.
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    /// The rules that wait for an unknown value, each with the key of the group.
    pub undecided: Vec<(String, &'static Rule)>,
    found: BTreeSet<Identity>,
}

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
        let mut members = fleet.members.iter();
        match rule.check {
            Check::Group(check) => members.for_each(|member| judged.add(rule, member, check(context, member))),
            Check::SpotGroup(check) => members
                .filter(|member| member.config.half == Half::Spot)
                .for_each(|member| judged.add(rule, member, check(context, member))),
            Check::Pair(check) => {
                for pair in &fleet.pairs {
                    let halves = pair.as_ref().map(|position| position.map(|position| &fleet.members[position]));
                    halves.spot.into_iter().for_each(|spot| judged.add(rule, spot, check(context, halves.clone())));
                }
            }
            Check::Cluster(check) => {
                members.next().into_iter().for_each(|first| judged.add(rule, first, check(context, &fleet.members)))
            }
        }
    }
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

    /// Whether the same rule has found as much at the same place.
    pub fn has(&self, finding: &Finding) -> bool {
        self.found.contains(&identity(finding))
    }
}
