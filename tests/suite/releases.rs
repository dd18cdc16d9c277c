//! `release_version = "latest"`, and the warning about an old release.

use crate::support::hcl::pair;
use crate::support::simulator::Simulator;
use crate::{ON_DEMAND, OTHER_SPOT_TYPES, SPOT, applied};

const LATEST: &str = r#"release_version = "latest""#;

fn release(aws: &Simulator, group: &str) -> String {
    aws.world().group(group).description["releaseVersion"].as_str().unwrap().to_owned()
}

#[test]
fn latest_rolls_only_when_the_release_has_moved_and_to_the_one_that_the_plan_showed() {
    for (ami_type, second) in [
        ("AL2023_x86_64_STANDARD", "1.33.5-20261215"),
        ("BOTTLEROCKET_x86_64", "1.51.0-5d9ac849"),
        ("WINDOWS_CORE_2022_x86_64", "1.33-2026.12.15"),
    ] {
        let (aws, project) = applied(pair().spot(&format!("{LATEST}; ami_type = {ami_type:?}")));
        assert_eq!(project.run(&["plan", "-refresh=false", "-detailed-exitcode"]).code, Some(0));
        project.assert_no_changes();
        aws.world().release_days.push("20261215");
        project.plan().succeeded().says(&["the spot half rolls", "spot.release_version"]);
        assert_eq!(
            project.saved_plan()["resource_changes"][0]["change"]["after"]["spot"]["effective_release_version"],
            second
        );

        aws.world().release_days.push("20261222");
        project.apply_saved().succeeded();
        assert_eq!((release(&aws, SPOT), release(&aws, ON_DEMAND)), (second.into(), "1.33.5-20261201".into()));
        assert_eq!(project.state()["spot"]["release_version"], "latest");

        aws.world().release_days.truncate(1);
        project.assert_no_changes();
    }
}

#[test]
fn it_can_be_set_later_beside_a_new_version_or_in_a_swap() {
    let (aws, project) = applied(pair().undrained());
    let following = pair().undrained().with(LATEST);
    project.converge(&following).quiet();
    assert_eq!(aws.world().writes(), [""; 0]);

    aws.world().release_days.push("20261215");
    aws.world().add_cluster("shop", "1.34");
    let upgraded = following.with("version = \"1.34\"");
    project.write(&upgraded).plan().succeeded();
    aws.world().release_days.push("20261222");
    project.apply_saved().succeeded();
    assert_eq!(release(&aws, SPOT), "1.34.5-20261215");
    project.converge(upgraded.spot(OTHER_SPOT_TYPES));
    assert_eq!([ON_DEMAND, "apps-spot-2"].map(|group| release(&aws, group)), ["1.34.5-20261222"; 2]);
}

#[test]
fn offline_it_is_still_followed_and_without_the_permission_that_is_said() {
    let (aws, project) = applied(pair());
    aws.world().release_days.push("20261215");
    aws.world().denied.insert("ssm:GetParameter".into());
    project.plan().succeeded().says(&["ssm:GetParameter is not allowed", "release_behind"]);
    project.write(pair().with(LATEST)).apply().failed().says(&["may roll"]).says(&["Allow ssm:GetParameter"]);
    assert_eq!(aws.world().writes(), [""; 0]);

    aws.world().denied.clear();
    project.provider("offline = true").converge(pair().with(LATEST));
    aws.world().release_days.push("20261222");
    project.converge(pair().with(LATEST));
    assert_eq!(release(&aws, SPOT), "1.33.5-20261222");
}

#[test]
fn a_release_that_is_not_pinned_draws_a_warning_after_90_days() {
    let edit = pair().spot(r#"ami_type = "BOTTLEROCKET_x86_64""#);
    let (aws, project) = applied(&edit);
    aws.world().release_days.push("20270301");
    project.plan().succeeded().quiet();
    aws.world().release_days.push("20270302");
    let run = project.provider("strict = true").plan().succeeded();
    run.says(&["[release_behind]", "91 days older", "1.33.5-20270302"]);
    let pinned = edit.on_demand(r#"release_version = "1.33.5-20261201""#);
    let run = project
        .provider("")
        .write(pinned)
        .plan()
        .succeeded()
        .says(&["[release_behind]", "1.50.0-5d9ac849, which is 91 days"]);
    assert_eq!(run.diagnostics.len(), 1);
}

#[test]
fn a_release_that_an_earlier_refresh_saw_is_not_rolled_to() {
    let (aws, project) = applied(pair());
    aws.world().release_days.push("20261215");
    project.refresh().succeeded();
    aws.world().release_days.push("20261222");
    project.provider("offline = true").converge(pair().spot(LATEST));
    assert_eq!(release(&aws, SPOT), "1.33.5-20261222");
}
