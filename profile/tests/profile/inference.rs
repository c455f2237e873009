//! Edge counts inferred from samples, against the exact ones.

use samovar_ir::analysis::check_flow;
use samovar_ir::testing::{Behaviour, Programs};
use samovar_ir::{Block, Edge, Function, Quality, SecondaryMap, text};
use samovar_profile::{Profile, Values, block_cost, infer};

/// A seeded number from zero up to one.
fn random(state: &mut u64) -> f64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    (*state >> 11) as f64 / (1u64 << 53) as f64
}

/// Infers from `total` samples of a run in which each block really costs from half to one and a half of the model.
fn sampled(func: &Function, exact: impl Fn(Block) -> u64, total: u32, state: &mut u64) -> Profile {
    let mut time = 0.0;
    let mut end_of = |block| {
        time += exact(block) as f64 * block_cost(func, block) * (0.5 + random(state));
        (time, block)
    };
    let ends: Vec<(f64, Block)> = func.blocks().map(&mut end_of).collect();
    let mut samples = SecondaryMap::new();
    for _ in 0..total {
        let moment = random(state) * time;
        samples[ends[ends.partition_point(|&(end, _)| end <= moment)].1] += 1.0;
    }
    infer(func, &samples, 1e6)
}

/// The sum over edges of the smaller of the two normalised counts.
fn overlap(func: &Function, left: impl Fn(Edge) -> u64, right: impl Fn(Edge) -> u64) -> f64 {
    let totals = [func.edges().map(&left).sum::<u64>() as f64, func.edges().map(&right).sum::<u64>() as f64];
    func.edges().map(|edge| (left(edge) as f64 / totals[0]).min(right(edge) as f64 / totals[1])).sum()
}

#[test]
fn inferred_edges_conserve_flow_and_overlap_the_exact_ones() {
    for (total, least) in [(30, 0.6), (1000, 0.85)] {
        let mut overlaps = Vec::new();
        for mut seed in 0..200 {
            let case = Programs { statements: 32, ..Programs::default() }.case(seed);
            let counts = Behaviour::of(&case.module, &case.inputs[0]).counts;
            for (symbol, func) in case.module.functions() {
                if func.edges().map(|edge| counts.edge(symbol, edge)).sum::<u64>() >= 20 {
                    let profile = sampled(func, |block| counts.block(symbol, block), total, &mut seed);
                    check_flow(&profile.annotate(func, &Values::default(), |_| None), 1e-6).unwrap();
                    overlaps.push(overlap(func, |edge| profile.edge_count(edge), |edge| counts.edge(symbol, edge)));
                }
            }
        }
        let mean = overlaps.iter().sum::<f64>() / overlaps.len() as f64;
        println!("{total} samples: mean overlap {mean:.3} in {} functions", overlaps.len());
        assert!(overlaps.len() > 50 && mean >= least);
    }
}

#[test]
fn estimates_decide_where_nothing_was_seen() {
    let source = "function @f(%c: i1) {
          jump spin
        spin:
          %slow: i8 = udiv 1, 1
          branch %c, left prob 0.75, right
        left:
          jump spin
        right:
          jump spin
        }";
    let module = text::parse(source).unwrap();
    let func = module.functions().next().unwrap().1;
    let blocks: Vec<Block> = func.blocks().collect();
    let profile = infer(func, &[(blocks[1], 1.0)].into_iter().collect(), 16_000.0);
    let counts: Vec<u64> = blocks.iter().map(|&block| profile.count(block)).collect();
    assert_eq!((counts, profile.quality()), (vec![1, 1001, 750, 250], Quality::Sampled));
    assert_eq!(infer(func, &SecondaryMap::new(), 4000.0).entries(), 0);
}
