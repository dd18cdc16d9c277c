//! AWS's list prices, for an hour of one instance.

use std::collections::BTreeMap;

use super::ami::AmiType;

/// As AWS reckons a month.
pub const HOURS_A_MONTH: f64 = 730.0;

/// What a price includes a licence for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum System {
    Linux,
    Windows,
}

impl System {
    pub fn of(ami_type: Option<AmiType>) -> System {
        if ami_type.is_some_and(AmiType::is_windows) { System::Windows } else { System::Linux }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Prices {
    /// By type.
    pub on_demand: BTreeMap<String, f64>,
    /// By type and zone.
    pub spot: BTreeMap<String, BTreeMap<String, f64>>,
}

/// The code of the currency in which a region is priced.
pub fn currency(region: &str) -> &'static str {
    if region.starts_with("cn-") { "CNY" } else { "USD" }
}
