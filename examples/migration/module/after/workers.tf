terraform {
  required_providers {
    aws     = { source = "hashicorp/aws" }
    eksspot = { source = "terraform.local/eksspot/eksspot" }
  }
}

# As in the launch_template block of the group's state.
variable "workers_template" {
  type = object({ id = string, version = string })
}

# `removed` takes no key, so this group's part of the module first gets a plain address.
moved {
  from = module.eks.module.eks_managed_node_group["workers"]
  to   = module.former_workers
}

moved {
  from = module.former_workers.aws_eks_node_group.this[0]
  to   = eksspot_node_group_pair.workers
}

moved {
  from = module.former_workers.aws_iam_role.this[0]
  to   = aws_iam_role.workers
}

moved {
  from = module.former_workers.aws_iam_role_policy_attachment.this
  to   = aws_iam_role_policy_attachment.workers
}

# The rest, which is the launch template above all, is forgotten and not destroyed.
removed {
  from = module.former_workers

  lifecycle {
    destroy = false
  }
}

resource "aws_iam_role" "workers" {
  name_prefix           = "workers-eks-node-group-"
  description           = "EKS managed node group IAM role"
  force_detach_policies = true

  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Sid = "EKSNodeAssumeRole", Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "workers" {
  for_each   = toset(["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly", "AmazonEKS_CNI_Policy"])
  role       = aws_iam_role.workers.name
  policy_arn = "arn:aws:iam::aws:policy/${each.key}"
}

resource "eksspot_node_group_pair" "workers" {
  cluster_name  = module.eks.cluster_name
  version       = module.eks.cluster_version
  name          = "workers"
  node_role_arn = aws_iam_role.workers.arn
  subnet_ids    = ["subnet-0a", "subnet-0b"]
  tags          = { Name = "workers" }

  spot {
    instance_types             = ["m6i.large", "m5.large", "m5a.large"]
    min_size                   = 0
    max_size                   = 6
    max_unavailable_percentage = 33

    launch_template {
      id      = var.workers_template.id
      version = var.workers_template.version
    }
  }

  depends_on = [aws_iam_role_policy_attachment.workers]
}
