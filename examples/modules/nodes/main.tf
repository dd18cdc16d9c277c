# A pair with its node role. Copy this folder, and call it as examples/production does.

terraform {
  required_version = ">= 1.8"

  required_providers {
    aws     = { source = "hashicorp/aws", version = ">= 5.0" }
    eksspot = { source = "terraform.local/eksspot/eksspot" }
  }
}

data "aws_partition" "current" {}

locals {
  policies = merge(
    {
      for name in ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryPullOnly"] :
      name => "arn:${data.aws_partition.current.partition}:iam::aws:policy/${name}"
    },
    var.additional_policies,
  )
}

resource "aws_iam_role" "nodes" {
  # Not the pair's name, so that renaming the pair does not replace the role under its nodes.
  name_prefix = "eks-nodes-"
  description = "Nodes of the EKS cluster ${var.cluster_name}"
  tags        = var.tags

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "ec2.${data.aws_partition.current.dns_suffix}" }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "nodes" {
  for_each   = local.policies
  role       = aws_iam_role.nodes.name
  policy_arn = each.value
}

resource "eksspot_node_group_pair" "this" {
  cluster_name    = var.cluster_name
  name            = var.name
  node_role_arn   = aws_iam_role.nodes.arn
  subnet_ids      = var.subnet_ids
  ami_type        = var.ami_type
  version         = var.kubernetes_version
  release_version = var.release_version
  tags            = var.tags

  node {
    disk_kms_key_id    = var.node.disk_kms_key_id
    metadata_hop_limit = var.node.metadata_hop_limit
    security_group_ids = var.node.security_group_ids
    settings           = var.node.settings
    setup_script       = var.node.setup_script
  }

  dynamic "on_demand" {
    for_each = var.on_demand[*]

    content {
      instance_types = on_demand.value.instance_types
      min_size       = on_demand.value.min_size
      max_size       = on_demand.value.max_size
      disk_size      = on_demand.value.disk_size
      labels         = on_demand.value.labels
    }
  }

  dynamic "spot" {
    for_each = var.spot[*]

    content {
      instance_types = spot.value.instance_types
      min_size       = spot.value.min_size
      max_size       = spot.value.max_size
      disk_size      = spot.value.disk_size
      labels         = merge(spot.value.labels, { workload = "spot" })

      # Without On-Demand nodes, CoreDNS and the like must run here.
      dynamic "taint" {
        for_each = var.on_demand[*]

        content {
          key    = "workload"
          value  = "spot"
          effect = "NO_SCHEDULE"
        }
      }
    }
  }

  # Nodes join only with their policies, and must keep them until they have ended.
  depends_on = [aws_iam_role_policy_attachment.nodes]
}

output "pair" {
  description = "The whole resource, as check_workloads and headroom_manifests take it."
  value       = eksspot_node_group_pair.this
}

output "node_role_arn" {
  description = "The nodes' role."
  value       = aws_iam_role.nodes.arn
}
