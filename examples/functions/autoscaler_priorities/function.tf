# For the key `priorities` of the ConfigMap cluster-autoscaler-priority-expander.
# The list may also hold more pairs, aws_eks_node_group resources and an eksspot_cluster.
output "priorities" {
  value = provider::eksspot::autoscaler_priorities([eksspot_node_group_pair.main])
}
