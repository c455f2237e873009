//! Continuations of frames in which slots with disjoint lifetimes may share a place.

use samovar_ir::{Editor, Function, Opcode, text};
use samovar_opt::{Exits, LoopEntries};

/// The continuation at the first loop of `@f`, which may leave for a later loop that has not run.
fn continuation(body: &str) -> Function {
    let source = format!("function @onward\nfunction @f(%c: i1, %n: i64) {{\n%a = slot 64\n%b = slot 64\n{body}}}\n");
    let module = text::parse(&source).unwrap();
    let func = module.function(module.lookup("f").unwrap()).unwrap();
    let exits = Exits { successor: None, onward: module.lookup("onward") };
    LoopEntries::find(&Editor::new(func.clone())).continuation(func, 0, exits)
}

fn count(func: &Function, opcode: Opcode) -> usize {
    func.all_insts().filter(|&inst| func[inst].opcode == opcode).count()
}

/// How many copies and exits there are if `between` leads from a loop that uses `%a` to a later one.
fn copies_and_exits(between: &str) -> (usize, usize) {
    let rest = continuation(&format!(
        "lifetime.start %a\njump first\n\
         first:\nstore %a, %n\nbranch %c, first, between\n\
         between:\n{between}\n\
         second:\nbranch %c, second, out\n\
         out:\nreturn\n"
    ));
    let asks = rest.all_insts().filter(|&inst| rest.direct_callee(inst).is_some()).count();
    (count(&rest, Opcode::MemCopy), asks)
}

#[test]
fn a_copy_goes_back_only_to_a_slot_that_is_alive() {
    assert_eq!(copies_and_exits("jump second"), (2, 1));
    assert_eq!(copies_and_exits("lifetime.end %a\njump second"), (1, 1));
}

#[test]
fn a_frame_stays_where_a_copied_slot_may_be_alive_or_dead() {
    assert_eq!(copies_and_exits("branch %c, end, second\nend:\nlifetime.end %a\njump second"), (1, 0));
}

#[test]
fn accesses_stay_within_the_lifetimes_of_slots_that_may_share() {
    let barriers = |before: &str, after: &str| {
        let rest = continuation(&format!(
            "%p: ptr = offset %b, 8\nlifetime.start %a\n{before}\njump first\n\
             first:\nstore volatile %a, %n\nbranch %c, first, out\n\
             out:\nlifetime.end %a\n{after}\nstore volatile %p, %n\nlifetime.end %b\nreturn\n"
        ));
        count(&rest, Opcode::Fence)
    };
    assert_eq!([barriers("", "lifetime.start %b"), barriers("lifetime.start %b", "")], [2, 0]);
}
