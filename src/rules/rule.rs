//! What a rule is, and what it may look at.

use crate::domain::facts::Facts;
use crate::domain::field::Origin;
use crate::domain::finding::{Finding, Fix, Level};
use crate::domain::fleet::Member;
use crate::domain::half::Halves;
use crate::domain::known::Known;

pub struct Rule {
    pub code: &'static str,
    pub kind: Kind,
    /// Markdown: when it fires, and why that matters.
    pub explanation: &'static str,
    /// Parts of a resource that draw a finding. `# ...` stands for the rest of a sound block.
    pub bad: &'static str,
    /// The same, corrected.
    pub good: &'static str,
    pub(super) check: Check,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An error, since AWS refuses the group or its nodes cannot work.
    Refusal,
    /// An error, although AWS accepts the group.
    Policy,
    /// A warning.
    Advice,
}

pub(super) enum Check {
    Group(fn(&Context, &Member) -> Verdict),
    SpotGroup(fn(&Context, &Member) -> Verdict),
    /// On each Spot group, with the On-Demand group that it is compared with if there is one.
    Pair(fn(&Context, Halves<Option<&Member>>) -> Verdict),
    /// On the groups that are being judged, beside the cluster's others in the facts.
    Cluster(fn(&Context, &[Member]) -> Verdict),
}

/// A pass (no findings), findings, or why the rule cannot tell.
pub(super) type Verdict = Known<Vec<Finding>>;

pub(super) const PASS: Verdict = Ok(Vec::new());

/// The findings of several checks. One that cannot tell counts only while the others have found nothing.
pub(super) fn despite_gaps(verdicts: impl IntoIterator<Item = Verdict>) -> Verdict {
    let verdicts: Vec<Verdict> = verdicts.into_iter().collect();
    let findings: Vec<Finding> = verdicts.iter().flatten().flatten().cloned().collect();
    verdicts.into_iter().find(|verdict| verdict.is_err() && findings.is_empty()).unwrap_or(Ok(findings))
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub facts: &'a Facts,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Validation or plan: the same run may yet create or upgrade what a group refers to.
    Plan,
    Apply,
}

impl Rule {
    /// The level of its findings, unless one says otherwise.
    pub fn level(&self) -> Level {
        if self.kind == Kind::Advice { Level::Warning } else { Level::Error }
    }

    /// What it judges at a time.
    pub fn scope(&self) -> &'static str {
        match self.check {
            Check::Group(_) | Check::SpotGroup(_) => "group",
            Check::Pair(_) => "pair",
            Check::Cluster(_) => "cluster",
        }
    }

    pub(super) fn finding(
        &self,
        member: &Member,
        origin: &Origin,
        title: impl Into<String>,
        message: impl Into<String>,
    ) -> Finding {
        Finding {
            code: self.code,
            level: self.level(),
            subject: member.config.key.clone(),
            origin: origin.clone(),
            place: None,
            title: title.into(),
            message: message.into(),
            fix: Fix::default(),
            is_provisional: false,
        }
    }
}
