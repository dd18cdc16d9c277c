terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

locals {
  node_role_arn = "arn:aws:iam::111122223333:role/nodes"
  subnet_ids    = ["subnet-0a", "subnet-0b"]
}

resource "aws_eks_node_group" "system" {
  cluster_name    = "shop"
  node_group_name = "system"
  node_role_arn   = local.node_role_arn
  subnet_ids      = local.subnet_ids
  instance_types  = ["t3.medium"]
  tags            = { team = "shop" }

  scaling_config {
    min_size     = 2
    desired_size = 2
    max_size     = 3
  }
}

resource "aws_eks_node_group" "workers" {
  cluster_name    = "shop"
  node_group_name = "workers"
  node_role_arn   = local.node_role_arn
  subnet_ids      = local.subnet_ids
  capacity_type   = "SPOT"
  instance_types  = ["m6i.large", "m5.large", "m5a.large"]
  labels          = { workload = "spot" }
  tags            = { team = "shop" }

  scaling_config {
    min_size     = 0
    desired_size = 2
    max_size     = 6
  }

  taint {
    key    = "workload"
    value  = "spot"
    effect = "NO_SCHEDULE"
  }
}
