module "apps" {
  source       = "../modules/nodes"
  cluster_name = "shop"
  name         = "apps"
  subnet_ids   = var.private_subnet_ids

  node = {
    disk_kms_key_id    = var.disk_key_arn
    security_group_ids = [var.database_clients_group_id]
    setup_script       = file("setup.sh")
  }

  on_demand = {
    instance_types = ["m6i.large"]
    disk_size      = 100
    min_size       = 2
    max_size       = 6
  }

  spot = {
    instance_types = ["m6i.large", "m5.large", "m5a.large"]
    disk_size      = 100
    min_size       = 0
    max_size       = 20
  }
}
