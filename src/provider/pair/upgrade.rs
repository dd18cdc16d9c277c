//! State that earlier releases wrote.

use serde_json::Value as Json;

/// Raise it, with an upgrade and a fixture, when an attribute changes its meaning or type.
pub const STATE_FORMAT: i64 = 1;

pub fn upgrade(format: i64, state: &mut Json) {
    if format < 1 {
        make_lists(state, &["drain", "timeouts", "node"]);
        for half in ["on_demand", "spot"] {
            if let Some(half) = state.get_mut(half) {
                make_lists(half, &["launch_template", "remote_access", "node_repair", "node", "warm_pool"]);
            }
        }
    }
}

/// Format 0 held each of these blocks as an object or null, or lacked it.
fn make_lists(parent: &mut Json, blocks: &[&str]) {
    let Some(members) = parent.as_object_mut() else { return };
    for name in blocks {
        let block = members.remove(*name).filter(|block| !block.is_null());
        members.insert((*name).to_owned(), block.into_iter().collect());
    }
}
