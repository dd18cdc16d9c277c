//! Making and deleting the launch templates of `node {}`.

use std::sync::atomic::Ordering;

use super::context::Engine;
use super::failure::{Attempt, Notice};
use crate::change::{self, GroupSpec, TemplateInputs};
use crate::cloud::Result;
use crate::domain::group::Group;
use crate::domain::half::Half;
use crate::domain::own_template::OwnName;
use crate::domain::template::TemplateVersion;

impl Engine {
    /// `None` for a half without `node {}`.
    pub(super) async fn make_template(
        &self,
        spec: &GroupSpec,
        group: &str,
        predecessor: Option<&Group>,
    ) -> Attempt<Option<TemplateVersion>> {
        let Some(node) = spec.config.launch.node.given() else { return Ok(None) };
        let (half, cloud, doing) =
            (spec.half, &self.dependencies.cloud, &format!("make the launch template of {group}"));
        let cluster = self.persist(half, doing, || cloud.cluster(&self.cluster)).await?;
        let cluster =
            &cluster.ok_or_else(|| Notice::cannot(doing, format!("There is no cluster {}.", self.cluster)))?;
        let root_device = match node.image.given() {
            Some(image) => Some(self.persist(half, doing, || cloud.root_device(image)).await?),
            None => None,
        };
        let owner = &self.ledger().observed.owner.clone();
        let inputs = TemplateInputs { group, predecessor, owner, cluster, root_device: root_device.as_deref() };
        let request =
            change::template_request(spec, node, &inputs).map_err(|problem| Notice::cannot(doing, problem))?;

        // One of this name that is left over may be for another AMI family.
        let namesake = self.ledger().observed.spare_templates().find(|spare| spare.name == request.name).cloned();
        if let Some(namesake) = &namesake {
            self.persist(half, doing, || self.delete_template(namesake)).await?;
        }
        let in_doubt = &self.in_doubt[half];
        let asking = || async {
            let doubted_before = in_doubt.swap(true, Ordering::Relaxed);
            let answer = cloud.create_template(&request).await;
            in_doubt
                .store(answer.as_ref().is_err_and(|error| doubted_before || error.is_in_doubt()), Ordering::Relaxed);
            answer
        };
        let made = self.persist(half, doing, asking).await?;
        self.ledger().observed.record_template(made.clone());
        Ok(Some(made))
    }

    /// Deletes the template of a create that has left no group. If this fails too, state keeps the template for the next run.
    pub(super) async fn take_back_template(&self, half: Half, template: &TemplateVersion) {
        let is_spare = self.ledger().observed.spare_templates().any(|spare| spare == template);
        if is_spare && !self.in_doubt[half].load(Ordering::Relaxed) {
            let _ = self.delete_template(template).await;
        }
    }

    /// Finds those that a killed create of this pair has left, which no state records.
    pub(super) async fn look_for_templates(&self, half: Half) -> Attempt {
        let cloud = &self.dependencies.cloud;
        let listing =
            || async { Ok((cloud.own_templates(&self.cluster).await?, cloud.group_names(&self.cluster).await?)) };
        let (listed, taken) = self.persist(half, "list the pair's launch templates", listing).await?;
        let observed = &mut self.ledger().observed;
        observed.taken = taken;
        observed.record_listing(&listed);
        Ok(())
    }

    /// Deletes our unused templates. The groups are as they should be by now, so a refusal only warns. The next plan tries again.
    pub(super) async fn sweep(&self, half: Half) -> Attempt {
        let spare: Vec<TemplateVersion> = self.ledger().observed.spare_templates().cloned().collect();
        for template in &spare {
            let doing = &format!("delete the unused launch template {}", template.id);
            let deleting = || async {
                match self.delete_template(template).await {
                    Err(refusal) if refusal.is_refusal() => Ok(Some(refusal)),
                    answer => answer.map(|()| None),
                }
            };
            if let Some(refusal) = self.persist(half, doing, deleting).await? {
                self.warn(Notice::of_call(doing, &refusal));
            }
        }
        Ok(())
    }

    /// A template whose group has passed to another owner is that owner's too, and is only forgotten.
    async fn delete_template(&self, template: &TemplateVersion) -> Result<()> {
        let cloud = &self.dependencies.cloud;
        let group = match OwnName::of(template) {
            Some(name) => cloud.group(&self.cluster, name.group).await?,
            None => None,
        };
        let is_taken_over = |group: Group| {
            !self.ledger().observed.owns(&group) && group.launch.template.is_some_and(|used| used.id == template.id)
        };
        if !group.is_some_and(is_taken_over) {
            cloud.delete_template(&template.id).await?;
        }
        self.ledger().observed.templates.retain(|known| known.id != template.id);
        Ok(())
    }
}
