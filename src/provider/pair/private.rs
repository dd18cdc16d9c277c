//! Private state. It spares a plan from asking AWS, so that planned values depend on state and configuration alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::arguments::Pair;
use super::convert::Configs;
use crate::change::Consent;
use crate::domain::catalog;
use crate::domain::facts::Facts;
use crate::domain::group::Group;
use crate::domain::half::{Half, Halves};
use crate::domain::instance::InstanceType;
use crate::domain::observed::Observed;
use crate::domain::release::Release;
use crate::domain::tags::Tags;
use crate::domain::template::{Template, TemplateRef};
use crate::provider::value::known_or_empty;

/// A new field needs a default, since stored private state lacks it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PrivateState {
    pub(super) observed: Option<Observed>,
    /// The launch templates in use, and any that a stopped apply looked up.
    pub(super) templates: Vec<(TemplateRef, Template)>,
    /// What EC2 said of the types that the table lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) hardware: Vec<InstanceType>,
    /// The newest releases of the halves' images, by the names of their parameters.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) releases: BTreeMap<String, Release>,
    /// State as the last apply left it, kept while the arguments show drift.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) written: Option<Box<Pair>>,
    /// The provider's `default_tags` at the last apply that succeeded.
    pub(super) default_tags: Option<Tags>,
    /// How many updates have succeeded.
    pub(super) updates: u32,
    /// True from an import until the first update succeeds.
    pub(super) is_imported: bool,
    /// True from a `moved` block until the refresh that gives state its arguments.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_moved: bool,
    /// The findings that only drift causes, each as its code and origin. The user has chosen to ignore that drift.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) excused: BTreeSet<(String, String)>,
    pub(super) planned: PlannedWork,
    /// In a plan that keeps ignored drift in an argument: the plan without it. The apply makes it `written`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) configured: Option<Box<Pair>>,
}

/// What a plan hands to its apply.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum PlannedWork {
    /// Only state changes, so AWS is not needed.
    #[default]
    Nothing,
    Steps(Consent),
}

impl PrivateState {
    /// The last observation, or what the attributes still tell if a tool has dropped private state.
    pub(super) fn last_seen(&self, state: &Pair) -> Observed {
        self.observed.clone().unwrap_or_else(|| {
            let stub = |half| {
                let computed = &state.half(half)?.computed;
                Some(Group {
                    name: computed.node_group_name.as_ref_option()?.clone(),
                    arn: known_or_empty(&computed.arn).into(),
                    half: Some(half),
                    ..Group::default()
                })
            };
            Observed {
                cluster: known_or_empty(&state.cluster_name).to_owned(),
                name: known_or_empty(&state.name).to_owned(),
                owner: known_or_empty(&state.owner_id).to_owned(),
                named: Halves::from_fn(|half| stub(half).map(|group| group.name)),
                groups: Half::BOTH.into_iter().filter_map(stub).collect(),
                ..Observed::default()
            }
        })
    }

    pub(super) fn facts(&self) -> Facts {
        Facts {
            templates: self.templates.iter().map(|(named, contents)| (named.clone(), Some(contents.clone()))).collect(),
            instance_types: self.hardware.iter().map(|it| (it.name.clone(), Some(it.clone()))).collect(),
            releases: self.releases.iter().map(|(name, release)| (name.clone(), Some(release.clone()))).collect(),
            ..Facts::default()
        }
    }

    /// Whether all that we use of a template is recorded.
    pub(super) fn has_template(&self, wanted: &TemplateRef) -> bool {
        self.templates.iter().any(|(named, contents)| named == wanted && contents.volumes.is_some())
    }

    pub(super) fn remember(&mut self, named: TemplateRef, contents: Template) {
        self.templates.retain(|(other, _)| *other != named);
        self.templates.push((named, contents));
    }

    /// The types, of the arguments or of their templates, that neither the table nor this record has.
    pub(super) fn unrecorded_types(&self, configs: &Configs) -> BTreeSet<String> {
        let is_recorded = |name: &str| catalog::find(name).is_some() || self.hardware.iter().any(|it| it.name == name);
        self.type_names(configs).into_iter().filter(|name| !is_recorded(name)).collect()
    }

    /// Forgets what these arguments no longer refer to.
    pub(super) fn keep_only_for(&mut self, configs: &Configs) {
        let templates = templates_of(configs);
        self.templates.retain(|(named, _)| templates.contains(named));
        let names = self.type_names(configs);
        self.hardware.retain(|it| names.contains(&it.name));
    }

    fn type_names(&self, configs: &Configs) -> BTreeSet<String> {
        let written = configs.values().flatten().flat_map(|config| config.launch.instance_types.known());
        let in_templates = self.templates.iter().filter_map(|(_, contents)| contents.instance_type.clone());
        written.map(|(name, _)| name.to_owned()).chain(in_templates).collect()
    }
}

pub fn templates_of(configs: &Configs) -> BTreeSet<TemplateRef> {
    configs.values().flatten().filter_map(|config| config.launch.template_ref().ok()?).collect()
}
