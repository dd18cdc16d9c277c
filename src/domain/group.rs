//! A managed node group as EKS reports it.
//!
//! These types are kept in private state, so a new field needs a default.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::half::Half;
use super::launch::Launch;
use super::ownership::{self, GroupName, Work};
use super::scaling::{Attachment, ScalingGroup, ScalingReport};
use super::settings::Settings;
use super::tags::Tags;
use super::text::join;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Group {
    pub name: String,
    pub arn: String,
    /// `None` for a capacity type that neither half has.
    pub half: Option<Half>,
    pub status: Status,
    pub issues: Vec<Issue>,
    pub launch: Launch,
    pub settings: Settings,
    /// The desired size, which belongs to the autoscaler.
    pub size: u32,
    pub tags: Tags,
    pub scaling_group: Option<ScalingGroup>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    #[default]
    Creating,
    Active,
    Updating,
    Degraded,
    CreateFailed,
    Deleting,
    DeleteFailed,
    /// One that EKS has added since this release.
    Other(String),
}

impl Status {
    pub fn parse(name: &str) -> Status {
        use Status::{Active, CreateFailed, Creating, Degraded, DeleteFailed, Deleting, Other, Updating};
        let known = [Creating, Active, Updating, Degraded, CreateFailed, Deleting, DeleteFailed];
        known.into_iter().find(|status| status.name() == name).unwrap_or_else(|| Other(name.to_owned()))
    }

    pub fn name(&self) -> &str {
        match self {
            Status::Creating => "CREATING",
            Status::Active => "ACTIVE",
            Status::Updating => "UPDATING",
            Status::Degraded => "DEGRADED",
            Status::CreateFailed => "CREATE_FAILED",
            Status::Deleting => "DELETING",
            Status::DeleteFailed => "DELETE_FAILED",
            Status::Other(name) => name,
        }
    }

    /// Whether EKS is at work on the group, and will refuse other work.
    pub fn is_busy(&self) -> bool {
        matches!(self, Status::Creating | Status::Updating | Status::Deleting)
    }

    /// Whether the group serves as a half, or will.
    pub fn is_viable(&self) -> bool {
        !matches!(self, Status::CreateFailed | Status::Deleting | Status::DeleteFailed)
    }
}

/// A health issue of a group, or an error of an update.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub code: String,
    pub message: String,
    pub resource_ids: Vec<String>,
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)?;
        if !self.resource_ids.is_empty() {
            write!(f, " (resources: {})", join(&self.resource_ids))?;
        }
        Ok(())
    }
}

impl Group {
    /// From `arn:PARTITION:eks:REGION:ACCOUNT:nodegroup/CLUSTER/NAME/UUID`.
    pub fn cluster(&self) -> &str {
        self.arn.split('/').nth(1).unwrap_or_default()
    }

    pub fn region(&self) -> &str {
        self.arn.split(':').nth(3).unwrap_or_default()
    }

    pub fn account(&self) -> &str {
        self.arn.split(':').nth(4).unwrap_or_default()
    }

    pub fn owner(&self) -> Option<&str> {
        self.tag(ownership::OWNER_TAG)
    }

    pub fn pair(&self) -> Option<&str> {
        self.tag(ownership::PAIR_TAG)
    }

    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags.get(key).map(String::as_str)
    }

    /// Whether a run has begun work on it and has not completed that.
    pub fn is_unfinished(&self) -> bool {
        self.tags.contains_key(ownership::UNFINISHED_TAG) || self.is_handing_over()
    }

    /// Whether no state records it yet, because the create that made it is still running or was killed.
    pub fn is_unrecorded(&self) -> bool {
        matches!(self.work(), Some(Work::Create(_)))
    }

    pub fn work(&self) -> Option<Work> {
        self.tag(ownership::UNFINISHED_TAG).map(Work::parse)
    }

    /// Whether a drain may have left marks on its nodes.
    pub fn is_handing_over(&self) -> bool {
        self.tags.contains_key(ownership::HANDOVER_TAG)
    }

    /// The number that ends its name. It is zero for an imported group, which comes before any that we made.
    pub fn generation(&self) -> u32 {
        GroupName::parse(&self.name).map_or(0, |name| name.generation)
    }

    pub fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.scaling_group.iter().flat_map(|scaling| &scaling.attachments)
    }

    /// Auto Scaling knows the size better than EKS does. A group that failed has only the machines that it got.
    pub fn take_size(&mut self, report: &ScalingReport) {
        self.size = if self.status == Status::CreateFailed { report.machines.len() as u32 } else { report.size };
    }

    /// Whether it may be running pods. A deletion that has begun has already scaled it to zero.
    pub fn has_nodes(&self) -> bool {
        self.size > 0 && !matches!(self.status, Status::Deleting | Status::DeleteFailed)
    }
}
