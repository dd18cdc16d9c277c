data "eksspot_instance_types" "workers" {
  like       = "m6i.large"
  subnet_ids = aws_subnet.private[*].id
  limit      = 8
}

resource "eksspot_node_group_pair" "main" {
  cluster_name  = aws_eks_cluster.main.name
  name          = "apps"
  version       = aws_eks_cluster.main.version
  node_role_arn = aws_iam_role.nodes.arn
  subnet_ids    = aws_subnet.private[*].id

  # Each apply rolls the nodes to the newest image, if there is a newer one.
  release_version = "latest"

  # Encrypted gp3 disks, IMDSv2, and tags on instances, volumes and interfaces.
  node {
    setup_script = "sysctl -w vm.max_map_count=262144"
    settings     = yamlencode({ kubelet = { config = { serializeImagePulls = false } } })
  }

  # Room to grow, so that workers can fall back here when Spot runs out.
  on_demand {
    instance_types = ["m6i.large"]
    min_size       = 2
    max_size       = 6
  }

  spot {
    instance_types = data.eksspot_instance_types.workers.names
    disk_size      = 50
    min_size       = 0
    desired_size   = 2
    max_size       = 10
    labels         = { workload = "spot" }

    taint {
      key    = "workload"
      value  = "spot"
      effect = "NO_SCHEDULE"
    }
  }

  # Nodes join only with their policies and a route out.
  depends_on = [aws_iam_role_policy_attachment.nodes, aws_route_table_association.private, aws_route_table_association.public]
}
