//! Estimating how many instructions a function has run, without recovering its counts.

use super::Probes;

impl Probes {
    /// The number of instructions run so far: exact if flow is conserved, and otherwise off by at most the
    /// function's size for each live frame or lost update. It takes one multiplication for each counter.
    pub fn work(&self, table: &[u64]) -> f64 {
        if self.is_sampled() {
            return self.sampled_work(table);
        }
        let weights = self.work_weights.get_or_init(|| self.weigh_counters());
        let estimate: f64 = weights.iter().zip(table).map(|(weight, &count)| weight * count as f64).sum();
        // Some weights are negative, so lost updates could otherwise hide a hot loop.
        let entry_and_headers = self.counted[..=self.headers].iter().zip(table);
        estimate.max(entry_and_headers.map(|(link, &count)| f64::from(link.work) * count as f64).sum())
    }

    /// Charges each counter with the work on the cycle that it closes through the forest.
    fn weigh_counters(&self) -> Vec<f64> {
        let mut work_to_root = vec![0.0; self.nodes];
        for (node, index) in self.forest() {
            let link = self.derived[index];
            let direction = if link.from as usize == node { 1.0 } else { -1.0 };
            work_to_root[node] = work_to_root[link.other_end(node)] + direction * f64::from(link.work);
        }
        let links = self.counted.iter();
        links.map(|l| f64::from(l.work) + work_to_root[l.to as usize] - work_to_root[l.from as usize]).collect()
    }
}
