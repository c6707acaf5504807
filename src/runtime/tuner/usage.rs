//! Estimates the device time that goes to a kernel's launches, from an occasional look at one of them.
//!
//! A replayed launch only counts down. The one that reaches zero is looked at, and stands for all since
//! the last look. Now and then one is timed, which gives a price for each of its work-items.

use super::site::{Scope, Site};
use halide_ze_compiler::Knowledge;
use std::time::{Duration, Instant};

const LOOK_INTERVAL: Duration = Duration::from_millis(40);
/// The most launches between two looks.
pub const MAX_UNSEEN: u32 = 256;
/// A longer time between two looks does not count as use: the program may have been idle.
const LONGEST_GAP: Duration = Duration::from_millis(250);
/// A kernel is first timed after so much use, and again whenever that has doubled.
const FIRST_TIMING: Duration = Duration::from_millis(500);
const MAX_TALLIES: usize = 16;
/// A site leads if it has this part of the kernel's work.
const LEADING_SHARE: f64 = 0.75;

/// The work of the launches in one scope that has no verdict.
struct Tally {
    scope: Scope,
    items: f64,
    looks: u32,
}

#[derive(Default)]
pub struct Usage {
    last_look: Option<Instant>,
    /// How many launches the next look stands for, besides its own.
    unseen: u32,
    in_use: Duration,
    in_use_when_timed: Duration,
    seconds_per_item: Option<f64>,
    all_items: f64,
    /// Those whose time [`Usage::collect_time`] has yet to give.
    uncollected_items: f64,
    tallies: Vec<Tally>,
}

impl Usage {
    /// Notes a look at a launch of `site`, which could still gain from contests with `open` knowledge.
    pub fn note(&mut self, site: &Site, open: &[Knowledge]) {
        let items = site.items() * f64::from(self.unseen + 1);
        self.all_items += items;
        self.uncollected_items += if open.is_empty() { 0.0 } else { items };
        for &knowledge in open {
            let at = self.position(knowledge, site).unwrap_or_else(|| self.add(knowledge, site));
            self.tallies[at].items += items;
            self.tallies[at].looks = self.tallies[at].looks.saturating_add(1);
        }
    }

    fn position(&self, knowledge: Knowledge, site: &Site) -> Option<usize> {
        self.tallies.iter().position(|tally| tally.scope.is(knowledge, site))
    }

    fn add(&mut self, knowledge: Knowledge, site: &Site) -> usize {
        if self.tallies.len() == MAX_TALLIES {
            self.tallies.sort_by(|a, b| b.items.total_cmp(&a.items));
            self.tallies.pop();
        }
        self.tallies.push(Tally { scope: Scope::new(knowledge, site), items: 0.0, looks: 0 });
        self.tallies.len() - 1
    }

    /// Ends a look, and says how many launches may pass before the next. `chance` varies that number,
    /// so that the looks do not always fall on the same launch of a call.
    pub fn schedule_look(&mut self, now: Instant, chance: u32) -> u32 {
        let Some(gap) = self.last_look.replace(now).map(|last| now - last) else { return 0 };
        self.in_use += gap.min(LONGEST_GAP);
        let launches = f64::from(self.unseen + 1);
        let next = (launches * LOOK_INTERVAL.div_duration_f64(gap).min(2.0)) as u32;
        let next = next.clamp(1, MAX_UNSEEN);
        self.unseen = next - 1 - chance % next.div_ceil(3);
        self.unseen
    }

    pub fn needs_timing(&self) -> bool {
        self.in_use >= FIRST_TIMING.max(2 * self.in_use_when_timed)
    }

    pub fn note_time(&mut self, items: f64, time: Duration) {
        self.seconds_per_item = Some(time.as_secs_f64() / items);
        self.in_use_when_timed = self.in_use;
    }

    fn time_of(&self, items: f64) -> Duration {
        let seconds = items * self.seconds_per_item.unwrap_or(0.0);
        Duration::try_from_secs_f64(seconds).unwrap_or_default()
    }

    /// The device time, since the last call, of the launches that a contest could still improve.
    pub fn collect_time(&mut self) -> Duration {
        if self.seconds_per_item.is_none() {
            return Duration::ZERO;
        }
        let items = std::mem::take(&mut self.uncollected_items);
        self.time_of(items)
    }

    /// The device time of the launches in a scope, since it was last forgotten.
    pub fn time_in(&self, scope: &Scope) -> Duration {
        let at = self.position(scope.knowledge, &scope.site);
        self.time_of(at.map_or(0.0, |at| self.tallies[at].items))
    }

    fn of_sizes(&self, site: &Site) -> Option<&Tally> {
        self.position(Knowledge::Sizes, site).map(|at| &self.tallies[at])
    }

    pub fn recurs(&self, site: &Site) -> bool {
        self.of_sizes(site).is_some_and(|tally| tally.looks > 1)
    }

    /// Whether most of the kernel's work so far had exactly these sizes.
    pub fn leads(&self, site: &Site) -> bool {
        self.of_sizes(site).is_some_and(|tally| tally.items >= LEADING_SHARE * self.all_items)
    }

    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        self.tallies.iter().map(|tally| &tally.scope.site)
    }

    /// Starts the count of the launches in a scope afresh. They may have another form, and time, now.
    pub fn forget(&mut self, scope: &Scope) {
        self.tallies.retain(|tally| !scope.covers(&tally.scope.site));
        self.in_use_when_timed = Duration::ZERO;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use halide_ze_compiler::Launch;

    const OPEN: [Knowledge; 2] = [Knowledge::Group, Knowledge::Sizes];
    const TIME_PER_GROUP: Duration = Duration::from_micros(1);

    fn site(groups: u32) -> Site {
        let launch =
            Launch { groups: [groups, 1, 1], group: [8, 1, 1], local_bytes: 0, ints: vec![] };
        Site { launch, unaligned: false }
    }

    /// Runs launches of so many groups each, back to back. Gives the usage, and the number of looks.
    fn simulate(launches: impl Iterator<Item = u32>) -> (Usage, usize) {
        let (mut usage, mut dice) = (Usage::default(), fastrand::Rng::with_seed(1));
        let (mut now, mut unseen, mut looks) = (Instant::now(), 0, 0);
        for groups in launches {
            if unseen == 0 {
                looks += 1;
                usage.note(&site(groups), &OPEN);
                unseen = usage.schedule_look(now, dice.u32(..));
                if usage.needs_timing() {
                    usage.note_time(site(groups).items(), TIME_PER_GROUP * groups);
                }
            } else {
                unseen -= 1;
            }
            now += TIME_PER_GROUP * groups;
        }
        (usage, looks)
    }

    #[test]
    fn few_looks_find_the_time_of_each_size_in_a_call() {
        let (usage, looks) = simulate([30, 10].into_iter().cycle().take(200_000));
        assert!(looks < 1500, "{looks}");
        for (groups, seconds) in [(30, 3.0), (10, 1.0)] {
            let found = usage.time_in(&Scope::new(Knowledge::Sizes, &site(groups))).as_secs_f64();
            assert!((0.85..1.15).contains(&(found / seconds)), "{found} for {seconds}");
        }
    }

    #[test]
    fn sizes_that_never_recur_add_up_only_for_their_group() {
        let (usage, _) = simulate(100_000..100_050);
        assert!(usage.tallies.len() <= MAX_TALLIES);
        assert!(usage.sites().all(|site| !usage.recurs(site) && !usage.leads(site)));
        assert_eq!(usage.time_in(&Scope::new(Knowledge::Group, &site(1))).as_secs(), 5);
    }

    #[test]
    fn a_short_run_is_never_timed() {
        let (mut usage, _) = simulate(std::iter::repeat_n(400, 1000));
        assert!(usage.leads(&site(400)) && usage.collect_time().is_zero());
    }
}
