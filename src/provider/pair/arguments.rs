//! The resource as Terraform holds it. The descriptions are its reference page.

use tf_provider::schema::Block;

use super::blocks::{
    DrainBlock, RemoteAccessBlock, RepairBlock, TaintBlock, TemplateBlock, TimeoutsBlock, WarmPoolBlock,
};
use super::computed::Computed;
use super::node_block::NodeBlock;
use crate::domain::half::Half;
use crate::provider::schema::{Bool, Number, Str, block, list, map, set};
use crate::provider::value::{Blocks, Flag, Numeric, Text, TextList, TextMap, Value};

terraform_block! {
    pub struct Pair {
        cluster_name: Text = required(Str, "The EKS cluster. This is the only argument that replaces the resource."),
        name: Text = required(
            Str,
            "Up to 48 characters. The groups are `NAME-on-demand-N` and `NAME-spot-N`. A change swaps both halves.",
        ),
        rules: TextMap = optional(map(Str), "A level for any rule, by its code: `off`, `warn` or `error`."),
        on_demand: Value<HalfBlock> =
            single(HalfBlock::members(), "The On-Demand group. Either half may be left out, and then reads as null."),
        spot: Value<HalfBlock> = single(HalfBlock::members(), "The Spot group."),
        drain: Blocks<DrainBlock> = at_most_one(DrainBlock::members(), "How pods are moved off nodes before those are terminated."),
        timeouts: Blocks<TimeoutsBlock> =
            at_most_one(TimeoutsBlock::members(), "Time limits for each step on each group, such as `90m`."),

        id: Text = computed(Str, "`CLUSTER:NAME`."),
        owner_id: Text =
            computed(Str, "The id in each group's `eksspot:owner` tag, which is checked before every change."),
        unfinished: TextList = computed(
            list(Str),
            "The groups, and the ids of launch templates, whose change a failed or interrupted apply did not complete. \
             The next apply completes it.",
        ),
        autoscaler_priorities: Text = computed(
            Str,
            "YAML for Cluster Autoscaler's priority expander: the spot half first, and then on-demand and all other groups alike.",
        ),
        ..shared: Shared,
    }
}

terraform_block! {
    /// The arguments that may stand on the pair or on a half.
    pub struct Shared {
        node_role_arn: Text = optional(Str, "The nodes' IAM role, on the pair or on each half. A change swaps the half."),
        subnet_ids: TextList = optional(set(Str), "The nodes' subnets, on the pair or on each half. A change swaps the half."),
        ami_type: Text = optional(
            Str,
            "Unset, it is AL2023 for the types' architecture and accelerator, and then stays for as long as it fits. \
             A change swaps the half.",
        ),
        version: Text = optional(
            Str,
            "The Kubernetes minor, in quotes. Unset, it starts at the cluster's and stays there. A change rolls the half.",
        ),
        release_version: Text = optional(
            Str,
            "The image's release, or `latest` to follow the newest. Unset, it starts at the newest and moves only with \
             `version`. A change rolls the half.",
        ),
        max_pods: Numeric = optional(
            Number,
            "The nodes' pod limit, for the rules, placement and the autoscaler's tags. Under `node` it also reaches the \
             kubelet, and a change swaps. Otherwise it only tells the provider what a template has set.",
        ),
        triggers: TextMap = optional(
            map(Str),
            "Adding or changing a value swaps the half, which is the safe alternative to `-replace`. Removing a value \
             does nothing, and nor does the first apply after an import. Merged like `labels`.",
        ),
        labels: TextMap = optional_computed(
            map(Str),
            "Node labels. A half's are merged over the pair's, and a null leaves one out.",
        ),
        tags: TextMap = optional_computed(
            map(Str),
            "Tags for the group, its Auto Scaling group and its instances, merged like `labels`. A change restarts no \
             node.",
        ),
        node: Blocks<NodeBlock> = at_most_one(
            NodeBlock::members(),
            "Makes the provider manage the half's launch template. Use it instead of `launch_template` and \
             `remote_access`. A half's arguments override the pair's. A change swaps the half.",
        ),
    }
}

terraform_block! {
    pub struct HalfBlock {
        instance_types: TextList = optional(
            list(Str),
            "Up to 20, unless the launch template holds the type. On-demand order is launch priority; spot order does \
             not matter. A change swaps the half.",
        ),
        min_size: Numeric = required(Number, "The minimum number of nodes."),
        max_size: Numeric = required(Number, "The maximum number of nodes."),
        desired_size: Numeric = optional(
            Number,
            "The initial number of nodes, by default `min_size`. The autoscaler owns the size after that. Changing this \
             from one number to another resizes the group once.",
        ),
        disk_size: Numeric =
            optional(Number, "The volume that pods use, in GiB: by default 20, or 50 on Windows. A change swaps the half."),
        max_unavailable: Numeric = optional(
            Number,
            "How many nodes a roll or a drain takes at a time. If it is unset, a roll takes one, and a drain moves up \
             to a third of the half's pods.",
        ),
        max_unavailable_percentage: Numeric = optional(Number, "The same as a share of the nodes."),
        update_strategy: Text =
            optional(Str, "`DEFAULT` starts new nodes before a roll ends old ones. `MINIMAL` ends them first."),
        force_update_version: Flag = optional(Bool, "Let a roll override disruption budgets."),
        target_group_arns: TextList = optional(
            set(Str),
            "Target groups for the half's Auto Scaling group. A successor is attached before any pod moves. What others \
             have attached is left alone, and carried over by a swap.",
        ),
        taint: Blocks<TaintBlock> = repeated(TaintBlock::members(), "A taint of the half's nodes."),
        launch_template: Blocks<TemplateBlock> =
            at_most_one(TemplateBlock::members(), "An EC2 launch template. Adding, removing or changing it swaps the half."),
        remote_access: Blocks<RemoteAccessBlock> =
            at_most_one(RemoteAccessBlock::members(), "SSH access to the nodes. A change swaps the half."),
        node_repair: Blocks<RepairBlock> =
            at_most_one(RepairBlock::members(), "EKS's automatic repair of unhealthy nodes."),
        warm_pool: Blocks<WarmPoolBlock> = at_most_one(
            WarmPoolBlock::members(),
            "Instances that are kept ready, on the on-demand half. Without a block, a pool that was made outside stays.",
        ),
        ..shared: Shared,
        ..computed: Computed,
    }
}

impl Pair {
    pub fn schema() -> Block {
        block(
            "A pair of EKS managed node groups: On-Demand for what must not stop, and Spot for what can.",
            Pair::members(),
        )
    }

    pub fn block(&self, half: Half) -> &Value<HalfBlock> {
        match half {
            Half::OnDemand => &self.on_demand,
            Half::Spot => &self.spot,
        }
    }

    pub fn half(&self, half: Half) -> Option<&HalfBlock> {
        self.block(half).as_ref_option()
    }

    pub fn half_mut(&mut self, half: Half) -> Option<&mut HalfBlock> {
        match half {
            Half::OnDemand => self.on_demand.as_mut_option(),
            Half::Spot => self.spot.as_mut_option(),
        }
    }

    /// The halves that are not left out.
    pub fn halves(&self) -> Vec<Half> {
        Half::BOTH.into_iter().filter(|half| !self.block(*half).is_null()).collect()
    }

    /// The arguments alone, with every read-only attribute unknown.
    pub fn arguments(&self) -> Pair {
        let Pair { id, owner_id, unfinished, autoscaler_priorities, .. } = Pair::unknown();
        let mut pair = Pair { id, owner_id, unfinished, autoscaler_priorities, ..self.clone() };
        for half in Half::BOTH {
            pair.half_mut(half).into_iter().for_each(|block| block.computed = Computed::unknown());
        }
        pair
    }
}
