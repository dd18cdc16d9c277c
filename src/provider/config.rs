//! The provider block.

use std::env;
use std::sync::Arc;

use async_trait::async_trait;
use tf_provider::schema::Schema;
use tf_provider::value::ValueEmpty;
use tf_provider::{AttributePath, Diagnostics, Provider};

use super::schema::{Bool, Number, Str, block, map, set};
use super::session::{Session, Settings};
use super::value::{
    Blocks, Flag, Numeric, Text, TextList, TextMap, Value, ValueExt, known_blocks, known_duration, known_map,
    known_text, owned_list, owned_text,
};
use crate::cloud::{Connection, Role};
use crate::domain::known::Known;
use crate::domain::region;
use crate::domain::tags::{self, IgnoredTags};
use crate::domain::text::{did_you_mean, quote};
use crate::plugin::Report;

pub struct EksSpot(pub Arc<Session>);

terraform_block! {
    pub struct ProviderConfig {
        region: Text = optional(Str, "The AWS region. Defaults to `AWS_REGION`, then the profile's."),
        profile: Text = optional(Str, "A profile of the shared AWS files. It wins over keys in the environment."),
        allowed_account_ids: TextList = optional(set(Str), "Refuse to work in any other account."),
        max_retries: Numeric = optional(
            Number,
            "How many times a throttled or failed AWS request is sent again, up to 3 seconds apart. Defaults to 25. An \
             apply keeps waiting out throttling, up to its timeouts. An endpoint that gives no answer at all fails the \
             run within about a minute.",
        ),
        custom_ca_bundle: Text = optional(
            Str,
            "A PEM file of further certificates to trust for AWS. Defaults to `AWS_CA_BUNDLE`, then to the profile's \
             `ca_bundle`.",
        ),
        offline: Flag = optional(Bool, "Skip the rules' AWS look-ups. `EKSSPOT_OFFLINE=1` turns it on too."),
        strict: Flag = optional(Bool, "Make rule warnings fail a plan. `EKSSPOT_STRICT=1` turns it on too."),
        assume_role: Blocks<RoleBlock> =
            repeated(RoleBlock::members(), "A role to assume. Several are assumed in order."),
        default_tags: Value<DefaultTagsBlock> =
            single(DefaultTagsBlock::members(), "Tags for every pair. Those of the `aws` provider do not carry over."),
        ignore_tags: Value<IgnoreTagsBlock> = single(
            IgnoreTagsBlock::members(),
            "Tags that other tools manage. They are never drift, and outlive a swap.",
        ),
    }
}

terraform_block! {
    pub struct RoleBlock {
        role_arn: Text = optional(Str, "The role to assume. Without it the block does nothing."),
        session_name: Text = optional(Str, "The session's name. Defaults to `eksspot`."),
        external_id: Text = optional(Str, "The external id that the role's trust policy asks for."),
        duration: Text = optional(Str, "The session's length, such as `1h`. Sessions are renewed as needed."),
        policy: Text = optional(Str, "A JSON policy that narrows the session."),
        policy_arns: TextList = optional(set(Str), "Managed policies that narrow the session."),
        tags: TextMap = optional(map(Str), "Session tags."),
        transitive_tag_keys: TextList = optional(set(Str), "The session tags that pass on to the next role."),
        source_identity: Text = optional(Str, "The identity that CloudTrail records for the session."),
    }
}

terraform_block! {
    pub struct DefaultTagsBlock {
        tags: TextMap = optional(map(Str), "Tags that a pair's own `tags` override."),
    }
}

terraform_block! {
    pub struct IgnoreTagsBlock {
        keys: TextList = optional(set(Str), "Exact keys."),
        key_prefixes: TextList = optional(set(Str), "Prefixes of keys."),
    }
}

#[async_trait]
impl Provider for EksSpot {
    type Config<'a> = ProviderConfig;
    type MetaState<'a> = ValueEmpty;

    fn schema(&self, _: &mut Diagnostics) -> Option<Schema> {
        let description = "Manages pairs of EKS managed node groups. Credentials and endpoints come from the AWS SDK's default chain.";
        Some(Schema { version: 0, block: block(description, ProviderConfig::members()) })
    }

    async fn validate<'a>(&self, diags: &mut Diagnostics, config: ProviderConfig) -> Option<()> {
        if let Ok(Some(name)) = known_text(&config.region)
            && !region::is_known(name)
        {
            let (path, hint) = (AttributePath::new("region"), did_you_mean(name, region::known()));
            if region::is_well_formed(name) {
                diags.warn_at(
                    path,
                    "Unknown region",
                    format!(
                        "{} is not a region that this provider knows. Unless AWS has added it since, no call will get \
                         through.{hint}",
                        quote(name)
                    ),
                );
            } else {
                diags.fail_at(
                    path,
                    "Invalid region",
                    format!("{} is not the name of an AWS region.{hint}", quote(name)),
                );
            }
        }
        if let Some(retries) = config.max_retries.as_ref_option().filter(|retries| retries.count().is_none()) {
            diags.fail_at(
                AttributePath::new("max_retries"),
                "Invalid max_retries",
                format!("{retries} is not a whole number of at least 0."),
            );
        }
        for (index, role) in (0..).zip(config.assume_role.iter().flatten()) {
            if let Some(Err(problem)) = role.as_ref_option().map(|role| known_duration(&role.duration)) {
                let path = AttributePath::new("assume_role").index(index).attribute("duration");
                diags.fail_at(path, "Invalid duration", problem);
            }
        }
        let defaults = config
            .default_tags
            .iter()
            .flat_map(|block| block.tags.iter().flatten())
            .filter(|(_, value)| !value.is_null());
        for problem in
            defaults.filter_map(|(key, value)| tags::problem(key, value.as_deref_option().unwrap_or_default()))
        {
            diags.fail_at(
                AttributePath::new("default_tags").attribute("tags"),
                "[invalid_tag] Invalid default tag",
                problem,
            );
        }
        Some(())
    }

    async fn configure<'a>(&self, diags: &mut Diagnostics, _: String, config: ProviderConfig) -> Option<()> {
        let access = config.access();
        self.0.configure(Settings {
            offline: config.offline.contains(&true) || config.offline.is_unknown() || switch(diags, "EKSSPOT_OFFLINE"),
            strict: config.strict.contains(&true) || switch(diags, "EKSSPOT_STRICT"),
            ignored_tags: config.ignored_tags(),
            default_tags: config.default_tags.and_then(|block| block.tags),
            access,
        });
        Some(())
    }
}

impl ProviderConfig {
    /// While any of it is unknown, nothing may fall back on the ambient region or credentials.
    fn access(&self) -> Known<(Connection, Vec<String>)> {
        let mut roles = Vec::new();
        for block in known_blocks(&self.assume_role)? {
            let Some(arn) = owned_text(&block.role_arn)? else { continue };
            roles.push(Role {
                arn,
                session_name: owned_text(&block.session_name)?,
                external_id: owned_text(&block.external_id)?,
                duration: block.duration.known().map(|_| known_duration(&block.duration).unwrap_or_default())?,
                policy: owned_text(&block.policy)?,
                policy_arns: owned_list(&block.policy_arns)?,
                tags: known_map(&block.tags)?,
                transitive_tag_keys: owned_list(&block.transitive_tag_keys)?,
                source_identity: owned_text(&block.source_identity)?,
            });
        }
        let max_retries = self.max_retries.as_ref_option().and_then(|retries| retries.count());
        let connection = Connection {
            region: owned_text(&self.region)?,
            profile: owned_text(&self.profile)?,
            roles,
            max_retries,
            ca_bundle: owned_text(&self.custom_ca_bundle)?,
        };
        Ok((connection, owned_list(&self.allowed_account_ids)?))
    }

    fn ignored_tags(&self) -> Known<IgnoredTags> {
        let Some(block) = self.ignore_tags.known()? else { return Ok(IgnoredTags::default()) };
        Ok(IgnoredTags { keys: owned_list(&block.keys)?, key_prefixes: owned_list(&block.key_prefixes)? })
    }
}

/// A misspelt value must not turn a check off in silence.
fn switch(diags: &mut Diagnostics, variable: &str) -> bool {
    match env::var(variable).unwrap_or_default().trim().to_lowercase().as_str() {
        "1" | "true" => true,
        "" | "0" | "false" => false,
        other => {
            diags.fail(format!("Invalid {variable}"), format!("It is {}. Set it to 1 or 0.", quote(other)));
            false
        }
    }
}
