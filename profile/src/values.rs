//! Histograms of the values seen at instructions, built from snapshots of their rings.

use indexmap::IndexMap;
use samovar_ir::{Inst, Path, Value};

use crate::paths::Sequences;

/// How many different values a histogram tells apart.
const BUCKETS: usize = 16;
/// The most values of an integer that are passed on.
const MOST_NUMBERS: usize = 3;
/// Numbers like these may be addresses of the heap or a stack, which differ in the next run.
const ADDRESSES: std::ops::Range<u64> = 1 << 40..1 << 47;

/// The values seen in one function body: callees' addresses, integers that may be constant, and paths of dispatch.
#[derive(Clone, Debug, Default)]
pub struct Values {
    sites: IndexMap<Inst, Site>,
    roots: IndexMap<Value, Root>,
    dispatches: IndexMap<Inst, Sequences>,
}

#[derive(Clone, Debug, Default)]
struct Root {
    histogram: Histogram,
    /// Each bucket's count at the last snapshot.
    recorded: Vec<u64>,
}

#[derive(Clone, Debug, Default)]
struct Site {
    histogram: Histogram,
    /// The ring's count at the last snapshot.
    recorded: u64,
}

impl Values {
    /// Each instruction at which something was seen, with what was seen.
    pub fn histograms(&self) -> impl Iterator<Item = (Inst, &Histogram)> {
        self.sites.iter().map(|(&inst, site)| (inst, &site.histogram))
    }

    /// Forgets the values seen so far, but not how far each ring has been read.
    pub fn forget(&mut self) {
        self.sites.values_mut().for_each(|site| site.histogram = Histogram::default());
        self.roots.values_mut().for_each(|root| root.histogram = Histogram::default());
        self.dispatches.values_mut().for_each(Sequences::forget);
    }

    /// Adds the values of `older`, weighted so that they make up at most `share` of the new ones at each instruction.
    pub fn blend(&mut self, older: &Values, share: f64) {
        for (&inst, Site { histogram: old, .. }) in &older.sites {
            self.sites.entry(inst).or_default().histogram.blend(old, share);
        }
        for (&value, Root { histogram: old, .. }) in &older.roots {
            self.roots.entry(value).or_default().histogram.blend(old, share);
        }
        for (&switch, old) in &older.dispatches {
            self.dispatches.entry(switch).or_default().fall_back_on(old);
        }
    }

    /// The callees alone, without the integers and paths, which are the program's data.
    pub fn only_callees(&self) -> Values {
        Values { sites: self.sites.clone(), ..Values::default() }
    }

    /// Whether any integer or operand of a dispatch has been seen.
    pub fn has_data(&self) -> bool {
        !self.roots.is_empty() || self.dispatches.values().any(Sequences::has_seen_any)
    }

    /// Each integer that was recorded, with what it was.
    pub fn roots(&self) -> impl Iterator<Item = (Value, &Histogram)> {
        self.roots.iter().map(|(&value, root)| (value, &root.histogram))
    }

    /// Each switch that mostly followed one path, with that path.
    pub fn paths(&self) -> impl Iterator<Item = (Inst, Path)> {
        self.dispatches.iter().filter_map(|(&switch, sequences)| Some((switch, sequences.commonest()?)))
    }

    /// Lets the latest value of each bucket, a count and a value, stand for all since the last snapshot.
    pub(crate) fn sample_buckets(&mut self, value: Value, buckets: &[[u64; 2]]) {
        for (index, &[count, latest]) in buckets.iter().enumerate().filter(|(_, [count, _])| *count > 0) {
            let root = self.roots.entry(value).or_default();
            root.recorded.resize(buckets.len(), 0);
            if let fresh @ 1.. = count.saturating_sub(std::mem::replace(&mut root.recorded[index], count)) {
                root.histogram.add(latest, fresh as f64);
            }
        }
    }

    /// Lets a window of the operands of `switch` stand for all since the last snapshot.
    pub(crate) fn sample_window(&mut self, switch: Inst, recorded: u64, window: &[u64]) {
        self.dispatches.entry(switch).or_default().sample(recorded, window);
    }

    /// Sets what was seen at `inst`: these values with their weights, among `total` executions.
    pub(crate) fn restore(&mut self, inst: Inst, total: f64, seen: impl Iterator<Item = (u64, f64)>) {
        self.sites.entry(inst).or_default().histogram = Histogram::of(total, seen);
    }

    /// The same for the integer `root`.
    pub(crate) fn restore_root(&mut self, root: Value, total: f64, seen: impl Iterator<Item = (u64, f64)>) {
        self.roots.entry(root).or_default().histogram = Histogram::of(total, seen);
    }

    /// Sets the path that `switch` followed.
    pub(crate) fn restore_path(&mut self, switch: Inst, path: Path) {
        self.dispatches.insert(switch, Sequences::of(path));
    }

    /// What was seen at `inst`.
    pub fn histogram(&self, inst: Inst) -> Option<&Histogram> {
        self.sites.get(&inst).map(|site| &site.histogram)
    }

    /// Lets the newest values of a ring stand for all that went through it since the last snapshot.
    pub(crate) fn sample_ring(&mut self, inst: Inst, recorded: u64, ring: &[u64]) {
        if recorded == 0 {
            return;
        }
        let site = self.sites.entry(inst).or_default();
        let fresh = recorded.saturating_sub(std::mem::replace(&mut site.recorded, recorded));
        let kept = fresh.min(ring.len() as u64);
        for position in recorded - kept..recorded {
            site.histogram.add(ring[position as usize % ring.len()], fresh as f64 / kept as f64);
        }
    }
}

/// The commonest values at one instruction. A share is never overstated.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram {
    buckets: Vec<Bucket>,
    total: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Bucket {
    value: u64,
    weight: f64,
    /// The weight of the values that had the bucket before.
    inherited: f64,
}

impl Histogram {
    fn of(total: f64, seen: impl Iterator<Item = (u64, f64)>) -> Histogram {
        let buckets: Vec<_> = seen.map(|(value, weight)| Bucket { value, weight, inherited: 0.0 }).collect();
        Histogram { total: total.max(buckets.iter().map(|bucket| bucket.weight).sum()).max(1.0), buckets }
    }

    /// How many executions it describes.
    pub fn total(&self) -> f64 {
        self.total
    }

    /// As [`shares`](Self::shares), for integers: only the commonest, and none that may be an address.
    pub(crate) fn numbers(&self) -> impl Iterator<Item = (u64, f64)> {
        self.shares().into_iter().filter(|(bits, _)| !ADDRESSES.contains(bits)).take(MOST_NUMBERS)
    }

    /// The values and their shares of the total, largest first.
    pub fn shares(&self) -> Vec<(u64, f64)> {
        let mut shares: Vec<_> = self.buckets.iter().map(|bucket| (bucket.value, bucket.weight / self.total)).collect();
        shares.sort_by(|left, right| right.1.total_cmp(&left.1).then(right.0.cmp(&left.0)));
        shares
    }

    fn blend(&mut self, old: &Histogram, share: f64) {
        let factor =
            if self.total == 0.0 || old.total == 0.0 { 1.0 } else { (share * self.total / old.total).min(1.0) };
        let total = self.total + old.total * factor;
        old.buckets.iter().for_each(|bucket| self.add(bucket.value, bucket.weight * factor));
        self.total = total;
    }

    /// The space-saving algorithm: a new value takes over the lightest bucket, so a common one always ends up in one.
    fn add(&mut self, value: u64, weight: f64) {
        self.total += weight;
        let load = |bucket: &Bucket| bucket.weight + bucket.inherited;
        if let Some(bucket) = self.buckets.iter_mut().find(|bucket| bucket.value == value) {
            bucket.weight += weight;
        } else if self.buckets.len() < BUCKETS {
            self.buckets.push(Bucket { value, weight, inherited: 0.0 });
        } else if let Some(lightest) = self.buckets.iter_mut().min_by(|left, right| load(left).total_cmp(&load(right)))
        {
            *lightest = Bucket { value, weight, inherited: load(lightest) };
        }
    }
}
