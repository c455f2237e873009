//! Alias analysis: whether two places may overlap, and whether an instruction may read or write a place.
//!
//! Distinct objects, escapes, types and constant memory hold at all times. Two more arguments hold only while nothing
//! between the accesses computes a value of the addresses anew or declares a scope again: that equal SSA values are
//! equal, and that scopes keep accesses apart. So there are two constructors:
//!
//! - [`Aliases::new`] uses both, for accesses in the same iteration of every loop around them;
//! - [`Aliases::across`] uses them only for values and scopes from outside a loop, for any of its iterations.
//!
//! Making one costs nothing, and answers are remembered. Moving, adding and removing instructions leaves them valid;
//! make a new one after duplicating blocks, or after giving an address to a store or call.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use samovar_ir::analysis::{Loop, Loops};
use samovar_ir::{
    CallInfo, Def, Detail, Editor, Effects, Flags, Function, Inst, Intern, Linkage, Memory, Module, Opcode, Ordering,
    ParamFlags, Pointee, Scope, Scopes, SymbolFlags, SymbolKind, Tbaa, Type, Value,
};

use super::escape::Objects;
use super::{Address, Base, Object, Term, calls_returns_twice, tbaa};
use crate::{Context, Facts};

/// Some bytes of memory, and what is promised about an access to them.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// Where they start.
    pub address: Address,
    /// How many there are; `None` for any bytes of the object, before the address or after.
    pub size: Option<u64>,
    /// What they are part of.
    pub object: Object,
    /// Their source-language type.
    pub tbaa: Option<Intern<Tbaa>>,
    /// The access's alias scopes.
    pub scopes: Option<Arc<Scopes>>,
    /// Whether they are promised never to change.
    pub is_invariant: bool,
}

impl Place {
    /// How far into this place `inner` starts, if it lies wholly inside.
    pub fn offset_of(&self, inner: &Place) -> Option<u64> {
        let start = u64::try_from(inner.address.distance_from(&self.address)?).ok()?;
        (start.checked_add(inner.size?)? <= self.size?).then_some(start)
    }

    /// Forgets the scopes, if `inst` declares one of them: beyond it they are other scopes of the same name.
    pub fn cross_declaration(&mut self, func: &Function, inst: Inst) {
        if let Detail::Scope(scope) = &func[inst].detail {
            self.scopes.take_if(|scopes| scopes.within.contains(scope) || scopes.apart.contains(scope));
        }
    }
}

/// The alias analysis of one function.
pub struct Aliases<'a> {
    symbols: &'a Module,
    facts: &'a Facts,
    objects: Objects,
    returns_twice: bool,
    across: Option<(Rc<Loops>, Loop)>,
    /// The scopes that each iteration of that loop declares anew.
    renewed: FxHashSet<Scope>,
}

impl<'a> Aliases<'a> {
    /// Answers for accesses in the same iteration of every loop around them.
    pub fn new(func: &Function, cx: &Context<'a>) -> Aliases<'a> {
        Aliases {
            symbols: cx.program.symbols(),
            facts: cx.facts,
            objects: Objects::new(func),
            returns_twice: *cx.memo.returns_twice.get_or_init(|| calls_returns_twice(func)),
            across: None,
            renewed: FxHashSet::default(),
        }
    }

    /// Answers for accesses in any iterations of `lp`, between one entry to it and the next. Reads the whole loop.
    pub fn across(func: &Editor, lp: Loop, cx: &Context<'a>) -> Aliases<'a> {
        Aliases::across_in(func, func.loops(), lp, cx)
    }

    /// As [`across`](Self::across), for a loop of an earlier snapshot whose blocks have not changed since.
    pub fn across_in(func: &Function, loops: Rc<Loops>, lp: Loop, cx: &Context<'a>) -> Aliases<'a> {
        let declared = |inst: Inst| if let Detail::Scope(scope) = func[inst].detail { Some(scope) } else { None };
        let renewed = loops.blocks(lp).iter().flat_map(|&block| func.insts(block)).filter_map(declared).collect();
        Aliases { renewed, across: Some((loops, lp)), ..Aliases::new(func, cx) }
    }

    /// What `pointer` points into.
    pub fn object(&self, func: &Function, pointer: Value) -> Object {
        match self.objects.of(func, pointer) {
            _ if func.ty(pointer) != Type::PTR => Object::Shared,
            Object::Global(symbol) if self.symbols[symbol].kind != SymbolKind::Variable => Object::Shared,
            object => object,
        }
    }

    /// `size` bytes at `pointer`, with nothing promised.
    pub fn place_at(&self, func: &Function, pointer: Value, size: Option<u64>) -> Place {
        let (address, object) = (Address::of(func, pointer), self.object(func, pointer));
        Place { address, size, object, tbaa: None, scopes: None, is_invariant: false }
    }

    /// What a load, store or atomic update accesses, or a `memcpy`, `memmove`, `memset` or lifetime marker writes.
    pub fn place(&self, func: &Function, inst: Inst) -> Option<Place> {
        let data = &func[inst];
        let size = match data.opcode {
            Opcode::Load => Some(data.ty.store_size()),
            Opcode::Store | Opcode::AtomicRmw | Opcode::CmpXchg => Some(func.ty(data.args[1]).store_size()),
            Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet => constant_length(func, inst),
            Opcode::LifetimeStart | Opcode::LifetimeEnd => func.as_slot(data.args[0]).map(|slot| func[slot].size),
            Opcode::VaStart => None,
            _ => return None,
        };
        Some(self.accessed(func, inst, 0, size))
    }

    /// What a `memcpy` or `memmove` reads.
    pub fn source(&self, func: &Function, inst: Inst) -> Option<Place> {
        matches!(func[inst].detail, Detail::Transfer(..))
            .then(|| self.accessed(func, inst, 1, constant_length(func, inst)))
    }

    fn accessed(&self, func: &Function, inst: Inst, operand: usize, size: Option<u64>) -> Place {
        let mut place = self.place_at(func, func[inst].args[operand], size);
        place.is_invariant = func[inst].flags.contains(Flags::INVARIANT);
        if let Some(access) = func[inst].access() {
            (place.tbaa, place.scopes) = (access.tbaa, access.scopes.clone());
        }
        place
    }

    /// Whether the places may share a byte. Places that are only ever read may share some even if this says not.
    pub fn may_overlap(&self, func: &Editor, first: &Place, second: &Place) -> bool {
        if let Some(overlaps) = self.overlap_by_address(func, first, second) {
            return overlaps;
        }
        let tags = first.tbaa.zip(second.tbaa);
        let scopes = first.scopes.as_deref().zip(second.scopes.as_deref());
        tags.is_none_or(|(first, second)| tbaa::may_overlap(first, second))
            && scopes.is_none_or(|(first, second)| !self.keeps_apart(first, second) && !self.keeps_apart(second, first))
            && self.may_be_same_object(func, first.object, second.object)
    }

    /// Whether `inst` may change `place`, or let another thread's change be seen.
    ///
    /// A volatile access counts only for the bytes that it touches.
    pub fn may_write(&self, func: &Editor, inst: Inst, place: &Place) -> bool {
        let may_change = func.effects(inst).intersects(Effects::WRITES | Effects::ORDERED);
        may_change && !self.is_constant(func, place) && self.may_touch(func, inst, place, Memory::WRITES)
    }

    /// Whether `inst` may read `place`, or let another thread read it. Leaving the function does not count.
    pub fn may_read(&self, func: &Editor, inst: Inst, place: &Place) -> bool {
        func.effects(inst).intersects(Effects::READS | Effects::ORDERED)
            && self.may_touch(func, inst, place, Memory::READS)
    }

    /// Whether `place` holds the same bytes for as long as the function runs.
    pub fn is_constant(&self, func: &Function, place: &Place) -> bool {
        place.is_invariant
            || match place.object {
                Object::Global(symbol) => self.facts.never_changes(self.symbols, symbol),
                Object::Exclusive(param) => {
                    let Def::Param(_, index) = func.def(param) else { return false };
                    func.signature.params[index].flags.contains(ParamFlags::NOWRITE)
                }
                _ => false,
            }
    }

    /// Whether only pointers that visibly derive from `object` reach it: no other thread's, and no callee's own.
    pub fn is_private(&self, func: &Editor, object: Object) -> bool {
        object.local().is_some_and(|root| !self.returns_twice && !self.objects.escapes(func, root))
    }

    /// Whether `place` can be read anywhere in the function without a fault. This says nothing of its alignment.
    pub fn is_dereferenceable(&self, func: &Function, place: &Place) -> bool {
        let extent = match place.address.base {
            Base::Symbol(symbol) => {
                let declaration = &self.symbols[symbol];
                let is_there = declaration.linkage != Linkage::WeakImport
                    && !declaration.flags.contains(SymbolFlags::THREAD_LOCAL);
                if is_there { declaration.size } else { 0 }
            }
            Base::Value(base) => match func.def(base) {
                Def::Slot(slot) => func[slot].size,
                Def::Param(block, index) if block == func.entry() => func.signature.params[index].dereferenceable,
                _ => 0,
            },
        };
        let end = u64::try_from(place.address.offset).ok().zip(place.size).and_then(|(at, size)| at.checked_add(size));
        place.address.terms.is_empty() && end.is_some_and(|end| end <= extent)
    }

    fn may_touch(&self, func: &Editor, inst: Inst, place: &Place, how: Memory) -> bool {
        let data = &func[inst];
        if let Some(call) = data.call() {
            return self.call_may_touch(func, call, data.call_args(), place, how);
        }
        let ordering = data.access().map_or(Ordering::NotAtomic, |access| access.ordering);
        if !matches!(ordering, Ordering::NotAtomic | Ordering::Unordered) && !self.is_private(func, place.object) {
            return true;
        }
        let touched = match data.opcode {
            Opcode::StackRestore => return !matches!(place.object, Object::Slot(_) | Object::Global(_)),
            Opcode::Load if how == Memory::WRITES => None,
            Opcode::Store | Opcode::MemSet if how == Memory::READS => None,
            Opcode::MemCopy | Opcode::MemMove if how == Memory::READS => self.source(func, inst),
            _ => self.place(func, inst),
        };
        touched.is_some_and(|touched| self.may_overlap(func, &touched, place))
    }

    fn call_may_touch(&self, func: &Editor, call: &CallInfo, args: &[Value], place: &Place, how: Memory) -> bool {
        let memory = call.attrs.memory & how;
        if memory.intersects(Memory::READS_OTHER | Memory::WRITES_OTHER) && !self.is_private(func, place.object) {
            return true;
        }
        let denial = if how == Memory::READS { ParamFlags::NOREAD } else { ParamFlags::NOWRITE };
        call.signature.params.iter().zip(args).any(|(param, &arg)| {
            let is_used = match param.pointee {
                Some(Pointee::ByVal(_)) => how == Memory::READS,
                _ => memory.intersects(Memory::READS_ARGS | Memory::WRITES_ARGS) && !param.flags.contains(denial),
            };
            is_used && param.ty.lane().is_ptr() && self.may_be_same_object(func, self.object(func, arg), place.object)
        })
    }

    /// The answer, if the places start from the same base and their offsets decide it.
    fn overlap_by_address(&self, func: &Function, first: &Place, second: &Place) -> Option<bool> {
        let (from, to) = (&first.address, &second.address);
        if from.base != to.base || matches!(from.base, Base::Value(base) if !self.is_fixed(func, base)) {
            return None;
        }
        let (first_size, second_size) = (first.size?, second.size?);
        // The terms that do not cancel move the places by multiples of a power of two: of 2⁶⁴ if there are none.
        let cancels = |term: &Term, other: &Address| other.terms.contains(term) && self.is_fixed(func, term.index);
        let left = from.terms.iter().filter(|term| !cancels(term, to));
        let scales =
            left.chain(to.terms.iter().filter(|term| !cancels(term, from))).fold(0, |all, term| all | term.scale);
        let period = 1u128 << scales.trailing_zeros();
        let distance = u128::from(to.offset.wrapping_sub(from.offset) as u64) % period;
        let is_apart = distance >= first_size.into() && distance + u128::from(second_size) <= period;
        (is_apart || scales == 0).then_some(!is_apart)
    }

    fn is_fixed(&self, func: &Function, value: Value) -> bool {
        let (Some((loops, lp)), Some(block)) = (&self.across, func.def_block(value)) else { return true };
        !loops.contains(*lp, block)
    }

    fn keeps_apart(&self, first: &Scopes, second: &Scopes) -> bool {
        let is_apart = |scope: &Scope| second.apart.contains(scope) && !self.renewed.contains(scope);
        let in_domain = |domain| first.within.iter().filter(move |scope| scope.domain == domain);
        first.within.iter().any(|scope| in_domain(scope.domain).all(is_apart))
    }

    /// Whether pointers into these objects may reach the same bytes.
    pub fn may_be_same_object(&self, func: &Editor, first: Object, second: Object) -> bool {
        use Object::*;
        match (first, second) {
            _ if first == second => true,
            (Unknown, _) | (_, Unknown) => true,
            (Loaded | Shared, local) | (local, Loaded | Shared) if local.local().is_some() => {
                !self.is_private(func, local)
            }
            (Global(symbol), Argument | Loaded) | (Argument | Loaded, Global(symbol)) => {
                !self.facts.is_never_pointed_to(symbol)
            }
            (Loaded | Shared, _) | (_, Loaded | Shared) => true,
            _ => false,
        }
    }
}

/// The length of a `memcpy`, `memmove` or `memset`, if it is a constant.
pub fn constant_length(func: &Function, inst: Inst) -> Option<u64> {
    func.as_constant(func[inst].args[2])?.unsigned()?.try_into().ok()
}
