//! The public parameters in which AWS names its images' releases.

use aws_sdk_ssm::Client;
use serde::Deserialize;

use super::errors::{SdkResult, unless_missing};
use crate::cloud::Result;
use crate::domain::release::Release;

/// The value of a Windows parameter. The others hold the bare release.
#[derive(Deserialize)]
struct WindowsImage {
    release_version: String,
}

pub async fn release(ssm: &Client, parameter: &str) -> Result<Option<Release>> {
    let answer = unless_missing(ssm.get_parameter().name(parameter).send().await.of("ssm:GetParameter"))?;
    Ok(answer.and_then(|answer| answer.parameter).and_then(|found| {
        let name = match found.value? {
            json if json.starts_with('{') => serde_json::from_str::<WindowsImage>(&json).ok()?.release_version,
            bare => bare,
        };
        Some(Release { name, published: found.last_modified_date.and_then(|time| time.try_into().ok()) })
    }))
}
