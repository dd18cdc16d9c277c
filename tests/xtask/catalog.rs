//! Writes the embedded table of instance types from DescribeInstanceTypes.

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use eksspot::aws;
use eksspot::cloud::Connection;
use eksspot::domain::catalog;

use crate::support::process::start_moto;
use crate::support::{RUNTIME, repository};

/// Asks the real EC2, with the credentials and region of the environment.
pub fn from_aws() {
    write(&RUNTIME.block_on(aws::load(&Connection::default())).unwrap(), "Amazon EC2");
}

pub fn from_moto(version: &str) {
    let folder = tempfile::tempdir().unwrap();
    let (_moto, url) = start_moto(folder.path());
    let loader = aws_config::defaults(BehaviorVersion::latest()).region(Region::new("us-east-1")).endpoint_url(url);
    let config =
        RUNTIME.block_on(loader.credentials_provider(Credentials::new("moto", "moto", None, None, "moto")).load());
    write(&config, &format!("moto {version} (https://github.com/getmoto/moto, Apache-2.0)"));
}

fn write(config: &SdkConfig, source: &str) {
    let mut types = RUNTIME.block_on(aws::all_instance_types(config)).unwrap();
    types.sort_by(|a, b| a.name.cmp(&b.name));
    let rows: String = types.iter().map(|instance| catalog::row(instance) + "\n").collect();
    let table = format!(
        "# Written by `make catalog` from DescribeInstanceTypes as served by {source}.\n{}\n{rows}",
        catalog::HEADER
    );
    std::fs::write(repository("src/domain/instance_types.tsv"), table).unwrap();
    println!("{} instance types", types.len());
}
