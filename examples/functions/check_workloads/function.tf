locals {
  manifests = [for name in fileset(path.module, "manifests/*.yaml") : file("${path.module}/${name}")]
  placement = provider::eksspot::check_workloads(eksspot_node_group_pair.main, local.manifests)
}

check "workloads" {
  assert {
    condition     = local.placement.clean
    error_message = local.placement.report
  }
}
