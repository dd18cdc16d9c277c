//! The `node` block, which may stand on the pair, on a half, or on both.

use super::blocks::{flag_field, number_field, text_field};
use crate::domain::field::{Field, Origin};
use crate::domain::node::{NodeConfig, PrivateText};
use crate::provider::schema::{Bool, Number, Str, set};
use crate::provider::value::{Blocks, Flag, Numeric, Text, TextList, Value, known_block, known_text, owned_list};

terraform_block! {
    pub struct NodeBlock {
        disk_type: Text = optional(Str, "Of the volume that pods use: `gp3` (the default), `gp2`, `io1` or `io2`."),
        disk_iops: Numeric = optional(Number, "For `gp3`, and needed for `io1` and `io2`."),
        disk_throughput: Numeric = optional(Number, "In MiB a second, for `gp3`."),
        disk_kms_key_id: Text = optional(
            Str,
            "The key that encrypts the volumes, in place of the account's default. Its policy must admit Auto Scaling.",
        ),
        security_group_ids: TextList = optional(set(Str), "Security groups beside the cluster's, which is always added."),
        metadata_hop_limit: Numeric =
            optional(Number, "Defaults to 1, which keeps pods from the node's role. IMDSv2 is always required."),
        setup_script: Text = optional(Str, "Runs at first boot, before the kubelet: shell, or PowerShell on Windows."),
        settings: Text =
            optional(Str, "On AL2023, the `spec` of a NodeConfig as YAML or JSON. On Bottlerocket, its TOML."),
        image_id: Text = optional(
            Str,
            "A custom image, for which the provider writes the bootstrap. `ami_type` then says which of EKS's images it \
             is built like, by default AL2023.",
        ),
        key_name: Text = optional(Str, "An EC2 key pair. It opens no port."),
        detailed_monitoring: Flag = optional(Bool, "EC2's metrics every minute, which cost extra."),
        cpu_credits: Text = optional(Str, "`standard` or `unlimited`, for burstable types."),
        placement_group: Text = optional(Str, "The name of a placement group."),
        capacity_reservation_id: Text = optional(Str, "A reservation for the on-demand half to launch into."),
    }
}

/// Each block comes with the origin of its parent. Where the half's leaves an argument null, the pair's counts.
pub fn lower(of_half: (&Blocks<NodeBlock>, &Origin), of_pair: &Blocks<NodeBlock>) -> Field<Option<NodeConfig>> {
    let places = [(of_half.0, of_half.1.argument("node")), (of_pair, Origin::of("node"))];
    let mut written: Vec<(&NodeBlock, Origin)> = Vec::new();
    for (blocks, origin) in places.clone() {
        match known_block(blocks) {
            Ok(block) => written.extend(block.map(|block| (block, origin.index(0)))),
            Err(reason) => return Field { value: Err(reason), origin },
        }
    }
    match written.first() {
        Some((_, origin)) => Field { value: Ok(Some(merge(&written))), origin: origin.clone() },
        None => Field { value: Ok(None), origin: places[0].1.clone() },
    }
}

fn merge(written: &[(&NodeBlock, Origin)]) -> NodeConfig {
    fn pick<'a, T, F>(
        written: &[(&'a NodeBlock, Origin)],
        name: &'static str,
        argument: fn(&'a NodeBlock) -> &'a Value<T>,
        lower: impl Fn(&Value<T>, Origin) -> F,
    ) -> F {
        let (block, origin) = written.iter().find(|(block, _)| !argument(block).is_null()).unwrap_or(&written[0]);
        lower(argument(block), origin.argument(name))
    }
    let private = |text: &Text, origin| Field { value: known_text(text).map(|text| PrivateText::new(text?)), origin };
    let ids = |ids: &TextList, origin| Field { value: owned_list(ids), origin };
    let flag = |flag: &Flag, origin| flag_field(flag, false, origin);
    NodeConfig {
        disk_type: pick(written, "disk_type", |it| &it.disk_type, text_field),
        disk_iops: pick(written, "disk_iops", |it| &it.disk_iops, number_field),
        disk_throughput: pick(written, "disk_throughput", |it| &it.disk_throughput, number_field),
        disk_kms_key: pick(written, "disk_kms_key_id", |it| &it.disk_kms_key_id, text_field),
        security_groups: pick(written, "security_group_ids", |it| &it.security_group_ids, ids),
        hop_limit: pick(written, "metadata_hop_limit", |it| &it.metadata_hop_limit, number_field),
        setup_script: pick(written, "setup_script", |it| &it.setup_script, private),
        settings: pick(written, "settings", |it| &it.settings, private),
        image: pick(written, "image_id", |it| &it.image_id, text_field),
        key_name: pick(written, "key_name", |it| &it.key_name, text_field),
        detailed_monitoring: pick(written, "detailed_monitoring", |it| &it.detailed_monitoring, flag),
        cpu_credits: pick(written, "cpu_credits", |it| &it.cpu_credits, text_field),
        placement_group: pick(written, "placement_group", |it| &it.placement_group, text_field),
        capacity_reservation: pick(written, "capacity_reservation_id", |it| &it.capacity_reservation_id, text_field),
    }
}
