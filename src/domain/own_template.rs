//! The launch templates that the provider keeps for `node {}`.
//!
//! Each group has one of its own, with a single version. Its name says what it was made from, so that a description
//! of the group is enough to tell whether the group fits a configuration.

use std::collections::BTreeSet;
use std::fmt;

use super::half::Half;
use super::node::PrivateText;
use super::ownership::GroupName;
use super::tags::Tags;
use super::template::TemplateVersion;
use super::text::digest;

pub const ONLY_VERSION: &str = "1";
const PREFIX: &str = "eksspot-";

/// `eksspot-GROUP-OWNER-CONTENTS-REGISTRATION`, taken apart. The last three are digests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnName<'a> {
    pub group: &'a str,
    pub owner: &'a str,
    /// The digest of the arguments that it was made from.
    pub contents: &'a str,
    /// The digest of the labels and taints with which a custom image's nodes register.
    pub registration: &'a str,
}

impl<'a> OwnName<'a> {
    pub fn of(template: &'a TemplateVersion) -> Option<OwnName<'a>> {
        let mut parts = template.name.strip_prefix(PREFIX)?.rsplitn(4, '-');
        let registration = parts.next()?;
        let contents = parts.next()?;
        let owner = parts.next()?;
        let group = parts.next()?;
        let is_digest = |part: &str| part.len() >= 8 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        ([owner, contents, registration].into_iter().all(is_digest) && GroupName::parse(group).is_some())
            .then_some(OwnName { group, owner, contents, registration })
    }

    pub fn half(&self) -> Option<Half> {
        GroupName::parse(self.group).map(|name| name.half)
    }
}

impl fmt::Display for OwnName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}-{}-{}-{}", self.group, self.owner, self.contents, self.registration)
    }
}

pub fn owner_digest(owner: &str) -> String {
    digest(owner, 8)
}

/// A template that EC2 lists for a cluster, with the values of its pair and owner tags.
#[derive(Clone, Debug)]
pub struct ListedTemplate {
    pub version: TemplateVersion,
    pub pair: String,
    pub owner: String,
}

/// A request for CreateLaunchTemplate. Every volume is encrypted, and IMDSv2 is required.
#[derive(Clone, Debug)]
pub struct TemplateRequest {
    pub name: String,
    /// For the template itself.
    pub tags: Tags,
    /// For instances, volumes and interfaces.
    pub launch_tags: Tags,
    pub volumes: Vec<Volume>,
    pub security_groups: BTreeSet<String>,
    pub hop_limit: u32,
    pub user_data: Option<PrivateText>,
    pub image: Option<String>,
    pub key_name: Option<String>,
    pub detailed_monitoring: bool,
    pub cpu_credits: Option<String>,
    pub placement_group: Option<String>,
    pub capacity_reservation: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Volume {
    pub device: String,
    /// `None` keeps the image's.
    pub gib: Option<u32>,
    pub kind: String,
    pub iops: Option<u32>,
    pub throughput: Option<u32>,
    pub kms_key: Option<String>,
}
