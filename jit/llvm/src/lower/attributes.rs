//! Lowering attributes. Each one costs LLVM time to add, so code for this process gets only those that it needs.

use std::rc::Rc;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::types::AnyType;
use rustc_hash::FxHashMap;
use samovar_ir::{
    Attrs, CallInfo, Callee, Convention, FnFlags, Function, Intern, Param, ParamFlags, Pointee, Signature,
};

use super::target::Needs;
use super::{Lowerer, Purpose};
use crate::mapping::{ATTRIBUTES, FUNCTION_FLAGS, PARAM_FLAGS, lower_memory};

/// The value of `uwtable` for tables that are right at every instruction.
const ASYNCHRONOUS_TABLES: u64 = 2;

/// Attributes, each with what it is of.
type List = Rc<[(AttributeLoc, Attribute)]>;

#[derive(Default)]
pub(super) struct Cache {
    functions: FxHashMap<(Intern<Attrs>, Needs), Rc<[Attribute]>>,
    calls: FxHashMap<(Intern<Signature>, Intern<Attrs>, Callee), List>,
}

impl<'c> Lowerer<'c> {
    pub(super) fn convention(&self, convention: Convention) -> u32 {
        // They differ only on CPUs with extra registers, and the fast selector takes arguments only in C's way.
        let is_plain = convention == Convention::FAST && self.purpose != Purpose::AheadOfTime;
        if is_plain { Convention::C.0 } else { convention.0 }
    }

    /// The attributes of a definition itself.
    pub(super) fn function_attributes(&mut self, func: &Function, needs: Needs) -> Rc<[Attribute]> {
        if let Some(known) = self.attributes.functions.get(&(func.attrs, needs)) {
            return known.clone();
        }
        let binding = FnFlags::NAKED | FnFlags::NOREDZONE | FnFlags::NOIMPLICITFLOAT | FnFlags::STRICTFP;
        let protectors = FnFlags::SSP | FnFlags::SSPSTRONG | FnFlags::SSPREQ;
        let wanted = match self.purpose {
            Purpose::Fast => binding | protectors,
            Purpose::Full => binding | protectors | FnFlags::NOUNWIND | FnFlags::NULL_IS_VALID,
            Purpose::AheadOfTime => FnFlags::all(),
        };
        // The backend leaves calls of a `nounwind` function out of the caller's table, where an exception terminates.
        let wanted = if needs.calls { wanted - FnFlags::NOUNWIND } else { wanted };
        let mut list = self.promises(&func.attrs, wanted, self.purpose == Purpose::AheadOfTime);
        list.push(self.context.create_enum_attribute(ATTRIBUTES.uwtable, ASYNCHRONOUS_TABLES));
        let settings = self.settings(&func.attrs, needs);
        list.extend(settings.iter().map(|(key, value)| self.context.create_string_attribute(key, value)));
        self.attributes.functions.entry((func.attrs, needs)).or_insert(list.into()).clone()
    }

    pub(super) fn call_attributes(&mut self, call: &CallInfo) -> List {
        let key = (call.signature, call.attrs, call.callee);
        if let Some(known) = self.attributes.calls.get(&key) {
            return known.clone();
        }
        let binding = FnFlags::RETURNS_TWICE | FnFlags::STRICTFP;
        let hints = FnFlags::NOUNWIND | FnFlags::NORETURN | FnFlags::WILLRETURN | FnFlags::NOMERGE | FnFlags::NOBUILTIN;
        let wanted = match (self.purpose, call.callee) {
            // An intrinsic's declaration has the rest.
            (_, Callee::Intrinsic(_)) => FnFlags::STRICTFP | FnFlags::NOMERGE,
            (Purpose::Fast, _) => binding,
            (Purpose::Full, _) => binding | hints,
            // Only a callee can promise this, not a call.
            (Purpose::AheadOfTime, _) => !FnFlags::SPECULATABLE,
        };
        let is_intrinsic = matches!(call.callee, Callee::Intrinsic(_));
        let mut own = self.promises(&call.attrs, wanted, self.purpose != Purpose::Fast && !is_intrinsic);
        own.extend(call.attrs.settings.iter().map(|(key, value)| self.context.create_string_attribute(key, value)));
        if matches!(call.callee, Callee::Asm(_)) && call.attrs.flags.contains(FnFlags::NODUPLICATE) {
            // The backend copies any assembly that is not convergent.
            own.push(self.context.create_enum_attribute(ATTRIBUTES.convergent, 0));
        }
        let mut list = self.signature_attributes(&call.signature, is_intrinsic || self.purpose == Purpose::AheadOfTime);
        list.extend(own.into_iter().map(|attribute| (AttributeLoc::Function, attribute)));
        self.attributes.calls.entry(key).or_insert(list.into()).clone()
    }

    fn promises(&self, attrs: &Attrs, wanted: FnFlags, with_memory: bool) -> Vec<Attribute> {
        let mut flags = attrs.flags & wanted;
        if flags.contains(FnFlags::NOINLINE) {
            flags -= FnFlags::ALWAYSINLINE;
        }
        let kinds = FUNCTION_FLAGS.iter().filter(|&&(flag, _)| flags.contains(flag)).map(|&(_, kind)| (kind, 0));
        let memory = (with_memory && !attrs.memory.is_all()).then(|| (ATTRIBUTES.memory, lower_memory(attrs.memory)));
        kinds.chain(memory).map(|(kind, value)| self.context.create_enum_attribute(kind, value)).collect()
    }

    /// The attributes that decide how the result and parameters are passed; `with_facts`, also what is promised.
    pub(super) fn signature_attributes(
        &mut self,
        signature: &Signature,
        with_facts: bool,
    ) -> Vec<(AttributeLoc, Attribute)> {
        let mut list = Vec::new();
        let params = signature.params.iter().zip((0..).map(AttributeLoc::Param));
        for (&param, place) in [(&signature.result, AttributeLoc::Return)].into_iter().chain(params) {
            let param = if with_facts { param } else { param.abi() };
            if param != Param::new(param.ty) {
                self.param_attributes(param, |attribute| list.push((place, attribute)));
            }
        }
        list
    }

    fn param_attributes(&mut self, param: Param, mut add: impl FnMut(Attribute)) {
        let (kinds, has) = (&*ATTRIBUTES, |flag| param.flags.contains(flag));
        // `immarg` belongs on an intrinsic's declaration only.
        let flags = PARAM_FLAGS.iter().filter(|&&(flag, _)| has(flag) && flag != ParamFlags::IMMARG);
        let access = match (has(ParamFlags::NOREAD), has(ParamFlags::NOWRITE)) {
            (true, true) => Some(kinds.readnone),
            (true, false) => Some(kinds.writeonly),
            (false, true) => Some(kinds.readonly),
            (false, false) => None,
        };
        let plain =
            flags.map(|&(_, kind)| kind).chain(access).chain(has(ParamFlags::NOCAPTURE).then_some(kinds.captures));
        let numbered = [
            param.align.map(|align| (kinds.align, align.bytes())),
            (param.dereferenceable > 0).then_some((kinds.dereferenceable, param.dereferenceable)),
        ];
        for (kind, value) in plain.map(|kind| (kind, 0)).chain(numbered.into_iter().flatten()) {
            add(self.context.create_enum_attribute(kind, value));
        }
        let (kind, ty) = match param.pointee {
            None => return,
            Some(Pointee::ByVal(ty)) => (kinds.byval, self.ty(ty)),
            Some(Pointee::StructReturn(ty)) => (kinds.sret, self.ty(ty)),
            Some(Pointee::Element(ty)) => (kinds.elementtype, self.ty(ty)),
        };
        add(self.context.create_type_attribute(kind, ty.as_any_type_enum()));
    }
}
