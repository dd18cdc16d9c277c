//! Every rule.

use super::rule::Rule;

/// In the order of the manual.
pub static RULES: &[&Rule] = &[
    &super::mixed_instance_sizes::RULE,
    &super::spot_taint_missing::RULE,
    &super::spot_label_missing::RULE,
    &super::label_contradicts_capacity::RULE,
    &super::ssh_open_to_world::RULE,
    &super::uneven_memory::RULE,
    &super::max_pods_limited::RULE,
    &super::few_spot_types::RULE,
    &super::few_zones::RULE,
    &super::on_demand_too_small::RULE,
    &super::no_untainted_nodes::RULE,
    &super::architectures_differ::RULE,
    &super::version_behind::RULE,
    &super::release_behind::RULE,
    &super::few_free_addresses::RULE,
    &super::template_security_groups::RULE,
    &super::gpu_without_driver::RULE,
    &super::too_many_scaling_tags::RULE,
    &super::unknown_instance_type::RULE,
    &super::type_not_offered::RULE,
    &super::version_mismatch::RULE,
    &super::mixed_architectures::RULE,
    &super::ami_mismatch::RULE,
    &super::ami_unsupported::RULE,
    &super::duplicate_instance_type::RULE,
    &super::spot_unsupported::RULE,
    &super::invalid_instance_types::RULE,
    &super::invalid_label::RULE,
    &super::invalid_taint::RULE,
    &super::invalid_size::RULE,
    &super::invalid_update_config::RULE,
    &super::invalid_name::RULE,
    &super::invalid_role_arn::RULE,
    &super::invalid_tag::RULE,
    &super::invalid_subnet::RULE,
    &super::unusable_subnet::RULE,
    &super::invalid_target_group::RULE,
    &super::invalid_node::RULE,
    &super::invalid_warm_pool::RULE,
    &super::launch_template_conflict::RULE,
    &super::template_user_data::RULE,
    &super::unsound_template::RULE,
];

pub fn find(code: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.code == code)
}
