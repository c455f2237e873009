//! Tags, from canonical blocks through copies to offsets.

use samovar_ir::{Block, Count, Editor, text};
use samovar_profile::{Homes, Labels};

#[test]
fn copies_of_a_block_keep_its_home_and_have_their_own_heat() {
    let source = "function @f(%c: i1) {
          branch %c, left, right
        left:
          jump join
        right:
          jump join
        join:
          return
        }";
    let module = text::parse(source).unwrap();
    let (symbol, canonical) = module.functions().next().unwrap();
    let (mut func, mut homes) = (Editor::new(canonical.clone()), Homes::default());
    homes.tag(symbol, &mut func);
    let [_, left, right, join] = func.blocks().collect::<Vec<Block>>()[..] else { panic!("there are four blocks") };
    let entry = func.succs(right)[0];
    func.duplicate(&[join], &[entry]);
    let copy = func.target(entry);
    for (block, count) in [(func.entry(), 1000.0), (left, 999.0), (join, 999.0), (right, 1.0), (copy, 1.0)] {
        func.set_count(block, Count::guessed(count));
    }

    let labels = Labels::assign(&mut func, &homes);
    let map =
        labels.map(&[(4..20, join), (20..30, copy)].map(|(offset, block)| (offset, func[func.terminator(block)].tag)));
    let seen = [3, 4, 19, 20].map(|offset| map.label(offset).map(|label| (label.home(), label.is_cold)));
    let home = Some((symbol, join));
    assert_eq!(seen, [None, Some((home, false)), Some((home, false)), Some((home, true))]);
}
