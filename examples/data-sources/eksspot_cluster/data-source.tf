data "eksspot_cluster" "shop" {
  cluster_name   = "shop"
  include_prices = true
}

check "node_groups" {
  assert {
    condition     = data.eksspot_cluster.shop.ok
    error_message = data.eksspot_cluster.shop.report
  }
}
