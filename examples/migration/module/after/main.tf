module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "~> 21.0"

  name       = "shop"
  subnet_ids = ["subnet-0a", "subnet-0b"]

  eks_managed_node_groups = {
    system = { instance_types = ["t3.medium"], min_size = 2, desired_size = 2, max_size = 3 }
  }
}
