//! What a group's nodes are made from, as it is in force and as it is configured.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::ami::AmiType;
use super::field::{Field, ListField, NumberField, TextField};
use super::known::{CannotTell, Known};
use super::node::NodeConfig;
use super::own_template::OwnName;
use super::release::{self, LATEST};
use super::resolve::{Impact, Resolver};
use super::template::{TemplateKey, TemplateRef, TemplateVersion};
use super::version::Minor;

/// Changing any of it replaces the nodes. It is kept in private state, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    pub role: String,
    pub subnets: BTreeSet<String>,
    pub instance_types: Vec<String>,
    pub ami_type: Option<String>,
    pub version: Option<String>,
    pub release: Option<String>,
    pub disk_gib: Option<u32>,
    pub template: Option<TemplateVersion>,
    pub remote_access: Option<RemoteAccess>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RemoteAccess {
    pub ssh_key: Option<String>,
    pub source_security_groups: BTreeSet<String>,
}

impl Launch {
    pub fn ami(&self) -> Option<AmiType<'_>> {
        self.ami_type.as_deref().map(AmiType)
    }

    /// The Systems Manager parameter that holds the newest release of its image.
    pub fn newest_parameter(&self) -> Option<String> {
        release::newest_parameter(self.ami()?, self.version.as_deref()?)
    }

    /// The parameter that dates its own release. `None` where the release's name holds the date.
    pub fn dating_parameter(&self) -> Option<String> {
        release::dating_parameter(self.ami()?, self.version.as_deref()?, self.release.as_deref()?)
    }

    /// The name of its template, if the provider made that for `node {}`.
    pub fn own_template(&self) -> Option<OwnName<'_>> {
        OwnName::of(self.template.as_ref()?)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LaunchConfig {
    pub role: TextField,
    pub subnets: Field<Vec<String>>,
    pub instance_types: ListField,
    pub ami_type: TextField,
    pub version: TextField,
    pub release: TextField,
    pub disk_gib: NumberField,
    pub template: Field<Option<TemplateConfig>>,
    pub remote_access: Field<Option<RemoteAccess>>,
    pub node: Field<Option<NodeConfig>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TemplateConfig {
    pub id: TextField,
    pub name: TextField,
    pub version: TextField,
}

impl TemplateConfig {
    pub fn key(&self) -> Known<TemplateKey> {
        match self.id.text()? {
            Some(id) => Ok(TemplateKey::Id(id.to_owned())),
            None => self.name.text()?.map(|name| TemplateKey::Name(name.to_owned())).ok_or(CannotTell::Opaque),
        }
    }

    pub fn version(&self) -> Known<&str> {
        Ok(self.version.text()?.unwrap_or("$Default"))
    }
}

impl LaunchConfig {
    pub fn template_key(&self) -> Known<Option<TemplateKey>> {
        self.template.get()?.as_ref().map(TemplateConfig::key).transpose()
    }

    pub fn template_ref(&self) -> Known<Option<TemplateRef>> {
        let Some(template) = self.template.get()? else { return Ok(None) };
        Ok(Some(TemplateRef { key: template.key()?, version: template.version()?.to_owned() }))
    }

    /// Whether `node {}` names an image.
    pub fn has_own_image(&self) -> Known<bool> {
        self.node.get()?.as_ref().map_or(Ok(false), |node| Ok(node.image.get()?.is_some()))
    }

    pub fn follows_latest(&self) -> bool {
        self.release.text() == Ok(Some(LATEST))
    }

    /// The version that is asked for, outright or through a release, and the argument that asks for it.
    pub fn version_asked(&self) -> Known<Option<(Minor, &TextField)>> {
        match self.version.text()? {
            Some(version) => Ok(Some((Minor::parse(version).ok_or(CannotTell::Opaque)?, &self.version))),
            None => Ok(self.release.text()?.and_then(Minor::of_release).map(|minor| (minor, &self.release))),
        }
    }

    /// The configuration as plain values. An unset AMI type, version or release stays unset, and the template is left
    /// out, because those also depend on the live group and on the template's contents.
    pub fn resolve(&self, resolver: &mut Resolver, live: &Launch) -> Launch {
        use Impact::{NewGroup, Roll};
        let LaunchConfig {
            role,
            subnets,
            instance_types,
            ami_type,
            version,
            release,
            disk_gib,
            template,
            remote_access,
            node,
        } = self;
        // `Launch` takes no values from these two blocks, but the resolver must still learn which are unknown.
        resolver.known(node.get().map(drop), &node.origin, NewGroup, || ());
        for (origin, value) in node.given().into_iter().flat_map(NodeConfig::values) {
            resolver.known(value.map(drop), origin, NewGroup, || ());
        }
        if node.given().is_some() && template.given().is_some() {
            resolver.invalid.push(format!("{} stands beside {}", node.origin, template.origin));
        }
        resolver.known(self.template_key().map(drop), &template.origin, NewGroup, || ());
        if let Some(template) = template.given() {
            resolver.field(&template.version, Roll, &None);
        }
        let subnet_set = subnets.get().map(|ids| ids.iter().cloned().collect());
        let types = instance_types.all().map(|names| names.into_iter().map(str::to_owned).collect());
        Launch {
            role: resolver.field(role, NewGroup, &Some(live.role.clone())).unwrap_or_default(),
            subnets: resolver.known(subnet_set, &subnets.origin, NewGroup, || live.subnets.clone()),
            instance_types: resolver.known(types, &instance_types.origin, NewGroup, || live.instance_types.clone()),
            ami_type: resolver.field(ami_type, NewGroup, &None),
            version: resolver.field(version, Roll, &None),
            release: resolver.field(release, Roll, &None).filter(|release| release != LATEST),
            disk_gib: resolver.count(disk_gib, NewGroup, live.disk_gib),
            template: None,
            remote_access: resolver.field(remote_access, NewGroup, &live.remote_access),
        }
    }
}
