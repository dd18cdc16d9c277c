//! Finding the launch template and the cluster that a group uses among a plan's resources.

use std::collections::{BTreeMap, HashMap};

use super::configuration::{Declaration, calls};
use super::plan_file::{CLUSTER, Plan, Resource, TEMPLATE};

/// A plan's templates and clusters.
pub struct Index<'a> {
    by_address: HashMap<&'a str, &'a Resource>,
    /// By kind, and the address of the module instance.
    by_module: HashMap<(&'a str, &'a str), Vec<&'a Resource>>,
    /// By kind, the pointer of an attribute, and its value.
    by_value: HashMap<(&'a str, &'a str, &'a str), Vec<&'a Resource>>,
}

impl<'a> Index<'a> {
    pub fn new(plan: &'a Plan) -> Index<'a> {
        let mut index = Index { by_address: HashMap::new(), by_module: HashMap::new(), by_value: HashMap::new() };
        for resource in plan.resources.iter().filter(|it| [TEMPLATE, CLUSTER].contains(&it.kind)) {
            index.by_address.insert(&resource.address, resource);
            index.by_module.entry((resource.kind, &resource.module)).or_default().push(resource);
            for (attribute, value) in
                ["/id", "/name"].into_iter().filter_map(|it| Some((it, resource.secret_text(it)?)))
            {
                index.by_value.entry((resource.kind, attribute, value)).or_default().push(resource);
            }
        }
        index
    }

    /// The resource of a kind that has this value in the group's account and region, if there is exactly one.
    pub fn with_value(&self, kind: &str, attribute: &str, value: &str, group: &Resource) -> Option<&'a Resource> {
        let mut near = self.by_value.get(&(kind, attribute, value))?.iter().filter(|it| may_be_together(it, group));
        near.next().copied().filter(|_| near.next().is_none())
    }

    /// The resource of a kind in a module instance, if there is exactly one.
    pub fn alone_in(&self, kind: &str, module: &str) -> Option<&'a Resource> {
        if let [only] = self.by_module.get(&(kind, module))?[..] { Some(only) } else { None }
    }

    /// The resource of a kind that an argument of the group refers to, if there is exactly one.
    pub fn referred(
        &self,
        kind: &str,
        group: &Resource,
        declaration: &Declaration,
        argument: &str,
    ) -> Option<&'a Resource> {
        let references = declaration.references(argument);
        // In `aws_launch_template.nodes[each.key]`, the template has the same instance key as the group.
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
            // A reference to a module, such as `module.eks`, is taken for one to the cluster in that module.
            let resource = direct.copied().or(self.alone_in(kind, &address).filter(|_| kind == CLUSTER));
            found.extend(resource.filter(|it| it.kind == kind).map(|it| (&it.address, it)));
        }
        found.pop_first().filter(|_| found.is_empty()).map(|(_, resource)| resource)
    }

    /// The group's `aws_eks_cluster`, if the plan holds it.
    pub fn cluster_of(&self, group: &Resource, declaration: Option<&Declaration>) -> Option<&'a Resource> {
        let name = group.secret_text("/cluster_name");
        if let Some(cluster) = name.and_then(|name| self.with_value(CLUSTER, "/name", name, group)) {
            return Some(cluster);
        }
        // The name is unknown, or several clusters have it. A module may pass it through other resources so as to
        // wait for the cluster, so without a reference the nearest module that has a cluster decides.
        let outwards =
            [group.module.as_str()].into_iter().chain(calls(&group.module).into_iter().rev().map(|(caller, _)| caller));
        let around = outwards.into_iter().find(|module| self.by_module.contains_key(&(CLUSTER, module)));
        declaration
            .and_then(|it| self.referred(CLUSTER, group, it, "cluster_name"))
            .or_else(|| self.alone_in(CLUSTER, around?))
            .filter(|cluster| may_be_together(cluster, group))
            .filter(|cluster| name.is_none() || name == cluster.secret_text("/name"))
    }
}

/// False only if the plan shows that the two are in different accounts or regions.
fn may_be_together(one: &Resource, other: &Resource) -> bool {
    let pairs = [one.region().zip(other.region()), one.account().zip(other.account())];
    pairs.into_iter().flatten().all(|(own, theirs)| own == theirs)
}
