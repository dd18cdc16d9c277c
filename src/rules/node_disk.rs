//! The limits of EBS on the disk of a `node` block.

use std::ops::RangeInclusive;

use super::numbers::Review;
use crate::domain::field::NumberField;
use crate::domain::finding::{Edit, Literal};
use crate::domain::node::{DEFAULT_DISK_TYPE, NodeConfig};
use crate::domain::text::{join, quote};

struct DiskType {
    name: &'static str,
    most_gib: u32,
    /// `None` where they follow from the size.
    iops: Option<RangeInclusive<u32>>,
    most_iops_per_gib: u32,
}

/// The hard-disk types cannot boot.
const TYPES: [DiskType; 4] = [
    DiskType { name: "gp3", most_gib: 65_536, iops: Some(GP3_BASE_IOPS..=80_000), most_iops_per_gib: 500 },
    DiskType { name: "gp2", most_gib: 16_384, iops: None, most_iops_per_gib: 0 },
    DiskType { name: "io1", most_gib: 16_384, iops: Some(100..=64_000), most_iops_per_gib: 50 },
    DiskType { name: "io2", most_gib: 65_536, iops: Some(100..=256_000), most_iops_per_gib: 1000 },
];
/// What any gp3 volume has.
const GP3_BASE_IOPS: u32 = 3000;
const GP3_THROUGHPUT: RangeInclusive<u32> = 125..=2000;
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
    let (launch, shape) = (&review.member.config.launch, &review.member.shape);
    let family = shape.ami_type.ok().filter(|it| !it.is_bottlerocket() && node.image.value == Ok(None));
    let least_gib = family.and_then(|it| it.family()).map_or(1, |family| family.least_root_gib());
    // What is not a size at all is `invalid_size`'s to name.
    if launch.disk_gib.count().is_ok_and(|gib| gib > Some(0)) {
        review.within(&launch.disk_gib, least_gib..=kind.most_gib);
    }

    let is_gp3 = name == DEFAULT_DISK_TYPE;
    let mut takes_none = |field: &NumberField| {
        let argument = field.origin.name();
        review.report(
            field,
            format!("A {name} volume takes no {argument}."),
            "Leave it out:",
            Edit::Set(argument, Literal::Null),
        );
    };
    if !is_gp3 && node.disk_throughput.given().is_some() {
        takes_none(&node.disk_throughput);
    }
    let Some(range) = kind.iops else {
        return node.disk_iops.given().into_iter().for_each(|_| takes_none(&node.disk_iops));
    };
    if !is_gp3 && node.disk_iops.value == Ok(None) {
        review.report(
            &node.disk_type,
            format!("An {name} volume needs disk_iops."),
            "For instance:",
            Edit::number("disk_iops", 1000),
        );
    }
    let by_size = shape.disk_gib.map_or(u32::MAX, |gib| gib.saturating_mul(kind.most_iops_per_gib));
    let iops = review.within(&node.disk_iops, *range.start()..=by_size.clamp(*range.start(), *range.end()));
    if is_gp3 {
        let iops = if node.disk_iops.value == Ok(None) { Some(GP3_BASE_IOPS) } else { iops };
        let most = iops.map_or(u32::MAX, |iops| iops / IOPS_PER_MIB).min(*GP3_THROUGHPUT.end());
        review.within(&node.disk_throughput, *GP3_THROUGHPUT.start()..=most);
    }
}
