//! Terraform values: each is set, null, or unknown until apply.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
pub use tf_provider::value::Value;

use crate::domain::known::{CannotTell, Known};
use crate::domain::number::Number;
use crate::domain::text::quote;

pub type Text = Value<String>;
/// It holds sets too, since tf-provider's own set type merges unknown elements.
pub type TextList = Value<Vec<Text>>;
pub type TextMap = Value<BTreeMap<String, Text>>;
pub type Numeric = Value<Number>;
pub type Flag = Value<bool>;
pub type Blocks<T> = Value<Vec<Value<T>>>;

/// A value of any type, as the protocol has it.
pub type Dynamic = rmpv::Value;

pub fn unknown() -> Dynamic {
    Dynamic::Ext(0, vec![0])
}

pub fn decode<T: DeserializeOwned>(value: &Dynamic) -> Result<T, String> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).map_err(|error| error.to_string())?;
    // The library's own message could quote a value.
    rmp_serde::from_slice(&bytes).map_err(|_| "an attribute has another type than expected".to_owned())
}

pub trait ValueExt<T> {
    /// The value, or `None` for null.
    fn known(&self) -> Known<Option<&T>>;

    fn unless_unknown(self, instead: Self) -> Self;
}

impl<T> ValueExt<T> for Value<T> {
    fn known(&self) -> Known<Option<&T>> {
        match self {
            Value::Value(value) => Ok(Some(value)),
            Value::Null => Ok(None),
            Value::Unknown => Err(CannotTell::UnknownValue),
        }
    }

    fn unless_unknown(self, instead: Self) -> Self {
        if self.is_unknown() { instead } else { self }
    }
}

pub fn or_unknown<T>(known: Known<T>) -> Value<T> {
    known.map_or(Value::Unknown, Value::Value)
}

/// A string argument. An empty one counts as unset, as in `version = var.pinned ? "1.33" : ""`.
pub fn known_text(text: &Text) -> Known<Option<&str>> {
    Ok(text.known()?.map(String::as_str).filter(|text| !text.is_empty()))
}

pub fn owned_text(text: &Text) -> Known<Option<String>> {
    Ok(known_text(text)?.map(str::to_owned))
}

/// A string that is known by now, or empty.
pub fn known_or_empty(text: &Text) -> &str {
    text.as_deref_option().unwrap_or_default()
}

/// A list's elements, less its nulls.
pub fn known_list(list: &TextList) -> Known<Vec<&str>> {
    let elements = list.known()?.into_iter().flatten();
    elements.filter_map(|element| element.known().transpose()).map(|element| element.map(String::as_str)).collect()
}

pub fn owned_list<C: FromIterator<String>>(list: &TextList) -> Known<C> {
    Ok(known_list(list)?.into_iter().map(str::to_owned).collect())
}

/// A map's entries, less its nulls.
pub fn known_map(map: &TextMap) -> Known<BTreeMap<String, String>> {
    let entries = map.known()?.into_iter().flatten().filter_map(|(key, value)| Some((key, value.known().transpose()?)));
    entries.map(|(key, value)| Ok((key.clone(), value?.clone()))).collect()
}

pub fn known_blocks<T>(blocks: &Blocks<T>) -> Known<Vec<&T>> {
    blocks.known()?.into_iter().flatten().filter_map(|block| block.known().transpose()).collect()
}

/// The one element of a block that may be written once.
pub fn known_block<T>(blocks: &Blocks<T>) -> Known<Option<&T>> {
    Ok(known_blocks(blocks)?.into_iter().next())
}

pub fn text(text: impl ToString) -> Text {
    Value::Value(text.to_string())
}

pub fn count(count: impl Into<Option<u32>>) -> Numeric {
    count.into().map(Number::from).into()
}

pub fn text_list<T: ToString>(elements: impl IntoIterator<Item = T>) -> TextList {
    Value::Value(elements.into_iter().map(text).collect())
}

pub fn text_map<K: ToString, V: ToString>(entries: impl IntoIterator<Item = (K, V)>) -> TextMap {
    Value::Value(entries.into_iter().map(|(key, value)| (key.to_string(), text(value))).collect())
}

pub fn blocks<T>(blocks: impl IntoIterator<Item = T>) -> Blocks<T> {
    Value::Value(blocks.into_iter().map(Value::Value).collect())
}

/// `None` while it is unset or unknown. Capital letters are refused, since `60M` would be sixty months.
pub fn known_duration(duration: &Text) -> Result<Option<Duration>, String> {
    const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);
    let Ok(Some(text)) = known_text(duration) else { return Ok(None) };
    match humantime::parse_duration(text) {
        Ok(duration) if !duration.is_zero() && duration <= LONGEST && !text.contains(char::is_uppercase) => {
            Ok(Some(duration))
        }
        _ => Err(format!(
            "{} is not a duration above zero and up to 30 days. Write a number and its unit, such as \"90s\", \"45m\" \
             or \"1h30m\".",
            quote(text)
        )),
    }
}

/// Like `known_duration`, but it may be zero.
pub fn known_delay(delay: &Text) -> Result<Option<Duration>, String> {
    let is_zero =
        known_text(delay).is_ok_and(|text| text.is_some_and(|it| humantime::parse_duration(it) == Ok(Duration::ZERO)));
    if is_zero {
        Ok(Some(Duration::ZERO))
    } else {
        known_duration(delay).map_err(|it| it.replace("above zero and", "of"))
    }
}
