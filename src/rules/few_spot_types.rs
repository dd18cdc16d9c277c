use std::collections::BTreeSet;

use super::instance_lists::{sound_types, types_edit};
use super::rule::{Check, Context, Kind, PASS, Rule, Verdict};
use crate::domain::fleet::Member;
use crate::domain::instance::InstanceType;
use crate::domain::text::counted;
use crate::select::{ENOUGH_SPOT_TYPES, Selection, Wanted};

pub static RULE: Rule = Rule {
    code: "few_spot_types",
    kind: Kind::Advice,
    explanation: "The spot half has fewer than 3 types, and EC2 has more of their size. Each type in each zone is \
                  one pool of spare capacity; with few pools, one shortage interrupts most of the half and leaves \
                  nothing to replace it with.",
    bad: r#"
spot {
  instance_types = ["m5.large"]
  # ...
}
"#,
    good: r#"
spot {
  instance_types = ["m5.large", "m5a.large", "m6i.large"]
  # ...
}
"#,
    check: Check::SpotGroup(check),
};

fn check(context: &Context, member: &Member) -> Verdict {
    let count = BTreeSet::from_iter(member.shape.hardware.names.clone()?).len();
    if !(1..ENOUGH_SPOT_TYPES).contains(&count) {
        return PASS;
    }
    if !has_more_like(member.shape.hardware.all()?) {
        return PASS;
    }
    let message = format!(
        "It has {}. Each type in each zone is one pool of spare capacity. With so few, one shortage interrupts most \
         of its nodes and leaves nothing to replace them with.",
        counted(count, "type")
    );
    let title = format!("The {} has few instance types", member.config.subject);
    let finding = RULE.finding(member, &member.config.launch.instance_types.origin, title, message);
    Ok(vec![finding.with_fix("List more of one size:", types_edit(&sound_types(context, member)))])
}

/// Whether the table has more types of this size to add. Some GPU types are the only ones of theirs.
fn has_more_like(types: &[&InstanceType]) -> bool {
    let selections = types.iter().flat_map(|model| [Wanted::like(model), Wanted { like: None, ..Wanted::like(model) }]);
    selections.filter_map(|wanted| Selection::of(&wanted).ok()).any(|selection| selection.types().len() > types.len())
}
