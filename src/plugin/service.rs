//! The gRPC calls. Each routes to a handler and answers with diagnostics, never a gRPC error.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use tf_provider::{AttributePathStep, Diagnostics};
use tonic::{Request, Response, Status};

use super::diagnostics::Report;
use super::handlers::Plugin;
use super::proto::provider_server::Provider;
use super::proto::{
    ApplyReply, CallReply, CallRequest, ChangeRequest, ConfigRequest, ConfigureRequest, Diagnostic, FunctionsReply,
    IdentitySchemasReply, ImportReply, ImportRequest, MoveReply, MoveRequest, Nothing, PlanReply, ProviderCheckReply,
    ProviderCheckRequest, ReadReply, ReadRequest, SchemaReply, Signature, StateReply, UpgradeIdentityReply,
    UpgradeRequest, Verdict, call_reply, schema_reply,
};
use super::{schema, wire};
use crate::panics;

type Reply<T> = Result<Response<T>, Status>;

/// Runs a handler to its result and diagnostics, whether it returns or panics.
async fn attempt<T>(work: impl AsyncFnOnce(&mut Diagnostics) -> Option<T>) -> (Option<T>, Diagnostics) {
    let mut diags = Diagnostics::default();
    let result = panics::catch(work(&mut diags)).await;
    (result.map_err(|detail| diags.fail(panics::SUMMARY, detail)).ok().flatten(), diags)
}

async fn handle<T>(work: impl AsyncFnOnce(&mut Diagnostics) -> Option<T>) -> (Option<T>, Vec<Diagnostic>) {
    let (result, diags) = attempt(work).await;
    (result, wire::diagnostics(diags))
}

fn find<'a, T>(diags: &mut Diagnostics, handlers: &'a BTreeMap<&'static str, T>, name: &str) -> Option<&'a T> {
    let found = handlers.get(name);
    if found.is_none() {
        diags.fail(format!("The eksspot provider has no {name}"), "");
    }
    found
}

fn describe<H, T>(handlers: &BTreeMap<&'static str, H>, mut one: impl FnMut(&H) -> Option<T>) -> HashMap<String, T> {
    handlers.iter().filter_map(|(name, handler)| Some((name.to_string(), one(handler)?))).collect()
}

impl Plugin {
    fn signatures(&self, diags: &mut Diagnostics) -> HashMap<String, Signature> {
        describe(&self.functions, |function| function.schema(diags).map(schema::signature))
    }
}

#[async_trait]
impl Provider for Plugin {
    async fn get_provider_schema(&self, _: Request<Nothing>) -> Reply<SchemaReply> {
        let mut diags = Diagnostics::default();
        Ok(Response::new(SchemaReply {
            provider: self.provider.schema(&mut diags).map(schema::schema),
            resources: describe(&self.resources, |resource| resource.schema(&mut diags).map(schema::schema)),
            data_sources: describe(&self.data_sources, |source| source.schema(&mut diags).map(schema::schema)),
            functions: self.signatures(&mut diags),
            capabilities: Some(schema_reply::Capabilities {
                plan_destroy: true,
                schema_call_optional: true,
                moves_state: true,
            }),
            diagnostics: wire::diagnostics(diags),
        }))
    }

    async fn get_functions(&self, _: Request<Nothing>) -> Reply<FunctionsReply> {
        Ok(Response::new(FunctionsReply { functions: self.signatures(&mut Diagnostics::default()) }))
    }

    async fn validate_provider_config(&self, request: Request<ProviderCheckRequest>) -> Reply<ProviderCheckReply> {
        let (_, diagnostics) =
            handle(async |diags| self.provider.validate(diags, request.into_inner().config).await).await;
        Ok(Response::new(ProviderCheckReply { diagnostics }))
    }

    async fn configure_provider(&self, request: Request<ConfigureRequest>) -> Reply<Verdict> {
        let (_, diagnostics) = handle(async |diags| self.provider.configure(diags, request.into_inner()).await).await;
        Ok(Response::new(Verdict { diagnostics }))
    }

    /// The server stays up: the CLI still waits for the running calls and their state.
    async fn stop_provider(&self, _: Request<Nothing>) -> Reply<Nothing> {
        self.stop.cancel();
        Ok(Response::new(Nothing {}))
    }

    async fn validate_resource_config(&self, request: Request<ConfigRequest>) -> Reply<Verdict> {
        let ConfigRequest { type_name, config } = request.into_inner();
        let (_, diagnostics) =
            handle(async |diags| find(diags, &self.resources, &type_name)?.validate(diags, config).await).await;
        Ok(Response::new(Verdict { diagnostics }))
    }

    async fn upgrade_resource_state(&self, request: Request<UpgradeRequest>) -> Reply<StateReply> {
        let request = request.into_inner();
        let (state, diagnostics) =
            handle(async |diags| find(diags, &self.resources, &request.type_name)?.upgrade(diags, request)).await;
        Ok(Response::new(StateReply { state, diagnostics }))
    }

    async fn read_resource(&self, request: Request<ReadRequest>) -> Reply<ReadReply> {
        let request = request.into_inner();
        let (reply, diagnostics) =
            handle(async |diags| find(diags, &self.resources, &request.type_name)?.read(diags, request).await).await;
        Ok(Response::new(ReadReply { diagnostics, ..reply.unwrap_or_default() }))
    }

    async fn plan_resource_change(&self, request: Request<ChangeRequest>) -> Reply<PlanReply> {
        let request = request.into_inner();
        let (reply, diagnostics) =
            handle(async |diags| find(diags, &self.resources, &request.type_name)?.plan(diags, request).await).await;
        Ok(Response::new(PlanReply { diagnostics, ..reply.unwrap_or_default() }))
    }

    async fn apply_resource_change(&self, request: Request<ChangeRequest>) -> Reply<ApplyReply> {
        let request = request.into_inner();
        let (reply, diagnostics) =
            handle(async |diags| find(diags, &self.resources, &request.type_name)?.apply(diags, request).await).await;
        // Null is a finished destroy or, beside an error, "keep the prior state".
        let reply = reply.unwrap_or_else(|| ApplyReply { state: Some(wire::null()), ..Default::default() });
        Ok(Response::new(ApplyReply { diagnostics, ..reply }))
    }

    async fn import_resource_state(&self, request: Request<ImportRequest>) -> Reply<ImportReply> {
        let request = request.into_inner();
        let (imported, diagnostics) =
            handle(async |diags| find(diags, &self.resources, &request.type_name)?.import(diags, request).await).await;
        Ok(Response::new(ImportReply { resources: imported.into_iter().collect(), diagnostics }))
    }

    async fn move_resource_state(&self, request: Request<MoveRequest>) -> Reply<MoveReply> {
        let request = request.into_inner();
        let (reply, diagnostics) =
            handle(async |diags| find(diags, &self.resources, &request.type_name)?.move_from(diags, request)).await;
        Ok(Response::new(MoveReply { diagnostics, ..reply.unwrap_or_default() }))
    }

    async fn get_resource_identity_schemas(&self, _: Request<Nothing>) -> Reply<IdentitySchemasReply> {
        let resources = describe(&self.resources, |resource| Some(schema::identity(resource.identity_attributes())));
        Ok(Response::new(IdentitySchemasReply { resources }))
    }

    async fn upgrade_resource_identity(&self, request: Request<UpgradeRequest>) -> Reply<UpgradeIdentityReply> {
        let request = request.into_inner();
        let (identity, diagnostics) =
            handle(async |diags| find(diags, &self.resources, &request.type_name)?.upgrade_identity(diags, request))
                .await;
        Ok(Response::new(UpgradeIdentityReply { identity, diagnostics }))
    }

    async fn validate_data_resource_config(&self, request: Request<ConfigRequest>) -> Reply<Verdict> {
        let ConfigRequest { type_name, config } = request.into_inner();
        let (_, diagnostics) =
            handle(async |diags| find(diags, &self.data_sources, &type_name)?.validate(diags, config).await).await;
        Ok(Response::new(Verdict { diagnostics }))
    }

    async fn read_data_source(&self, request: Request<ConfigRequest>) -> Reply<StateReply> {
        let ConfigRequest { type_name, config } = request.into_inner();
        let (state, diagnostics) =
            handle(async |diags| find(diags, &self.data_sources, &type_name)?.read(diags, config).await).await;
        Ok(Response::new(StateReply { state, diagnostics }))
    }

    async fn call_function(&self, request: Request<CallRequest>) -> Reply<CallReply> {
        let CallRequest { name, arguments } = request.into_inner();
        let (result, diags) =
            attempt(async |diags| find(diags, &self.functions, &name)?.call(diags, arguments).await).await;
        let failure = diags.errors.into_iter().next().map(|error| call_reply::Failure {
            // The CLI adds a full stop of its own.
            text: format!("{} {}", error.summary, error.detail).trim_end_matches([' ', '.']).to_owned(),
            argument: match error.attribute.steps.first() {
                Some(AttributePathStep::Index(index)) => Some(*index),
                _ => None,
            },
        });
        Ok(Response::new(CallReply { result, failure }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_becomes_an_error_beside_the_earlier_diagnostics() {
        let (result, diags) = attempt::<()>(async |diags| {
            diags.warn("first", "");
            panic!("index {} is out of range", 7)
        })
        .await;
        assert_eq!(result, None);
        assert_eq!(diags.warnings[0].summary, "first");
        assert!(diags.errors[0].detail.contains("index 7 is out of range"));
    }
}
