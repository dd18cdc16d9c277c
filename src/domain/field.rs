//! A configured value, with the place where it was written.

use std::collections::BTreeMap;
use std::fmt;

use super::known::{CannotTell, Known};
use super::number::Number;

/// The path from a resource to one of its arguments. Findings point at it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin(pub Vec<PathStep>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathStep {
    Argument(&'static str),
    Index(usize),
    Key(String),
}

impl Origin {
    /// An argument of the resource itself.
    pub fn of(argument: &'static str) -> Origin {
        Origin(vec![PathStep::Argument(argument)])
    }

    pub fn argument(&self, name: &'static str) -> Origin {
        self.then(PathStep::Argument(name))
    }

    pub fn index(&self, index: usize) -> Origin {
        self.then(PathStep::Index(index))
    }

    pub fn key(&self, key: &str) -> Origin {
        self.then(PathStep::Key(key.to_owned()))
    }

    /// The name of the innermost argument.
    pub fn name(&self) -> &'static str {
        let name = |step: &PathStep| if let PathStep::Argument(name) = step { Some(*name) } else { None };
        self.0.iter().rev().find_map(name).unwrap_or_default()
    }

    fn then(&self, step: PathStep) -> Origin {
        Origin(self.0.iter().cloned().chain([step]).collect())
    }
}

/// As an expression would refer to it.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            PathStep::Argument(name) if position == 0 => f.write_str(name),
            PathStep::Argument(name) => write!(f, ".{name}"),
            PathStep::Index(index) => write!(f, "[{index}]"),
            PathStep::Key(key) => write!(f, "[{key:?}]"),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field<T> {
    pub value: Known<T>,
    pub origin: Origin,
}

/// `None` is unset.
pub type TextField = Field<Option<String>>;
pub type NumberField = Field<Option<Number>>;

impl<T> Field<T> {
    pub fn get(&self) -> Known<&T> {
        self.value.as_ref().map_err(|reason| *reason)
    }
}

impl<T> Field<Option<T>> {
    /// The value, if it is both known and set.
    pub fn given(&self) -> Option<&T> {
        self.value.as_ref().ok()?.as_ref()
    }
}

impl TextField {
    pub fn text(&self) -> Known<Option<&str>> {
        Ok(self.get()?.as_deref())
    }
}

impl NumberField {
    /// Cannot tell for a number that is not a whole one in range.
    pub fn count(&self) -> Known<Option<u32>> {
        self.get()?.as_ref().map(|number| number.count().ok_or(CannotTell::Opaque)).transpose()
    }
}

/// A list whose elements may be unknown one by one.
pub type ListField = Field<Vec<Field<String>>>;

impl ListField {
    pub fn all(&self) -> Known<Vec<&str>> {
        self.get()?.iter().map(|element| element.get().map(String::as_str)).collect()
    }

    /// The elements that are known already.
    pub fn known(&self) -> impl Iterator<Item = (&str, &Origin)> {
        self.value.iter().flatten().filter_map(|element| Some((element.get().ok()?.as_str(), &element.origin)))
    }
}

/// Labels or tags, merged from every place that gives some.
#[derive(Clone, Debug, PartialEq)]
pub struct Entries {
    /// The entries that are certain to be there, each with its value and where that was written.
    pub known: BTreeMap<String, (String, Origin)>,
    /// Whether there can be no others.
    pub is_complete: bool,
    /// Where one more would be written.
    pub origin: Origin,
}

impl Entries {
    pub fn all(&self) -> Known<BTreeMap<String, String>> {
        if !self.is_complete {
            return Err(CannotTell::UnknownValue);
        }
        Ok(self.known.iter().map(|(key, (value, _))| (key.clone(), value.clone())).collect())
    }
}
