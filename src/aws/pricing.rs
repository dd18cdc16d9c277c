//! On-Demand prices, from AWS's price list.

use std::collections::BTreeMap;

use aws_sdk_pricing::Client;
use aws_sdk_pricing::types::{Filter, FilterType};
use futures::future::try_join_all;
use serde_json::Value as Json;

use super::errors::SdkResult;
use crate::cloud::{CloudError, ErrorKind, Result};
use crate::domain::prices::{System, currency};

const ACTION: &str = "pricing:GetProducts";
/// A filter's value may have 1,024 characters.
const NAMES_PER_CALL: usize = 40;

/// The region whose endpoint has the prices of `region`.
pub fn home_for(region: &str) -> Result<&'static str> {
    match region.split('-').collect::<Vec<_>>()[..] {
        ["us", "gov", ..] => Err(CloudError::new(ErrorKind::Refused, ACTION, "GovCloud has no price list to ask")),
        ["cn", ..] => Ok("cn-northwest-1"),
        ["eu", ..] => Ok("eu-central-1"),
        ["ap", ..] => Ok("ap-south-1"),
        _ => Ok("us-east-1"),
    }
}

pub async fn on_demand_prices(
    client: &Client,
    region: &str,
    names: &[String],
    system: System,
) -> Result<BTreeMap<String, f64>> {
    let (metal, shared): (Vec<&str>, Vec<&str>) =
        names.iter().map(String::as_str).partition(|it| it.contains(".metal"));
    let batches = shared.chunks(NAMES_PER_CALL).map(|names| (names, "Shared"));
    let batches = batches.chain(metal.chunks(NAMES_PER_CALL).map(|names| (names, "Dedicated")));
    let ask = |(names, tenancy): (&[&str], &str)| {
        let terms = [
            ("regionCode", region),
            ("operatingSystem", if system == System::Windows { "Windows" } else { "Linux" }),
            ("licenseModel", "No License required"),
            ("preInstalledSw", "NA"),
            ("capacitystatus", "Used"),
            ("marketoption", "OnDemand"),
            ("tenancy", tenancy),
        ];
        let filters = terms.map(|(field, value)| filter(FilterType::TermMatch, field, value));
        let filters = filters.into_iter().chain([filter(FilterType::AnyOf, "instanceType", &names.join(","))]);
        let call = client.get_products().service_code("AmazonEC2").set_filters(Some(filters.collect()));
        call.into_paginator().items().send().try_collect()
    };
    let calls: Vec<_> = batches.map(ask).collect();
    let products = try_join_all(calls).await.of(ACTION)?;
    Ok(products.iter().flatten().filter_map(|product| price(product, currency(region))).collect())
}

fn filter(kind: FilterType, field: &str, value: &str) -> Filter {
    Filter::builder().r#type(kind).field(field).value(value).build().expect("every member is set")
}

/// The list also holds rows of zero, for capacity that is paid for in another way.
fn price(product: &str, currency: &str) -> Option<(String, f64)> {
    let product: Json = serde_json::from_str(product).ok()?;
    let terms = product["terms"]["OnDemand"].as_object()?.values();
    let dimensions = terms.filter_map(|term| term["priceDimensions"].as_object()).flat_map(|all| all.values());
    let mut prices = dimensions.filter_map(|it| it["pricePerUnit"][currency].as_str()?.parse().ok());
    Some((product["product"]["attributes"]["instanceType"].as_str()?.to_owned(), prices.find(|price| *price > 0.0)?))
}
