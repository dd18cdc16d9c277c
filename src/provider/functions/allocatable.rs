//! The function `allocatable`.

use async_trait::async_trait;
use tf_provider::schema::{FunctionSchema, Parameter, Type};
use tf_provider::{Diagnostics, Function};

use super::signature::{parameter, refuse, signature};
use crate::domain::allocatable::Allocatable;
use crate::domain::ami::{self, AmiType};
use crate::domain::catalog;
use crate::domain::text::{did_you_mean, quote};
use crate::provider::schema;

pub struct AllocatableFunction;

#[async_trait]
impl Function for AllocatableFunction {
    type Input<'a> = (String, Option<String>);
    type Output<'a> = Allocatable;

    fn schema(&self, _: &mut Diagnostics) -> Option<FunctionSchema> {
        signature(
            "What a node has left for pods",
            "CPU and the pod limit are exact for the VPC CNI without prefix delegation. Memory is an estimate on the \
             low side, since what the kernel reports varies by type. In a half, every node gets the lowest `max_pods` \
             among its types.",
            [
                parameter("type", Type::String, "An instance type."),
                Parameter {
                    allow_null: true,
                    ..parameter(
                        "ami_type",
                        Type::String,
                        "An Amazon Linux or Bottlerocket AMI type, or `CUSTOM`. Null means AL2023.",
                    )
                },
            ],
            &schema::allocatable(),
        )
    }

    async fn call<'a>(&self, diags: &mut Diagnostics, (name, ami_type): Self::Input<'a>) -> Option<Allocatable> {
        let Some(instance) = catalog::find(&name) else {
            return refuse(
                diags,
                0,
                format!(
                    "{} is not in the provider's table of instance types.{}",
                    quote(&name),
                    did_you_mean(&name, catalog::names())
                ),
            );
        };
        let ami_type = ami_type.as_deref().map(AmiType).or(AmiType::default_for([instance]))?;
        if !ami_type.is_known() {
            return refuse(
                diags,
                1,
                format!(
                    "{} is not an AMI type that the provider knows.{}",
                    quote(ami_type.0),
                    did_you_mean(ami_type.0, ami::KNOWN)
                ),
            );
        }
        if !ami_type.boots_on(instance) {
            return refuse(
                diags,
                1,
                format!("{} does not boot on {name}, which is {}", ami_type.0, instance.architecture),
            );
        }
        Allocatable::of(instance, ami_type)
            .or_else(|| refuse(diags, 1, "AWS does not publish what Windows nodes reserve"))
    }
}
