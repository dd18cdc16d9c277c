//! Why a group fails or is unhealthy, and what to do about it. The troubleshooting page is written from this table.

use Remedy::{AddCapacity, Mend, Retry, Swap};

use super::ami;
use super::group::{Group, Issue};
use super::taint::kubelet_refuses_label;

pub struct Cause {
    /// EKS's health and update codes. An empty list matches any code.
    pub codes: &'static [&'static str],
    /// The message holds one of these, in upper or lower case. An empty list matches any message.
    pub words: &'static [&'static str],
    pub setting: Option<Setting>,
    pub remedy: Remedy,
    pub advice: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remedy {
    /// It is a temporary fault of AWS, so the provider tries the create again.
    Retry,
    /// EC2 is short of capacity.
    AddCapacity,
    /// The user must change something.
    Mend,
    /// The group cannot recover, and needs a successor.
    Swap,
}

/// Something about the half that makes a cause likely.
pub struct Setting {
    pub description: &'static str,
    holds: fn(&Group) -> bool,
}

const fn when(
    codes: &'static [&'static str],
    words: &'static [&'static str],
    remedy: Remedy,
    advice: &'static str,
) -> Cause {
    Cause { codes, words, setting: None, remedy, advice }
}

/// A likely reason why nodes failed to join, in a group for which `holds` is true.
const fn unjoined(description: &'static str, holds: fn(&Group) -> bool, advice: &'static str) -> Cause {
    Cause { setting: Some(Setting { description, holds }), ..when(&["NodeCreationFailure"], &["join"], Mend, advice) }
}

/// An issue takes the first cause that matches it, so the specific ones come before the general.
pub const CAUSES: &[Cause] = &[
    when(
        &[],
        &["KMS"],
        Mend,
        "Auto Scaling cannot use the key that encrypts the disk, which may be the account's default for EBS. Check that \
         the key is enabled, and let the role AWSServiceRoleForAutoScaling use it and create grants in its policy.",
    ),
    when(
        &[],
        &["Not authorized for images"],
        Mend,
        "The image is private to this account. AWS withdraws Windows images after four months, so set a newer \
         release_version, or unset it.",
    ),
    when(
        &[],
        &["service-linked role"],
        Retry,
        "IAM has not yet spread EKS's service-linked role, as happens with an account's first group.",
    ),
    when(
        &[],
        &["PendingVerification", "not eligible for Free Tier"],
        Mend,
        "The account may not launch these instances yet. Ask AWS Support to verify it, or move it off the free plan.",
    ),
    when(
        &[],
        &["quota", "max spot instance count", "MaxSpotInstanceCountExceeded", "VcpuLimitExceeded"],
        Mend,
        "Raise the EC2 quota in Service Quotas. Spot has its own, in vCPUs.",
    ),
    when(
        &[],
        &["InsufficientInstanceCapacity", "UnfulfillableCapacity", "no Spot capacity", "do not have sufficient"],
        AddCapacity,
        "EC2 has no capacity for these types now. Add types or zones, or try later. EKS clears this only when a later \
         launch succeeds.",
    ),
    when(
        &["NodeCreationFailure"],
        &["unhealthy"],
        Mend,
        "The nodes joined and did not turn Ready, which nearly always means that they have no pod network. Install the \
         CNI add-on before the pair and not after it, check that it tolerates the half's taints, and give its role \
         AmazonEKS_CNI_Policy. `kubectl describe node` has the kubelet's reason.",
    ),
    unjoined(
        "a label under kubernetes.io or k8s.io",
        |group| group.settings.labels.keys().any(|key| kubelet_refuses_label(key)),
        "The kubelet exits when it is given such a label, unless that is under node.kubernetes.io or \
         kubelet.kubernetes.io. Use a prefix of your own.",
    ),
    unjoined(
        "a node block",
        |group| group.launch.own_template().is_some(),
        "Look at the node block first. A setup_script that never ends holds up the kubelet, and one that fails stops a \
         Bottlerocket node. An image_id must be built like the half's ami_type, and for the cluster's version. The \
         instance's console output shows which. Then check the subnets' routes and the node role.",
    ),
    unjoined(
        "a custom image",
        |group| group.launch.ami() == Some(ami::CUSTOM),
        "EKS adds no bootstrap to a custom image, so the launch template's user data must join the cluster. On AL2023 \
         that is a NodeConfig with the cluster's name, apiServerEndpoint, certificateAuthority and cidr.",
    ),
    unjoined(
        "a Windows image",
        |group| group.launch.ami().is_some_and(|it| it.is_windows()),
        "Windows nodes need an access entry of the type EC2_WINDOWS, and a role that no Linux group uses. They can also \
         take longer than EKS's 15 minutes to start, which EC2 Fast Launch cures.",
    ),
    unjoined(
        "a launch template",
        |group| group.launch.template.is_some(),
        "Look at the launch template first. Naming any security group there drops the cluster's own, so add that one. \
         Its user data must not start the kubelet, and must be MIME multipart on Amazon Linux and TOML on Bottlerocket.",
    ),
    unjoined(
        "a path in the node role",
        |group| group.launch.role.matches('/').count() > 1,
        "The aws-auth ConfigMap does not know a role by an ARN with a path. Use access entries, or list the role there \
         without its path.",
    ),
    when(
        &["NodeCreationFailure"],
        &[],
        Mend,
        "The instances started and did not register. Check, in this order, that: they have a way out (a NAT gateway, \
         public addresses, or VPC endpoints for EC2, ECR, S3 and STS); the cluster's endpoint is private, or its public \
         access admits their address; their role has AmazonEKSWorkerNodePolicy and may pull from ECR; its access entry \
         or aws-auth line is still there; the VPC's DHCP options give a domain name and DNS servers; and STS is active \
         in the region. The runbook AWSSupport-TroubleshootEKSWorkerNode checks one instance.",
    ),
    when(
        &["AccessDenied"],
        &[],
        Mend,
        "EKS or the nodes are locked out of the cluster's API. Restore the ClusterRole and binding eks:node-manager, and \
         the node role's access entry or aws-auth line.",
    ),
    when(
        &["AdmissionRequestDenied"],
        &[],
        Mend,
        "An admission webhook refused EKS's change to a node. Exempt eks:node-manager from it.",
    ),
    when(
        &["AmiIdNotFound"],
        &[],
        Mend,
        "The launch template's image is gone, or is not shared with this account and region. Name another in a new version.",
    ),
    when(
        &["AsgInstanceLaunchFailures"],
        &[],
        Mend,
        "Auto Scaling could not launch an instance. Its activity history for the group has EC2's full reason.",
    ),
    when(
        &["AutoScalingGroupInstanceRefreshActive"],
        &[],
        Mend,
        "Let the instance refresh of the Auto Scaling group end, or cancel it.",
    ),
    when(
        &["AutoScalingGroupInvalidConfiguration"],
        &[],
        Swap,
        "Somebody has changed the Auto Scaling group's subnets or template behind EKS's back. Undo that if you can.",
    ),
    when(&["AutoScalingGroupNotFound"], &[], Swap, "The Auto Scaling group has been deleted."),
    when(
        &["AutoScalingGroupOptInRequired"],
        &[],
        Mend,
        "The account is not signed up for Auto Scaling in this region. Ask AWS Support.",
    ),
    when(&["AutoScalingGroupRateLimitExceeded", "IamThrottling"], &[], Retry, "AWS throttled EKS's own calls."),
    when(
        &["ClusterUnreachable"],
        &[],
        Mend,
        "EKS or the nodes cannot reach the cluster's API. Check that it is not overloaded, and that security groups and \
         network ACLs let port 443 through.",
    ),
    when(
        &[
            "ConfigurationConflict",
            "InsufficientNumberOfReplicas",
            "K8sResourceNotFound",
            "UnsupportedAddonModification",
        ],
        &[],
        Mend,
        "This code belongs to add-ons. Mend the add-on that the message names.",
    ),
    when(&["Ec2InstanceTypeDoesNotExist"], &[], Mend, "This region lacks one of the instance_types. Take it out."),
    when(
        &["Ec2LaunchTemplateDeletionFailure"],
        &[],
        Mend,
        "EKS could not delete its copy of the launch template. Remove the policy that denies that, or delete the copy yourself.",
    ),
    when(
        &["Ec2LaunchTemplateInvalidConfiguration"],
        &[],
        Mend,
        "EKS cannot use the launch template. Correct what the message names in a new version.",
    ),
    when(
        &["Ec2LaunchTemplateMaxLimitExceeded", "Ec2LaunchTemplateVersionMaxLimitExceeded"],
        &[],
        Mend,
        "The region's quota of launch templates, or of one template's versions, is spent. Delete some that are unused.",
    ),
    when(
        &["Ec2LaunchTemplateNotFound", "SourceEc2LaunchTemplateNotFound"],
        &[],
        Swap,
        "The launch template, or EKS's copy of it, has been deleted. The nodes run on, and no new one can start.",
    ),
    when(
        &["Ec2LaunchTemplateVersionMismatch"],
        &[],
        Mend,
        "Somebody has edited EKS's copy of the launch template. Put the Auto Scaling group back on EKS's version, or roll the half.",
    ),
    when(
        &["Ec2SecurityGroupDeletionFailure"],
        &[],
        Mend,
        "Something still uses the group's security group, often a leftover network interface or another group's rule. Remove that.",
    ),
    when(
        &["Ec2SecurityGroupNotFound", "SecurityGroupNotFound"],
        &[],
        Swap,
        "A security group of the nodes has been deleted. If that is the cluster's own, the cluster has to be made again.",
    ),
    when(
        &["Ec2SubnetInvalidConfiguration"],
        &[],
        Mend,
        "A public subnet gives its instances no public address. Turn on map_public_ip_on_launch, or use private subnets.",
    ),
    when(&["Ec2SubnetListTooLong"], &[], Mend, "Auto Scaling takes fewer subnets. Shorten subnet_ids."),
    when(
        &["Ec2SubnetMissingIpv6Assignment"],
        &[],
        Mend,
        "In an IPv6 cluster, each subnet needs assign_ipv6_address_on_creation.",
    ),
    when(
        &["Ec2SubnetNotFound", "SubnetNotFound", "VpcIdNotFound"],
        &[],
        Mend,
        "A subnet, or its VPC, has been deleted. Change subnet_ids, which swaps the half.",
    ),
    when(&["EniLimitReached"], &[], Mend, "Raise the region's quota of network interfaces, or delete unused ones."),
    when(
        &["IamInstanceProfileNotFound"],
        &[],
        Retry,
        "The instance profile that EKS made has not spread yet, or has been deleted. A group that has lost it needs a swap.",
    ),
    when(
        &["IamLimitExceeded"],
        &[],
        Mend,
        "The account's quota of instance profiles is spent. Delete unused ones, or raise it.",
    ),
    when(
        &["IamNodeRoleNotFound"],
        &[],
        Swap,
        "The node role has been deleted. Make it again, or change node_role_arn.",
    ),
    when(
        &["InstanceLimitExceeded", "LimitExceeded"],
        &[],
        Mend,
        "Raise the quota that the message names in Service Quotas.",
    ),
    when(
        &["InsufficientFreeAddresses", "IpNotAvailable"],
        &[],
        Mend,
        "A subnet has no free addresses. Free some, or add larger subnets to subnet_ids.",
    ),
    when(&["InternalFailure"], &[], Retry, "That is a fault on EKS's side."),
    when(
        &["KubernetesLabelInvalid"],
        &[],
        Mend,
        "Kubernetes refuses one of the half's labels. The rule invalid_label says which.",
    ),
    when(
        &["NodeTerminationFailure"],
        &[],
        Mend,
        "An instance could not be ended. Take off its termination or scale-in protection, and check for a lifecycle hook \
         that never completes.",
    ),
    when(
        &["OperationNotPermitted"],
        &[],
        Mend,
        "A policy of the account or its organization denies EKS's service-linked role what the message names.",
    ),
    when(
        &["PodEvictionFailure"],
        &[],
        Mend,
        "A pod on those nodes could not be evicted for 15 minutes. `kubectl get pdb -A` shows the budgets that allow no \
         disruption. Relax that budget, or set force_update_version = true on this half to override it.",
    ),
    when(&["Unknown"], &[], Mend, "EKS does not know why. CloudTrail may show the call that failed."),
];

/// The only issues with which EKS lets a group roll.
const ROLLABLE: [&str; 5] = [
    "AsgInstanceLaunchFailures",
    "InstanceLimitExceeded",
    "InsufficientFreeAddresses",
    "ClusterUnreachable",
    "Ec2LaunchTemplateVersionMismatch",
];

pub const HOW_TO_SWAP: &str = "To replace the group without an outage, add or change a value in this half's triggers.";

/// `None` for a code that EKS has added since this release.
pub fn cause_of(issue: &Issue, group: &Group) -> Option<&'static Cause> {
    let message = issue.message.to_lowercase();
    CAUSES.iter().find(|cause| {
        (cause.codes.is_empty() || cause.codes.contains(&issue.code.as_str()))
            && (cause.words.is_empty() || cause.words.iter().any(|word| message.contains(&word.to_lowercase())))
            && cause.setting.as_ref().is_none_or(|setting| (setting.holds)(group))
    })
}

/// The remedy that all of a group's issues call for, or `Mend` if they differ.
pub fn remedy(group: &Group) -> Remedy {
    let mut remedies = group.issues.iter().map(|issue| cause_of(issue, group).map_or(Mend, |cause| cause.remedy));
    remedies.next().filter(|first| remedies.all(|other| other == *first)).unwrap_or(Mend)
}

pub fn bars_a_roll(issue: &Issue) -> bool {
    !ROLLABLE.contains(&issue.code.as_str())
}

/// Each issue in EKS's words, followed by the advice for it.
pub fn explained(issues: &[Issue], group: &Group) -> String {
    let explain = |issue: &Issue| match cause_of(issue, group) {
        Some(cause) if cause.remedy == Swap && group.status.is_viable() => {
            format!("{issue}\n\n{} {HOW_TO_SWAP}", cause.advice)
        }
        // This cause is only a guess from the group's settings, so the general advice follows. A default group has none
        // of those settings, and so gets the general cause.
        Some(cause) if cause.setting.is_some() => {
            let usual = cause_of(issue, &Group::default()).map_or("", |usual| usual.advice);
            format!("{issue}\n\n{}\n\nIf it is not that: {usual}", cause.advice)
        }
        Some(cause) => format!("{issue}\n\n{}", cause.advice),
        None => issue.to_string(),
    };
    let paragraphs: Vec<String> = issues.iter().map(explain).collect();
    if paragraphs.is_empty() { "EKS gave no reason.".to_owned() } else { paragraphs.join("\n\n") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_join_is_blamed_only_on_labels_that_a_kubelet_refuses() {
        let advice = |label: &str| {
            let mut group = Group::default();
            group.settings.labels.insert(label.to_owned(), "a".to_owned());
            let message = "Instances failed to join the kubernetes cluster".to_owned();
            explained(&[Issue { code: "NodeCreationFailure".into(), message, resource_ids: Vec::new() }], &group)
        };
        assert_eq!(advice("topology.kubernetes.io/zone"), advice("team"));
        assert!(advice("node-role.kubernetes.io/worker").contains("The kubelet exits"));
    }
}
