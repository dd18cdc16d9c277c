//! From the provider block to the SDK's configuration.

use std::time::Duration;

use aws_config::profile::{self, ProfileFileCredentialsProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};

use super::roles::AssumedRole;
use super::{retries, trust};
use crate::cloud::{CloudError, Connection, ErrorKind, Result};
use crate::domain::region;

/// Makes no call: credentials are fetched with the first request.
pub async fn load(connection: &Connection) -> Result<SdkConfig> {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(5))
        .operation_attempt_timeout(Duration::from_secs(20));
    let mut loader = aws_config::defaults(BehaviorVersion::latest()).timeout_config(timeouts.build());
    if let Some(region) = &connection.region {
        loader = loader.region(Region::new(region.clone()));
    }
    if let Some(profile) = &connection.profile {
        loader = loader.profile_name(profile);
    }
    let bundle = bundle_path(connection).await;
    check_profile(connection).await?;
    let client = bundle.map(|path| trust::read_bundle(&path)).transpose()?.map(trust::client_trusting);
    if let Some(client) = &client {
        loader = loader.http_client(client.clone());
    }
    let mut config = loader.load().await;
    match config.region().map(Region::as_ref) {
        Some(region) if region::is_well_formed(region) => {}
        Some(region) => {
            return Err(CloudError::new(ErrorKind::NoRegion, "AWS", format!("{region:?} is not the name of a region")));
        }
        None => return Err(CloudError::new(ErrorKind::NoRegion, "AWS", "no region is configured")),
    }
    config = config.to_builder().retry_config(retries::config(config.retry_config(), connection.max_retries)).build();
    if let Some(profile) = &connection.profile {
        // As in hashicorp/aws, a profile named in the block wins over keys in the environment.
        let mut context = ProviderConfig::default()
            .with_region(config.region().cloned())
            .with_behavior_version(config.behavior_version());
        if let Some(client) = client {
            context = context.with_http_client(client);
        }
        config = with_credentials(
            &config,
            ProfileFileCredentialsProvider::builder().configure(&context).profile_name(profile).build(),
        );
    }
    for role in &connection.roles {
        config = with_credentials(&config, AssumedRole::new(role, &config));
    }
    Ok(config)
}

/// The SDK itself reads neither the variable nor the profile's setting.
async fn bundle_path(connection: &Connection) -> Option<String> {
    let given = connection.ca_bundle.clone().or(std::env::var("AWS_CA_BUNDLE").ok()).filter(|path| !path.is_empty());
    if given.is_some() {
        return given;
    }
    profiles(connection).await?.get("ca_bundle").filter(|path| !path.is_empty()).map(str::to_owned)
}

/// The SDK would name a missing profile only to the first of several requests, and tell the others that the error is
/// "already taken".
async fn check_profile(connection: &Connection) -> Result<()> {
    match &connection.profile {
        Some(name) if profiles(connection).await.is_some_and(|all| all.get_profile(name).is_none()) => Err(
            CloudError::new(ErrorKind::NoCredentials, "AWS", format!("the shared AWS files have no profile {name}")),
        ),
        _ => Ok(()),
    }
}

async fn profiles(connection: &Connection) -> Option<profile::ProfileSet> {
    let (files, variables, paths) = Default::default();
    profile::load(&files, &variables, &paths, connection.profile.clone().map(Into::into)).await.ok()
}

fn with_credentials(config: &SdkConfig, provider: impl ProvideCredentials + 'static) -> SdkConfig {
    config.to_builder().credentials_provider(SharedCredentialsProvider::new(provider)).build()
}
