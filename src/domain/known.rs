//! Values that cannot always be worked out yet, and the reasons why.

/// A value, or why it cannot be told. It is a `Result` so that `?` passes the reason on.
pub type Known<T> = Result<T, CannotTell>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CannotTell {
    /// It depends on a value that is unknown until apply.
    UnknownValue,
    /// It depends on a look-up that failed or was not made.
    Lacks(Lookup),
    /// No look-up would help: a value is invalid, or the answer lies inside an image or a script.
    Opaque,
}

/// The kinds of question that are put to AWS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lookup {
    Cluster,
    /// The cluster's other node groups.
    Groups,
    Subnets,
    InstanceTypes,
    Offerings,
    Templates,
    Routes,
    SecurityGroups,
    Releases,
}

impl Lookup {
    pub const ALL: [Lookup; 9] = {
        use Lookup::*;
        [Cluster, Groups, Subnets, InstanceTypes, Offerings, Templates, Routes, SecurityGroups, Releases]
    };
}

/// Keeps the error for a value that is unknown until apply, and turns any other into `None`. It is for a caller that
/// can do without the value, but should wait for one that is coming.
pub fn unless_unknown<T>(known: Known<T>) -> Known<Option<T>> {
    match known {
        Err(CannotTell::UnknownValue) => Err(CannotTell::UnknownValue),
        known => Ok(known.ok()),
    }
}
