//! Groups of one cluster that are judged together. The rules and placement both start from this.

use super::config::GroupConfig;
use super::facts::Facts;
use super::group::Group;
use super::half::{Half, Halves};
use super::known::Known;
use super::observed::Observed;
use super::shape::{NodeShape, node_shape};
use super::template::Template;
use super::version::Minor;

pub struct Fleet<'a> {
    pub members: Vec<Member<'a>>,
    /// Each half as its position in `members`.
    pub pairs: Vec<Halves<Option<usize>>>,
}

pub struct Member<'a> {
    pub config: &'a GroupConfig,
    /// The group that serves for it now.
    pub live: Option<&'a Group>,
    pub shape: NodeShape<'a>,
}

impl<'a> Fleet<'a> {
    /// `observed` is `None` for a pair that does not exist. Validation sees no state, and so cannot tell.
    pub fn of_pair(
        configs: &'a Halves<Option<GroupConfig>>,
        observed: Known<Option<&'a Observed>>,
        facts: &'a Facts,
    ) -> Fleet<'a> {
        let mut members = Vec::new();
        let pair = Halves::from_fn(|half: Half| {
            let config = configs[half].as_ref()?;
            let live = observed.map(|observed| observed?.serving(half));
            let shape = node_shape(config, live.map(|live| live.map(|group| &group.launch)), facts);
            members.push(Member { config, live: live.ok().flatten(), shape });
            Some(members.len() - 1)
        });
        Fleet { members, pairs: vec![pair] }
    }
}

impl Member<'_> {
    /// Whether its nodes run on this very template version already, which shows that they can.
    pub fn runs_on(&self, template: &Template) -> bool {
        self.live.is_some_and(|group| group.launch.template.as_ref() == Some(&template.version))
    }

    pub fn live_version(&self) -> Option<Minor> {
        Minor::parse(self.live?.launch.version.as_deref()?)
    }
}
