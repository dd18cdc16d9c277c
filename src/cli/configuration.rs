//! The configuration in a plan, which says what each argument refers to. It has no locals and no dynamic blocks.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

type Expressions<'a> = HashMap<String, &'a RawValue>;

#[derive(Deserialize)]
pub struct Configuration<'a> {
    #[serde(borrow, default)]
    pub root_module: Module<'a>,
}

#[derive(Default, Deserialize)]
#[serde(from = "WrittenModule<'a>")]
pub struct Module<'a> {
    /// By `TYPE.NAME`.
    #[serde(borrow)]
    resources: HashMap<String, WrittenResource<'a>>,
    calls: HashMap<String, Call<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenModule<'a> {
    #[serde(borrow)]
    resources: Vec<WrittenResource<'a>>,
    module_calls: HashMap<String, Call<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenResource<'a> {
    address: String,
    #[serde(borrow)]
    expressions: Expressions<'a>,
    for_each_expression: ForEach,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Call<'a> {
    pub source: String,
    #[serde(borrow)]
    expressions: Expressions<'a>,
    for_each_expression: ForEach,
    module: Module<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ForEach {
    references: BTreeSet<String>,
}

impl<'a> From<WrittenModule<'a>> for Module<'a> {
    fn from(WrittenModule { resources, module_calls }: WrittenModule<'a>) -> Module<'a> {
        Module { resources: resources.into_iter().map(|it| (it.address.clone(), it)).collect(), calls: module_calls }
    }
}

/// One call on the way from the root to a resource.
pub struct Step<'a> {
    /// The address of the module instance that makes the call.
    pub caller: &'a str,
    pub name: &'a str,
    pub call: &'a Call<'a>,
}

/// Where a resource is written.
pub struct Declaration<'a> {
    pub path: Vec<Step<'a>>,
    module: &'a str,
    resource: &'a WrittenResource<'a>,
}

/// The address of a module instance, and what is referred to in it, such as `aws_launch_template.nodes.id`.
pub type Reference<'a> = (&'a str, String);

impl<'a> Module<'a> {
    /// `module` is the address of an instance, such as `module.eks.module.group["a.b"]`.
    pub fn declaration(&'a self, module: &'a str, resource: &str) -> Option<Declaration<'a>> {
        let (mut inner, mut path) = (self, Vec::new());
        for (caller, name) in calls(module) {
            let call = inner.calls.get(name)?;
            path.push(Step { caller, name, call });
            inner = &call.module;
        }
        Some(Declaration { path, module, resource: inner.resources.get(resource)? })
    }
}

/// Splits the address of a module instance into its calls. Each is the caller's address and the call's name.
pub fn calls(module: &str) -> Vec<(&str, &str)> {
    let (mut calls, mut rest) = (Vec::new(), module);
    while let Some(after) = rest.trim_start_matches('.').strip_prefix("module.") {
        let (name, key) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
        calls.push((&module[..module.len() - rest.len()], name));
        // A key may hold dots, brackets and escaped quotes.
        let (mut is_quoted, mut is_escaped) = (false, false);
        let end = key.find(|character| {
            is_quoted ^= character == '"' && !is_escaped;
            is_escaped = character == '\\' && !is_escaped;
            character == '.' && !is_quoted
        });
        rest = &key[end.unwrap_or(key.len())..];
    }
    calls
}

impl<'a> Declaration<'a> {
    pub fn has(&self, argument: &str) -> bool {
        self.resource.expressions.contains_key(argument)
    }

    /// Whether the argument is a string that is written out in the resource itself.
    pub fn is_literal(&self, argument: &str) -> bool {
        let expression = self.resource.expressions.get(argument);
        let parsed = expression.and_then(|raw| serde_json::from_str::<Json>(raw.get()).ok());
        parsed.is_some_and(|it| it["constant_value"].is_string())
    }

    /// Whether the argument comes only from constants and the root module's variables, which a plan always knows.
    pub fn is_known_at_plan(&self, argument: &str) -> bool {
        let are_variables = |references: &BTreeSet<String>| references.iter().all(|it| it.starts_with("var."));
        let mut references =
            self.resource.for_each_expression.resolve(written_in(self.resource.expressions.get(argument)));
        for step in self.path.iter().rev() {
            if !are_variables(&references) {
                return false;
            }
            references = step.call.for_each_expression.resolve(step.call.given_for(&references));
        }
        are_variables(&references)
    }

    /// What an argument or block comes from, with variables followed to their callers.
    pub fn references(&self, argument: &str) -> BTreeSet<Reference<'a>> {
        let (mut found, mut module) = (BTreeSet::new(), self.module);
        let mut references = written_in(self.resource.expressions.get(argument));
        for step in self.path.iter().rev().map(Some).chain([None]) {
            let (variables, others): (BTreeSet<_>, BTreeSet<_>) =
                references.into_iter().partition(|it| it.starts_with("var."));
            found.extend(others.into_iter().map(|reference| (module, reference)));
            let Some(step) = step else { break };
            references = step.call.given_for(&variables);
            module = step.caller;
        }
        found
    }
}

impl Call<'_> {
    /// What the caller refers to in the values that it gives for these variables, such as `var.name`.
    fn given_for(&self, variables: &BTreeSet<String>) -> BTreeSet<String> {
        let names: BTreeSet<&str> = variables.iter().filter_map(|it| it.split(['.', '[']).nth(1)).collect();
        names.into_iter().flat_map(|name| written_in(self.expressions.get(name))).collect()
    }
}

impl ForEach {
    /// Replaces `each.value` with what `for_each` refers to, and drops instance keys, which a plan always knows.
    fn resolve(&self, mut references: BTreeSet<String>) -> BTreeSet<String> {
        let uses_value = references.iter().any(|it| it.starts_with("each.value"));
        references.retain(|it| !it.starts_with("each.") && !it.starts_with("count."));
        if uses_value {
            references.extend(self.references.iter().cloned());
        }
        references
    }
}

/// The references in an expression, or in all the expressions of a block.
fn written_in(expression: Option<&&RawValue>) -> BTreeSet<String> {
    fn within(json: &Json) -> Vec<String> {
        match json {
            Json::Object(members) if members.contains_key("references") || members.contains_key("constant_value") => {
                json["references"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|it| Some(it.as_str()?.to_owned()))
                    .collect()
            }
            Json::Object(members) => members.values().flat_map(within).collect(),
            Json::Array(blocks) => blocks.iter().flat_map(within).collect(),
            _ => Vec::new(),
        }
    }
    // A constant may be a large map, which every instance of a module would parse again.
    let referring = expression.map(|raw| raw.get()).filter(|text| text.contains("\"references\""));
    referring.and_then(|text| serde_json::from_str(text).ok()).iter().flat_map(within).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_may_look_like_an_address() {
        let outer = r#"module.a["x\"].module.b[\\"]"#;
        assert_eq!(
            calls(&format!("{outer}.module.c[0].module.d")),
            [("", "a"), (outer, "c"), (&format!("{outer}.module.c[0]"), "d")]
        );
    }
}
