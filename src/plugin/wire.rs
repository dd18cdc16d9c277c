//! Values, private state and diagnostics as they travel.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tf_provider::{AttributePath, AttributePathStep, Diagnostic, Diagnostics};

use super::diagnostics::Report;
use super::proto::{self, Encoded, diagnostic::Severity, path::step::Selector};

const MSGPACK_NIL: u8 = 0xc0;

pub fn null() -> Encoded {
    Encoded { msgpack: vec![MSGPACK_NIL], json: Vec::new() }
}

pub fn is_null(value: &Option<Encoded>) -> bool {
    value.as_ref().is_none_or(|value| value.msgpack == [MSGPACK_NIL] || value.json == b"null")
}

pub fn decode<T: DeserializeOwned>(diags: &mut Diagnostics, value: &Option<Encoded>) -> Option<T> {
    let decoded = match value {
        Some(value) if value.msgpack.is_empty() => serde_json::from_slice(&value.json).map_err(|e| e.to_string()),
        Some(value) => rmp_serde::from_slice(&value.msgpack).map_err(|e| e.to_string()),
        None => rmp_serde::from_slice(&[MSGPACK_NIL]).map_err(|e| e.to_string()),
    };
    decoded.map_err(|error| diags.fail("The provider cannot read a value from the CLI", error)).ok()
}

/// A function's arguments as one MessagePack array, which decodes as a tuple.
pub fn argument_list(arguments: &[Encoded]) -> Option<Encoded> {
    const FIXARRAY: u8 = 0x90;
    let count = u8::try_from(arguments.len()).ok().filter(|count| *count < 16)?;
    let mut msgpack = vec![FIXARRAY | count];
    for argument in arguments {
        // Terraform sends a null argument as no bytes at all.
        msgpack.extend_from_slice(if argument.msgpack.is_empty() { &[MSGPACK_NIL] } else { &argument.msgpack });
    }
    Some(Encoded { msgpack, json: Vec::new() })
}

pub fn encode(value: &impl Serialize) -> Encoded {
    let msgpack = rmp_serde::to_vec_named(value).expect("our values are plain data");
    Encoded { msgpack, json: Vec::new() }
}

pub fn stored(stored: Option<proto::Stored>) -> Option<Encoded> {
    stored.map(|stored| Encoded { msgpack: Vec::new(), json: stored.json })
}

pub fn identity(identity: impl Serialize) -> proto::Identity {
    proto::Identity { value: Some(encode(&identity)) }
}

/// Private state is absent before the first apply, and after tools that rewrite state files.
pub fn decode_private<T: DeserializeOwned + Default>(bytes: &[u8]) -> T {
    serde_json::from_slice(bytes).unwrap_or_default()
}

pub fn encode_private(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("private state is plain data")
}

pub fn path(path: AttributePath) -> proto::Path {
    let step = |step| proto::path::Step {
        selector: Some(match step {
            AttributePathStep::Attribute(name) => Selector::Attribute(name.into_owned()),
            AttributePathStep::Key(key) => Selector::Key(key.into_owned()),
            AttributePathStep::Index(index) => Selector::Index(index),
        }),
    };
    proto::Path { steps: path.steps.into_iter().map(step).collect() }
}

pub fn diagnostics(diags: Diagnostics) -> Vec<proto::Diagnostic> {
    let convert = |severity: Severity| {
        move |diagnostic: Diagnostic| proto::Diagnostic {
            severity: severity.into(),
            summary: diagnostic.summary.into_owned(),
            detail: diagnostic.detail.into_owned(),
            path: (!diagnostic.attribute.steps.is_empty()).then(|| path(diagnostic.attribute)),
        }
    };
    let errors = diags.errors.into_iter().map(convert(Severity::Error));
    errors.chain(diags.warnings.into_iter().map(convert(Severity::Warning))).collect()
}
