//! The public parameters of Systems Manager that name the images' releases.

use axum::body::Bytes;
use http::Request;
use regex_lite::Regex;
use serde_json::{Value as Json, json};

use super::world::World;
use super::{Refusal, refusal, text};

/// Each family with the names of its parameters, after `/aws/service/`.
const PARAMETERS: [(&str, &str); 4] = [
    (
        "AL2023",
        r"eks/optimized-ami/(1\.\d+)/amazon-linux-2023/(?:x86_64|arm64)/(?:standard|nvidia|neuron)/recommended/release_version",
    ),
    ("AL2", r"eks/optimized-ami/(1\.(?:2\d|3[012]))/amazon-linux-2(?:-gpu|-arm64)?/recommended/release_version"),
    (
        "BOTTLEROCKET",
        r"bottlerocket/aws-k8s-(1\.\d+)(?:-nvidia|-fips)?/(?:x86_64|arm64)/(?:latest|1\.(\d+)\.0)/image_version",
    ),
    ("WINDOWS", r"ami-windows-latest/Windows_Server-20(?:19|22|25)-English-(?:Core|Full)-EKS_Optimized-(1\.\d+)"),
];

pub fn parse(request: &Request<Bytes>) -> (String, Json) {
    let target = request.headers()["x-amz-target"].to_str().unwrap();
    (target.rsplit('.').next().unwrap().to_owned(), serde_json::from_slice(request.body()).unwrap())
}

pub fn serve(world: &World, operation: &str, input: &Json) -> Result<Json, Refusal> {
    if operation != "GetParameter" {
        return Err(refusal(400, "UnknownOperationException", "The simulator has no such operation"));
    }
    let name = text(input, "Name");
    let parameter = |(family, pattern): (&str, &str)| {
        let found = Regex::new(&format!("^/aws/service/{pattern}$")).unwrap().captures(name)?;
        let newest = Some(world.release_days.len() - 1);
        let nth = found.get(2).map_or(newest, |minor| minor.as_str().parse::<usize>().ok()?.checked_sub(50))?;
        let day = world.release_days.get(nth)?;
        let written =
            humantime::parse_rfc3339(&format!("{}-{}-{}T12:00:00Z", &day[..4], &day[4..6], &day[6..])).unwrap();
        let release = world.release(family, &found[1], nth);
        let value = if family == "WINDOWS" {
            json!({"image_id": "ami-1", "release_version": release}).to_string()
        } else {
            release
        };
        let seconds = written.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs_f64();
        Some(json!({"Parameter": {"Name": name, "Type": "String", "Value": value, "LastModifiedDate": seconds}}))
    };
    PARAMETERS.into_iter().find_map(parameter).ok_or_else(|| refusal(400, "ParameterNotFound", ""))
}
