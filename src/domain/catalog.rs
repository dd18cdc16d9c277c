//! The embedded table of instance types, which `make catalog` writes.

use std::sync::LazyLock;

use super::instance::{Accelerator, Architecture, InstanceType};

pub const HEADER: &str = "name\tvcpus\tmemory_mib\tarchitecture\taccelerator\tgpus\tgpu_memory_mib\tneuron_cores\tinterfaces\taddresses\tflags";

static TYPES: LazyLock<Vec<InstanceType>> = LazyLock::new(|| {
    let rows = include_str!("instance_types.tsv").lines().filter(|line| !line.starts_with('#') && *line != HEADER);
    rows.map(|row| parse_row(row).expect("the embedded table is generated")).collect()
});

/// Every type, sorted by name.
pub fn all() -> &'static [InstanceType] {
    &TYPES
}

/// Absence does not make a name invalid: EC2 adds types all year.
pub fn find(name: &str) -> Option<&'static InstanceType> {
    TYPES.binary_search_by(|candidate| candidate.name.as_str().cmp(name)).ok().map(|index| &TYPES[index])
}

pub fn names() -> impl Iterator<Item = &'static str> {
    TYPES.iter().map(|instance| instance.name.as_str())
}

/// A line of the table, for `make catalog`.
pub fn row(instance: &InstanceType) -> String {
    let flags = [
        (instance.spot, "spot"),
        (instance.burstable, "burstable"),
        (instance.bare_metal, "metal"),
        (instance.xen, "xen"),
    ];
    let flags: Vec<_> = flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)).collect();
    let InstanceType {
        name,
        vcpus,
        memory_mib,
        architecture,
        gpus,
        gpu_memory_mib,
        neuron_cores,
        network_interfaces,
        addresses_per_interface,
        ..
    } = instance;
    format!(
        "{name}\t{vcpus}\t{memory_mib}\t{architecture}\t{}\t{gpus}\t{gpu_memory_mib}\t{neuron_cores}\t\
         {network_interfaces}\t{addresses_per_interface}\t{}",
        instance.accelerator.map_or("-", Accelerator::name),
        if flags.is_empty() { "-".to_owned() } else { flags.join(",") },
    )
}

fn parse_row(row: &str) -> Option<InstanceType> {
    let cells: Vec<_> = row.split('\t').collect();
    let [name, vcpus, memory, architecture, accelerator, gpus, gpu_memory, cores, interfaces, addresses, flags] =
        cells[..]
    else {
        return None;
    };
    Some(InstanceType {
        name: name.to_owned(),
        vcpus: vcpus.parse().ok()?,
        memory_mib: memory.parse().ok()?,
        architecture: Architecture::parse(architecture)?,
        accelerator: Accelerator::parse(accelerator),
        gpus: gpus.parse().ok()?,
        gpu_memory_mib: gpu_memory.parse().ok()?,
        neuron_cores: cores.parse().ok()?,
        network_interfaces: interfaces.parse().ok()?,
        addresses_per_interface: addresses.parse().ok()?,
        spot: flags.contains("spot"),
        burstable: flags.contains("burstable"),
        bare_metal: flags.contains("metal"),
        xen: flags.contains("xen"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_sorted_and_survives_a_round_trip() {
        assert!(all().len() > 1000 && all().is_sorted_by_key(|instance| &instance.name));
        assert!(all().iter().all(|instance| parse_row(&row(instance)).as_ref() == Some(instance)));
    }

    #[test]
    fn oddities_of_describe_instance_types_are_read_rightly() {
        let get = |name| find(name).unwrap();
        assert_eq!(get("t2.medium").architecture, Architecture::X86_64, "it lists i386 first");
        assert_eq!(get("p4d.24xlarge").network_interfaces, 15, "it has 60 over four cards");
        assert_eq!(get("g6f.large").gpus, 1, "its GPU is a fraction, with a count of 0");
        assert_eq!(get("trn3.48xlarge").accelerator, Some(Accelerator::Neuron), "it is listed as a GPU");
        assert_eq!((get("g6f.xlarge").gpu_memory_mib, get("g6.xlarge").gpu_memory_mib), (2861, 22888));
        assert_eq!(get("inf2.24xlarge").neuron_cores, 12);
        assert!(!get("t2.nano").spot);
    }
}
