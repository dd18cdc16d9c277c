//! Attaching load balancers to a group's Auto Scaling group, and detaching them.

use super::context::Engine;
use super::failure::{self, Attempt};
use super::wait::Backoff;
use crate::domain::half::Half;
use crate::domain::scaling::{Attachment, Attachments};

impl Engine {
    pub(super) async fn attach(&self, half: Half, name: &str, attach: &Attachments, detach: &[String]) -> Attempt {
        let (cloud, mut backoff) = (&self.dependencies.cloud, Backoff::new());
        loop {
            let (mut group, report) = self.measured(half, name).await?.ok_or_else(|| failure::vanished(name))?;
            let scaling = group.scaling_group.as_mut().ok_or_else(|| failure::no_scaling_group(name))?;
            let mut attachments = report.map_or(scaling.attachments.clone(), |report| report.attachments);
            // Auto Scaling refuses to detach what is not attached.
            let detach: Vec<String> = detach
                .iter()
                .filter(|arn| attachments.remove(&Attachment::TargetGroup((*arn).clone())))
                .cloned()
                .collect();
            let changing = async {
                cloud.attach(&scaling.name, attach).await?;
                cloud.detach(&scaling.name, &detach).await
            };
            match changing.await {
                Ok(()) => {
                    scaling.attachments = &attachments | attach;
                    let scaling = scaling.clone();
                    self.ledger().observed.record(group).scaling_group = Some(scaling);
                    return Ok(());
                }
                Err(error) => {
                    self.retry(half, &mut backoff, &format!("change the load balancers of {name}"), error).await?
                }
            }
        }
    }
}
