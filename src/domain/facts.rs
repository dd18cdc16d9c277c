//! What AWS says about the things that a group refers to.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::Ipv4Net;

use super::catalog;
use super::group::Group;
use super::instance::InstanceType;
use super::known::{CannotTell, Known, Lookup};
use super::release::Release;
use super::template::{Template, TemplateRef};
use super::version::Minor;

/// A missing entry was not looked up, or the look-up failed. An entry of `None` does not exist.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub cluster: Option<Cluster>,
    /// The cluster's live groups, other than those that are being judged.
    pub other_groups: Option<Vec<Group>>,
    pub subnets: BTreeMap<String, Option<Subnet>>,
    pub instance_types: BTreeMap<String, Option<InstanceType>>,
    /// The zones that offer each type.
    pub offerings: BTreeMap<String, Option<BTreeSet<String>>>,
    pub templates: BTreeMap<TemplateRef, Option<Template>>,
    /// For each subnet, whether its way out is an internet gateway.
    pub public_subnets: BTreeMap<String, Option<bool>>,
    pub security_groups: BTreeMap<String, Option<SecurityGroup>>,
    /// By the name of the Systems Manager parameter.
    pub releases: BTreeMap<String, Option<Release>>,
}

impl Facts {
    pub fn cluster(&self) -> Known<&Cluster> {
        self.cluster.as_ref().ok_or(CannotTell::Lacks(Lookup::Cluster))
    }

    pub fn cluster_version(&self) -> Known<Minor> {
        self.cluster()?.version.as_deref().and_then(Minor::parse).ok_or(CannotTell::Opaque)
    }

    pub fn other_groups(&self) -> Known<&[Group]> {
        self.other_groups.as_deref().ok_or(CannotTell::Lacks(Lookup::Groups))
    }

    pub fn subnet(&self, id: &str) -> Known<Option<&Subnet>> {
        self.subnets.get(id).map(Option::as_ref).ok_or(CannotTell::Lacks(Lookup::Subnets))
    }

    pub fn zones(&self, subnet_ids: &[String]) -> Known<BTreeSet<&str>> {
        subnet_ids.iter().map(|id| Ok(self.subnet(id)?.ok_or(CannotTell::Opaque)?.zone.as_str())).collect()
    }

    pub fn free_addresses_by_zone(&self, subnet_ids: &[String]) -> Known<BTreeMap<&str, u32>> {
        let subnets = subnet_ids.iter().map(|id| self.subnet(id)?.ok_or(CannotTell::Opaque));
        free_addresses_by_zone(subnets.collect::<Known<Vec<_>>>()?).ok_or(CannotTell::Opaque)
    }

    /// EC2's answer wins over the embedded table.
    pub fn instance_type(&self, name: &str) -> Known<Option<&InstanceType>> {
        match (self.instance_types.get(name), catalog::find(name)) {
            (Some(Some(described)), _) => Ok(Some(described)),
            (None, None) => Err(CannotTell::Lacks(Lookup::InstanceTypes)),
            (_, listed) => Ok(listed),
        }
    }

    pub fn is_offered(&self, instance_type: &str, zone: &str) -> Known<bool> {
        let zones = self.offerings.get(instance_type).ok_or(CannotTell::Lacks(Lookup::Offerings))?;
        Ok(zones.as_ref().is_some_and(|zones| zones.contains(zone)))
    }

    pub fn is_public(&self, subnet_id: &str) -> Known<bool> {
        self.public_subnets.get(subnet_id).ok_or(CannotTell::Lacks(Lookup::Routes))?.ok_or(CannotTell::Opaque)
    }

    pub fn security_group(&self, id: &str) -> Known<Option<&SecurityGroup>> {
        self.security_groups.get(id).map(Option::as_ref).ok_or(CannotTell::Lacks(Lookup::SecurityGroups))
    }

    /// Whether a rule of the cluster's security groups lets nodes in these groups and subnets reach the API server.
    pub fn admits_to_api(&self, groups: &BTreeSet<String>, subnet_ids: Known<&Vec<String>>) -> Known<bool> {
        let of_cluster = self.cluster()?.security_groups().map(|id| self.security_group(id));
        let callers: Vec<&ApiCallers> =
            of_cluster.collect::<Known<Vec<_>>>()?.into_iter().flatten().map(|group| &group.api_callers).collect();
        if callers.iter().any(|it| it.has_other_ranges || !it.groups.is_disjoint(groups)) {
            return Ok(true);
        }
        let ranges: Vec<&Ipv4Net> = callers.iter().flat_map(|it| &it.ranges).collect();
        if ranges.is_empty() {
            return Ok(false);
        }
        subnet_ids?.iter().try_fold(true, |all, id| {
            let own = self.subnet(id)?.and_then(|subnet| subnet.range).ok_or(CannotTell::Opaque)?;
            Ok(all && ranges.iter().any(|range| range.contains(&own)))
        })
    }

    pub fn release(&self, parameter: &str) -> Known<&Release> {
        self.releases.get(parameter).ok_or(CannotTell::Lacks(Lookup::Releases))?.as_ref().ok_or(CannotTell::Opaque)
    }

    pub fn template(&self, named: &TemplateRef) -> Known<Option<&Template>> {
        self.templates.get(named).map(Option::as_ref).ok_or(CannotTell::Lacks(Lookup::Templates))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub name: String,
    pub version: Option<String>,
    pub vpc: Option<String>,
    pub endpoint: Option<String>,
    /// PEM, in base64.
    pub certificate_authority: Option<String>,
    /// The one that EKS made, and gives to nodes whose template names none.
    pub security_group: Option<String>,
    /// Those that were added to the control plane.
    pub more_security_groups: Vec<String>,
    pub service_cidr: Option<String>,
}

impl Cluster {
    pub fn security_groups(&self) -> impl Iterator<Item = &String> {
        self.security_group.iter().chain(&self.more_security_groups)
    }

    pub fn is_ipv6(&self) -> bool {
        self.service_cidr.as_ref().is_some_and(|cidr| cidr.contains(':'))
    }
}

#[derive(Clone, Debug, Default)]
pub struct SecurityGroup {
    pub api_callers: ApiCallers,
    /// The clusters for which it has the tag `kubernetes.io/cluster/NAME`.
    pub clusters: BTreeSet<String>,
}

/// Whom one security group lets in on the API server's port.
#[derive(Clone, Debug, Default)]
pub struct ApiCallers {
    pub groups: BTreeSet<String>,
    pub ranges: Vec<Ipv4Net>,
    /// Prefix lists or IPv6 ranges, which may hold the nodes.
    pub has_other_ranges: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subnet {
    pub vpc: String,
    pub zone: String,
    pub range: Option<Ipv4Net>,
    pub free_addresses: Option<u32>,
    pub gives_public_addresses: bool,
    pub gives_ipv6_addresses: bool,
    pub is_ipv6_only: bool,
    pub is_on_outpost: bool,
    /// Its instances' host names are their ids, and not their addresses.
    pub gives_resource_names: bool,
}

/// `None` if EC2 gave no count for one of them.
pub fn free_addresses_by_zone<'a>(subnets: impl IntoIterator<Item = &'a Subnet>) -> Option<BTreeMap<&'a str, u32>> {
    let mut free = BTreeMap::new();
    for subnet in subnets {
        *free.entry(subnet.zone.as_str()).or_default() += subnet.free_addresses?;
    }
    Some(free)
}
