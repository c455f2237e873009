//! Lifting calls. Sites that look alike share one description.

use std::sync::Arc;

use inkwell::llvm_sys::{LLVMOpcode, LLVMTypeKind, LLVMValueKind};
use rustc_hash::FxHashMap;
use samovar_ir::{CallInfo, Callee, Clause, Detail, FnFlags, Handlers, InstData, Intern, Opcode, Tail, Type};
use smallvec::SmallVec;

use super::attributes::call_attrs;
use super::constants::members;
use super::function::Body;
use super::instructions::fast_math;
use super::{Lifted, Reader, asm, name, unsupported};
use crate::mapping::lift_tail;
use crate::sys::{Attr, Bb, FUNCTION_INDEX, Ty, Val};

pub(super) type Calls = FxHashMap<Site, Arc<CallInfo>>;

/// All that the description of a call depends on, but for its handlers.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Site {
    /// The function or assembly that is called, if it is known.
    callee: Option<Val>,
    ty: Ty,
    convention: u32,
    tail: Tail,
    variadic_args: SmallVec<[Ty; 4]>,
    attributes: SmallVec<[(u32, Attr); 12]>,
}

impl Site {
    fn of(call: Val, opcode: Opcode) -> Site {
        let (callee, ty) = (call.callee(), call.called_type());
        let is_known = match callee.kind() {
            LLVMValueKind::LLVMFunctionValueKind => callee.value_type() == ty,
            kind => kind == LLVMValueKind::LLVMInlineAsmValueKind,
        };
        let mut attributes = SmallVec::new();
        for index in (0..=call.arg_count()).chain([FUNCTION_INDEX]) {
            attributes.extend(call.attributes(index).iter().map(|&attribute| (index, attribute)));
        }
        Site {
            callee: is_known.then_some(callee),
            ty,
            convention: call.call_convention(),
            tail: if opcode == Opcode::Call { lift_tail(call.tail_kind()) } else { Tail::No },
            variadic_args: (ty.param_count()..call.arg_count()).map(|position| call.operand(position).ty()).collect(),
            attributes,
        }
    }
}

impl Reader {
    pub(super) fn call_info(&mut self, call: Val, opcode: Opcode) -> Lifted<Arc<CallInfo>> {
        let site = Site::of(call, opcode);
        if let Some(known) = self.calls.get(&site) {
            return Ok(known.clone());
        }
        let holders: SmallVec<[Val; 2]> = [call].into_iter().chain(site.callee.filter(Val::is_function)).collect();
        let args = (0..call.arg_count()).map(|position| call.operand(position));
        let signature = Intern::new(self.signature(site.ty, args, site.convention, &holders)?);
        let mut attrs = call_attrs(&holders, self.counts_frames);
        let callee = match site.callee {
            Some(text) if !text.is_function() => Callee::Asm(Intern::new(asm::lift(text, &mut attrs)?)),
            Some(function) if function.intrinsic_id() != 0 => {
                attrs.flags.set(FnFlags::RETURNS_TWICE, function.name() == b"llvm.eh.sjlj.setjmp");
                Callee::Intrinsic(name(function.name()))
            }
            _ => Callee::Value,
        };
        let (attrs, handlers) = (Intern::new(attrs), Handlers::default());
        let info = Arc::new(CallInfo { callee, signature, attrs, tail: site.tail, handlers });
        self.calls.insert(site, info.clone());
        Ok(info)
    }

    fn handlers(&mut self, block: Bb) -> Lifted<Handlers> {
        let first = block.instructions().find(|inst| inst.opcode() != LLVMOpcode::LLVMPHI);
        let pad = first.filter(|inst| inst.opcode() == LLVMOpcode::LLVMLandingPad);
        let pad = pad.ok_or("unsupported: exception handling without landing pads")?;
        if !matches!(self.ty(pad.ty())?, Type::Struct(pair) if pair.fields == [Type::PTR, Type::I32] && !pair.packed) {
            return Err(unsupported("landing pad", &pad.describe()));
        }
        let clauses = (0..pad.clause_count()).map(|index| self.clause(pad.clause(index)));
        Ok(Handlers { cleanup: pad.is_cleanup(), clauses: clauses.collect::<Lifted<_>>()? })
    }

    fn clause(&mut self, clause: Val) -> Lifted<Clause> {
        if clause.ty().kind() == LLVMTypeKind::LLVMArrayTypeKind {
            let types = members(clause, self.ty(clause.ty())?).map(|info| self.named_symbol(info));
            return Ok(Clause::Filter(types.collect::<Lifted<_>>()?));
        }
        Ok(Clause::Catch(if clause.is_null() { None } else { Some(self.named_symbol(clause)?) }))
    }
}

impl Body<'_> {
    /// Lifts a `call`, `invoke` or `callbr` as it stands.
    pub fn call_data(&mut self, call: Val, opcode: Opcode) -> Lifted<InstData> {
        if call.bundle_count() != 0 {
            return Err(unsupported("operand bundle", &call.describe()));
        }
        let mut info = self.reader.call_info(call, opcode)?;
        if opcode == Opcode::Invoke {
            Arc::make_mut(&mut info).handlers = self.reader.handlers(call.successor(1))?;
        }
        let mut data = InstData::new(opcode, info.signature.result.ty, &[]);
        for position in 0..call.arg_count() {
            data.args.push(self.operand(call, position)?);
        }
        match info.callee {
            Callee::Value => data.args.push(self.value(call.callee())?),
            Callee::Intrinsic(_) => data.flags = fast_math(call),
            Callee::Asm(_) => {}
        }
        Ok(data.with_detail(Detail::Call(info)))
    }
}
