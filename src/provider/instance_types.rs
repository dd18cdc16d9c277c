//! The data source `eksspot_instance_types`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::OptionFuture;
use serde::{Deserialize, Serialize};
use tf_provider::schema::Schema;
use tf_provider::value::ValueEmpty;
use tf_provider::{AttributePath, DataSource, Diagnostics};

use super::schema::{self, Bool, Number, Str, block, computed, list, map, object, optional, set};
use super::session::Session;
use super::value::{Numeric, Text, TextList, Value, known_list, known_text, owned_list};
use crate::cloud::{CloudError, ErrorKind};
use crate::domain::allocatable::Allocatable;
use crate::domain::ami::AmiType;
use crate::domain::catalog;
use crate::domain::facts::Subnet;
use crate::domain::instance::{Architecture, InstanceType};
use crate::domain::prices::System;
use crate::domain::text::{counted, did_you_mean, join, quote};
use crate::engine::Notice;
use crate::plugin::Report;
use crate::select::{ENOUGH_SPOT_TYPES, MAX_TYPES, Selection, Wanted};

pub struct InstanceTypes(pub Arc<Session>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    like: Text,
    vcpus: Numeric,
    memory_gib: Numeric,
    architecture: Text,
    gpus: Numeric,
    burstable: Value<bool>,
    exclude: TextList,
    limit: Numeric,
    subnet_ids: TextList,
    include_prices: Value<bool>,
    placement_score_nodes: Numeric,

    #[serde(skip_deserializing)]
    names: Vec<String>,
    #[serde(skip_deserializing)]
    types: BTreeMap<String, Described>,
    #[serde(skip_deserializing)]
    placement_score: Option<u32>,
}

#[derive(Serialize)]
struct Described {
    vcpus: u32,
    memory_mib: u32,
    architecture: &'static str,
    gpus: u32,
    burstable: bool,
    allocatable: Option<Allocatable>,
    zones: Option<BTreeSet<String>>,
    on_demand_price: Option<f64>,
    spot_prices: Option<BTreeMap<String, f64>>,
}

/// Each part is `None` unless it was asked for and AWS gave it.
struct Market {
    spot_prices: Option<BTreeMap<String, BTreeMap<String, f64>>>,
    on_demand_prices: Option<BTreeMap<String, f64>>,
    placement_score: Option<u32>,
}

/// The subnets' zones, and the zones that offer each type.
type Availability = (BTreeSet<String>, BTreeMap<String, Option<BTreeSet<String>>>);

#[async_trait]
impl DataSource for InstanceTypes {
    type State<'a> = Query;
    type ProviderMetaState<'a> = ValueEmpty;

    fn schema(&self, _: &mut Diagnostics) -> Option<Schema> {
        let described = object([
            ("vcpus", Number),
            ("memory_mib", Number),
            ("architecture", Str),
            ("gpus", Number),
            ("burstable", Bool),
            ("allocatable", schema::allocatable()),
            ("zones", list(Str)),
            ("on_demand_price", Number),
            ("spot_prices", map(Number)),
        ]);
        let fields = [
            optional(
                "like",
                Str,
                "A type to resemble. It sets the default of every other constraint. Give this, or `vcpus` and \
                 `memory_gib`.",
            ),
            optional("vcpus", Number, "Exactly this many vCPUs."),
            optional("memory_gib", Number, "This much memory, or up to 10% more."),
            optional("architecture", Str, "`x86_64` (the default) or `arm64`."),
            optional("gpus", Number, "Exactly this many GPUs, all of about the same memory. Defaults to 0."),
            optional("burstable", Bool, "`true` for burstable types only, `false` (the default) for none."),
            optional("exclude", set(Str), "Names (`m5.large`), families (`m5`) or patterns (`m*d.*`) to leave out."),
            optional("limit", Number, "The most types to give, from 1 to 20 (the default)."),
            optional(
                "subnet_ids",
                set(Str),
                "Keep only the types offered in every one of these subnets' zones. This asks EC2.",
            ),
            optional("include_prices", Bool, "Report current Spot and On-Demand prices. They never change `names`."),
            optional(
                "placement_score_nodes",
                Number,
                "Report the placement score for this many nodes. It never changes `names`.",
            ),
            computed(
                "names",
                list(Str),
                "The types, for `spot.instance_types`: `like` first, then across generations and families.",
            ),
            computed(
                "types",
                map(described),
                "Each type by name. `allocatable` is for AL2023. `zones` needs `subnet_ids`. `on_demand_price`, and \
                 `spot_prices` by zone, are list prices for an hour of Linux.",
            ),
            computed(
                "placement_score",
                Number,
                "How likely the region is to have that Spot capacity, from 1 to 10. Null unless asked for and granted.",
            ),
        ];
        let description = "Spot instance types that can stand in for each other: one size, one architecture and one \
                           pod limit. It works offline, from the embedded table.";
        Some(Schema { version: 0, block: block(description, fields) })
    }

    async fn validate<'a>(&self, diags: &mut Diagnostics, query: Query) -> Option<()> {
        query.check(diags)
    }

    async fn read<'a>(&self, diags: &mut Diagnostics, query: Query, _: ValueEmpty) -> Option<Query> {
        query.check(diags)?;
        let emptied = |diags: &mut Diagnostics, emptied| {
            diags.fail("No instance type matches", format!("{emptied} Loosen that constraint."))
        };
        let mut selection = Selection::of(&query.wanted()?).map_err(|error| emptied(diags, error)).ok()?;
        let availability = self.availability(diags, owned_list(&query.subnet_ids).ok()?, &selection).await?;
        if let Some((zones, offerings)) = &availability {
            selection = selection.offered_in(zones, offerings).map_err(|error| emptied(diags, error)).ok()?;
        }
        let limit = count(&query.limit).map_or(MAX_TYPES, |limit| limit as usize);
        let chosen: Vec<&InstanceType> = selection.types().iter().copied().take(limit).collect();
        let names: Vec<String> = chosen.iter().map(|it| it.name.clone()).collect();
        if selection.types().len() < ENOUGH_SPOT_TYPES {
            let detail = format!(
                "Only {} of this shape: {}. Spot is safer with three or more. Another size, or fewer zones, may have \
                 more.",
                counted(names.len(), "type"),
                join(&names)
            );
            diags.warn("Few instance types match", detail);
        }

        let market = self.market(diags, &query, &names).await;
        let describe = |it: &InstanceType| Described {
            vcpus: it.vcpus,
            memory_mib: it.memory_mib,
            architecture: it.architecture.name(),
            gpus: it.gpus,
            burstable: it.burstable,
            allocatable: AmiType::default_for([it]).and_then(|ami_type| Allocatable::of(it, ami_type)),
            zones: availability.as_ref().and_then(|(_, offerings)| offerings.get(&it.name)?.clone()),
            on_demand_price: market.on_demand_prices.as_ref().and_then(|prices| prices.get(&it.name).copied()),
            spot_prices: market.spot_prices.as_ref().map(|prices| prices.get(&it.name).cloned().unwrap_or_default()),
        };
        let types = names.iter().cloned().zip(chosen.into_iter().map(describe)).collect();
        Some(Query { types, placement_score: market.placement_score, names, ..query })
    }
}

impl InstanceTypes {
    async fn market(&self, diags: &mut Diagnostics, query: &Query, names: &[String]) -> Market {
        let cloud = async || Ok::<_, CloudError>(self.0.connect().await?.cloud.with_few_retries());
        let spot = async { cloud().await?.spot_prices(names, System::Linux).await };
        let on_demand = async { cloud().await?.on_demand_prices(names, System::Linux).await };
        let score = async |nodes| cloud().await?.placement_score(names, nodes).await;
        let wants_prices = query.include_prices.contains(&true);
        let (spot, on_demand, score) = tokio::join!(
            OptionFuture::from(wants_prices.then_some(spot)),
            OptionFuture::from(wants_prices.then_some(on_demand)),
            OptionFuture::from(count(&query.placement_score_nodes).map(score)),
        );
        Market {
            spot_prices: self.unless_refused(diags, "Spot prices are", spot),
            on_demand_prices: self.unless_refused(diags, "On-Demand prices are", on_demand),
            placement_score: self.unless_refused(diags, "The placement score is", score).flatten(),
        }
    }

    /// A failed look-up is an error, since a list that came out differently would swap a half. Only a
    /// run that is offline, or has no way into AWS, goes on without it.
    async fn availability(
        &self,
        diags: &mut Diagnostics,
        subnet_ids: BTreeSet<String>,
        selection: &Selection,
    ) -> Option<Option<Availability>> {
        if subnet_ids.is_empty() {
            return Some(None);
        }
        let looking = async {
            let lookups = &self.0.connect().await?.lookups;
            let names = selection.types().iter().map(|it| it.name.clone()).collect();
            let (subnets, offerings) = tokio::try_join!(lookups.subnets(subnet_ids), lookups.offerings(names))?;
            let zone = |(id, subnet): (String, Option<Subnet>)| {
                let missing = || {
                    CloudError::new(
                        ErrorKind::NotFound,
                        "ec2:DescribeSubnets",
                        format!("there is no subnet {}", quote(&id)),
                    )
                };
                subnet.map(|subnet| subnet.zone).ok_or_else(missing)
            };
            Ok((subnets.into_iter().map(zone).collect::<Result<_, CloudError>>()?, offerings))
        };
        let tolerant = async {
            if self.0.settings().offline || self.0.settings().access.is_err() {
                return Ok(None);
            }
            looking
                .await
                .map(Some)
                .or_else(|error: CloudError| if error.is_unconfigured() { Ok(None) } else { Err(error) })
        };
        let availability = self.0.ask(diags, "check which types the subnets' zones offer", tolerant).await?;
        if availability.is_none() {
            let detail = "This run is offline, has no AWS credentials or region, or has a provider block with values \
                          that are unknown until apply. names may hold types that a run \
                          which asks EC2 leaves out, and a list that changes swaps the half.";
            self.0.warn_once(diags, Notice::new("Instance types were not checked against subnet_ids", detail));
        }
        Some(availability)
    }

    fn unless_refused<T>(
        &self,
        diags: &mut Diagnostics,
        subject: &str,
        answer: Option<Result<T, CloudError>>,
    ) -> Option<T> {
        answer?
            .map_err(|error| {
                self.0.warn_once(diags, Notice::new(format!("{subject} not available"), error.explained()))
            })
            .ok()
    }
}

fn count(number: &Numeric) -> Option<u32> {
    number.as_ref_option()?.count()
}

impl Query {
    fn check(&self, diags: &mut Diagnostics) -> Option<()> {
        let mut refuse = |argument: &'static str, detail: String| {
            diags.fail_at(AttributePath::new(argument), format!("Invalid {argument}"), detail)
        };
        match known_text(&self.like) {
            Ok(None) if self.vcpus.is_null() || self.memory_gib.is_null() => {
                refuse("like", "Give like, such as \"m5.large\", or both vcpus and memory_gib.".into())
            }
            Ok(Some(like)) if catalog::find(like).is_none() => {
                refuse(
                    "like",
                    format!(
                        "{} is not in the provider's table.{} For a newer type, give vcpus and memory_gib.",
                        quote(like),
                        did_you_mean(like, catalog::names())
                    ),
                );
            }
            _ => {}
        }
        if let Ok(Some(name)) = known_text(&self.architecture)
            && Architecture::parse(name).is_none_or(|architecture| architecture == Architecture::Mac)
        {
            refuse("architecture", format!("{} is neither \"x86_64\" (amd64) nor \"arm64\" (aarch64).", quote(name)));
        }
        let counts = [
            ("vcpus", &self.vcpus, 1, 10_000),
            ("gpus", &self.gpus, 0, 1000),
            ("limit", &self.limit, 1, MAX_TYPES as u32),
            ("placement_score_nodes", &self.placement_score_nodes, 1, 2_000_000_000),
        ];
        for (argument, number, least, most) in counts {
            if let Some(number) = number
                .as_ref_option()
                .filter(|number| !number.count().is_some_and(|count| (least..=most).contains(&count)))
            {
                refuse(argument, format!("{number} is not a whole number from {least} to {most}."));
            }
        }
        if let Some(memory) =
            self.memory_gib.as_ref_option().filter(|memory| !memory.float().is_some_and(|gib| gib > 0.0 && gib < 1e6))
        {
            refuse("memory_gib", format!("{memory} is not an amount of memory in GiB."));
        }
        for (argument, list) in [("exclude", &self.exclude), ("subnet_ids", &self.subnet_ids)] {
            if list.iter().any(|list| list.len() > 1000) {
                refuse(argument, "It has over 1000 elements.".into());
            }
        }
        diags.errors.is_empty().then_some(())
    }

    /// An explicit constraint wins over what `like` implies.
    fn wanted(&self) -> Option<Wanted<'_>> {
        let implied = known_text(&self.like).ok()?.and_then(catalog::find).map_or(Wanted::shape(0, 0), Wanted::like);
        Some(Wanted {
            vcpus: count(&self.vcpus).unwrap_or(implied.vcpus),
            memory_mib: self
                .memory_gib
                .as_ref_option()
                .and_then(|gib| gib.float())
                .map_or(implied.memory_mib, |gib| (gib * 1024.0) as u32),
            architecture: self
                .architecture
                .as_deref_option()
                .and_then(Architecture::parse)
                .unwrap_or(implied.architecture),
            gpus: count(&self.gpus).unwrap_or(implied.gpus),
            burstable: self.burstable.unwrap_or(implied.burstable),
            exclude: known_list(&self.exclude).ok()?,
            ..implied
        })
    }
}
