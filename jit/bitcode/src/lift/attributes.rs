//! Lifting signatures and attributes, of functions and of calls alike.
//!
//! A *holder* is the list of attributes of a call or of a function. The first holder has the last word.

use rustc_hash::FxHashMap;
use samovar_ir::{Attrs, Convention, FnFlags, Intern, Param, ParamFlags, Signature, Type};

use super::Reader;
use crate::Lifted;
use crate::error::unsupported;
use crate::format::TypeId;
use crate::format::attributes::{FUNCTION_INDEX, Group};
use crate::format::globals::Global;
use crate::format::types::FunctionType;

/// The signatures and attributes of definitions, by type, list of attributes and convention.
pub(super) type Interfaces = FxHashMap<(TypeId, u32, u16), (Intern<Signature>, Intern<Attrs>)>;

impl Reader<'_> {
    /// The signature and attributes with which `function` is defined.
    pub(super) fn interface(
        &mut self,
        function: &Global,
        convention: u16,
    ) -> Lifted<(Intern<Signature>, Intern<Attrs>)> {
        let (key, holders) = ((function.ty, function.attributes, convention), [function.attributes]);
        if let Some(&known) = self.cache.interfaces.get(&key) {
            return Ok(known);
        }
        let signature = self.signature(self.unit.types.function(function.ty)?, &[], convention, &holders)?;
        if signature.params.iter().any(|param| param.ty == Type::Metadata) {
            return Err("a definition takes metadata".into());
        }
        let interface = (Intern::new(signature), Intern::new(self.merged_attrs(&holders)));
        Ok(*self.cache.interfaces.entry(key).or_insert(interface))
    }

    /// The signature of type `ty`, with `more` arguments if it is variadic, and the attributes of all `holders`.
    pub(super) fn signature(
        &self,
        ty: &FunctionType,
        more: &[Type],
        convention: u16,
        holders: &[u32],
    ) -> Lifted<Signature> {
        let mut params = Vec::with_capacity(ty.params.len() + more.len());
        for &param in &ty.params {
            params.push(Param::new(self.ty(param)?));
        }
        params.extend(more.iter().copied().map(Param::new));
        let mut result = Param::new(self.ty(ty.result)?);
        for group in holders.iter().rev().flat_map(|&holder| self.unit.attributes.list(holder)) {
            match group.index {
                FUNCTION_INDEX => {}
                0 => self.apply(group, &mut result)?,
                index => params.get_mut(index as usize - 1).map_or(Ok(()), |param| self.apply(group, param))?,
            }
        }
        let variadic = ty.is_variadic.then_some(ty.params.len() as u32);
        Ok(Signature { params, result, variadic, convention: Convention(convention.into()) })
    }

    /// Gives `param` those attributes of `group` that suit its type. LLVM's reader drops the others too.
    fn apply(&self, group: &Group, param: &mut Param) -> Lifted<()> {
        if let Some(name) = group.unsupported {
            return Err(unsupported(format_args!("parameter attribute: {name}")));
        }
        let of_any_value = ParamFlags::INREG | ParamFlags::IMMARG | ParamFlags::NOUNDEF | ParamFlags::RETURNED;
        let of_any_value = of_any_value | ParamFlags::SWIFTSELF | ParamFlags::SWIFTASYNC;
        let of_integers = ParamFlags::ZEROEXT | ParamFlags::SIGNEXT;
        param.flags |= group.param_flags
            & match param.ty {
                Type::Void => ParamFlags::empty(),
                Type::Ptr(_) => !of_integers,
                ty if ty.lane().is_int() => of_any_value | of_integers,
                _ => of_any_value,
            };
        if param.ty.lane().is_ptr() {
            param.align = group.align.or(param.align);
        }
        if param.ty.is_ptr() {
            param.dereferenceable = group.dereferenceable.unwrap_or(param.dereferenceable);
            if let Some((pointee, ty)) = group.pointee {
                param.pointee = Some(pointee(self.value_type(ty)?));
            }
        }
        Ok(())
    }

    /// The attributes of a call, which is the first of `holders`, with those of its callee.
    pub(super) fn call_attrs(&self, holders: &[u32]) -> Attrs {
        let of_the_body = FnFlags::NAKED | FnFlags::NOREDZONE | FnFlags::NOIMPLICITFLOAT | FnFlags::NULL_IS_VALID;
        let attrs = self.merged_attrs(holders);
        Attrs { flags: attrs.flags - of_the_body - FnFlags::SSP - FnFlags::SSPSTRONG - FnFlags::SSPREQ, ..attrs }
    }

    /// What all of `holders` promise and ask for, with the settings of the first.
    ///
    /// In a module that counts frames every `noinline` is kept, as one that the source asked for looks like any other.
    pub(super) fn merged_attrs(&self, holders: &[u32]) -> Attrs {
        let mut attrs = Attrs::default();
        for (position, &holder) in holders.iter().enumerate().rev() {
            let Some(group) = self.unit.attributes.of_function(holder) else { continue };
            if position == 0 {
                attrs.settings.clone_from(&group.settings);
            }
            attrs.memory &= group.memory;
            if group.is_builtin {
                attrs.flags -= FnFlags::NOBUILTIN;
            }
            // clang marks every function so at -O0, and `optnone` needs `noinline` beside it.
            let may_inline = group.is_optnone && !self.part.counts_frames && !group.flags.contains(FnFlags::NAKED);
            attrs.flags |= if may_inline { group.flags - FnFlags::NOINLINE } else { group.flags };
        }
        attrs.settings.sort_by(|(left, _), (right, _)| left.as_str().cmp(right.as_str()));
        attrs
    }
}
