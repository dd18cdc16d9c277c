//! What the nodes that run cost, at list prices.

use std::iter::Sum;

use super::survey::Survey;
use crate::domain::group::Group;
use crate::domain::prices::{HOURS_A_MONTH, Prices, currency};
use crate::domain::scaling::Instance;

/// Amounts for one hour.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub now: f64,
    /// What the same nodes would cost if all were On-Demand.
    pub on_demand: f64,
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(costs: I) -> Cost {
        let sum = costs
            .fold(Cost::default(), |sum, it| Cost { now: sum.now + it.now, on_demand: sum.on_demand + it.on_demand });
        // AWS gives six decimals, and more would be the noise of adding floats.
        let rounded = |amount: f64| (amount * 1e6).round() / 1e6;
        Cost { now: rounded(sum.now), on_demand: rounded(sum.on_demand) }
    }
}

impl Cost {
    /// `None` if prices or instances were not read. The error names an instance type that has no price.
    pub(super) fn of<'a>(survey: &'a Survey, group: &Group) -> Option<Result<Cost, &'a str>> {
        survey.prices.as_ref()?;
        let priced = |instance: &'a Instance| {
            survey
                .prices_of(group)
                .and_then(|prices| Cost::of_instance(prices, instance))
                .ok_or(instance.instance_type.as_str())
        };
        Some(survey.instances_of(group)?.into_iter().map(priced).sum())
    }

    fn of_instance(prices: &Prices, instance: &Instance) -> Option<Cost> {
        let on_demand = *prices.on_demand.get(&instance.instance_type)?;
        Some(Cost { on_demand, now: if instance.is_spot() { spot_price(prices, instance)? } else { on_demand } })
    }

    pub(super) fn saving(self) -> f64 {
        self.on_demand - self.now
    }
}

/// The Spot price of an instance's type in its zone.
pub(super) fn spot_price(prices: &Prices, instance: &Instance) -> Option<f64> {
    prices.spot.get(&instance.instance_type)?.get(&instance.zone).copied()
}

/// An hourly amount as one for a month, such as `$1,204`.
pub(super) fn monthly(hourly: f64, region: &str) -> String {
    let digits = format!("{:.0}", (hourly * HOURS_A_MONTH).abs());
    let thousands = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",");
    let sign = if hourly < 0.0 && digits != "0" { "-" } else { "" };
    if currency(region) == "USD" {
        format!("{sign}${thousands}")
    } else {
        format!("{sign}{thousands} {}", currency(region))
    }
}
