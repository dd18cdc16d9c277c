//! Reading all that an audit judges. It changes nothing, and only the list of groups is indispensable.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::{OptionFuture, join_all, try_join_all};

use super::clusters::Clusters;
use super::group_cache::GroupCache;
use super::lookups::Lookups;
use crate::audit::{Gap, Section, Survey};
use crate::cloud::{Cloud, CloudError, ErrorKind, KUBERNETES_API, Result};
use crate::domain::config::GroupConfig;
use crate::domain::group::Group;
use crate::domain::observed::Observed;
use crate::domain::prices::{Prices, System};
use crate::domain::scaling::Instance;

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub cluster: &'a str,
    pub pods: bool,
    pub prices: bool,
}

/// `progress` is told what is being waited for.
pub async fn survey(
    cloud: &Arc<dyn Cloud>,
    clusters: &Clusters,
    scope: Scope<'_>,
    progress: &(dyn Fn(&str) + Sync),
) -> Result<Survey> {
    let of_aws = async {
        let survey = survey_aws(cloud, scope, progress).await?;
        if scope.pods {
            progress("reading the pods");
        }
        Ok(survey)
    };
    let of_cluster =
        OptionFuture::from(scope.pods.then_some(async { clusters.api(scope.cluster).await?.read().await }));
    let (mut survey, snapshot) = tokio::try_join!(of_aws, async { Ok(of_cluster.await) })?;
    survey.snapshot = snapshot.and_then(|answer| or_gap(answer, Section::Pods, &mut survey.gaps));
    Ok(survey)
}

async fn survey_aws(cloud: &Arc<dyn Cloud>, scope: Scope<'_>, progress: &(dyn Fn(&str) + Sync)) -> Result<Survey> {
    progress("listing the node groups");
    let names = cloud.group_names(scope.cluster).await?;
    // A cluster that does not exist lists as empty, and must not pass for a sound one.
    if names.is_empty() && cloud.cluster(scope.cluster).await?.is_none() {
        let message = format!("{} has no such cluster", cloud.region());
        return Err(CloudError::new(ErrorKind::NotFound, "eks:DescribeCluster", message));
    }
    progress(&format!("reading {} node groups", names.len()));
    let (mut groups, mut gaps) = (Vec::new(), Vec::new());
    for (name, answer) in names.iter().zip(join_all(names.iter().map(|name| cloud.group(scope.cluster, name))).await) {
        match answer {
            Err(error) if error.kind != ErrorKind::Denied => return Err(error),
            answer => groups.extend(or_gap(answer, Section::Group(name.clone()), &mut gaps).flatten()),
        }
    }

    progress("reading their instances, subnets and templates");
    // The audit can do without each of these.
    let optional = cloud.with_few_retries();
    let lookups = Lookups::new(optional.clone(), Arc::new(GroupCache::new(optional.clone())));
    let configs: Vec<GroupConfig> = groups.iter().map(GroupConfig::of_live).collect();
    let (configs, observed) = (Vec::from_iter(&configs), Observed { groups, ..Observed::default() });
    let scaling_groups: Vec<String> =
        observed.groups.iter().filter_map(|it| Some(it.scaling_group.clone()?.name)).collect();
    let instances_and_prices = async {
        let instances = optional.instances(&scaling_groups).await;
        let running = instances.as_ref().ok().filter(|_| scope.prices);
        let prices = running.map(|running| prices(optional.as_ref(), &observed.groups, running));
        let prices = OptionFuture::from(prices).await;
        (instances, prices)
    };
    let (gathered, scaling, (instances, prices)) = tokio::join!(
        lookups.gather(&configs, Some(&observed)),
        optional.scaling_reports(&scaling_groups),
        instances_and_prices
    );
    let mut facts = gathered.facts;
    facts.other_groups = gaps.is_empty().then(Vec::new);
    gaps.extend(gathered.failures.iter().map(|(lookup, error)| gap(Section::Rules(*lookup), error)));
    Ok(Survey {
        cluster: scope.cluster.to_owned(),
        region: cloud.region().to_owned(),
        groups: observed.groups,
        facts,
        scaling: or_gap(scaling, Section::ScalingTags, &mut gaps),
        instances: or_gap(instances, Section::Instances, &mut gaps),
        prices: prices.and_then(|answer| or_gap(answer, Section::Prices, &mut gaps)),
        snapshot: None,
        gaps,
    })
}

/// The prices of the instance types that are running.
async fn prices(
    cloud: &dyn Cloud,
    groups: &[Group],
    instances: &BTreeMap<String, Vec<Instance>>,
) -> Result<BTreeMap<System, Prices>> {
    let mut types: BTreeMap<System, BTreeSet<String>> = BTreeMap::new();
    for group in groups {
        for instance in group.scaling_group.iter().filter_map(|it| instances.get(&it.name)).flatten() {
            types.entry(System::of(group.launch.ami())).or_default().insert(instance.instance_type.clone());
        }
    }
    let of_system = |(system, names): (System, BTreeSet<String>)| async move {
        let names = Vec::from_iter(names);
        let (on_demand, spot) =
            tokio::try_join!(cloud.on_demand_prices(&names, system), cloud.spot_prices(&names, system))?;
        Ok((system, Prices { on_demand, spot }))
    };
    Ok(try_join_all(types.into_iter().map(of_system)).await?.into_iter().collect())
}

fn or_gap<T>(answer: Result<T>, section: Section, gaps: &mut Vec<Gap>) -> Option<T> {
    answer.map_err(|error| gaps.push(gap(section, &error))).ok()
}

fn gap(section: Section, error: &CloudError) -> Gap {
    let (cause, advice) = match error.kind {
        ErrorKind::Denied if error.action == KUBERNETES_API => (
            error.to_string(),
            "Give this identity an access entry, with the role in examples/audit/rbac.yaml.".to_owned(),
        ),
        ErrorKind::Denied => {
            (format!("{} is not allowed", error.action), "Allow it, as examples/iam/audit.json does.".to_owned())
        }
        ErrorKind::Unreachable => (error.to_string(), "Run it from where that endpoint can be reached.".to_owned()),
        _ => (error.to_string(), String::new()),
    };
    Gap { section, cause, advice }
}
