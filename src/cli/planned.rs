//! A plan's node groups, sorted by cluster, each with the launch template that the plan holds for it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value as Json;

use super::configuration::{Declaration, calls};
use super::plan_file::{CLUSTER, NODE_GROUP, PAIR, Plan, Resource, TEMPLATE};
use super::planned_template;
use crate::domain::ami;
use crate::domain::config::GroupConfig;
use crate::domain::facts::{Cluster, Facts};
use crate::domain::half::Half;
use crate::domain::known::{CannotTell, Lookup};
use crate::domain::template::{Template, TemplateKey, TemplateRef};
use crate::provider::{NodeGroup, Pair, decode};
use crate::rules::Levels;

/// Those of an `aws_eks_node_group` that a plan shows as unknown when they are only unset.
const COMPUTED_WHEN_UNSET: [&str; 6] =
    ["ami_type", "capacity_type", "disk_size", "instance_types", "release_version", "version"];
/// What EKS takes for an `ami_type` that is unset, whatever the instance types.
const EKS_DEFAULT_AMI: &str = "AL2023_x86_64_STANDARD";
const LATEST: &str = "$Latest";

#[derive(Default)]
pub struct PlannedCluster<'a> {
    pub name: Option<&'a str>,
    pub facts: Facts,
    pub resources: Vec<Planned<'a>>,
}

pub struct Planned<'a> {
    pub resource: &'a Resource,
    /// What its owner calls it, since it may have no name yet.
    pub label: &'a str,
    pub declaration: Option<Declaration<'a>>,
    /// A pair has up to two. So has a group whose capacity type is unknown: one for each that it may be.
    pub configs: Vec<GroupConfig>,
    pub is_either: bool,
    /// Those that a pair sets for itself.
    pub levels: Levels,
}

/// A plan's templates and clusters, by what a group may know them by.
struct Index<'a> {
    by_address: HashMap<&'a str, &'a Resource>,
    /// By kind, and the address of the module instance.
    by_module: HashMap<(&'a str, &'a str), Vec<&'a Resource>>,
    /// By kind, the pointer of an attribute, and its value.
    by_value: HashMap<(&'a str, &'a str, &'a str), Vec<&'a Resource>>,
}

pub fn clusters<'a>(plan: &'a Plan) -> Result<Vec<PlannedCluster<'a>>, String> {
    let index = Index::new(plan);
    let groups = || plan.resources.iter().filter(|it| [NODE_GROUP, PAIR].contains(&it.kind));
    // Only hashicorp/aws 6 gives a region, so it counts only where it has to.
    let mut regions: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for (name, region) in groups().filter_map(|it| it.text("/cluster_name").zip(it.text("/region"))) {
        regions.entry(name).or_default().insert(region);
    }
    let mut clusters: BTreeMap<(String, Option<&str>), PlannedCluster> = BTreeMap::new();
    for resource in groups() {
        let declaration = plan.root.declaration(&resource.module, &format!("{}.{}", resource.kind, resource.name));
        let owner = index.cluster_of(resource, declaration.as_ref());
        let name = resource.text("/cluster_name").or(owner.and_then(|it| it.text("/name")));
        let region =
            resource.text("/region").filter(|_| name.and_then(|it| regions.get(it)).is_some_and(|all| all.len() > 1));
        let key = name.or(owner.map(|it| it.address.as_str())).map(String::from).unwrap_or_else(|| {
            let references = declaration.as_ref().map(|it| it.references("cluster_name")).unwrap_or_default();
            // What varies by instance may name another cluster for each.
            let varies = references.iter().any(|(_, it)| it.starts_with("each.") || it.starts_with("count."));
            if varies || declaration.is_none() { resource.address.clone() } else { format!("{references:?}") }
        });
        let cluster = clusters.entry((key, region)).or_insert_with(|| PlannedCluster { name, ..Default::default() });
        if let Some(owner) = owner {
            let version = owner.text("/version").map(String::from);
            cluster.facts.cluster =
                Some(Cluster { name: name.unwrap_or_default().to_owned(), version, ..Cluster::default() });
            // Whoever makes a cluster makes the groups that its system pods need.
            cluster.facts.other_groups = plan.is_complete.then(Vec::new);
        }
        let mut planned = Planned {
            resource,
            label: label(resource),
            declaration,
            configs: Vec::new(),
            is_either: false,
            levels: Levels::default(),
        };
        let read = if resource.kind == PAIR { Planned::read_pair } else { Planned::read_group };
        read(&mut planned, &index, &mut cluster.facts).map_err(|problem| format!("{}: {problem}", resource.address))?;
        cluster.resources.push(planned);
    }
    Ok(clusters.into_values().collect())
}

impl Planned<'_> {
    fn read_pair(&mut self, index: &Index, facts: &mut Facts) -> Result<(), String> {
        let pair: Pair = decode(&self.resource.value(&[]))?;
        self.levels = pair.levels();
        for mut config in pair.lower_as_planned().values().flatten().cloned() {
            config.key = self.resource.address.clone();
            config.subject += &format!(" of {}", self.label);
            if let Some((template, contents)) = self.template(index, Some(config.half)) {
                hold_template(&mut config, template, contents, facts);
            }
            self.configs.push(config);
        }
        Ok(())
    }

    fn read_group(&mut self, index: &Index, facts: &mut Facts) -> Result<(), String> {
        let (resource, template) = (self.resource, self.template(index, None));
        // An argument that refers to nothing but constants cannot be unknown, so it is null.
        let is_constant = |argument| self.declaration.as_ref().is_some_and(|it| it.references(argument).is_empty());
        let mut unset =
            Vec::from_iter(COMPUTED_WHEN_UNSET.into_iter().filter(|it| resource.is_computed(it) && is_constant(it)));
        // State holds what EKS reports, and EKS reports some things that it would refuse to be given.
        if resource.text("/arn").is_some() && resource.get("/launch_template/0").is_ok_and(Json::is_object) {
            unset.push("disk_size");
            unset.extend(template.iter().filter(|(_, it)| it.instance_type.is_some()).map(|_| "instance_types"));
            unset.extend(
                ["version", "release_version"]
                    .into_iter()
                    .filter(|_| resource.text("/ami_type") == Some(ami::CUSTOM.0)),
            );
        }
        let group: NodeGroup = decode(&resource.value(&unset))?;
        self.is_either = group.half().is_err();
        for half in group.half().map_or(Half::BOTH.to_vec(), |half| vec![half]) {
            let mut config = group.lower(&resource.address, self.label, half);
            let launch = &mut config.launch;
            if launch.ami_type.value == Ok(None) {
                launch.ami_type.value = match &template {
                    Some((_, contents)) if contents.has_image => Ok(None),
                    None if launch.template.value != Ok(None) => Err(CannotTell::Lacks(Lookup::Templates)),
                    _ => Ok(Some(EKS_DEFAULT_AMI.to_owned())),
                };
            }
            if let Some((template, contents)) = template.clone() {
                hold_template(&mut config, template, contents, facts);
            }
            self.configs.push(config);
        }
        Ok(())
    }

    /// The template of the group, or of a pair's half, if the plan holds the version that it uses.
    fn template<'a>(&self, index: &Index<'a>, half: Option<Half>) -> Option<(&'a Resource, Template)> {
        let (group, argument) = (self.resource, half.map_or("launch_template", Half::block));
        let block = half.map_or("/launch_template/0".to_owned(), |half| format!("/{}/launch_template/0", half.block()));
        group.get(&block).ok()?.as_object()?;
        let by = |attribute| Some(index.only(TEMPLATE, attribute, group.text(&format!("{block}{attribute}"))?, group));
        let template = by("/id").or_else(|| by("/name")).unwrap_or_else(|| {
            let declaration = self.declaration.as_ref()?;
            // A dynamic block or a local hides the reference, and a module has the two side by side.
            let is_hidden = !declaration.has(argument)
                || declaration.references(argument).iter().any(|(_, it)| it.starts_with("local."));
            index
                .referred(TEMPLATE, group, declaration, argument)
                .or(index.alone_in(TEMPLATE, &group.module).filter(|_| is_hidden))
        })?;
        // The plan shows a template's newest version.
        let number = |attribute| template.get(attribute).map(Json::to_string);
        let is_newest = match group.get(&format!("{block}/version")).map(Json::as_str) {
            Err(_) | Ok(Some(LATEST)) => true,
            Ok(None | Some("$Default")) => number("/default_version") == number("/latest_version"),
            Ok(Some(written)) => {
                number("/latest_version").map_or(template.is_computed("id"), |newest| newest == written)
            }
        };
        Some((template, planned_template::contents(template).filter(|_| is_newest)?))
    }
}

/// Messages then call the template by its address, since it may have no id yet.
fn hold_template(config: &mut GroupConfig, resource: &Resource, contents: Template, facts: &mut Facts) {
    if let Ok(Some(named)) = &mut config.launch.template.value {
        (named.id.value, named.name.value) = (Ok(Some(resource.address.clone())), Ok(None));
        named.version.value = Ok(Some(LATEST.to_owned()));
        let named = TemplateRef { key: TemplateKey::Id(resource.address.clone()), version: LATEST.to_owned() };
        facts.templates.insert(named, Some(contents));
    }
}

fn label(resource: &Resource) -> &str {
    let prefix = resource.text("/node_group_name_prefix").map(|prefix| prefix.trim_end_matches(['-', '_']));
    let name = resource.text("/node_group_name").or(resource.text("/name"));
    prefix.or(name).or(resource.index.as_str()).unwrap_or(&resource.name)
}

impl<'a> Index<'a> {
    fn new(plan: &'a Plan) -> Index<'a> {
        let mut index = Index { by_address: HashMap::new(), by_module: HashMap::new(), by_value: HashMap::new() };
        for resource in plan.resources.iter().filter(|it| [TEMPLATE, CLUSTER].contains(&it.kind)) {
            index.by_address.insert(&resource.address, resource);
            index.by_module.entry((resource.kind, &resource.module)).or_default().push(resource);
            for (attribute, value) in ["/id", "/name"].into_iter().filter_map(|it| Some((it, resource.text(it)?))) {
                index.by_value.entry((resource.kind, attribute, value)).or_default().push(resource);
            }
        }
        index
    }

    /// The one that has this value, in the group's region.
    fn only(&self, kind: &str, attribute: &str, value: &str, group: &Resource) -> Option<&'a Resource> {
        let is_near =
            |it: &&&Resource| it.text("/region").zip(group.text("/region")).is_none_or(|(one, other)| one == other);
        let mut near = self.by_value.get(&(kind, attribute, value))?.iter().filter(is_near);
        near.next().copied().filter(|_| near.next().is_none())
    }

    fn alone_in(&self, kind: &str, module: &str) -> Option<&'a Resource> {
        if let [only] = self.by_module.get(&(kind, module))?[..] { Some(only) } else { None }
    }

    /// The one that an argument of the group refers to.
    fn referred(
        &self,
        kind: &str,
        group: &Resource,
        declaration: &Declaration,
        argument: &str,
    ) -> Option<&'a Resource> {
        let references = declaration.references(argument);
        let by_own_key = references.iter().any(|(_, it)| it == "each.key" || it == "count.index");
        let own_key = group
            .address
            .rsplit_once(&format!("{}.{}", group.kind, group.name))
            .map(|(_, key)| key)
            .filter(|_| by_own_key);
        let mut found = BTreeMap::new();
        for (module, reference) in &references {
            let address = if module.is_empty() { reference.clone() } else { format!("{module}.{reference}") };
            let direct =
                [""].into_iter().chain(own_key).find_map(|key| self.by_address.get(format!("{address}{key}").as_str()));
            // Such as `module.eks`, whose output names its cluster.
            let resource = direct.copied().or(self.alone_in(kind, &address).filter(|_| kind == CLUSTER));
            found.extend(resource.filter(|it| it.kind == kind).map(|it| (&it.address, it)));
        }
        found.pop_first().filter(|_| found.is_empty()).map(|(_, resource)| resource)
    }

    fn cluster_of(&self, group: &Resource, declaration: Option<&Declaration>) -> Option<&'a Resource> {
        if let Some(name) = group.text("/cluster_name") {
            return self.only(CLUSTER, "/name", name, group);
        }
        // A module may pass the name through other resources, to wait for the cluster.
        let outwards =
            [group.module.as_str()].into_iter().chain(calls(&group.module).into_iter().rev().map(|(caller, _)| caller));
        let around = outwards.into_iter().find(|module| self.by_module.contains_key(&(CLUSTER, module)));
        declaration
            .and_then(|it| self.referred(CLUSTER, group, it, "cluster_name"))
            .or_else(|| self.alone_in(CLUSTER, around?))
    }
}
