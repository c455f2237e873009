//! Which object a pointer points into, and whether other code can come by a pointer into it.
//!
//! Answers are found on demand and remembered, so they cost only what is asked.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};
use samovar_ir::{
    Constant, Def, Editor, EntityRef, Flags, Function, Inst, InstData, Opcode, ParamFlags, Pointee, Symbol, User, Value,
};
use smallvec::{SmallVec, smallvec};

/// How many block parameters, selects and their inputs are followed to find one object.
const MERGED_VALUES: usize = 32;
/// An object with more uses than this is taken to escape.
const USES: usize = 4096;

/// What a pointer points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    /// The slot with this address.
    Slot(Value),
    /// What this `alloca` or allocating call gave.
    Fresh(Value),
    /// What this `noalias` or `byval` parameter points to.
    Exclusive(Value),
    /// A global variable.
    Global(Symbol),
    /// What any other parameter points to.
    Argument,
    /// What a loaded or returned pointer points to: any object that escapes.
    Loaded,
    /// Any global, or any other object that escapes.
    Shared,
    /// Anything.
    Unknown,
}

impl Object {
    /// The pointer from which all others into the object derive, if the function starts with the only one.
    pub fn local(self) -> Option<Value> {
        if let Self::Slot(root) | Self::Fresh(root) | Self::Exclusive(root) = self { Some(root) } else { None }
    }
}

/// The objects of one function.
pub(crate) struct Objects {
    /// Values from this index on are newer than some answers, and may merge pointers that were found not to escape.
    value_limit: usize,
    objects: RefCell<FxHashMap<Value, Object>>,
    escapes: RefCell<FxHashMap<Value, bool>>,
}

impl Objects {
    pub fn new(func: &Function) -> Objects {
        Objects { value_limit: func.value_limit(), objects: RefCell::default(), escapes: RefCell::default() }
    }

    pub fn of(&self, func: &Function, pointer: Value) -> Object {
        let mut objects = self.objects.borrow_mut();
        let mut chain: SmallVec<[Value; 8]> = SmallVec::new();
        let mut step = pointer;
        let object = loop {
            if let Some(&known) = objects.get(&step) {
                break known;
            }
            chain.push(step);
            match origin(func, step) {
                Origin::Object(object) => break object,
                Origin::Offset(base) => step = base,
                Origin::Merge if step.index() >= self.value_limit => {
                    break merged_object(func, step).unwrap_or(Object::Unknown);
                }
                Origin::Merge => break merged_object(func, step).unwrap_or(Object::Shared),
            }
        };
        objects.extend(chain.into_iter().map(|value| (value, object)));
        object
    }

    /// Whether a pointer into the local object at `root` ever gets to where [`of`](Self::of) would not know it.
    pub fn escapes(&self, func: &Editor, root: Value) -> bool {
        *self.escapes.borrow_mut().entry(root).or_insert_with(|| {
            let object = self.of(func, root);
            let mut uses = 0;
            !follow_pointer(func, root, |user, pointer| {
                uses += 1;
                uses <= USES
                    && self.of(func, pointer) == object
                    && !matches!(user, User::Inst(inst) if captures(&func[inst], pointer))
            })
        })
    }
}

enum Origin {
    Object(Object),
    Offset(Value),
    Merge,
}

fn origin(func: &Function, pointer: Value) -> Origin {
    let returned = |call: Inst| match func[call].call() {
        Some(info) if info.signature.result.flags.contains(ParamFlags::NOALIAS) => Object::Fresh(pointer),
        _ => Object::Loaded,
    };
    Origin::Object(match func.def(pointer) {
        Def::Slot(_) => Object::Slot(pointer),
        Def::Constant(&Constant::Address(symbol, _)) => Object::Global(symbol),
        Def::Constant(_) | Def::Outcome => Object::Shared,
        Def::Param(block, index) if block == func.entry() => {
            let param = func.signature.params[index];
            let is_copy = matches!(param.pointee, Some(Pointee::ByVal(_)));
            if is_copy || param.flags.contains(ParamFlags::NOALIAS) {
                Object::Exclusive(pointer)
            } else {
                Object::Argument
            }
        }
        Def::Param(block, index) => match *func.preds(block) {
            [edge] if func.edge_args(edge).get(index) == Some(&Value::OUTCOME) => {
                returned(func.terminator(func.source(edge)))
            }
            _ => return Origin::Merge,
        },
        Def::Inst(inst) => match func[inst].opcode {
            Opcode::Offset => return Origin::Offset(func[inst].args[0]),
            Opcode::Select => return Origin::Merge,
            Opcode::Alloca => Object::Fresh(pointer),
            Opcode::Call => returned(inst),
            Opcode::Load => Object::Loaded,
            Opcode::ThreadLocal => match func.as_constant(func[inst].args[0]) {
                Some(&Constant::Address(symbol, _)) => Object::Global(symbol),
                _ => Object::Shared,
            },
            _ => Object::Shared,
        },
    })
}

/// The one object that every input of a block parameter or select points into.
fn merged_object(func: &Function, merge: Value) -> Option<Object> {
    let mut seen: SmallVec<[Value; MERGED_VALUES]> = smallvec![merge];
    let (mut found, mut next) = (None, 0);
    while let Some(&value) = seen.get(next) {
        next += 1;
        let inputs: SmallVec<[Value; 4]> = match (origin(func, value), func.def(value)) {
            (Origin::Object(object), _) => {
                found = Some(match (found.unwrap_or(object), object) {
                    (first, second) if first == second => first,
                    (Object::Argument | Object::Loaded, Object::Argument | Object::Loaded) => Object::Loaded,
                    _ => return None,
                });
                continue;
            }
            (Origin::Offset(base), _) => smallvec![base],
            (Origin::Merge, Def::Inst(select)) => func[select].args[1..].into(),
            (Origin::Merge, Def::Param(block, index)) if func.preds(block).len() < MERGED_VALUES => {
                func.incoming(block, index).collect()
            }
            (Origin::Merge, _) => return None,
        };
        for input in inputs {
            if !seen.contains(&input) {
                seen.push(input);
            }
        }
        if seen.len() > MERGED_VALUES {
            return None;
        }
    }
    found
}

/// Shows each use of `root`, and of the pointers that offsets, selects and edges derive from it, with the pointer
/// that it uses. Stops, and gives `false`, as soon as `visit` does.
pub fn follow_pointer(func: &Editor, root: Value, mut visit: impl FnMut(User, Value) -> bool) -> bool {
    let mut seen = FxHashSet::default();
    let mut pending: SmallVec<[Value; 8]> = smallvec![root];
    while let Some(pointer) = pending.pop() {
        for user in func.users(pointer) {
            if !visit(user, pointer) {
                return false;
            }
            match user {
                User::Inst(inst) if matches!(func[inst].opcode, Opcode::Offset | Opcode::Select) => {
                    pending.extend(Some(func.result(inst)).filter(|&derived| seen.insert(derived)));
                }
                User::Inst(_) => {}
                User::Edge(edge) => {
                    let passed = func.edge_args(edge).iter().zip(func.params(func.target(edge)));
                    let derived = passed.filter(|&(&arg, _)| arg == pointer).map(|(_, &param)| param);
                    pending.extend(derived.filter(|&param| seen.insert(param)));
                }
            }
        }
    }
    true
}

/// Whether an instruction may keep or pass on its operand `pointer`, other than as an offset or select does.
pub fn captures(data: &InstData, pointer: Value) -> bool {
    use Opcode::*;
    if let Some(call) = data.call() {
        return call.signature.params.iter().zip(data.call_args()).any(|(param, &arg)| {
            let is_copied = matches!(param.pointee, Some(Pointee::ByVal(_)));
            arg == pointer && !is_copied && !param.flags.contains(ParamFlags::NOCAPTURE)
        });
    }
    match data.opcode {
        _ if data.flags.contains(Flags::VOLATILE) => true,
        Offset | Select | ICmp | Load | MemCopy | MemMove | MemSet | LifetimeStart | LifetimeEnd | VaStart => false,
        Store | AtomicRmw | CmpXchg => data.args[1..].contains(&pointer),
        _ => true,
    }
}
