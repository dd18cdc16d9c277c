//! What the CLI does with a resource: refresh, plan, apply, and save what comes back.

use std::sync::Arc;

use eksspot::plugin::FullResource;
use eksspot::provider::{EksSpot, Pair, PairResource, PrivateState, ProviderConfig, Session};
use serde_json::Value as Json;
use tf_provider::value::Value;
use tf_provider::{Diagnostics, Provider, Resource};

use super::site::Site;

#[derive(Clone, Default)]
pub struct Cli {
    state: Option<Pair>,
    private: PrivateState,
    tainted: bool,
}

#[derive(Debug, PartialEq)]
pub enum Ended {
    Done,
    Failed(String),
    Killed,
}

/// Each run has a process, and so a session, of its own.
async fn new_process(site: &Site) -> PairResource {
    let session = Arc::new(Session::new(Arc::new(site.clone())));
    EksSpot(session.clone()).configure(&mut Diagnostics::default(), String::new(), ProviderConfig::default()).await;
    PairResource(session)
}

impl Cli {
    /// Applies `config`, or destroys for `None`. A kill saves nothing, not even the refresh.
    pub async fn run(&mut self, site: &Site, config: Option<&Json>) -> Ended {
        site.expect_destroy(config.is_none() || self.tainted);
        self.run_beside_another(site, config).await
    }

    /// Like `run`, but leaves `Site::expect_destroy` as the other run has set it.
    pub async fn run_beside_another(&mut self, site: &Site, config: Option<&Json>) -> Ended {
        let mut next = self.clone();
        let mut diags = Diagnostics::default();
        tokio::select! {
            biased;
            () = site.killed() => return Ended::Killed,
            _ = Box::pin(next.attempt(site, &mut diags, config.map(|config| serde_json::from_value(config.clone()).unwrap()))) => {}
        }
        *self = next;
        if diags.errors.is_empty() {
            Ended::Done
        } else {
            Ended::Failed(diags.errors.iter().map(|it| format!("{}: {}\n", it.summary, it.detail)).collect())
        }
    }

    pub async fn converge(&mut self, site: &Site, config: Option<&Json>) {
        assert_eq!(self.run(site, config).await, Ended::Done);
    }

    async fn refresh(&mut self, resource: &PairResource, diags: &mut Diagnostics) -> Option<()> {
        if self.state.is_some() {
            (self.state, self.private) =
                resource.read(diags, self.state.clone(), self.private.clone(), Value::Null).await?;
        }
        Some(())
    }

    async fn attempt(&mut self, site: &Site, diags: &mut Diagnostics, config: Option<Pair>) -> Option<()> {
        let resource = new_process(site).await;
        self.refresh(&resource, diags).await?;
        if self.state.is_some() && (self.tainted || config.is_none()) {
            (self.state, self.private) =
                resource.destroy_or_keep(diags, self.state.clone(), self.private.clone()).await.unwrap_or_default();
            diags.errors.is_empty().then_some(())?;
        }
        let config = Some(config?);
        if self.state.is_none() {
            let (planned, private) = resource.plan_create(diags, None, config.clone(), Value::Null).await?;
            (self.state, self.private) = resource.create(diags, planned, config, private, Value::Null).await?;
            self.tainted = !diags.errors.is_empty();
            return Some(());
        }
        let (planned, private, _) = resource
            .plan_update(diags, self.state.clone(), None, config.clone(), self.private.clone(), Value::Null)
            .await?;
        if planned != self.state {
            (self.state, self.private) =
                resource.update(diags, self.state.clone(), planned, config, private, Value::Null).await?;
        }
        Some(())
    }

    pub async fn import(&mut self, site: &Site, id: &str) {
        (self.state, self.private) =
            new_process(site).await.import(&mut Diagnostics::default(), id.into()).await.unwrap();
    }

    /// A plan is empty, state names exactly the groups that exist, and no harm was done on the way.
    pub async fn assert_settled(&mut self, site: &Site, config: Option<&Json>, context: &str) {
        let mut names = Vec::new();
        if let Some(config) = config {
            let resource = new_process(site).await;
            let diags = &mut Diagnostics::default();
            self.refresh(&resource, diags).await.unwrap();
            let config = serde_json::from_value(config.clone()).unwrap();
            let (planned, ..) = resource
                .plan_update(diags, self.state.clone(), None, config, self.private.clone(), Value::Null)
                .await
                .unwrap();
            assert_eq!(planned, self.state, "{context}");
            let state = self.state.as_ref().unwrap();
            names.extend(
                state.halves().iter().map(|half| state.half(*half).unwrap().computed.node_group_name.clone().unwrap()),
            );
        }
        assert_eq!(self.state.is_some(), config.is_some(), "{context}");
        site.settle().await;
        site.assert_sound(&names, context);
    }
}
