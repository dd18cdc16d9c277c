//! What EC2 says about instance types: hardware, zones and the Spot market.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use aws_config::SdkConfig;
use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{InstanceTypeInfo, LocationType};
use futures::future::try_join_all;

use super::ec2::{FILTER_VALUES, filter};
use super::errors::{SdkResult, unless_missing};
use super::integers::{signed, unsigned};
use crate::cloud::Result;
use crate::domain::instance::{Accelerator, Architecture, InstanceType};
use crate::domain::prices::System;

const NAMES_PER_CALL: usize = 100;

/// Every type, for `make catalog`.
pub async fn all_instance_types(config: &SdkConfig) -> Result<Vec<InstanceType>> {
    describe(&Client::new(config), &[]).await
}

pub async fn named(ec2: &Client, names: &[String]) -> Result<BTreeMap<String, InstanceType>> {
    let mut found = Vec::new();
    for names in names.chunks(NAMES_PER_CALL) {
        match unless_missing(describe(ec2, names).await)? {
            Some(types) => found.extend(types),
            None if names.len() == 1 => {}
            // One unknown name fails the whole call, and must not hide the others.
            None => {
                let singly = names.chunks(1).map(|name| async move { unless_missing(describe(ec2, name).await) });
                found.extend(try_join_all(singly).await?.into_iter().flatten().flatten());
            }
        }
    }
    Ok(found.into_iter().map(|instance| (instance.name.clone(), instance)).collect())
}

async fn describe(ec2: &Client, names: &[String]) -> Result<Vec<InstanceType>> {
    let names = (!names.is_empty()).then(|| names.iter().map(|name| name.as_str().into()).collect());
    let pages = ec2
        .describe_instance_types()
        .set_instance_types(names)
        .include_unsupported_in_region(true)
        .into_paginator()
        .items()
        .send();
    Ok(pages.try_collect().await.of("ec2:DescribeInstanceTypes")?.iter().filter_map(hardware).collect())
}

fn hardware(info: &InstanceTypeInfo) -> Option<InstanceType> {
    let supports = |name: &str| {
        info.processor_info().is_some_and(|cpu| cpu.supported_architectures().iter().any(|it| it.as_str() == name))
    };
    let network = info.network_info()?;
    let default_card =
        network.network_cards().iter().find(|card| card.network_card_index == network.default_network_card_index);
    let (accelerator, gpus) = accelerators(info).unzip();
    let gpu = info.gpu_info().and_then(|info| info.gpus().first());
    let neuron = info.neuron_info().and_then(|info| info.neuron_devices().first());
    let gpu_memory =
        gpu.and_then(|gpu| gpu.memory_info()?.size_in_mib).or(neuron.and_then(|it| it.memory_info()?.size_in_mib));
    Some(InstanceType {
        name: info.instance_type()?.as_str().to_owned(),
        vcpus: unsigned(info.v_cpu_info()?.default_v_cpus)?,
        memory_mib: info.memory_info()?.size_in_mib?.try_into().ok()?,
        architecture: [Architecture::X86_64, Architecture::Arm64]
            .into_iter()
            .find(|it| supports(it.name()))
            .unwrap_or(Architecture::Mac),
        accelerator,
        gpus: gpus.unwrap_or(0),
        gpu_memory_mib: unsigned(gpu_memory).unwrap_or(0),
        neuron_cores: unsigned(neuron.and_then(|it| Some(it.count? * it.core_info()?.count?))).unwrap_or(0),
        network_interfaces: unsigned(
            default_card.and_then(|card| card.maximum_network_interfaces).or(network.maximum_network_interfaces),
        )?,
        addresses_per_interface: unsigned(network.ipv4_addresses_per_interface)?,
        spot: info.supported_usage_classes().iter().any(|class| class.as_str() == "spot"),
        burstable: info.burstable_performance_supported == Some(true),
        bare_metal: info.bare_metal == Some(true),
        xen: info.hypervisor().is_some_and(|hypervisor| hypervisor.as_str() == "xen"),
    })
}

fn accelerators(info: &InstanceTypeInfo) -> Option<(Accelerator, u32)> {
    let neuron = || info.neuron_info()?.neuron_devices().first().map(|device| (Accelerator::Neuron, device.count));
    let gpu = || {
        let gpu = info.gpu_info()?.gpus().first()?;
        let kind = match gpu.manufacturer()? {
            "NVIDIA" => Accelerator::Nvidia,
            "Annapurna" => Accelerator::Neuron,
            _ => Accelerator::Other,
        };
        Some((kind, gpu.count))
    };
    let inference = || info.inference_accelerator_info()?.accelerators().first().map(|device| device.count);
    let fpga = || info.fpga_info()?.fpgas().first().map(|device| device.count);
    let media = || info.media_accelerator_info()?.accelerators().first().map(|device| device.count);
    let (kind, count) =
        neuron().or_else(gpu).or_else(|| Some((Accelerator::Other, inference().or_else(fpga).or_else(media)?)))?;
    // A fraction of a GPU has a count of 0, and is one device to a pod.
    Some((kind, unsigned(count).unwrap_or(0).max(1)))
}

pub async fn offerings(ec2: &Client, names: &[String]) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let mut zones: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for names in names.chunks(FILTER_VALUES) {
        let call = ec2
            .describe_instance_type_offerings()
            .location_type(LocationType::AvailabilityZone)
            .filters(filter("instance-type", names));
        for offering in call
            .max_results(1000)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .of("ec2:DescribeInstanceTypeOfferings")?
        {
            if let Some((name, zone)) = offering.instance_type.zip(offering.location) {
                zones.entry(name.as_str().to_owned()).or_default().insert(zone);
            }
        }
    }
    Ok(zones)
}

/// A history that starts now holds the prices in force.
pub async fn spot_prices(
    ec2: &Client,
    names: &[String],
    system: System,
) -> Result<BTreeMap<String, BTreeMap<String, f64>>> {
    let product = if system == System::Windows { "Windows" } else { "Linux/UNIX" };
    let call = ec2
        .describe_spot_price_history()
        .set_instance_types(Some(names.iter().map(|name| name.as_str().into()).collect()))
        .product_descriptions(product)
        .product_descriptions(format!("{product} (Amazon VPC)"))
        .start_time(SystemTime::now().into());
    let mut rows = call.into_paginator().items().send().try_collect().await.of("ec2:DescribeSpotPriceHistory")?;
    rows.sort_by_key(|row| row.timestamp);
    let mut prices: BTreeMap<String, BTreeMap<String, f64>> = BTreeMap::new();
    for row in rows {
        if let (Some(name), Some(zone), Some(price)) =
            (row.instance_type, row.availability_zone, row.spot_price.and_then(|price| price.parse().ok()))
        {
            prices.entry(name.as_str().to_owned()).or_default().insert(zone, price);
        }
    }
    Ok(prices)
}

pub async fn placement_score(ec2: &Client, region: &str, names: &[String], nodes: u32) -> Result<Option<u32>> {
    let call = ec2
        .get_spot_placement_scores()
        .set_instance_types(Some(names.to_vec()))
        .set_target_capacity(signed(nodes))
        .region_names(region);
    let answer = call.send().await.of("ec2:GetSpotPlacementScores")?;
    Ok(unsigned(answer.spot_placement_scores().first().and_then(|score| score.score)))
}
