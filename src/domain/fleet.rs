//! Groups of one cluster that are judged together. The rules and placement both start from this.

use std::collections::{BTreeMap, BTreeSet};

use super::config::GroupConfig;
use super::facts::Facts;
use super::group::Group;
use super::half::{Half, Halves};
use super::instance::Architecture;
use super::known::Known;
use super::observed::Observed;
use super::shape::{NodeShape, node_shape};
use super::template::Template;
use super::version::Minor;

pub struct Fleet<'a> {
    pub members: Vec<Member<'a>>,
    /// The groups that the rules compare, each as its position in `members`.
    pub pairs: Vec<Halves<Option<usize>>>,
}

/// One group of a fleet: its configuration, and what follows from that.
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

    /// Each Spot group is compared with its own pair's other half, or else with the On-Demand group most like it.
    pub fn of_cluster(members: Vec<Member<'a>>) -> Fleet<'a> {
        let positions = |half| members.iter().enumerate().filter(move |(_, member)| member.config.half == half);
        let mut on_demand: Vec<_> = positions(Half::OnDemand).collect();
        // Where several On-Demand groups have a trait, the one with the fewest taints is chosen, as it takes the most
        // pods.
        on_demand.sort_by_cached_key(|(_, member)| member.repelling_taints().map_or(usize::MAX, |all| all.len()));
        let mut having = BTreeMap::new();
        for (position, member) in on_demand {
            for shared in member.traits() {
                having.entry(shared).or_insert(position);
            }
        }
        let compared = |(position, spot): (usize, &Member)| Halves {
            on_demand: spot.traits().iter().find_map(|it| having.get(it).copied()),
            spot: Some(position),
        };
        Fleet { pairs: positions(Half::Spot).map(compared).collect(), members }
    }
}

/// What two groups may have in common, the most telling first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Trait {
    Pair(String),
    /// The keys and values of all the taints that repel pods.
    Taints(Vec<(String, String)>),
    Label(String, String),
    Architecture(Architecture),
    Cluster,
}

impl<'a> Member<'a> {
    pub fn new(config: &'a GroupConfig, live: Option<&'a Group>, facts: &'a Facts) -> Member<'a> {
        Member { config, live, shape: node_shape(config, Ok(live.map(|group| &group.launch)), facts) }
    }

    fn repelling_taints(&self) -> Option<Vec<(String, String)>> {
        let repelling = self.shape.taints.iter().flatten().filter(|taint| taint.effect.repels());
        let all: BTreeSet<_> = repelling.map(|taint| (taint.key.clone(), taint.value.clone())).collect();
        self.shape.taints.is_ok().then(|| all.into_iter().collect())
    }

    fn traits(&self) -> Vec<Trait> {
        let config = self.config;
        let pair = config.is_half.then(|| Trait::Pair(config.pair_name.get().unwrap_or(&config.key).clone()));
        let taints = self.repelling_taints().filter(|all| !all.is_empty());
        // A Spot group's label counts only if a taint has the same key, since pods then select the group by it.
        let is_telling = |key: &String| config.half == Half::OnDemand || taints.iter().flatten().any(|it| it.0 == *key);
        let labels = config.settings.labels.known.iter().filter(|(key, _)| is_telling(key));
        let labels: Vec<_> = labels.map(|(key, (value, _))| Trait::Label(key.clone(), value.clone())).collect();
        let architecture = self.shape.hardware.known.first().map(|it| Trait::Architecture(it.architecture));
        pair.into_iter()
            .chain(taints.map(Trait::Taints))
            .chain(labels)
            .chain(architecture)
            .chain([Trait::Cluster])
            .collect()
    }

    /// Whether its nodes run on this very template version already, which shows that they can.
    pub fn runs_on(&self, template: &Template) -> bool {
        self.live.is_some_and(|group| group.launch.template.as_ref() == Some(&template.version))
    }

    pub fn live_version(&self) -> Option<Minor> {
        Minor::parse(self.live?.launch.version.as_deref()?)
    }
}
