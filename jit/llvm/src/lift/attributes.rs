//! Lifting signatures and attributes, of functions and of calls alike.

use samovar_ir::{Align, Attrs, Convention, FnFlags, Param, ParamFlags, Pointee, Signature};

use super::{Lifted, Reader, name};
use crate::mapping::{ATTRIBUTES, FUNCTION_FLAGS, PARAM_FLAGS, lift_memory};
use crate::sys::{FUNCTION_INDEX, Ty, Val};

impl Reader {
    /// The signature of type `ty` for these arguments, with the attributes of all `holders`: calls or functions.
    pub(super) fn signature(
        &mut self,
        ty: Ty,
        args: impl Iterator<Item = Val>,
        convention: u32,
        holders: &[Val],
    ) -> Lifted<Signature> {
        let params = args.zip(1..).map(|(arg, index)| self.param(arg.ty(), index, holders));
        Ok(Signature {
            params: params.collect::<Lifted<_>>()?,
            result: self.param(ty.result(), 0, holders)?,
            variadic: ty.is_variadic().then(|| ty.param_count()),
            convention: Convention(convention),
        })
    }

    fn param(&mut self, ty: Ty, index: u32, holders: &[Val]) -> Lifted<Param> {
        let (mut param, kinds) = (Param::new(self.ty(ty)?), &*ATTRIBUTES);
        // The first holder goes last, to have the last word.
        let attributes = holders.iter().rev().flat_map(|holder| holder.attributes(index));
        for attribute in attributes.filter(|attribute| !attribute.is_string()) {
            match attribute.kind() {
                kind if kind == kinds.align => param.align = Some(Align::new(attribute.number())),
                kind if kind == kinds.dereferenceable => param.dereferenceable = attribute.number(),
                kind if kind == kinds.captures && attribute.number() == 0 => param.flags |= ParamFlags::NOCAPTURE,
                kind if kind == kinds.readnone => param.flags |= ParamFlags::NOREAD | ParamFlags::NOWRITE,
                kind if kind == kinds.readonly => param.flags |= ParamFlags::NOWRITE,
                kind if kind == kinds.writeonly => param.flags |= ParamFlags::NOREAD,
                kind if kind == kinds.byval => param.pointee = Some(Pointee::ByVal(self.ty(attribute.ty())?)),
                kind if kind == kinds.sret => param.pointee = Some(Pointee::StructReturn(self.ty(attribute.ty())?)),
                kind if kind == kinds.elementtype => param.pointee = Some(Pointee::Element(self.ty(attribute.ty())?)),
                kind if [kinds.inalloca, kinds.preallocated, kinds.swifterror].contains(&kind) => {
                    return Err("unsupported parameter attribute: inalloca, preallocated or swifterror".into());
                }
                kind => param.flags.extend(flag_of(&PARAM_FLAGS, kind)),
            }
        }
        Ok(param)
    }
}

fn flag_of<F: Copy>(flags: &[(F, u32)], kind: u32) -> Option<F> {
    flags.iter().find(|&&(_, known)| known == kind).map(|&(flag, _)| flag)
}

/// The attributes of a call, which is the first of `holders`, with those of its callee.
pub(super) fn call_attrs(holders: &[Val], counts_frames: bool) -> Attrs {
    let of_the_body = FnFlags::NAKED | FnFlags::NOREDZONE | FnFlags::NOIMPLICITFLOAT | FnFlags::NULL_IS_VALID;
    let attrs = merged_attrs(holders, counts_frames);
    Attrs { flags: attrs.flags - of_the_body - FnFlags::SSP - FnFlags::SSPSTRONG - FnFlags::SSPREQ, ..attrs }
}

/// What all of `holders` promise and ask for, with the settings of the first.
///
/// In a module that `counts_frames` every `noinline` is kept, as one that the source asked for looks like any other.
pub(super) fn merged_attrs(holders: &[Val], counts_frames: bool) -> Attrs {
    let (mut attrs, kinds) = (Attrs::default(), &*ATTRIBUTES);
    for &holder in holders.iter().rev() {
        let (mut flags, mut cancelled) = (FnFlags::empty(), FnFlags::empty());
        for attribute in holder.attributes(FUNCTION_INDEX) {
            if attribute.is_string() {
                attrs.settings.extend((holder == holders[0]).then(|| (name(attribute.key()), name(attribute.text()))));
                continue;
            }
            match attribute.kind() {
                kind if kind == kinds.memory => attrs.memory &= lift_memory(attribute.number()),
                // clang marks every function so at -O0, and `optnone` needs `noinline` beside it.
                kind if kind == kinds.optnone && !counts_frames => cancelled |= FnFlags::NOINLINE,
                kind if kind == kinds.builtin => attrs.flags -= FnFlags::NOBUILTIN,
                kind => flags.extend(flag_of(&FUNCTION_FLAGS, kind)),
            }
        }
        attrs.flags |= if flags.contains(FnFlags::NAKED) { flags } else { flags - cancelled };
    }
    attrs.settings.sort_by(|(left, _), (right, _)| left.as_str().cmp(right.as_str()));
    attrs
}
