//! The output of `terraform show -json PLAN`. Only the resources that we judge are parsed beyond their names.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::configuration::{Configuration, Module};
use crate::domain::known::{CannotTell, Known};
use crate::provider::{Dynamic, unknown};

pub const MAX_BYTES: usize = 1 << 30;
pub const NODE_GROUP: &str = "aws_eks_node_group";
pub const PAIR: &str = "eksspot_node_group_pair";
pub const TEMPLATE: &str = "aws_launch_template";
pub const CLUSTER: &str = "aws_eks_cluster";

pub const HOW_TO_MAKE_ONE: &str = "Make the right file with terraform or tofu:\n\n  terraform plan -out=saved.plan\n  \
                                   terraform show -json saved.plan > plan.json";

pub struct Plan<'a> {
    /// As they will be after the apply.
    pub resources: Vec<Resource>,
    pub root: Module<'a>,
    /// Whether it stopped at an error, and so lacks resources.
    pub has_errored: bool,
    /// Whether it has every resource, which it has not under `-target`.
    pub is_complete: bool,
}

pub struct Resource {
    pub address: String,
    /// Of its module's instance. Empty in the root.
    pub module: String,
    pub kind: &'static str,
    pub name: String,
    /// Its key under `count` or `for_each`, or null.
    pub index: Json,
    values: Values,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Values {
    after: Json,
    /// These two have the shape of `after`, with `true` at each such place.
    after_unknown: Json,
    after_sensitive: Json,
}

#[derive(Deserialize)]
struct File<'a> {
    format_version: Option<String>,
    planned_values: Option<IgnoredAny>,
    #[serde(borrow)]
    resource_changes: Option<Vec<Change<'a>>>,
    configuration: Option<Configuration<'a>>,
    errored: Option<bool>,
    complete: Option<bool>,
    /// These tell other kinds of file.
    values: Option<IgnoredAny>,
    lineage: Option<IgnoredAny>,
    #[serde(rename = "@level")]
    level: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Change<'a> {
    #[serde(borrow)]
    address: Cow<'a, str>,
    module_address: Option<Cow<'a, str>>,
    mode: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    name: Cow<'a, str>,
    #[serde(default)]
    index: Json,
    deposed: Option<IgnoredAny>,
    change: &'a RawValue,
}

impl<'a> Plan<'a> {
    /// The error says what the text is instead. It never quotes the text, which holds secrets.
    pub fn parse(text: &'a str) -> Result<Plan<'a>, String> {
        let mut documents = serde_json::Deserializer::from_str(text).into_iter::<File>();
        let file = match documents.next() {
            None => return Err("is empty".to_owned()),
            Some(file) => file.map_err(|error| what_else(text, &error))?,
        };
        match &file {
            File { level: Some(_), .. } => return Err("is the log of `terraform plan -json`".to_owned()),
            File { lineage: Some(_), .. } => return Err("is a state file".to_owned()),
            File { planned_values: None, resource_changes: None, format_version, values, .. } => {
                let is_state = format_version.is_some() && values.is_some();
                return Err(if is_state {
                    "shows state, since `show` was given no plan"
                } else {
                    "is JSON, but no plan"
                }
                .to_owned());
            }
            File { format_version: Some(version), .. } if !version.starts_with("0.") && !version.starts_with("1.") => {
                return Err("is a plan in a newer format than this release reads".to_owned());
            }
            _ if documents.next().is_some() => return Err("has more text after the plan".to_owned()),
            _ => {}
        }
        let mut resources = Vec::new();
        for change in
            file.resource_changes.into_iter().flatten().filter(|it| it.mode == "managed" && it.deposed.is_none())
        {
            let Some(kind) = [NODE_GROUP, PAIR, TEMPLATE, CLUSTER].into_iter().find(|it| *it == change.kind) else {
                continue;
            };
            let values: Values = serde_json::from_str(change.change.get())
                .map_err(|_| format!("has a change of {} that is not in a plan's format", change.address))?;
            resources.extend(values.after.is_object().then(|| Resource {
                address: change.address.into_owned(),
                module: change.module_address.unwrap_or_default().into_owned(),
                kind,
                name: change.name.into_owned(),
                index: change.index,
                values,
            }));
        }
        Ok(Plan {
            resources,
            root: file.configuration.map(|it| it.root_module).unwrap_or_default(),
            has_errored: file.errored == Some(true),
            is_complete: file.complete != Some(false),
        })
    }
}

fn what_else(text: &str, error: &serde_json::Error) -> String {
    let (start, place) = (text.trim_start(), format!("line {}, column {}", error.line(), error.column()));
    let opening = &start[..start.floor_char_boundary(4096)];
    match opening {
        _ if opening.starts_with("PK") => "is a saved plan in the CLI's own format".to_owned(),
        _ if opening.contains('\0') => "is not text, or is UTF-16 without a byte order mark".to_owned(),
        _ if opening.starts_with("[command]") => {
            "starts with a line from setup-terraform's wrapper. Set terraform_wrapper: false".to_owned()
        }
        _ if !opening.starts_with('{') && opening.contains("{\"format_version\"") => {
            "has other output before the plan. Keep warnings and logs out of it".to_owned()
        }
        _ if !opening.starts_with('{') => "is not a plan in JSON".to_owned(),
        _ if error.is_eof() => format!("is cut short at {place}"),
        _ if error.is_data() => format!("is JSON, but not in a plan's format at {place}"),
        _ => format!("is not valid JSON at {place}"),
    }
}

impl Resource {
    /// The value at a JSON pointer, or null. What is sensitive counts as unknown, so that nothing can print it.
    pub fn get(&self, pointer: &str) -> Known<&Json> {
        let Values { after, after_unknown, after_sensitive } = &self.values;
        let ends = pointer.match_indices('/').map(|(at, _)| at).chain([pointer.len()]);
        let is_marked = |end: usize| {
            [after_unknown, after_sensitive].iter().any(|it| it.pointer(&pointer[..end]) == Some(&Json::Bool(true)))
        };
        if ends.into_iter().any(is_marked) {
            return Err(CannotTell::UnknownValue);
        }
        Ok(after.pointer(pointer).unwrap_or(&Json::Null))
    }

    /// If it is known and not empty.
    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.get(pointer).ok()?.as_str().filter(|text| !text.is_empty())
    }

    /// Whether an attribute as a whole is left to the provider, or to the apply.
    pub fn is_computed(&self, attribute: &str) -> bool {
        self.values.after_unknown[attribute] == true && self.values.after_sensitive[attribute] != true
    }

    /// As the provider gets a value from the CLI, with the attributes in `unset` null.
    pub fn value(&self, unset: &[&str]) -> Dynamic {
        let Values { after, after_unknown, after_sensitive } = &self.values;
        let mut value = merged(after, after_unknown, after_sensitive);
        if let Dynamic::Map(members) = &mut value {
            members.retain(|(name, _)| !unset.contains(&name.as_str().unwrap_or_default()));
        }
        value
    }
}

/// An unknown member of an object is missing from `after`.
fn merged(after: &Json, is_unknown: &Json, is_sensitive: &Json) -> Dynamic {
    match after {
        _ if *is_unknown == true || *is_sensitive == true => unknown(),
        Json::Object(members) => {
            let missing = is_unknown
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, it)| **it == true && !members.contains_key(*key));
            let member = |(key, _): (&String, _)| {
                (key.as_str().into(), merged(&after[key], &is_unknown[key], &is_sensitive[key]))
            };
            Dynamic::Map(members.iter().chain(missing).map(member).collect())
        }
        Json::Array(elements) => {
            let element = |(at, element): (usize, &Json)| merged(element, &is_unknown[at], &is_sensitive[at]);
            Dynamic::Array(elements.iter().enumerate().map(element).collect())
        }
        Json::String(text) => text.as_str().into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Json::Bool(flag) => (*flag).into(),
        Json::Null => Dynamic::Nil,
    }
}
