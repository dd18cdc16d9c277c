//! Judging a cluster's live groups, whoever made them. What was read comes in, and findings and costs come out.

mod answer;
mod codes;
mod cost;
mod groups;
mod judge;
mod movers;
mod next_node;
mod pending;
mod pods;
mod summary;
mod survey;
mod view;

pub use answer::{Answer, Audit};
pub use codes::{CANNOT_TELL, CODES, NOT_CHECKED, every_code};
pub use judge::audit;
pub use survey::{Gap, Section, Survey};
pub use view::GroupView;
