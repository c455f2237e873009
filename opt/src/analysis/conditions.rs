//! What is known from the fact that control took an edge.

use samovar_ir::{Edge, Function, Opcode, Value};
use smallvec::{SmallVec, smallvec};

use super::Patterns;

/// How many truth values are taken from one condition.
const MOST_PARTS: usize = 8;

/// `condition` with its value, and the parts of it whose values follow: both sides of a true "and", and so on.
pub fn consequences(func: &Function, condition: Value, truth: bool) -> SmallVec<[(Value, bool); 4]> {
    let mut parts: SmallVec<[(Value, bool); 4]> = smallvec![(condition, truth)];
    for index in 0..MOST_PARTS {
        let Some(&(part, truth)) = parts.get(index) else { break };
        if let Some(opposite) = func.complemented(part) {
            parts.push((opposite, !truth));
        } else if let Some((left, right)) = func.both_sides(part, truth) {
            parts.extend([(left, truth), (right, truth)]);
        }
    }
    parts
}

/// The operand of the `switch` that `edge` leaves and its value there, unless the edge is the default.
pub fn edge_case(func: &Function, edge: Edge) -> Option<(Value, u128)> {
    let source = func.source(edge);
    let switch = &func[func.terminator(source)];
    (switch.opcode == Opcode::Switch && func.succs(source)[0] != edge).then(|| (switch.args[0], func.case(edge)))
}
