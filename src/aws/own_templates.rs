//! Making, listing and deleting the launch templates of `node {}`.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{self as sdk, ResourceType};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::ec2::filter;
use super::errors::{SdkResult, unless_missing};
use super::integers::signed;
use super::templates;
use crate::cloud::{CloudError, ErrorKind, Result};
use crate::domain::own_template::{ListedTemplate, ONLY_VERSION, TemplateRequest, Volume};
use crate::domain::ownership::{CLUSTER_TAG, OWNER_TAG, PAIR_TAG};
use crate::domain::tags::Tags;
use crate::domain::template::{TemplateKey, TemplateRef, TemplateVersion};

const TAGGED_AT_LAUNCH: [ResourceType; 3] =
    [ResourceType::Instance, ResourceType::Volume, ResourceType::NetworkInterface];

pub async fn create(ec2: &Client, request: &TemplateRequest) -> Result<TemplateVersion> {
    const ACTION: &str = "ec2:CreateLaunchTemplate";
    let own_tags =
        sdk::TagSpecification::builder().resource_type(ResourceType::LaunchTemplate).set_tags(tags(&request.tags));
    let call = ec2
        .create_launch_template()
        .launch_template_name(&request.name)
        .launch_template_data(data(request))
        .tag_specifications(own_tags.build());
    let made = match call.send().await.of(ACTION) {
        Err(error) if error.code.as_ref().is_some_and(|code| code.contains("AlreadyExists")) => {
            let named = TemplateRef { key: TemplateKey::Name(request.name.clone()), version: ONLY_VERSION.into() };
            templates::read(ec2, &named).await?.map(|template| template.version)
        }
        answer => answer?.launch_template.as_ref().and_then(version),
    };
    made.ok_or_else(|| CloudError::new(ErrorKind::Transient, ACTION, "EC2 does not show the template yet"))
}

fn data(request: &TemplateRequest) -> sdk::RequestLaunchTemplateData {
    let TemplateRequest {
        name: _,
        tags: _,
        launch_tags,
        volumes,
        security_groups,
        hop_limit,
        user_data,
        image,
        key_name,
        detailed_monitoring,
        cpu_credits,
        placement_group,
        capacity_reservation,
    } = request;
    let metadata = sdk::LaunchTemplateInstanceMetadataOptionsRequest::builder()
        .http_endpoint(sdk::LaunchTemplateInstanceMetadataEndpointState::Enabled)
        .http_tokens(sdk::LaunchTemplateHttpTokensState::Required)
        .set_http_put_response_hop_limit(signed(Some(*hop_limit)));
    let tagging =
        |kind| sdk::LaunchTemplateTagSpecificationRequest::builder().resource_type(kind).set_tags(tags(launch_tags));
    let credits = |mode| sdk::CreditSpecificationRequest::builder().cpu_credits(mode).build();
    let placement = |name| sdk::LaunchTemplatePlacementRequest::builder().group_name(name).build();
    let reservation = |id| {
        let target = sdk::CapacityReservationTarget::builder().capacity_reservation_id(id).build();
        sdk::LaunchTemplateCapacityReservationSpecificationRequest::builder()
            .capacity_reservation_target(target)
            .build()
    };
    sdk::RequestLaunchTemplateData::builder()
        .set_block_device_mappings(Some(volumes.iter().map(mapping).collect()))
        .metadata_options(metadata.build())
        .set_security_group_ids((!security_groups.is_empty()).then(|| security_groups.iter().cloned().collect()))
        .set_tag_specifications(
            (!launch_tags.is_empty()).then(|| TAGGED_AT_LAUNCH.map(|it| tagging(it).build()).into()),
        )
        .set_user_data(user_data.as_ref().map(|text| BASE64_STANDARD.encode(text.reveal())))
        .set_image_id(image.clone())
        .set_key_name(key_name.clone())
        .monitoring(sdk::LaunchTemplatesMonitoringRequest::builder().enabled(*detailed_monitoring).build())
        .set_credit_specification(cpu_credits.as_ref().map(credits))
        .set_placement(placement_group.as_ref().map(placement))
        .set_capacity_reservation_specification(capacity_reservation.as_ref().map(reservation))
        .build()
}

fn mapping(volume: &Volume) -> sdk::LaunchTemplateBlockDeviceMappingRequest {
    let Volume { device, gib, kind, iops, throughput, kms_key } = volume;
    let ebs = sdk::LaunchTemplateEbsBlockDeviceRequest::builder()
        .encrypted(true)
        .delete_on_termination(true)
        .volume_type(kind.as_str().into())
        .set_volume_size(signed(*gib))
        .set_iops(signed(*iops))
        .set_throughput(signed(*throughput))
        .set_kms_key_id(kms_key.clone());
    sdk::LaunchTemplateBlockDeviceMappingRequest::builder().device_name(device).ebs(ebs.build()).build()
}

fn tags(tags: &Tags) -> Option<Vec<sdk::Tag>> {
    Some(tags.iter().map(|(key, value)| sdk::Tag::builder().key(key).value(value).build()).collect())
}

fn version(template: &sdk::LaunchTemplate) -> Option<TemplateVersion> {
    let (id, name) = (template.launch_template_id.clone()?, template.launch_template_name.clone()?);
    Some(TemplateVersion { id, name, number: ONLY_VERSION.into() })
}

pub async fn list(ec2: &Client, cluster: &str) -> Result<Vec<ListedTemplate>> {
    let call = ec2.describe_launch_templates().filters(filter(&format!("tag:{CLUSTER_TAG}"), &[cluster]));
    let all = call.into_paginator().items().send().try_collect().await.of("ec2:DescribeLaunchTemplates")?;
    let listed = |template: &sdk::LaunchTemplate| {
        let tag = |key| template.tags().iter().find(|tag| tag.key() == Some(key))?.value.clone();
        Some(ListedTemplate { version: version(template)?, pair: tag(PAIR_TAG)?, owner: tag(OWNER_TAG)? })
    };
    Ok(all.iter().filter_map(listed).collect())
}

pub async fn delete(ec2: &Client, id: &str) -> Result<()> {
    unless_missing(ec2.delete_launch_template().launch_template_id(id).send().await.of("ec2:DeleteLaunchTemplate"))
        .map(drop)
}

/// A mapping for any other device would add a disk, and leave the image's own unencrypted.
pub async fn root_device(ec2: &Client, image: &str) -> Result<String> {
    const ACTION: &str = "ec2:DescribeImages";
    let answer = ec2.describe_images().image_ids(image).send().await.of(ACTION)?;
    let device = answer.images().first().and_then(|image| image.root_device_name.clone());
    device.ok_or_else(|| CloudError::new(ErrorKind::NotFound, ACTION, "node.image_id names no image"))
}
