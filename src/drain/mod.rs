//! The decisions of a drain: whether pods have somewhere to go, and which to move now. There is no clock or I/O here.

mod choice;
mod displaced;
mod index;
mod order;
mod patches;
mod preview;
mod progress;
mod recovery;
mod round;
mod timers;
mod victims;

pub use index::{Index, Kind, Workload};
pub use order::{Leaving, Mode, Order, Pace, Receiver};
pub use patches::Marking;
pub use preview::{BUDGET_SPENT, Preview, describe, on_budgets, preview};
pub use progress::{Drain, Next, State};
pub use timers::PATIENCE;
pub use victims::victims;
