//! What is wrong with a group or a workload, and how to put it right.

use std::fmt;

use serde::Serialize;

use super::field::Origin;
use super::text::{indent, join, quote, quote_list};

/// The worst sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note => "note",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub code: &'static str,
    pub level: Level,
    /// The group or workload at fault.
    pub subject: String,
    pub origin: Origin,
    /// The file and line. Only a caller that has read the files can fill it in.
    pub place: Option<Place>,
    pub title: String,
    /// The values, and what follows from them.
    pub message: String,
    pub fix: Fix,
    /// The same run may remove the cause, so it stays a warning whatever level its rule is set to.
    pub is_provisional: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub file: String,
    pub line: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fix {
    pub advice: String,
    pub edits: Vec<Edit>,
    /// AWS accepts the configuration, so turning the rule off is a way out too.
    pub may_be_intended: bool,
}

/// Something to write in a configuration.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Set(&'static str, Literal),
    /// A key and a value, in the map that the finding points at.
    Entry(String, String),
    /// In place of the list element that the finding points at.
    Element(Literal),
    Block(&'static str, Vec<Edit>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null,
    Number(u32),
    Text(String),
    List(Vec<String>),
    Map(Vec<(String, String)>),
    /// An example of what to refer to, for a value that only the user knows.
    Expression(String),
}

impl Finding {
    pub fn with_fix(self, advice: impl Into<String>, edits: impl IntoIterator<Item = Edit>) -> Finding {
        Finding { fix: Fix { advice: advice.into(), edits: edits.into_iter().collect(), ..self.fix }, ..self }
    }

    pub fn with_advice(self, advice: impl Into<String>) -> Finding {
        self.with_fix(advice, [])
    }

    pub fn at_level(self, level: Level) -> Finding {
        Finding { level, ..self }
    }

    pub fn provisional_if(self, is_provisional: bool) -> Finding {
        Finding { is_provisional, ..self }
    }
}

impl Edit {
    pub fn text(argument: &'static str, text: impl ToString) -> Edit {
        Edit::Set(argument, Literal::Text(text.to_string()))
    }

    pub fn number(argument: &'static str, number: u32) -> Edit {
        Edit::Set(argument, Literal::Number(number))
    }

    pub fn list<T: ToString>(argument: &'static str, elements: impl IntoIterator<Item = T>) -> Edit {
        Edit::Set(argument, Literal::List(elements.into_iter().map(|element| element.to_string()).collect()))
    }

    pub fn label(key: &str, value: &str) -> Edit {
        Edit::Set("labels", Literal::Map(vec![(key.to_owned(), value.to_owned())]))
    }

    pub fn expression(argument: &'static str, expression: impl Into<String>) -> Edit {
        Edit::Set(argument, Literal::Expression(expression.into()))
    }
}

/// The advice, and then the edits as HCL.
impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.advice)?;
        if self.edits.is_empty() { Ok(()) } else { write!(f, "\n\n{}", indent(&hcl(&self.edits))) }
    }
}

/// Laid out as `terraform fmt` would.
fn hcl(edits: &[Edit]) -> String {
    let name_length = |edit: &Edit| if let Edit::Set(name, _) = edit { name.len() } else { 0 };
    let width = edits.iter().map(name_length).max().unwrap_or(0);
    let lines = edits.iter().enumerate().map(|(position, edit)| match edit {
        Edit::Set(name, value) => format!("{name:width$} = {value}"),
        Edit::Entry(key, value) => format!("{} = {}", quote(key), quote(value)),
        Edit::Element(value) => value.to_string(),
        Edit::Block(name, inner) => {
            format!("{}{name} {{\n{}\n}}", if position > 0 { "\n" } else { "" }, indent(&hcl(inner)))
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Literal::Null => f.write_str("null"),
            Literal::Number(number) => number.fmt(f),
            Literal::Text(text) => f.write_str(&quote(text)),
            Literal::List(elements) => f.write_str(&quote_list(elements)),
            Literal::Map(entries) => {
                write!(
                    f,
                    "{{ {} }}",
                    join(entries.iter().map(|(key, value)| format!("{} = {}", quote(key), quote(value))))
                )
            }
            Literal::Expression(expression) => f.write_str(expression),
        }
    }
}
