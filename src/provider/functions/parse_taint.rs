//! The function `parse_taint`.

use async_trait::async_trait;
use serde::Serialize;
use tf_provider::schema::{FunctionSchema, Type};
use tf_provider::{Diagnostics, Function};

use super::signature::{parameter, refuse, signature};
use crate::domain::taint::{Effect, key_problem, value_problem};
use crate::domain::text::{join, quote};
use crate::provider::schema::{Str, object};

pub struct ParseTaint;

#[derive(Serialize)]
pub struct Parsed {
    key: String,
    value: String,
    effect: &'static str,
}

#[async_trait]
impl Function for ParseTaint {
    type Input<'a> = (String,);
    type Output<'a> = Parsed;

    fn schema(&self, _: &mut Diagnostics) -> Option<FunctionSchema> {
        signature(
            "A taint in kubectl's notation, taken apart",
            "The effect comes back in EKS spelling. A taint without a value has an empty one.",
            [parameter("taint", Type::String, "`key=value:Effect` or `key:Effect`.")],
            &object([("key", Str), ("value", Str), ("effect", Str)]),
        )
    }

    async fn call<'a>(&self, diags: &mut Diagnostics, (taint,): Self::Input<'a>) -> Option<Parsed> {
        let Some((name, Some(effect))) =
            taint.trim().rsplit_once(':').map(|(name, effect)| (name, Effect::parse(effect)))
        else {
            return refuse(
                diags,
                0,
                format!(
                    "{} does not end in a colon and one of {}",
                    quote(&taint),
                    join(Effect::ALL.map(Effect::kubernetes))
                ),
            );
        };
        let (key, value) = name.split_once('=').unwrap_or((name, ""));
        match (key_problem(key), value_problem(value)) {
            (Some(problem), _) => refuse(diags, 0, format!("the key {} {problem}", quote(key))),
            (_, Some(problem)) => refuse(diags, 0, format!("the value {} {problem}", quote(value))),
            (None, None) => Some(Parsed { key: key.to_owned(), value: value.to_owned(), effect: effect.eks() }),
        }
    }
}
