//! EC2's instances, and the filters that its calls share.

use std::collections::BTreeMap;

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{self as sdk, Filter, Tag};

use super::errors::SdkResult;
use crate::cloud::Result;
use crate::domain::scaling::Instance;
use crate::domain::tags::Delta;

/// EC2's limit for the values of a request's filters.
pub(super) const FILTER_VALUES: usize = 200;
const INSTANCES_PER_CALL: usize = 500;

/// A filter matches these exact values: EC2's wildcards in them are escaped.
pub(super) fn filter<T: AsRef<str>>(name: &str, values: &[T]) -> Filter {
    let escaped =
        values.iter().map(|value| value.as_ref().replace('\\', "\\\\").replace('*', "\\*").replace('?', "\\?"));
    Filter::builder().name(name).set_values(Some(escaped.collect())).build()
}

pub async fn instances(ec2: &Client, scaling_groups: &[String]) -> Result<BTreeMap<String, Vec<Instance>>> {
    const GROUP_TAG: &str = "aws:autoscaling:groupName";
    const STATES: [&str; 4] = ["pending", "running", "stopping", "stopped"];
    let mut by_group: BTreeMap<String, Vec<Instance>> = BTreeMap::new();
    for names in scaling_groups.chunks(FILTER_VALUES - STATES.len()) {
        let call = ec2
            .describe_instances()
            .filters(filter(&format!("tag:{GROUP_TAG}"), names))
            .filters(filter("instance-state-name", &STATES))
            .max_results(1000);
        let reservations = call.into_paginator().items().send().try_collect().await.of("ec2:DescribeInstances")?;
        for described in reservations.iter().flat_map(|reservation| reservation.instances()) {
            let group = described.tags().iter().find(|tag| tag.key() == Some(GROUP_TAG)).and_then(Tag::value);
            by_group.entry(group.unwrap_or_default().to_owned()).or_default().push(instance(described));
        }
    }
    by_group.values_mut().for_each(|all| all.sort_by(|a, b| a.instance_id.cmp(&b.instance_id)));
    Ok(by_group)
}

fn instance(it: &sdk::Instance) -> Instance {
    Instance {
        instance_id: it.instance_id().unwrap_or_default().to_owned(),
        node_name: it.private_dns_name().unwrap_or_default().to_owned(),
        instance_type: it.instance_type().map_or("", |name| name.as_str()).to_owned(),
        zone: it.placement().and_then(|placement| placement.availability_zone()).unwrap_or_default().to_owned(),
        state: it.state().and_then(|state| state.name()).map_or("", |name| name.as_str()).to_owned(),
        lifecycle: it.instance_lifecycle().map_or("on-demand", |lifecycle| lifecycle.as_str()).to_owned(),
    }
}

pub async fn tag_instances(ec2: &Client, ids: &[String], delta: &Delta) -> Result<()> {
    for ids in ids.chunks(INSTANCES_PER_CALL) {
        // With no tags, DeleteTags would remove them all.
        if !delta.remove.is_empty() {
            let tags = delta.remove.iter().map(|key| Tag::builder().key(key).build()).collect();
            ec2.delete_tags()
                .set_resources(Some(ids.to_vec()))
                .set_tags(Some(tags))
                .send()
                .await
                .of("ec2:DeleteTags")?;
        }
        if !delta.set.is_empty() {
            let tags = delta.set.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect();
            ec2.create_tags()
                .set_resources(Some(ids.to_vec()))
                .set_tags(Some(tags))
                .send()
                .await
                .of("ec2:CreateTags")?;
        }
    }
    Ok(())
}
