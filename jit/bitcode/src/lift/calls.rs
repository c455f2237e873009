//! Lifting calls. Sites that look alike share one description.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use samovar_ir::{
    Attrs, CallInfo, Callee, Clause, Detail, FnFlags, Handlers, InstData, Intern, Memory, Opcode, Param, SymbolKind,
    Tail, Type, Value,
};
use smallvec::SmallVec;

use super::function::Body;
use super::opcodes::fast_math;
use super::{Reader, Role, asm};
use crate::Lifted;
use crate::error::unsupported;
use crate::format::code::Instruction;
use crate::format::constants::Form;
use crate::format::operations::{Op, Site};
use crate::format::{TypeId, ValueId, name};

pub(super) type Calls = FxHashMap<Shape, Arc<CallInfo>>;

/// All that the description of a call depends on, but for its handlers and any assembly.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Shape {
    intrinsic: Option<ValueId>,
    /// The attributes of the call and, if that is known, of the callee.
    holders: [u32; 2],
    ty: TypeId,
    convention: u16,
    tail: Tail,
    variadic_args: SmallVec<[Type; 2]>,
}

impl Reader<'_> {
    fn describe_call(&self, shape: &Shape) -> Lifted<CallInfo> {
        let ty = self.unit.types.function(shape.ty)?;
        let signature = Intern::new(self.signature(ty, &shape.variadic_args, shape.convention, &shape.holders)?);
        let (mut attrs, mut callee) = (self.call_attrs(&shape.holders), Callee::Value);
        if let Some(intrinsic) = shape.intrinsic {
            let intrinsic = self.unit.name(&self.unit.globals[intrinsic as usize]);
            attrs.flags.set(FnFlags::RETURNS_TWICE, intrinsic == b"llvm.eh.sjlj.setjmp");
            attrs.flags -= inferred_flags(&attrs) - self.merged_attrs(&shape.holders[..1]).flags;
            callee = Callee::Intrinsic(name(intrinsic));
        }
        Ok(CallInfo { callee, signature, attrs: Intern::new(attrs), tail: shape.tail, handlers: Handlers::default() })
    }

    fn handlers(&mut self, block: u32) -> Lifted<Handlers> {
        let code = self.code;
        let first = code.instructions[code.block(block as usize)].iter().find(|inst| !matches!(inst.op, Op::Phi(_)));
        let Some(pad @ &Instruction { op: Op::LandingPad { ty, is_cleanup }, .. }) = first else {
            return Err("an exception does not go to a landing pad".into());
        };
        match self.ty(ty)? {
            Type::Struct(pair) if pair.fields == [Type::PTR, Type::I32] && !pair.packed => {}
            other => return Err(unsupported(format_args!("landing pad of type {other}"))),
        }
        let clauses = code.operands(pad).iter().map(|&clause| self.clause(clause));
        Ok(Handlers { cleanup: is_cleanup, clauses: clauses.collect::<Lifted<_>>()? })
    }

    fn clause(&mut self, clause: ValueId) -> Lifted<Clause> {
        if self.role(clause).is_none() {
            match self.form(clause)? {
                (Type::Array(_), Form::Members(infos)) => {
                    let infos = infos.iter().map(|&info| self.named_symbol(info));
                    return Ok(Clause::Filter(infos.collect::<Lifted<_>>()?));
                }
                (Type::Array(array), _) if array.len == 0 => return Ok(Clause::Filter(Vec::new())),
                (Type::Ptr(_), Form::Null) => return Ok(Clause::Catch(None)),
                _ => {}
            }
        }
        Ok(Clause::Catch(Some(self.named_symbol(clause)?)))
    }
}

/// What LLVM's optimiser adds to the declaration of an intrinsic, and LLVM's reader takes away again.
fn inferred_flags(attrs: &Attrs) -> FnFlags {
    // An intrinsic that is defined with the usual promises makes this one too.
    let has_usual = attrs.flags.contains(FnFlags::NOCALLBACK);
    let mut flags = FnFlags::MUSTPROGRESS;
    flags.set(FnFlags::NOFREE, !has_usual && !attrs.memory.intersects(Memory::WRITES));
    flags.set(FnFlags::NOSYNC, !has_usual && attrs.memory.is_empty());
    flags
}

impl Body<'_> {
    /// The description of a call with these operands, without its handlers.
    pub fn call_info(&mut self, site: Site, operands: &[ValueId]) -> Lifted<Arc<CallInfo>> {
        let (callee, unit) = (operands[0], self.reader.unit);
        let known = unit.globals.get(callee as usize).filter(|it| it.kind == SymbolKind::Function && it.ty == site.ty);
        let mut shape = Shape {
            intrinsic: known.and(Some(callee)).filter(|_| matches!(self.reader.role(callee), Some(Role::Intrinsic(_)))),
            holders: [site.attributes, known.map_or(0, |function| function.attributes)],
            ty: site.ty,
            convention: site.convention,
            tail: site.tail,
            variadic_args: SmallVec::new(),
        };
        for &arg in &operands[1 + unit.types.function(site.ty)?.params.len()..] {
            shape.variadic_args.push(self.type_of(arg)?);
        }
        if self.reader.entry(callee).is_some()
            && let (_, Form::Asm(text)) = self.reader.form(callee)?
        {
            let info = self.reader.describe_call(&shape)?;
            asm::check(&text, &info.signature)?;
            let mut attrs = (*info.attrs).clone();
            asm::add_implied(&text, &mut attrs);
            return Ok(Arc::new(CallInfo { callee: Callee::Asm(Intern::new(*text)), attrs: attrs.into(), ..info }));
        }
        if let Some(known) = self.reader.cache.calls.get(&shape) {
            return Ok(known.clone());
        }
        let info = Arc::new(self.reader.describe_call(&shape)?);
        self.reader.cache.calls.insert(shape, info.clone());
        Ok(info)
    }

    /// Lifts a `call` that gets no special treatment.
    #[inline]
    pub fn plain_call(&mut self, call: &Instruction, site: Site) -> Lifted<Value> {
        let data = self.call_data(call, site, Opcode::Call)?;
        let is_sound = data.call().zip(data.args.split_last()).is_some_and(|(info, (&callee, args))| {
            let fits = |(&arg, param): (&Value, &Param)| self.func.ty(arg) == param.ty && param.ty != Type::Metadata;
            let is_plain = info.callee == Callee::Value && info.tail != Tail::Must && self.func.ty(callee).is_ptr();
            is_plain && args.iter().zip(&info.signature.params).all(fits)
        });
        Ok(self.append(data, is_sound))
    }

    /// Lifts a `call`, `invoke` or `callbr` as it stands.
    #[inline(always)]
    pub fn call_data(&mut self, call: &Instruction, site: Site, opcode: Opcode) -> Lifted<InstData> {
        let code = self.reader.code;
        if !code.bundles.is_empty() {
            self.check_bundles(call)?;
        }
        let operands = code.operands(call);
        let mut info = self.call_info(site, operands)?;
        if opcode == Opcode::Invoke {
            Arc::make_mut(&mut info).handlers = self.reader.handlers(code.indices(call)[1])?;
        }
        let mut data = InstData::new(opcode, info.signature.result.ty, &[]);
        self.push_values(&mut data, &operands[1..])?;
        match info.callee {
            Callee::Value => data.args.push(self.value(operands[0])?),
            Callee::Intrinsic(_) => data.flags = fast_math(site.fast_math),
            Callee::Asm(_) => {}
        }
        data.detail = Detail::Call(info);
        Ok(data)
    }

    /// Refuses any operand bundle but `kcfi`, whose check a correct program always passes.
    fn check_bundles(&self, call: &Instruction) -> Lifted<()> {
        let tags = self.reader.code.bundle_tags(call).map(|tag| self.reader.unit.bundle_tags.get(tag as usize));
        match tags.map(|tag| tag.map_or("?", String::as_str)).find(|&tag| tag != "kcfi") {
            Some(tag) => Err(unsupported(format_args!("operand bundle: {tag}"))),
            None => Ok(()),
        }
    }
}
