//! Regions, credentials and accounts.

use crate::support::hcl::{ROLE, pair};
use crate::support::simulator::SECRET;
use crate::{applied, setup};

#[test]
fn a_bad_region_is_named() {
    let (_aws, mut project) = setup();
    project
        .write(pair())
        .provider("region = \"us-east-1a\"")
        .validate()
        .failed()
        .says(&["Invalid region", "Did you mean \"us-east-1\"?"]);
    project.provider("region = \"us-eats-1\"").validate().succeeded().says(&["Unknown region", "us-east-1"]);
    project.set_env("AWS_REGION", "Virginia");
    project.provider("").apply().failed().says(&["\"Virginia\" is not the name of a region"]);
}

#[test]
fn an_endpoint_that_is_not_there_is_an_error_not_a_hang() {
    let (_aws, mut project) = setup();
    project.set_env("AWS_ENDPOINT_URL", "http://127.0.0.1:1");
    project.write(pair()).provider("max_retries = 1").apply().failed().says(&["Check the region, the network"]);
}

#[test]
fn an_unknown_region_never_falls_back_on_the_ambient_one() {
    let (aws, project) = setup();
    project
        .provider("region = terraform_data.later.output")
        .write(pair().and("resource \"terraform_data\" \"later\" { input = \"us-east-1\" }"));
    project.plan().succeeded().quiet();
    assert!(aws.world().calls.is_empty());
    project.apply_saved().succeeded();
    assert_eq!(aws.world().names().len(), 2);
}

#[test]
fn a_profile_wins_over_the_environment_and_roles_are_assumed_from_it() {
    let (aws, project) = setup();
    project
        .file("../.aws/config", format!("[profile ops]\naws_access_key_id = ops\naws_secret_access_key = {SECRET}\n"));
    project.provider(&format!(
        "profile = \"ops\"; assume_role {{ role_arn = \"{ROLE}\"; external_id = \"e-1\"; duration = \"1h\"; source_identity = \"ci\"; \
         tags = {{ team = \"shop\" }}; transitive_tag_keys = [\"team\"] }}"
    ));
    project.write(pair()).apply().succeeded().quiet();
    let asked = aws.world().inputs("sts:AssumeRole")[0].clone();
    assert_eq!(
        [
            &asked["ExternalId"],
            &asked["SourceIdentity"],
            &asked["TransitiveTagKeys.member.1"],
            &asked["DurationSeconds"]
        ],
        ["e-1", "ci", "team", "3600"]
    );
    for call in &aws.world().calls {
        assert_eq!(call.key, if call.action == "sts:AssumeRole" { "ops" } else { "assumed" }, "{}", call.action);
    }
    project.provider("profile = \"missing\"").plan().failed().says(&["missing"]);
}

#[test]
fn another_account_is_refused() {
    let (aws, project) = setup();
    project
        .write(pair())
        .provider("allowed_account_ids = [\"444455556666\"]")
        .plan()
        .failed()
        .says(&["111122223333", "444455556666"]);
    assert_eq!(aws.world().calls.len(), 1);
    project.provider("allowed_account_ids = [\"111122223333\"]").plan().succeeded().quiet();
}

#[test]
fn the_wrong_region_or_account_does_not_pass_for_a_deleted_pair() {
    let (_aws, mut project) = applied(pair());
    project.provider("region = \"eu-west-1\"").apply().failed().says(&["region us-east-1", "region eu-west-1"]);
    project.run(&["destroy", "-refresh=false", "-auto-approve", "-json"]).failed().says(&["region eu-west-1"]);
    project.set_env("AWS_ACCESS_KEY_ID", "elsewhere");
    project.provider("").apply().failed().says(&["account 999999999999"]);
    assert_eq!(project.state()["spot"]["node_group_name"], crate::SPOT);
}

#[test]
fn a_ca_bundle_is_trusted_however_it_was_saved_and_a_bad_one_is_named() {
    let (aws, mut project) = setup();
    let (endpoint, certificate) = aws.behind_tls();
    project.set_env("AWS_ENDPOINT_URL", &endpoint);
    project.write(pair()).provider("max_retries = 0").apply().failed().says(&["UnknownIssuer"]);

    project.set_env("AWS_CA_BUNDLE", "ca.pem");
    project.apply().failed().says(&["the CA bundle ca.pem cannot be used"]);
    project.file("ca.pem", "not a certificate").apply().failed().says(&["holds no PEM certificate"]);
    project.file("ca.pem", format!("\u{feff}{}", certificate.replace('\n', "\r\n"))).apply().succeeded().quiet();
    project.file("other.pem", format!("# Our proxy\n{certificate}")).file("ca.pem", "");
    project.provider("custom_ca_bundle = \"other.pem\"").assert_no_changes();
    project.env.remove("AWS_CA_BUNDLE");
    project.set_env("AWS_CONFIG_FILE", "aws.ini");
    project.file("aws.ini", "[default]\nca_bundle = other.pem\n").provider("").assert_no_changes();
}
