//! The EKS API.

use axum::body::Bytes;
use http::{Request, Response};
use serde_json::{Value as Json, json};

use super::eks_rules::{self as rules, invalid};
use super::world::{Group, Work, World};
use super::{ACCOUNT, ADDED_GROUP, CLUSTER_GROUP, REGION, Refusal, refusal, text, texts};

type Answer = Result<Json, Refusal>;

/// Times are seconds since the epoch, with a fraction.
const CREATED_AT: f64 = 1_797_000_000.555;
/// On the wire, these are null where a group has none.
const OPTIONAL_MEMBERS: [&str; 9] = [
    "diskSize",
    "instanceTypes",
    "labels",
    "launchTemplate",
    "nodeRepairConfig",
    "remoteAccess",
    "resources",
    "taints",
    "warmPoolConfig",
];

fn described(description: &Json) -> Json {
    let mut members = description.as_object().unwrap().clone();
    OPTIONAL_MEMBERS.into_iter().for_each(|member| _ = members.entry(member).or_insert(Json::Null));
    json!({"nodegroup": members})
}

/// The operation, and its body with the members of the path and query.
pub fn parse(request: &Request<Bytes>) -> (String, Json) {
    let mut input = serde_json::from_slice(request.body()).unwrap_or(json!({}));
    let decoded: Vec<String> = request
        .uri()
        .path()
        .split('/')
        .skip(1)
        .map(|part| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into())
        .collect();
    let path: Vec<&str> = decoded.iter().map(String::as_str).collect();
    let operation = match (request.method().as_str(), &path[..]) {
        ("GET", ["clusters", _]) => "DescribeCluster",
        ("GET", ["clusters", _, "node-groups"]) => "ListNodegroups",
        ("POST", ["clusters", _, "node-groups"]) => "CreateNodegroup",
        ("GET", ["clusters", _, "node-groups", _]) => "DescribeNodegroup",
        ("DELETE", ["clusters", _, "node-groups", _]) => "DeleteNodegroup",
        ("POST", ["clusters", _, "node-groups", _, "update-config"]) => "UpdateNodegroupConfig",
        ("POST", ["clusters", _, "node-groups", _, "update-version"]) => "UpdateNodegroupVersion",
        ("GET", ["clusters", _, "updates", _]) => "DescribeUpdate",
        ("POST", ["tags", _]) => "TagResource",
        ("DELETE", ["tags", _]) => "UntagResource",
        _ => "Unknown",
    };
    match path[..] {
        ["tags", arn] => {
            let mut parts = arn.split('/').skip(1);
            input["clusterName"] = json!(parts.next());
            input["nodegroupName"] = json!(parts.next());
            input["resourceArn"] = json!(arn);
        }
        ["clusters", cluster, "updates", id] => (input["clusterName"], input["updateId"]) = (json!(cluster), json!(id)),
        ["clusters", cluster, "node-groups", name, ..] => {
            (input["clusterName"], input["nodegroupName"]) = (json!(cluster), json!(name))
        }
        ["clusters", cluster, ..] => input["clusterName"] = json!(cluster),
        _ => {}
    }
    for (name, value) in form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()) {
        input[&*name] = if name == "tagKeys" {
            texts(&input["tagKeys"]).into_iter().chain([&*value]).collect()
        } else {
            json!(value)
        };
    }
    (operation.to_owned(), input)
}

pub fn error(refusal: &Refusal) -> Response<String> {
    Response::builder()
        .status(refusal.status)
        .header("x-amzn-errortype", &refusal.code)
        .body(json!({"message": refusal.message}).to_string())
        .unwrap()
}

pub fn no_cluster(input: &Json) -> Refusal {
    refusal(404, "ResourceNotFoundException", format!("No cluster found for name: {}.", text(input, "clusterName")))
}

pub fn serve(world: &mut World, operation: &str, input: &Json) -> Answer {
    let key = (text(input, "clusterName").to_owned(), text(input, "nodegroupName").to_owned());
    let token = text(input, "clientRequestToken");
    if let Some(reply) = world.replies_by_token.get(token) {
        return Ok(reply.clone());
    }
    let cluster = world.clusters.get(&key.0).cloned().ok_or_else(|| no_cluster(input))?;
    let reply = match operation {
        "DescribeCluster" => json!({"cluster": {
            "name": key.0,
            "status": if cluster.is_updating { "UPDATING" } else { "ACTIVE" },
            "version": cluster.version,
            "endpoint": cluster.endpoint,
            "certificateAuthority": {"data": Some(cluster.certificate_authority).filter(|data| !data.is_empty())},
            "createdAt": CREATED_AT,
            "resourcesVpcConfig": {"vpcId": "vpc-main", "clusterSecurityGroupId": CLUSTER_GROUP, "securityGroupIds": [ADDED_GROUP]},
            "kubernetesNetworkConfig": match cluster.is_ipv6 {
                true => json!({"ipFamily": "ipv6", "serviceIpv4Cidr": null, "serviceIpv6Cidr": "fd30:1c53:5f8a::/108"}),
                false => json!({"ipFamily": "ipv4", "serviceIpv4Cidr": "10.100.0.0/16", "serviceIpv6Cidr": null}),
            },
        }}),
        "ListNodegroups" => {
            let (page, next) = world.page(names_in(world, &key.0), text(input, "nextToken"), 100);
            json!({"nodegroups": page, "nextToken": next})
        }
        "CreateNodegroup" if cluster.is_updating => {
            return Err(refusal(
                400,
                "InvalidRequestException",
                format!("Cluster '{}' is not in ACTIVE status", key.0),
            ));
        }
        "CreateNodegroup" => create(world, key, &cluster.version, input)?,
        _ => {
            let code =
                if operation.ends_with("agResource") { "NotFoundException" } else { "ResourceNotFoundException" };
            let same_arn =
                |group: &&Group| input.get("resourceArn").is_none_or(|arn| *arn == group.description["nodegroupArn"]);
            let mut group = world
                .groups
                .get(&key)
                .filter(same_arn)
                .cloned()
                .ok_or_else(|| refusal(404, code, format!("No node group found for name: {}.", key.1)))?;
            let reply = on_group(world, &mut group, operation, &cluster.version, input)?;
            world.groups.insert(key, group);
            reply
        }
    };
    if !token.is_empty() {
        world.replies_by_token.insert(token.to_owned(), reply.clone());
    }
    Ok(reply)
}

fn names_in<'a>(world: &'a World, cluster: &str) -> Vec<&'a String> {
    world
        .groups
        .range((cluster.to_owned(), String::new())..)
        .map(|(key, _)| key)
        .take_while(|key| key.0 == cluster)
        .map(|key| &key.1)
        .collect()
}

fn on_group(world: &mut World, group: &mut Group, operation: &str, cluster_version: &str, input: &Json) -> Answer {
    let in_use = |message: &str| Err(refusal(409, "ResourceInUseException", message));
    match operation {
        "DescribeNodegroup" => Ok(described(&group.description)),
        "DescribeUpdate" => match group.updates.iter().find(|update| update["id"] == input["updateId"]) {
            Some(update) => Ok(json!({"update": update})),
            None => Err(refusal(404, "ResourceNotFoundException", "No update found")),
        },
        "TagResource" => {
            rules::tags(&input["tags"])?;
            group.description["tags"].as_object_mut().unwrap().extend(input["tags"].as_object().unwrap().clone());
            rules::tags(&group.description["tags"]).map(|()| json!({}))
        }
        "UntagResource" => {
            group.description["tags"]
                .as_object_mut()
                .unwrap()
                .retain(|key, _| !texts(&input["tagKeys"]).contains(&key.as_str()));
            Ok(json!({}))
        }
        "DeleteNodegroup" if group.status() == "UPDATING" => {
            in_use("Nodegroup cannot be deleted as it is being updated")
        }
        "DeleteNodegroup" => {
            // The Auto Scaling group goes to zero, so all nodes go together.
            world.terminated.append(&mut group.instances);
            if group.status() != "DELETING" {
                group.work = world.schedule(Work::Delete);
            }
            group.description["status"] = "DELETING".into();
            Ok(described(&group.description))
        }
        _ if group.status() != "ACTIVE" && (group.status() != "DEGRADED" || world.is_harsh) => {
            in_use("Nodegroup cannot be updated as it is currently not in Active State")
        }
        _ if world.is_harsh && world.groups.values().any(|other| other.status() == "UPDATING") => {
            in_use("Cluster already has an update in progress")
        }
        "UpdateNodegroupConfig" => Ok(begin_update(world, group, config_changes(&group.description, input)?, false)),
        "UpdateNodegroupVersion" => {
            let mut changes = version_changes(world, &group.description, cluster_version, input)?;
            let scaling = &mut group.description["scalingConfig"];
            changes["scalingConfig"] = json!({"maxSize": scaling["maxSize"], "desiredSize": scaling["desiredSize"]});
            // The surge of two nodes for each of two zones.
            ["maxSize", "desiredSize"]
                .into_iter()
                .for_each(|size| scaling[size] = json!(scaling[size].as_u64().unwrap() + 4));
            Ok(begin_update(world, group, changes, true))
        }
        _ => Err(refusal(404, "UnknownOperationException", "The simulator has no such operation")),
    }
}

fn create(world: &mut World, key: (String, String), cluster_version: &str, input: &Json) -> Answer {
    let (cluster, name) = &key;
    if world.groups.get(&key).is_some_and(|group| !world.is_harsh || group.status() != "CREATE_FAILED") {
        return Err(refusal(
            409,
            "ResourceInUseException",
            format!("NodeGroup already exists with name {name} and cluster name {cluster}"),
        ));
    }
    if names_in(world, cluster).len() >= world.group_quota {
        return Err(refusal(
            400,
            "ResourceLimitExceededException",
            format!("You have reached the limit of {} node groups in cluster {cluster}", world.group_quota),
        ));
    }
    rules::creation(world, input)?;
    let mut description = json!({
        "nodegroupArn": format!("arn:aws:eks:{REGION}:{ACCOUNT}:nodegroup/{cluster}/{name}/{}", world.uuid()),
        "createdAt": CREATED_AT,
        "modifiedAt": CREATED_AT,
        "status": "CREATING",
        "capacityType": "ON_DEMAND",
        "scalingConfig": {"minSize": 1, "desiredSize": 2, "maxSize": 2},
        "updateConfig": {"maxUnavailable": 1},
        "health": {"issues": []},
        "tags": {},
    });
    description
        .as_object_mut()
        .unwrap()
        .extend(input.as_object().unwrap().clone().into_iter().filter(|(member, _)| member != "clientRequestToken"));
    if input.get("launchTemplate").is_none() {
        let default_disk = if text(input, "amiType").starts_with("WINDOWS") { 50 } else { 20 };
        description["diskSize"] = input.get("diskSize").cloned().unwrap_or(json!(default_disk));
    }
    if world.template_data(&input["launchTemplate"]).is_none_or(|data| data.get("instanceType").is_none()) {
        description["instanceTypes"] = input.get("instanceTypes").cloned().unwrap_or(json!(["t3.medium"]));
    }
    if let Some(taints) = input.get("taints") {
        description["taints"] = taints.as_array().unwrap().iter().map(without_empty_value).collect();
    }
    let image = rules::image(world, &description, input, cluster_version)?;
    description.as_object_mut().unwrap().extend(image.as_object().unwrap().clone());
    rules::warm_pool(&description, &input["warmPoolConfig"])?;
    let group = Group { description: description.clone(), work: world.schedule(Work::Create), ..Group::default() };
    world.groups.insert(key, group);
    Ok(described(&description))
}

fn without_empty_value(taint: &Json) -> Json {
    Json::Object(taint.as_object().unwrap().clone().into_iter().filter(|(_, value)| value != "").collect())
}

fn begin_update(world: &mut World, group: &mut Group, changes: Json, replaces_nodes: bool) -> Json {
    let kind = if replaces_nodes { "VersionUpdate" } else { "ConfigUpdate" };
    let sizes = [("MinSize", "minSize"), ("MaxSize", "maxSize"), ("DesiredSize", "desiredSize")];
    let params: Vec<_> = match replaces_nodes {
        true => vec![("Version", &changes["version"]), ("ReleaseVersion", &changes["releaseVersion"])],
        false => sizes.map(|(kind, member)| (kind, &changes["scalingConfig"][member])).into(),
    };
    let params = params.into_iter().filter(|(_, value)| !value.is_null());
    let params: Json =
        params.map(|(kind, value)| json!({"type": kind, "value": value.to_string().trim_matches('"')})).collect();
    let update = json!({"id": world.uuid(), "status": "InProgress", "type": kind, "params": params, "createdAt": CREATED_AT, "errors": []});
    group.updates.push(update.clone());
    group.description["status"] = "UPDATING".into();
    group.work = world.schedule(Work::Update(changes, replaces_nodes));
    json!({"update": update})
}

fn config_changes(live: &Json, input: &Json) -> Answer {
    let mut changes = json!({});
    let mut scaling = live["scalingConfig"].clone();
    if let Some(sizes) = input.get("scalingConfig").and_then(Json::as_object) {
        if sizes.is_empty() {
            return invalid("Either all or at least one of minSize, maxSize, desiredSize must be provided");
        }
        scaling.as_object_mut().unwrap().extend(sizes.clone());
        changes["scalingConfig"] = input["scalingConfig"].clone();
    }
    rules::sizes(&scaling, input.get("updateConfig").unwrap_or(&live["updateConfig"]))?;
    if let Some(payload) = input.get("labels") {
        rules::labels(&payload["addOrUpdateLabels"])?;
        let mut labels = live["labels"].as_object().cloned().unwrap_or_default();
        labels.extend(payload["addOrUpdateLabels"].as_object().cloned().unwrap_or_default());
        for key in texts(&payload["removeLabels"]) {
            if payload["addOrUpdateLabels"].get(key).is_some() {
                return invalid("A label cannot be both added and removed");
            }
            labels.remove(key);
        }
        changes["labels"] = labels.into();
    }
    if let Some(payload) = input.get("taints") {
        let list = |json: &Json| json.as_array().cloned().unwrap_or_default();
        let added = list(&payload["addOrUpdateTaints"]);
        let removed = list(&payload["removeTaints"]);
        let mut taints = list(&live["taints"]);
        let among = |list: &[Json], taint: &Json| {
            list.iter().any(|other| other["key"] == taint["key"] && other["effect"] == taint["effect"])
        };
        if added.iter().any(|taint| among(&removed, taint)) {
            return invalid("A taint cannot be both added and removed");
        }
        taints.retain(|taint| !among(&added, taint) && !among(&removed, taint));
        taints.extend(added.iter().map(without_empty_value));
        changes["taints"] = taints.into();
        rules::taints(&changes["taints"])?;
    }
    for member in ["updateConfig", "nodeRepairConfig"].into_iter().filter(|member| input.get(member).is_some()) {
        changes[member] = input[member].clone();
    }
    // Members that are left out keep their values.
    if let Some(members) = input.get("warmPoolConfig").and_then(Json::as_object) {
        let mut pool = live["warmPoolConfig"].as_object().cloned().unwrap_or_default();
        pool.extend(members.clone());
        changes["warmPoolConfig"] = pool.into();
        rules::warm_pool(live, &changes["warmPoolConfig"])?;
    }
    if changes == json!({}) { invalid("No changes needed for the nodegroup config") } else { Ok(changes) }
}

/// The API reference contradicts itself about an omitted version. This takes the riskier reading, the cluster's.
fn version_changes(world: &World, live: &Json, cluster_version: &str, input: &Json) -> Answer {
    const ROLLABLE: &str = "AsgInstanceLaunchFailures, InstanceLimitExceeded, InsufficientFreeAddresses, ClusterUnreachable, Ec2LaunchTemplateVersionMismatch";
    if live["health"]["issues"].as_array().unwrap().iter().any(|issue| !ROLLABLE.contains(text(issue, "code"))) {
        return Err(refusal(
            400,
            "InvalidRequestException",
            format!("Nodegroup health has issues other than [ {ROLLABLE} ]"),
        ));
    }
    if input.get("version").is_some_and(|asked| *asked != live["version"] && asked != cluster_version) {
        return invalid(format!(
            "Nodegroup Kubernetes version should be equal to Cluster kubernetes version {cluster_version} or NodeGroup kubernetes version {}",
            text(live, "version")
        ));
    }
    if world.is_harsh && input.get("launchTemplate").is_some() && input["releaseVersion"] == live["releaseVersion"] {
        return invalid("The node group is on that release already");
    }
    let mut after = live.clone();
    if let Some(template) = input.get("launchTemplate") {
        if template["id"] != live["launchTemplate"]["id"] && template["name"] != live["launchTemplate"]["name"]
            || live.get("launchTemplate").is_none()
        {
            return invalid("The launch template of a node group cannot be changed, only its version");
        }
        after["launchTemplate"] = template.clone();
    }
    let changes = rules::image(world, &after, input, cluster_version)?;
    if (changes["amiType"] == "CUSTOM") != (live["amiType"] == "CUSTOM") {
        return invalid("A launch template version cannot add or remove the image id of a node group");
    }
    Ok(changes)
}
