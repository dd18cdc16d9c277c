//! From configured values to plain ones. While a value is unknown, the live one stands in for it.

use super::field::{Field, NumberField, Origin};
use super::known::{CannotTell, Known};

/// The most that a change can do to a half, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    Nothing,
    InPlace,
    /// It is made in place, and may end pods.
    EndsPods,
    Roll,
    NewGroup,
}

/// An argument that is unknown until apply, and what it does if it turns out to have changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Unknown {
    pub origin: Origin,
    pub impact: Impact,
}

/// Turns fields into plain values, and notes each one that it could not.
#[derive(Debug, Default)]
pub struct Resolver {
    pub unknown: Vec<Unknown>,
    /// A message for each value that is too invalid to put in a request. One gets this far only when its rule is off.
    pub invalid: Vec<String>,
}

impl Resolver {
    /// The value, or else the live one. `impact` is what a change of this argument would do.
    pub fn known<T>(&mut self, value: Known<T>, origin: &Origin, impact: Impact, live: impl FnOnce() -> T) -> T {
        value.unwrap_or_else(|reason| {
            match reason {
                CannotTell::Opaque => self.invalid.push(format!("{origin} is not valid")),
                _ => self.unknown.push(Unknown { origin: origin.clone(), impact }),
            }
            live()
        })
    }

    pub fn field<T: Clone>(&mut self, field: &Field<T>, impact: Impact, live: &T) -> T {
        self.known(field.value.clone(), &field.origin, impact, || live.clone())
    }

    pub fn count(&mut self, field: &NumberField, impact: Impact, live: Option<u32>) -> Option<u32> {
        if let Some(number) = field.given().filter(|number| number.count().is_none()) {
            self.invalid.push(format!("{number} is not a whole number in range"));
            return live;
        }
        self.known(field.count(), &field.origin, impact, || live)
    }
}
