variable "private_subnet_ids" {
  description = "The nodes' subnets."
  type        = list(string)
}

variable "disk_key_arn" {
  description = "A KMS key whose policy admits Auto Scaling."
  type        = string
}

variable "database_clients_group_id" {
  description = "A security group that the database admits."
  type        = string
}
