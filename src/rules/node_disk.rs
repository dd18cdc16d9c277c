//! The limits of EBS on the disk of a `node` block.

use std::ops::RangeInclusive;

use super::review::Review;
use crate::domain::field::NumberField;
use crate::domain::finding::Edit;
use crate::domain::node::{DEFAULT_DISK_TYPE, NodeConfig};
use crate::domain::text::{join, quote};

struct DiskType {
    name: &'static str,
    most_gib: u32,
    /// `None` for a type whose IOPS follow from its size, and cannot be set.
    iops: Option<RangeInclusive<u32>>,
    most_iops_per_gib: u32,
}

/// EBS's hard-disk types are left out, since an instance cannot boot from them.
const TYPES: [DiskType; 4] = [
    DiskType { name: "gp3", most_gib: 65_536, iops: Some(GP3_BASE_IOPS..=80_000), most_iops_per_gib: 500 },
    DiskType { name: "gp2", most_gib: 16_384, iops: None, most_iops_per_gib: 0 },
    DiskType { name: "io1", most_gib: 16_384, iops: Some(100..=64_000), most_iops_per_gib: 50 },
    DiskType { name: "io2", most_gib: 65_536, iops: Some(100..=256_000), most_iops_per_gib: 1000 },
];
/// What any gp3 volume has.
const GP3_BASE_IOPS: u32 = 3000;
const GP3_THROUGHPUT: RangeInclusive<u32> = 125..=2000;
/// A gp3 volume needs this many IOPS for each MiB/s of throughput.
const IOPS_PER_MIB: u32 = 4;

pub(super) fn check(review: &mut Review, node: &NodeConfig) {
    let Ok(name) = node.disk_type.text().map(|name| name.unwrap_or(DEFAULT_DISK_TYPE)) else { return };
    let Some(kind) = TYPES.into_iter().find(|kind| kind.name == name) else {
        let message = format!(
            "{} is not a type that a node boots from. Those are {}.",
            quote(name),
            join(TYPES.map(|it| it.name))
        );
        return review.report(&node.disk_type, message, "For instance:", Edit::text("disk_type", DEFAULT_DISK_TYPE));
    };
    let launch = &review.member.config.launch;
    let shape = &review.member.shape;
    // Bottlerocket's disk is not its root volume, and a custom image's size is not known, so neither has a least size.
    let ami_type = shape.ami_type.ok().filter(|it| !it.is_bottlerocket() && node.image.value == Ok(None));
    let least_gib = ami_type.and_then(|it| it.family()).map_or(1, |family| family.least_root_gib());
    // The rule `invalid_size` reports a number that is no size at all.
    if launch.disk_gib.count().is_ok_and(|gib| gib > Some(0)) {
        review.within(&launch.disk_gib, least_gib..=kind.most_gib);
    }
    check_speed(review, node, kind);
}

/// The limits on IOPS and throughput, which depend on the type, on the size and on each other.
fn check_speed(review: &mut Review, node: &NodeConfig, kind: DiskType) {
    let name = kind.name;
    let is_gp3 = name == "gp3";
    let mut refuse_if_set = |field: &NumberField| {
        if field.given().is_some() {
            review.leave_out(field, format!("A {name} volume takes no {}.", field.origin.name()), "Leave it out:");
        }
    };
    if !is_gp3 {
        refuse_if_set(&node.disk_throughput);
    }
    let Some(range) = kind.iops else {
        refuse_if_set(&node.disk_iops);
        return;
    };
    if !is_gp3 && node.disk_iops.value == Ok(None) {
        review.report(
            &node.disk_type,
            format!("An {name} volume needs disk_iops."),
            "For instance:",
            Edit::number("disk_iops", 1000),
        );
    }
    // Without disk_size, a custom image's volume is as large as its snapshot, which is not known here.
    let is_sized = node.image.value == Ok(None) || review.member.config.launch.disk_gib.given().is_some();
    let gib = review.member.shape.disk_gib.ok().filter(|_| is_sized);
    let by_size = gib.map_or(u32::MAX, |gib| gib.saturating_mul(kind.most_iops_per_gib));
    let iops = review.within(&node.disk_iops, *range.start()..=by_size.clamp(*range.start(), *range.end()));
    if is_gp3 {
        let iops = if node.disk_iops.value == Ok(None) { Some(GP3_BASE_IOPS) } else { iops };
        let most = iops.map_or(u32::MAX, |iops| iops / IOPS_PER_MIB).min(*GP3_THROUGHPUT.end());
        review.within(&node.disk_throughput, *GP3_THROUGHPUT.start()..=most);
    }
}
