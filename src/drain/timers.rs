//! A drain's time limits, and the timers that measure against them. The caller gives the time, since there is no clock.

use std::collections::HashMap;
use std::time::Duration;

/// How long something that should pass by itself may last. With the time to notice it and to reopen the nodes,
/// a drain that cannot go on stops within about two minutes.
pub const PATIENCE: Duration = Duration::from_secs(100);
/// How long a pod may take to turn Ready when nobody says that anything is wrong. A Deployment allows as much.
pub const LONGEST_START: Duration = Duration::from_secs(600);
/// The pause before a patch or a refused eviction is tried again, and between rehearsals of a drain that lacks room.
pub const RETRY: Duration = Duration::from_secs(2);

/// How long each condition has held without a break.
#[derive(Default)]
pub struct Timers {
    /// The time of this round, since the drain began.
    pub now: Duration,
    /// When each condition began, for those that held in the last round and for those that hold in this one.
    before: HashMap<String, Duration>,
    current: HashMap<String, Duration>,
}

impl Timers {
    pub fn begin_round(&mut self, now: Duration) {
        self.now = now;
        self.before = std::mem::take(&mut self.current);
    }

    /// Notes that `condition` holds now, and returns for how long it has. A round that does not ask resets it.
    pub fn age(&mut self, condition: String) -> Duration {
        let since = self.before.get(&condition).copied().unwrap_or(self.now);
        self.now - *self.current.entry(condition).or_insert(since)
    }
}
