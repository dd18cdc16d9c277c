//! The names and tags by which a pair knows its groups.

use super::half::Half;

pub const TAG_PREFIX: &str = "eksspot:";
/// The pair's `name`.
pub const PAIR_TAG: &str = "eksspot:pair";
/// On a launch template, which nothing else ties to a cluster.
pub const CLUSTER_TAG: &str = "eksspot:cluster";
/// The pair's id, which its state holds too. It tells this pair's groups from those of another with the same name.
pub const OWNER_TAG: &str = "eksspot:owner";
/// Present while work on the group is under way. Its value is a [`Work`].
pub const UNFINISHED_TAG: &str = "eksspot:unfinished";
/// Present while the group's nodes may carry a drain's marks, such as cordons, which a later run must take off.
pub const HANDOVER_TAG: &str = "eksspot:handover";
/// On a group that was made for a change of `triggers`: a digest of that change.
pub const TRIGGER_TAG: &str = "eksspot:trigger";
/// How many of these tags a group can have at once, not counting [`TRIGGER_TAG`].
pub const TAG_COUNT: usize = 4;

/// EKS's 63 characters, less `-on-demand-9999`.
pub const MAX_NAME_LENGTH: usize = 48;

/// The operation that left a group unfinished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// No state records the group yet. The number is a heartbeat, which rises while the create runs. Once it stops,
    /// another create may take the group over.
    Create(u32),
    /// A state records it.
    Update,
}

impl Work {
    /// Any value without a heartbeat, such as the bare `create` that 0.1.0 wrote, is read as `Update`. A state may
    /// record such a group, so no create may take it over.
    pub fn parse(tag_value: &str) -> Work {
        tag_value.strip_prefix("create ").and_then(|beat| beat.parse().ok()).map_or(Work::Update, Work::Create)
    }

    pub fn tag_value(self) -> String {
        match self {
            Work::Create(beat) => format!("create {beat}"),
            Work::Update => "update".to_owned(),
        }
    }
}

/// `NAME-on-demand-N` or `NAME-spot-N`, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupName<'a> {
    pub pair: &'a str,
    pub half: Half,
    pub generation: u32,
}

impl<'a> GroupName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (rest, generation) = name.rsplit_once('-')?;
        let generation = generation.parse().ok()?;
        Half::BOTH
            .into_iter()
            .find_map(|half| Some(GroupName { pair: rest.strip_suffix(&format!("-{half}"))?, half, generation }))
    }

    /// The name that follows all those `taken` by this half of this pair.
    pub fn next<'t>(pair: &str, half: Half, taken: impl IntoIterator<Item = &'t str>) -> String {
        let siblings =
            taken.into_iter().filter_map(GroupName::parse).filter(|name| name.pair == pair && name.half == half);
        format!("{pair}-{half}-{}", siblings.map(|name| u64::from(name.generation)).max().unwrap_or(0) + 1)
    }
}
