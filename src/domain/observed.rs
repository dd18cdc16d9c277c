//! All the groups of one pair, as last seen.

use serde::{Deserialize, Serialize};

use super::group::Group;
use super::half::{Half, Halves};
use super::own_template::{ListedTemplate, OwnName};
use super::template::TemplateVersion;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observed {
    pub cluster: String,
    pub name: String,
    pub owner: String,
    /// The name of the group that state records for each half.
    pub named: Halves<Option<String>>,
    pub groups: Vec<Group>,
    /// The launch templates that the provider has made for them, in use or not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub templates: Vec<TemplateVersion>,
    /// The names of all the cluster's groups, whoever owns them.
    #[serde(skip)]
    pub taken: Vec<String>,
}

impl Observed {
    pub fn group(&self, name: &str) -> Option<&Group> {
        self.groups.iter().find(|group| group.name == name)
    }

    pub fn groups_of(&self, half: Half) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(move |group| group.half == Some(half))
    }

    /// The group that stands for a half: the one that state names while it is viable, else the newest.
    pub fn current(&self, half: Half) -> Option<&Group> {
        self.groups_of(half).max_by_key(|group| (group.status.is_viable(), self.is_named(group), group.generation()))
    }

    /// The current group, if it is viable.
    pub fn serving(&self, half: Half) -> Option<&Group> {
        self.current(half).filter(|group| group.status.is_viable())
    }

    pub fn is_named(&self, group: &Group) -> bool {
        self.named.values().flatten().any(|name| *name == group.name)
    }

    /// Groups that state does not name or whose work did not end, and the ids of spare templates.
    /// `has` says whether state has a block for a half.
    pub fn unfinished(&self, has: impl Fn(Half) -> bool) -> Vec<&str> {
        let is_current = |group: &Group| {
            let current = group.half.filter(|half| has(*half)).and_then(|half| self.current(half));
            current.is_some_and(|current| current.name == group.name)
        };
        let unfinished = self.groups.iter().filter(|group| group.is_unfinished() || !is_current(group));
        unfinished.map(|group| group.name.as_str()).chain(self.spare_templates().map(|it| it.id.as_str())).collect()
    }

    /// Whether a group is ours to change. Without our id, it must be the very group that we imported
    /// or joined (an ARN is never reused), and nobody else may have stamped it since.
    pub fn owns(&self, group: &Group) -> bool {
        let unstamped =
            |known: &Group| known.arn == group.arn && (group.owner().is_none() || group.owner() == known.owner());
        group.owner() == Some(&self.owner) || self.group(&group.name).is_some_and(unstamped)
    }

    /// Records a fresh description, keeping what EKS does not report from the last one.
    pub fn record(&mut self, mut group: Group) -> &mut Group {
        if let Some(last) = self.group(&group.name).filter(|last| last.arn == group.arn) {
            if last.scaling_group.as_ref().map(|scaling| &scaling.name)
                == group.scaling_group.as_ref().map(|scaling| &scaling.name)
            {
                group.scaling_group = last.scaling_group.clone();
            }
            // EKS's reference says that the types of a group with a launch template may read back as null.
            if group.launch.instance_types.is_empty() {
                group.launch.instance_types = last.launch.instance_types.clone();
            }
        }
        if let Some(template) = &group.launch.template
            && group.launch.own_template().is_some_and(|name| name.group == group.name)
        {
            self.record_template(template.clone());
        }
        self.forget(&group.name);
        let position = self.groups.partition_point(|other| other.name < group.name);
        self.groups.insert(position, group);
        &mut self.groups[position]
    }

    pub fn forget(&mut self, name: &str) {
        self.groups.retain(|group| group.name != name);
    }

    pub fn record_template(&mut self, template: TemplateVersion) {
        if !self.templates.iter().any(|known| known.id == template.id) {
            self.templates.push(template);
        }
    }

    /// Our own templates that no group uses.
    pub fn spare_templates(&self) -> impl Iterator<Item = &TemplateVersion> {
        let used = || self.groups.iter().filter_map(|group| group.launch.template.as_ref());
        self.templates.iter().filter(move |template| !used().any(|it| it.id == template.id))
    }

    /// Updates our templates from EC2's list for the cluster. Besides those with our owner tag, we take over any that a
    /// killed create of the same pair name has left, unless it belongs to a group that is not ours.
    pub fn record_listing(&mut self, listed: &[ListedTemplate]) {
        self.templates.retain(|known| listed.iter().any(|it| it.version.id == known.id));
        for template in listed {
            let Some(name) = OwnName::of(&template.version) else { continue };
            let holds_name = self.groups.iter().any(|group| group.pair() == Some(&template.pair));
            let serves_another = self.taken.iter().any(|it| it == name.group) && self.group(name.group).is_none();
            if template.owner == self.owner || (holds_name && !serves_another) {
                self.record_template(template.version.clone());
            }
        }
    }

    /// Whether there is nothing left to destroy.
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.templates.is_empty()
    }

    /// Lets state name the groups that now stand for the halves.
    pub fn name_current_groups(&mut self) {
        self.named = Halves::from_fn(|half| self.current(half).map(|group| group.name.clone()));
    }
}
