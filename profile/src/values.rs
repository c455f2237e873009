//! Histograms of the values seen at instructions, built from snapshots of their rings.

use indexmap::IndexMap;
use samovar_ir::Inst;

/// How many different values a histogram tells apart.
const BUCKETS: usize = 16;

/// The values seen in one function body: for each indirect call, its callees' addresses.
#[derive(Clone, Debug, Default)]
pub struct Values {
    sites: IndexMap<Inst, Site>,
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
    }

    /// Adds the values of `older`, weighted so that they make up at most `share` of the new ones at each instruction.
    pub fn blend(&mut self, older: &Values, share: f64) {
        for (&inst, Site { histogram: old, .. }) in &older.sites {
            let histogram = &mut self.sites.entry(inst).or_default().histogram;
            let factor = if histogram.total == 0.0 { 1.0 } else { (share * histogram.total / old.total).min(1.0) };
            let total = histogram.total + old.total * factor;
            old.buckets.iter().for_each(|bucket| histogram.add(bucket.value, bucket.weight * factor));
            histogram.total = total;
        }
    }

    /// Sets what was seen at `inst`: these values with their weights, among `total` executions.
    pub(crate) fn restore(&mut self, inst: Inst, total: f64, seen: impl Iterator<Item = (u64, f64)>) {
        let buckets: Vec<_> = seen.map(|(value, weight)| Bucket { value, weight, inherited: 0.0 }).collect();
        let total = total.max(buckets.iter().map(|bucket| bucket.weight).sum()).max(1.0);
        self.sites.entry(inst).or_default().histogram = Histogram { buckets, total };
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
    /// How many executions it describes.
    pub fn total(&self) -> f64 {
        self.total
    }

    /// The values and their shares of the total, largest first.
    pub fn shares(&self) -> Vec<(u64, f64)> {
        let mut shares: Vec<_> = self.buckets.iter().map(|bucket| (bucket.value, bucket.weight / self.total)).collect();
        shares.sort_by(|left, right| right.1.total_cmp(&left.1));
        shares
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
