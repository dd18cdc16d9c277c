//! Instances that are kept ready beside an On-Demand group.

use serde::{Deserialize, Serialize};

use super::ami::{self, AmiType};
use super::field::{Field, NumberField, TextField};
use super::known::{CannotTell, Known};

/// As EKS spells them. The first is the default.
pub const POOL_STATES: [&str; 3] = ["STOPPED", "RUNNING", "HIBERNATED"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WarmPool {
    pub min_size: u32,
    /// Unset, it is the group's `max_size`.
    pub max_prepared: Option<u32>,
    pub state: String,
    pub reuses_instances: bool,
}

impl WarmPool {
    /// Whether EKS can keep this pool for nodes of that AMI type.
    pub fn suits(&self, ami_type: AmiType) -> bool {
        let keeps_used_nodes = self.reuses_instances || self.state == "HIBERNATED";
        ami_type != ami::CUSTOM && !(ami_type.is_bottlerocket() && keeps_used_nodes)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct WarmPoolConfig {
    pub enabled: Field<bool>,
    pub min_size: NumberField,
    pub max_prepared: NumberField,
    pub state: TextField,
    pub reuses_instances: Field<bool>,
}

impl WarmPoolConfig {
    /// `None` while it is off.
    pub fn pool(&self) -> Known<Option<WarmPool>> {
        if !self.enabled.value? {
            return Ok(None);
        }
        Ok(Some(WarmPool {
            min_size: self.min_size.count()?.unwrap_or(0),
            max_prepared: self.max_prepared.count()?,
            state: self.state()?.to_owned(),
            reuses_instances: self.reuses_instances.value?,
        }))
    }

    /// Auto Scaling's spelling, such as `Stopped`, is taken too.
    pub fn state(&self) -> Known<&'static str> {
        let written = self.state.text()?.unwrap_or(POOL_STATES[0]);
        POOL_STATES.into_iter().find(|state| state.eq_ignore_ascii_case(written)).ok_or(CannotTell::Opaque)
    }
}
