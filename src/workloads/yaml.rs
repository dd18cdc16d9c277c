//! YAML and JSON text into values, within limits, and with errors that never quote the text.

use serde::de::DeserializeOwned;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Error, NonFiniteFloatPolicy, Spanned};

use super::pieces::Piece;

/// For all the strings together. A dump of 50,000 workloads is about half of it.
pub const MAX_BYTES: usize = 128 << 20;
pub const MAX_DEPTH: usize = 128;
/// How many values aliases may add to a piece of text, beyond one for each of its bytes. This keeps the work linear.
const ALIAS_ALLOWANCE: usize = 100_000;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("the manifests are {} MiB together, and the limit is {} MiB", .0.div_ceil(1 << 20), MAX_BYTES >> 20)]
    TooLarge(usize),
    #[error("manifests[{index}], {position}: {problem}")]
    Malformed { index: usize, position: String, problem: String },
}

/// Each document that is not empty, with the line that it starts on. Scalars read as they do for kubectl.
pub fn documents<T: DeserializeOwned>(piece: &Piece) -> Result<Vec<(u64, T)>, InputError> {
    let &Piece { index, lines_before, text } = piece;
    const ANY: usize = usize::MAX;
    let replay = ALIAS_ALLOWANCE + text.len();
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_total_scalar_bytes: 8 * text.len() + (16 << 20),
            max_recorded_anchor_events: 2 * replay,
            max_recorded_anchor_bytes: 8 * text.len() + (16 << 20),
            max_events: ANY,
            max_nodes: ANY,
            max_documents: ANY,
            max_aliases: ANY,
            max_anchors: ANY,
            max_merge_keys: ANY,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: replay },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        ignore_binary_tag_for_string: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    let documents =
        serde_saphyr::iter_from_str_with_options::<Spanned<T>>(text, options).map(|document| match document {
            Ok(document) => Ok((lines_before + document.referenced.line(), document.value)),
            Err(error) => {
                let position =
                    error.location().map(|at| format!("line {}, column {}", lines_before + at.line(), at.column()));
                let position = position.unwrap_or("somewhere".to_owned());
                Err(InputError::Malformed { index, position, problem: problem(&error) })
            }
        });
    documents.collect()
}

/// In our own words wherever the library's could quote a value, which may be a Secret's.
fn problem(error: &Error) -> String {
    const EXPANSION: &str = "aliases expand to far more than the text holds";
    match (error.budget_breach(), error.original_error()) {
        (Some(BudgetBreach::Depth { .. }), _) => format!("nesting is deeper than the limit of {MAX_DEPTH}"),
        (Some(_), _) | (_, Error::AliasReplayLimitExceeded { .. } | Error::AliasReplayStackDepthExceeded { .. }) => {
            EXPANSION.to_owned()
        }
        (_, Error::UnknownAnchor { .. }) => {
            "an alias has no anchor; a value that starts with * needs quotes".to_owned()
        }
        (_, Error::ExternalMessage { msg, .. }) => format!(
            "this is not valid YAML or JSON: {}",
            msg.split(['`', '"']).next().unwrap_or_default().trim_end_matches([' ', ':'])
        ),
        _ => "this is not a Kubernetes object, or holds stray text. Each string must hold rendered manifests, such as \
              file(\"app.yaml\") gives"
            .to_owned(),
    }
}
