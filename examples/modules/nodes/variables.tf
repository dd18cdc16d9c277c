variable "cluster_name" {
  description = "The EKS cluster."
  type        = string
}

variable "name" {
  description = "The pair's name."
  type        = string
}

variable "subnet_ids" {
  description = "The nodes' subnets."
  type        = list(string)
}

variable "on_demand" {
  description = "The On-Demand half, or null for none."
  type = object({
    instance_types = list(string)
    min_size       = number
    max_size       = number
    disk_size      = optional(number)
    labels         = optional(map(string), {})
  })
  default = null
}

variable "spot" {
  description = "The Spot half, or null for none. It gets the label and the taint workload=spot."
  type = object({
    instance_types = list(string)
    min_size       = number
    max_size       = number
    disk_size      = optional(number)
    labels         = optional(map(string), {})
  })
  default = null
}

variable "node" {
  description = "Arguments of the pair's node block."
  type = object({
    disk_kms_key_id    = optional(string)
    metadata_hop_limit = optional(number)
    security_group_ids = optional(list(string))
    settings           = optional(string)
    setup_script       = optional(string)
  })
  default = {}
}

variable "ami_type" {
  description = "Unset, it is AL2023 for the types."
  type        = string
  default     = null
}

variable "kubernetes_version" {
  description = "Give the cluster's, so that the nodes follow it."
  type        = string
  default     = null
}

variable "release_version" {
  description = "The image's release. By default, an apply rolls the nodes to the newest."
  type        = string
  default     = "latest"
}

variable "additional_policies" {
  description = "ARNs of more policies for the role, each under a name of your choice."
  type        = map(string)
  default     = {}
}

variable "tags" {
  description = "For the role, the groups and their instances."
  type        = map(string)
  default     = {}
}
