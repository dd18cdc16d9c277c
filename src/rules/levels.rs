//! Settling how serious each finding is.

use std::collections::BTreeMap;

use super::registry::{RULES, find};
use super::rule::Kind;
use crate::domain::finding::{Finding, Level};
use crate::domain::text::{did_you_mean, quote};

/// The levels that the user chose, by code. `None` is off.
#[derive(Clone, Debug, Default)]
pub struct Levels(BTreeMap<&'static str, Option<Level>>);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum InvalidLevel {
    /// With a suggestion, if there is one.
    #[error("No rule has the code {}.{}", quote(.0), .1)]
    Code(String, String),
    #[error("{} is set to {}. A rule is \"off\", \"warn\" or \"error\".", .0, quote(.1))]
    Setting(&'static str, String),
}

impl InvalidLevel {
    pub fn title(&self) -> &'static str {
        match self {
            InvalidLevel::Code(..) => "Unknown rule",
            InvalidLevel::Setting(..) => "Unknown rule level",
        }
    }
}

impl Levels {
    pub fn set(&mut self, code: &str, setting: &str) -> Result<(), InvalidLevel> {
        self.set_among(RULES.iter().map(|rule| rule.code), code, setting)
    }

    /// As [`Levels::set`], for a caller that has other codes than those of `RULES`.
    pub fn set_among(
        &mut self,
        codes: impl Iterator<Item = &'static str> + Clone,
        code: &str,
        setting: &str,
    ) -> Result<(), InvalidLevel> {
        let unknown = || InvalidLevel::Code(code.to_owned(), did_you_mean(code, codes.clone()));
        let code = codes.clone().find(|known| *known == code).ok_or_else(unknown)?;
        let level = match setting {
            "off" => None,
            "warn" => Some(Level::Warning),
            "error" => Some(Level::Error),
            _ => return Err(InvalidLevel::Setting(code, setting.to_owned())),
        };
        self.0.insert(code, level);
        Ok(())
    }

    /// These levels and `other`'s. Where both set a rule, `other` wins.
    pub fn overridden_by(mut self, other: &Levels) -> Levels {
        self.0.extend(&other.0);
        self
    }

    /// `None` for a rule that is off.
    pub fn of(&self, code: &str, by_default: Level) -> Option<Level> {
        self.0.get(code).copied().unwrap_or(Some(by_default))
    }
}

/// How strictly the user wants findings to be taken.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub levels: Levels,
    /// Warnings become errors.
    pub strict: bool,
}

impl Policy {
    /// The finding at its final level, or `None` if its rule is off.
    pub fn settle(&self, mut finding: Finding) -> Option<Finding> {
        let is_policy = find(finding.code).is_some_and(|rule| rule.kind == Kind::Policy);
        finding.fix.may_be_intended = is_policy || finding.level != Level::Error;
        finding.level = match self.levels.of(finding.code, finding.level)? {
            _ if finding.is_provisional => Level::Warning,
            Level::Warning if self.strict => {
                finding.message += "\n\nThe strict setting makes this warning an error.";
                Level::Error
            }
            chosen => chosen,
        };
        Some(finding)
    }
}
