//! EC2's launch templates.

use base64::prelude::{BASE64_STANDARD, Engine};
use regex_lite::Regex;
use serde_json::{Value as Json, json};

use super::ec2::filter;
use super::query::list;
use super::world::{Template, World};
use super::{Refusal, refusal, text};

pub fn create(world: &mut World, input: &Json) -> Result<Json, Refusal> {
    let name = text(input, "LaunchTemplateName");
    let token = text(input, "ClientToken");
    if let Some(reply) = world.replies_by_token.get(token) {
        return Ok(reply.clone());
    }
    if !Regex::new(r"^[a-zA-Z0-9().\-/_]{3,128}$").unwrap().is_match(name) {
        return Err(refusal(400, "InvalidLaunchTemplateName.MalformedException", "The name is not valid."));
    }
    if world.templates.iter().any(|template| template.name == name) {
        return Err(refusal(
            400,
            "InvalidLaunchTemplateName.AlreadyExistsException",
            "Launch template name already in use.",
        ));
    }
    let data = as_described(input, "LaunchTemplateData.");
    if !BASE64_STANDARD.decode(text(&data, "userData")).is_ok_and(|bytes| bytes.len() <= 16384) {
        return Err(refusal(400, "InvalidUserData.Malformed", "User data is limited to 16384 bytes."));
    }
    if data["tagSpecificationSet"].as_array().into_iter().flatten().any(|it| it.get("tagSet").is_none()) {
        return Err(refusal(400, "InvalidParameterValue", "Tag specification must have at least one tag"));
    }
    world.add_template(name, [data]);
    let tags =
        list(input, "TagSpecification.1.Tag", ".Key").into_iter().zip(list(input, "TagSpecification.1.Tag", ".Value"));
    let template = world.templates.last_mut().unwrap();
    template.tags = tags.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    let reply = json!({"launchTemplate": summary(template)});
    world.replies_by_token.extend((!token.is_empty()).then(|| (token.to_owned(), reply.clone())));
    Ok(reply)
}

/// From a request's `A.1.B=x` to an answer's `{"aSet": [{"b": "x"}]}`.
fn as_described(input: &Json, prefix: &str) -> Json {
    let mut data = json!({});
    for (path, value) in input.as_object().unwrap() {
        let Some(path) = path.strip_prefix(prefix) else { continue };
        let mut place = &mut data;
        let mut steps = path.split('.').peekable();
        while let Some(step) = steps.next() {
            let member = step[..1].to_lowercase() + &step[1..];
            let Some(index) =
                steps.next_if(|next| next.parse::<usize>().is_ok()).map(|it| it.parse::<usize>().unwrap())
            else {
                place = &mut place[member];
                continue;
            };
            let elements = &mut place[member + "Set"];
            let mut all = elements.as_array().cloned().unwrap_or_default();
            all.resize(all.len().max(index), Json::Null);
            *elements = all.into();
            place = &mut elements[index - 1];
        }
        *place = value.clone();
    }
    data
}

fn summary(template: &Template) -> Json {
    json!({
        "launchTemplateId": template.id,
        "launchTemplateName": template.name,
        "defaultVersionNumber": template.default_version,
        "latestVersionNumber": template.versions.len(),
        "tagSet": Vec::from_iter(template.tags.iter().map(|(key, value)| json!({"key": key, "value": value}))),
    })
}

pub fn matching(world: &World, input: &Json) -> Vec<Json> {
    let keys = [list(input, "LaunchTemplateId", ""), list(input, "LaunchTemplateName", "")].concat();
    let passes = |template: &&Template| {
        let has_tag = |name: &str| {
            let value = template.tags.get(name.strip_prefix("tag:").expect("only filters by tag are simulated"));
            value.is_some_and(|value| filter(input, name).unwrap().contains(&value.as_str()))
        };
        (keys.is_empty() || keys.iter().any(|key| *key == template.id || *key == template.name))
            && list(input, "Filter", ".Name").into_iter().all(has_tag)
    };
    world.templates.iter().filter(passes).map(summary).collect()
}

pub fn delete(world: &mut World, input: &Json) -> Result<Json, Refusal> {
    let id = text(input, "LaunchTemplateId");
    let position = world.templates.iter().position(|template| template.id == id).ok_or_else(|| not_found(id, ""))?;
    if world.groups.values().any(|group| group.description["launchTemplate"]["id"] == id) {
        world.deleted_in_use.push(id.to_owned());
    }
    Ok(json!({"launchTemplate": summary(&world.templates.remove(position))}))
}

pub fn version(world: &World, input: &Json) -> Result<Json, Refusal> {
    let id = text(input, "LaunchTemplateId");
    let name = text(input, "LaunchTemplateName");
    match world.template(id, name, text(input, "LaunchTemplateVersion.1")).ok_or_else(|| not_found(id, name))? {
        (template, Some(number)) => Ok(json!({
            "launchTemplateId": template.id,
            "launchTemplateName": template.name,
            "versionNumber": number,
            "launchTemplateData": template.versions[number - 1],
        })),
        _ => Err(refusal(400, "InvalidLaunchTemplateId.VersionNotFound", "Could not find the specified version")),
    }
}

fn not_found(id: &str, name: &str) -> Refusal {
    let (code, key) = match id {
        "" => ("InvalidLaunchTemplateName.NotFoundException", format!("name {name}")),
        _ => ("InvalidLaunchTemplateId.NotFound", format!("ID {id}")),
    };
    refusal(400, code, format!("The specified launch template, with template {key}, does not exist."))
}
