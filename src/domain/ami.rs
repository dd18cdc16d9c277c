//! What an AMI type's name says about it. Names stay strings, because EKS adds new ones.

use super::instance::{Accelerator, Architecture, InstanceType};
use super::version::{Minor, ReleaseForm};

/// What EKS reports for a group whose launch template holds an image.
pub const CUSTOM: AmiType = AmiType("CUSTOM");

/// Bottlerocket keeps the OS on a small first volume, and pods' files on this one.
pub const BOTTLEROCKET_DEVICE: &str = "/dev/xvdb";
pub const WINDOWS_DEVICE: &str = "/dev/sda1";
const LINUX_DEVICE: &str = "/dev/xvda";

pub const KNOWN: [&str; 23] = [
    "AL2023_x86_64_STANDARD",
    "AL2023_ARM_64_STANDARD",
    "AL2023_x86_64_NVIDIA",
    "AL2023_ARM_64_NVIDIA",
    "AL2023_x86_64_NEURON",
    "AL2_x86_64",
    "AL2_ARM_64",
    "AL2_x86_64_GPU",
    "BOTTLEROCKET_x86_64",
    "BOTTLEROCKET_ARM_64",
    "BOTTLEROCKET_x86_64_FIPS",
    "BOTTLEROCKET_ARM_64_FIPS",
    "BOTTLEROCKET_x86_64_NVIDIA",
    "BOTTLEROCKET_ARM_64_NVIDIA",
    "BOTTLEROCKET_x86_64_NVIDIA_FIPS",
    "BOTTLEROCKET_ARM_64_NVIDIA_FIPS",
    "WINDOWS_CORE_2019_x86_64",
    "WINDOWS_FULL_2019_x86_64",
    "WINDOWS_CORE_2022_x86_64",
    "WINDOWS_FULL_2022_x86_64",
    "WINDOWS_CORE_2025_x86_64",
    "WINDOWS_FULL_2025_x86_64",
    CUSTOM.0,
];

/// The operating system, which decides how a node is set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Al2023,
    Al2,
    Bottlerocket,
    Windows,
}

impl Family {
    pub const ALL: [Family; 4] = [Family::Al2023, Family::Al2, Family::Bottlerocket, Family::Windows];

    pub fn name(self) -> &'static str {
        match self {
            Family::Al2023 => "AL2023",
            Family::Al2 => "Amazon Linux 2",
            Family::Bottlerocket => "Bottlerocket",
            Family::Windows => "Windows",
        }
    }

    /// The device that it boots from.
    pub fn root_device(self) -> &'static str {
        if self == Family::Windows { WINDOWS_DEVICE } else { LINUX_DEVICE }
    }

    /// The size of that volume in EKS's images, below which EC2 refuses to launch.
    pub fn least_root_gib(self) -> u32 {
        match self {
            Family::Al2023 | Family::Al2 => 20,
            Family::Bottlerocket => 2,
            Family::Windows => 50,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AmiType<'a>(pub &'a str);

impl AmiType<'_> {
    /// AL2023 for the types' architecture and accelerator.
    pub fn default_for<'t>(types: impl IntoIterator<Item = &'t InstanceType>) -> Option<AmiType<'static>> {
        let instance =
            types.into_iter().max_by_key(|instance| instance.accelerator.filter(|kind| *kind != Accelerator::Other))?;
        Some(AmiType(match (instance.architecture, instance.accelerator) {
            (Architecture::Arm64, Some(Accelerator::Nvidia)) => "AL2023_ARM_64_NVIDIA",
            (Architecture::Arm64, _) => "AL2023_ARM_64_STANDARD",
            (_, Some(Accelerator::Nvidia)) => "AL2023_x86_64_NVIDIA",
            (_, Some(Accelerator::Neuron)) => "AL2023_x86_64_NEURON",
            _ => "AL2023_x86_64_STANDARD",
        }))
    }

    pub fn is_known(self) -> bool {
        KNOWN.contains(&self.0)
    }

    /// `None` for a custom image, and for a family that EKS has added since this release.
    pub fn family(self) -> Option<Family> {
        match self.0.split('_').next()? {
            "AL2023" => Some(Family::Al2023),
            "AL2" => Some(Family::Al2),
            "BOTTLEROCKET" => Some(Family::Bottlerocket),
            "WINDOWS" => Some(Family::Windows),
            _ => None,
        }
    }

    pub fn is_al2(self) -> bool {
        self.family() == Some(Family::Al2)
    }

    pub fn is_bottlerocket(self) -> bool {
        self.family() == Some(Family::Bottlerocket)
    }

    pub fn is_windows(self) -> bool {
        self.family() == Some(Family::Windows)
    }

    pub fn architecture(self) -> Option<Architecture> {
        if self.0.contains("_x86_64") {
            Some(Architecture::X86_64)
        } else {
            self.0.contains("_ARM_64").then_some(Architecture::Arm64)
        }
    }

    pub fn boots_on(self, instance: &InstanceType) -> bool {
        self.architecture().is_none_or(|architecture| architecture == instance.architecture)
    }

    /// Whether the image can drive the type's accelerator. True as well where we cannot know, as for a custom image.
    pub fn has_driver_for(self, instance: &InstanceType) -> bool {
        let opaque = !self.is_known() || self == CUSTOM || self.is_windows();
        opaque
            || match instance.accelerator {
                Some(Accelerator::Nvidia) => self.0.contains("_NVIDIA") || self.0.ends_with("_GPU"),
                // Bottlerocket's standard variant carries the Neuron driver.
                Some(Accelerator::Neuron) => {
                    self.0.ends_with("_NEURON") || self.0.ends_with("_GPU") || self.is_bottlerocket()
                }
                Some(Accelerator::Other) | None => true,
            }
    }

    /// EKS published no Amazon Linux 2 image after Kubernetes 1.32.
    pub fn exists_for(self, version: Minor) -> bool {
        !self.is_al2() || version <= Minor(32)
    }

    /// The AL2023 type that takes the place of this Amazon Linux 2 one.
    pub fn after_al2(self) -> AmiType<'static> {
        AmiType(match self.0 {
            "AL2_ARM_64" => "AL2023_ARM_64_STANDARD",
            "AL2_x86_64_GPU" => "AL2023_x86_64_NVIDIA",
            _ => "AL2023_x86_64_STANDARD",
        })
    }

    /// `None` for a custom image, and for an AMI type that we do not know.
    pub fn release_form(self) -> Option<ReleaseForm> {
        match self {
            _ if self == CUSTOM || !self.is_known() => None,
            _ if self.is_bottlerocket() => Some(ReleaseForm::Bottlerocket),
            _ if self.is_windows() => Some(ReleaseForm::Windows),
            _ => Some(ReleaseForm::AmazonLinux),
        }
    }

    /// The device of the volume that pods use.
    pub fn pod_device(self) -> &'static str {
        if self.is_bottlerocket() {
            BOTTLEROCKET_DEVICE
        } else if self.is_windows() {
            WINDOWS_DEVICE
        } else {
            LINUX_DEVICE
        }
    }

    /// How many pods a node takes when nothing overrides it.
    pub fn pod_limit(self, instance: &InstanceType) -> u32 {
        if self.is_windows() {
            instance.windows_addresses()
        } else if self == CUSTOM {
            // EKS caps pods through user data, which it does not add to a custom image.
            instance.addressable_pods()
        } else {
            instance.max_pods()
        }
    }

    /// The value of a Windows node's `node.kubernetes.io/windows-build` label.
    pub fn windows_build(self) -> Option<&'static str> {
        let builds = [("_2019_", "10.0.17763"), ("_2022_", "10.0.20348"), ("_2025_", "10.0.26100")];
        builds.into_iter().find(|(year, _)| self.is_windows() && self.0.contains(year)).map(|(_, build)| build)
    }

    pub fn default_disk_gib(self) -> u32 {
        if self.is_windows() { 50 } else { 20 }
    }
}
