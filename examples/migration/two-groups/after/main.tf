terraform {
  required_providers {
    aws     = { source = "hashicorp/aws" }
    eksspot = { source = "terraform.local/eksspot/eksspot" }
  }
}

removed {
  from = aws_eks_node_group.system

  lifecycle {
    destroy = false
  }
}

removed {
  from = aws_eks_node_group.workers

  lifecycle {
    destroy = false
  }
}

import {
  to = eksspot_node_group_pair.main
  id = "shop:apps:system:workers"
}

resource "eksspot_node_group_pair" "main" {
  cluster_name  = "shop"
  name          = "apps"
  node_role_arn = "arn:aws:iam::111122223333:role/nodes"
  subnet_ids    = ["subnet-0a", "subnet-0b"]
  tags          = { team = "shop" }

  on_demand {
    instance_types = ["t3.medium"]
    min_size       = 2
    max_size       = 3
  }

  spot {
    instance_types = ["m6i.large", "m5.large", "m5a.large"]
    min_size       = 0
    max_size       = 6
    labels         = { workload = "spot" }

    taint {
      key    = "workload"
      value  = "spot"
      effect = "NO_SCHEDULE"
    }
  }
}
