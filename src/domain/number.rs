//! Numbers as users write them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Any number that HCL can write, kept as it came so that it can be planned as it came.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Number {
    Whole(i64),
    Float(f64),
    /// What neither of the others holds exactly, such as 0.1.
    Decimal(String),
}

impl Number {
    /// The number as a count, if it is whole and within the range of AWS's integers.
    pub fn count(&self) -> Option<u32> {
        let float = self.float()?;
        (float.fract() == 0.0 && (0.0..=f64::from(i32::MAX)).contains(&float)).then_some(float as u32)
    }

    pub fn float(&self) -> Option<f64> {
        match self {
            Number::Whole(whole) => Some(*whole as f64),
            Number::Float(float) => Some(*float),
            Number::Decimal(digits) => digits.parse().ok(),
        }
    }
}

impl From<u32> for Number {
    fn from(count: u32) -> Self {
        Number::Whole(count.into())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Whole(whole) => whole.fmt(f),
            Number::Float(float) => float.fmt(f),
            // A number may have hundreds of digits, so only the first 24 characters are shown.
            Number::Decimal(digits) => write!(f, "{digits:.24}"),
        }
    }
}
