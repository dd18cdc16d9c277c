//! The price list. An hour On-Demand costs 4.8 cents for each vCPU, and twice that with Windows.

use eksspot::domain::catalog;
use serde_json::{Value as Json, json};

use super::world::World;
use super::{Refusal, refusal, text};

const ENDPOINTS: [&str; 4] = ["us-east-1", "eu-central-1", "ap-south-1", "cn-northwest-1"];

/// A filter that is left out lets through the rows that the real list has beside the wanted one.
pub fn serve(world: &World, region: &str, input: &Json) -> Result<Json, Refusal> {
    if !ENDPOINTS.contains(&region) || input["ServiceCode"] != "AmazonEC2" {
        return Err(refusal(400, "InvalidParameterException", "Input parameters are invalid"));
    }
    let filters = || input["Filters"].as_array().into_iter().flatten();
    let admits = |filter: &Json, value: &str| match text(filter, "Type") {
        "ANY_OF" => text(filter, "Value").split(',').any(|it| it == value),
        _ => text(filter, "Value").eq_ignore_ascii_case(value),
    };
    let mut rows: Vec<Json> = Vec::new();
    for it in catalog::names().filter_map(catalog::find) {
        if filters().any(|filter| filter["Field"] == "instanceType" && !admits(filter, &it.name)) {
            continue;
        }
        let variants = [
            ("operatingSystem", "Linux", 1.0),
            ("operatingSystem", "Windows", 2.0),
            ("regionCode", "sa-east-1", 1.6),
            ("preInstalledSw", "SQL Std", 6.0),
            ("capacitystatus", "AllocatedCapacityReservation", 0.0),
            ("capacitystatus", "UnusedCapacityReservation", 1.01),
            ("marketoption", "CapacityBlock", 0.0),
            ("tenancy", "Host", 0.0),
        ];
        for (field, value, factor) in variants {
            let mut attributes = json!({
                "instanceType": it.name, "regionCode": "us-east-1", "operatingSystem": "Linux", "preInstalledSw": "NA",
                "licenseModel": "No License required", "capacitystatus": "Used", "marketoption": "OnDemand",
                "tenancy": if it.bare_metal { "Dedicated" } else { "Shared" },
            });
            attributes[field] = value.into();
            if filters().all(|filter| admits(filter, text(&attributes, text(filter, "Field")))) {
                let price = json!({"unit": "Hrs", "pricePerUnit": {"USD": format!("{:.10}", 0.048 * f64::from(it.vcpus) * factor)}});
                let terms =
                    json!({"OnDemand": {"SKU.JRTCKXETXF": {"priceDimensions": {"SKU.JRTCKXETXF.6YS6EN2CT7": price}}}});
                rows.push(json!({"product": {"attributes": attributes}, "terms": terms}).to_string().into());
            }
        }
    }
    let (page, next) = world.page(rows, text(input, "NextToken"), 100);
    Ok(json!({"FormatVersion": "aws_v1", "PriceList": page, "NextToken": next}))
}
