//! Answers that may have to wait.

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

/// Sets aside the answers that only the apply will bring, and turns the other gaps into `None`.
pub fn unless_unknown<T>(known: Known<T>) -> Known<Option<T>> {
    match known {
        Err(CannotTell::UnknownValue) => Err(CannotTell::UnknownValue),
        known => Ok(known.ok()),
    }
}
