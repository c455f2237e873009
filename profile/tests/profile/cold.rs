//! The counters of cold work in optimised code.

use samovar_ir::analysis::TailPosition;
use samovar_ir::{Constant, Editor, text};
use samovar_profile::count_cold_work;

#[test]
fn a_cold_return_is_not_counted_after_a_tail_call() {
    let module = text::parse(
        "variable @counter [size 8]
        function @f(%c: i1, %next: ptr) {
        b0: count 1000000 measured
          branch %c, hot prob 1, cold prob 0
        hot:
          branch %c, leave prob 1, shared prob 0
        leave:
          return
        cold:
          call tail %next()
          jump shared
        shared:
          return
        }",
    )
    .unwrap();
    let mut func = Editor::new(module.function(module.lookup("f").unwrap()).unwrap().clone());
    func.rebalance();
    let size = func.size();
    count_cold_work(&mut func, &Constant::Address(module.lookup("counter").unwrap(), 0));
    assert!(func.size() > size, "the cold call is not counted");
    assert!(func.all_insts().any(|inst| TailPosition::of(&func, inst).is_some()));
}
