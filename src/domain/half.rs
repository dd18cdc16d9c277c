//! The two halves of a pair.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// The label with which EKS tells the halves' nodes apart.
pub const CAPACITY_TYPE_LABEL: &str = "eks.amazonaws.com/capacityType";
/// The label that holds the real name of a node's group.
pub const NODE_GROUP_LABEL: &str = "eks.amazonaws.com/nodegroup";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Half {
    OnDemand,
    Spot,
}

impl Half {
    pub const BOTH: [Half; 2] = [Half::OnDemand, Half::Spot];
    /// The order in which the halves change, so that a mistake shows first on nodes whose pods can bear interruption.
    pub const SPOT_FIRST: [Half; 2] = [Half::Spot, Half::OnDemand];

    /// The name of the half's block.
    pub fn block(self) -> &'static str {
        match self {
            Half::OnDemand => "on_demand",
            Half::Spot => "spot",
        }
    }

    pub fn capacity_type(self) -> &'static str {
        match self {
            Half::OnDemand => "ON_DEMAND",
            Half::Spot => "SPOT",
        }
    }

    pub fn other(self) -> Half {
        match self {
            Half::OnDemand => Half::Spot,
            Half::Spot => Half::OnDemand,
        }
    }
}

/// As it reads in sentences and in group names.
impl fmt::Display for Half {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Half::OnDemand => "on-demand",
            Half::Spot => "spot",
        })
    }
}

/// One value for each half.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Halves<T> {
    pub on_demand: T,
    pub spot: T,
}

impl<T> Halves<T> {
    pub fn from_fn(mut make: impl FnMut(Half) -> T) -> Self {
        Halves { on_demand: make(Half::OnDemand), spot: make(Half::Spot) }
    }

    pub fn try_from_fn<E>(mut make: impl FnMut(Half) -> Result<T, E>) -> Result<Self, E> {
        Ok(Halves { on_demand: make(Half::OnDemand)?, spot: make(Half::Spot)? })
    }

    pub fn as_ref(&self) -> Halves<&T> {
        Halves { on_demand: &self.on_demand, spot: &self.spot }
    }

    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Halves<U> {
        Halves { on_demand: convert(self.on_demand), spot: convert(self.spot) }
    }

    pub fn values(&self) -> impl Iterator<Item = &T> + Clone {
        [&self.on_demand, &self.spot].into_iter()
    }
}

impl<T> Index<Half> for Halves<T> {
    type Output = T;

    fn index(&self, half: Half) -> &T {
        match half {
            Half::OnDemand => &self.on_demand,
            Half::Spot => &self.spot,
        }
    }
}

impl<T> IndexMut<Half> for Halves<T> {
    fn index_mut(&mut self, half: Half) -> &mut T {
        match half {
            Half::OnDemand => &mut self.on_demand,
            Half::Spot => &mut self.spot,
        }
    }
}
