//! What a node has left for pods, by the formulas of EKS's own images.

use serde::Serialize;

use super::ami::AmiType;
use super::instance::{Architecture, InstanceType};

/// The kubelet's hard eviction threshold.
const EVICTION_MIB: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Allocatable {
    pub cpu_millicores: u32,
    /// An estimate on the low side.
    pub memory_mib: u32,
    pub max_pods: u32,
}

impl Allocatable {
    /// For a group of this type alone.
    pub fn of(instance: &InstanceType, ami_type: AmiType) -> Option<Allocatable> {
        Allocatable::with_pod_limit(instance, ami_type, ami_type.pod_limit(instance))
    }

    /// `None` for Windows, whose reservations AWS does not publish.
    pub fn with_pod_limit(instance: &InstanceType, ami_type: AmiType, max_pods: u32) -> Option<Allocatable> {
        if ami_type.is_windows() {
            return None;
        }
        // The images reserve 255 MiB and 11 MiB a pod. Amazon Linux counts the pods that the type has addresses for,
        // whatever the pod limit is.
        let pods_reserved_for = if ami_type.is_bottlerocket() { max_pods } else { instance.addressable_pods() };
        let reserved_mib = pods_reserved_for.saturating_mul(11).saturating_add(255);
        Some(Allocatable {
            cpu_millicores: instance.vcpus * 1000 - reserved_millicores(instance.vcpus),
            memory_mib: capacity_mib(instance).saturating_sub(reserved_mib).saturating_sub(EVICTION_MIB),
            max_pods,
        })
    }

    pub fn min(self, other: Allocatable) -> Allocatable {
        Allocatable {
            cpu_millicores: self.cpu_millicores.min(other.cpu_millicores),
            memory_mib: self.memory_mib.min(other.memory_mib),
            max_pods: self.max_pods.min(other.max_pods),
        }
    }
}

/// 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
fn reserved_millicores(vcpus: u32) -> u32 {
    let cores_in = |first: u32, last: u32| vcpus.min(last).saturating_sub(first - 1);
    60 * cores_in(1, 1) + 10 * cores_in(2, 2) + 5 * cores_in(3, 4) + 5 * cores_in(5, u32::MAX) / 2
}

/// The memory that the kernel reports, which is less than the nominal size by an amount that AWS does not publish.
/// This is Karpenter's estimate: 7.5% less, after 64 MiB that Graviton reserves.
fn capacity_mib(instance: &InstanceType) -> u32 {
    let nominal = instance.memory_mib - if instance.architecture == Architecture::Arm64 { 64 } else { 0 };
    nominal - (nominal * 3).div_ceil(40)
}

/// A disk less the kubelet's eviction threshold of 10% and its reservation of 1 GiB.
pub fn ephemeral_storage_gib(disk_gib: u32) -> u32 {
    (disk_gib - disk_gib.div_ceil(10)).saturating_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::catalog;

    fn of(name: &str, ami_type: &str) -> Allocatable {
        Allocatable::of(catalog::find(name).unwrap(), AmiType(ami_type)).unwrap()
    }

    #[test]
    fn two_real_nodes_are_matched_from_below() {
        for (name, real_kib) in [("t3.medium", 3_415_496), ("t2.medium", 3_482_576)] {
            let node = of(name, "AL2023_x86_64_STANDARD");
            assert_eq!((node.cpu_millicores, node.max_pods), (1930, 17));
            assert!((real_kib * 95 / 100..=real_kib).contains(&(node.memory_mib * 1024)), "{name}: {node:?}");
        }
    }

    #[test]
    fn reservations_follow_the_images() {
        for (name, pods, cpu, amazon_linux, bottlerocket) in [
            ("t3a.small", 8, 70, 343, 343),
            ("m5.xlarge", 58, 80, 893, 893),
            ("m5.4xlarge", 110, 110, 2829, 1465),
            ("m5.8xlarge", 234, 150, 2829, 2829),
            ("m5.24xlarge", 250, 310, 8362, 3005),
        ] {
            let instance = catalog::find(name).unwrap();
            let reserved = |ami_type| capacity_mib(instance) - EVICTION_MIB - of(name, ami_type).memory_mib;
            assert_eq!((instance.max_pods(), reserved_millicores(instance.vcpus)), (pods, cpu), "{name}");
            assert_eq!(
                (reserved("AL2_x86_64"), reserved("BOTTLEROCKET_x86_64")),
                (amazon_linux, bottlerocket),
                "{name}"
            );
        }
    }
}
