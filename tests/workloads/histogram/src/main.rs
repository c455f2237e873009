//! A histogram of the means of groups of readings: `histogram GROUP BUCKET_WIDTH SCALE`.

fn tally(buckets: &mut [u64], readings: &[u32], group: usize, width: u32) {
    for readings in readings.chunks_exact(group) {
        let mean = readings.iter().sum::<u32>() / group as u32;
        buckets[(mean / width) as usize % buckets.len()] += 1;
    }
}

fn main() {
    let numbers: Vec<u32> = std::env::args().skip(1).map(|text| text.parse().expect("a number")).collect();
    let [group, width, scale] = numbers[..] else { panic!("usage: histogram GROUP BUCKET_WIDTH SCALE") };
    let mut readings: Vec<u32> = (0..6000u32).map(|index| index.wrapping_mul(2_654_435_761) >> 16).collect();
    let mut buckets = vec![0; 65_536 / width as usize + 1];
    for round in 0..scale * 1000 {
        readings[round as usize % 6000] = round % 65_536;
        tally(&mut buckets, &readings, group as usize, width);
    }
    println!("{}", buckets.iter().fold(0u64, |hash, &count| hash.wrapping_mul(31).wrapping_add(count)));
}
