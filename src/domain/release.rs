//! The releases of EKS's images, and where Systems Manager publishes the newest.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::ami::{AmiType, Family};
use super::instance::Architecture;
use super::version::ReleaseForm;

/// The `release_version` that follows the newest.
pub const LATEST: &str = "latest";

/// The value of one Systems Manager parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub name: String,
    /// When the parameter was last written.
    #[serde(skip)]
    pub published: Option<SystemTime>,
}

/// The name of the parameter that holds the newest release.
pub fn newest_parameter(ami_type: AmiType, version: &str) -> Option<String> {
    parameter(ami_type, version, "latest")
}

/// Bottlerocket's releases have no date in their names. Each has a parameter of its own, which does.
pub fn dating_parameter(ami_type: AmiType, version: &str, release: &str) -> Option<String> {
    parameter(ami_type, version, release.split('-').next()?).filter(|_| ami_type.is_bottlerocket())
}

fn parameter(ami_type: AmiType, version: &str, bottlerocket_version: &str) -> Option<String> {
    let architecture = if ami_type.architecture()? == Architecture::Arm64 { "arm64" } else { "x86_64" };
    let variant = ami_type.0.split_once("_64").filter(|_| ami_type.is_known())?.1.to_lowercase().replace('_', "-");
    let amazon_linux = |image: String| format!("eks/optimized-ami/{version}/{image}/recommended/release_version");
    let path = match ami_type.family()? {
        Family::Al2023 => amazon_linux(format!("amazon-linux-2023/{architecture}/{}", variant.trim_start_matches('-'))),
        Family::Al2 if architecture == "arm64" => amazon_linux("amazon-linux-2-arm64".to_owned()),
        Family::Al2 => amazon_linux(format!("amazon-linux-2{variant}")),
        Family::Bottlerocket => {
            format!("bottlerocket/aws-k8s-{version}{variant}/{architecture}/{bottlerocket_version}/image_version")
        }
        Family::Windows => {
            let edition = if ami_type.0.contains("_CORE_") { "Core" } else { "Full" };
            let year = ami_type.0.split('_').nth(2)?;
            format!("ami-windows-latest/Windows_Server-{year}-English-{edition}-EKS_Optimized-{version}")
        }
    };
    Some(format!("/aws/service/{path}"))
}

/// The day in a release's name.
pub fn date_of(release: &str) -> Option<SystemTime> {
    ReleaseForm::of(release).filter(|form| *form != ReleaseForm::Bottlerocket)?;
    let digits = release.split_once('-')?.1.replace('.', "");
    humantime::parse_rfc3339(&format!("{}-{}-{}T00:00:00Z", &digits[..4], &digits[4..6], &digits[6..])).ok()
}

pub fn whole_days(time: Duration) -> u64 {
    time.as_secs() / (24 * 3600)
}

/// Whether `release` came before `than`. AWS sometimes points its parameter back at an earlier release, and EKS
/// rolls only forwards.
pub fn is_older(release: &str, than: &str) -> bool {
    let numbers = |release: &str| -> Vec<u32> {
        release.split('-').next().unwrap_or_default().split('.').filter_map(|part| part.parse().ok()).collect()
    };
    (date_of(release), numbers(release)) < (date_of(than), numbers(than))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_family_has_its_parameter() {
        for (ami_type, path) in [
            (
                "AL2023_ARM_64_NVIDIA",
                "eks/optimized-ami/1.32/amazon-linux-2023/arm64/nvidia/recommended/release_version",
            ),
            ("AL2_x86_64", "eks/optimized-ami/1.32/amazon-linux-2/recommended/release_version"),
            ("AL2_x86_64_GPU", "eks/optimized-ami/1.32/amazon-linux-2-gpu/recommended/release_version"),
            ("AL2_ARM_64", "eks/optimized-ami/1.32/amazon-linux-2-arm64/recommended/release_version"),
            ("BOTTLEROCKET_ARM_64", "bottlerocket/aws-k8s-1.32/arm64/latest/image_version"),
            ("BOTTLEROCKET_x86_64_NVIDIA_FIPS", "bottlerocket/aws-k8s-1.32-nvidia-fips/x86_64/latest/image_version"),
            ("WINDOWS_FULL_2022_x86_64", "ami-windows-latest/Windows_Server-2022-English-Full-EKS_Optimized-1.32"),
        ] {
            assert_eq!(newest_parameter(AmiType(ami_type), "1.32"), Some(format!("/aws/service/{path}")));
        }
        assert_eq!(newest_parameter(AmiType("CUSTOM"), "1.32"), None);
    }
}
