//! What a `noalias` parameter promises, restated as alias scopes so that it outlasts inlining.

use std::sync::Arc;

use samovar_ir::{Detail, Editor, Effects, Inst, InstData, Opcode, ParamFlags, Scope, Type, Value};

use crate::Context;
use crate::analysis::{Aliases, Object};

/// Parameters beyond this many get no scope, as every access lists them all.
const MOST_SCOPES: usize = 6;

/// How one access stands to each `noalias` parameter, a bit for each.
struct Relation {
    inst: Inst,
    within: u32,
    apart: u32,
}

pub fn keep_noalias_as_scopes(func: &mut Editor, cx: &Context) {
    let declared = func.params(func.entry()).iter().zip(&func.signature.params);
    let exclusive = declared.filter(|(_, param)| param.flags.contains(ParamFlags::NOALIAS) && param.ty.is_ptr());
    let params: Vec<Value> = exclusive.map(|(&param, _)| param).take(MOST_SCOPES).collect();
    if params.is_empty() {
        return;
    }
    let aliases = Aliases::new(func, cx);
    let relations: Vec<Relation> = func.all_insts().filter_map(|inst| relate(func, inst, &params, &aliases)).collect();
    let useful = useful_scopes(func, &relations);
    let domain = func.new_scope_number();
    let mut scopes = Vec::new();
    for bit in (0..params.len()).map(|index| 1 << index).filter(|bit| useful & bit != 0) {
        let (scope, entry) = (Scope { domain, id: func.new_scope_number() }, func.entry());
        func.at_start(entry)
            .add(InstData::new(Opcode::DeclareScope, Type::Void, &[]).with_detail(Detail::Scope(scope)));
        scopes.push((bit, scope));
    }
    let chosen = |bits: u32| scopes.iter().filter(move |(bit, _)| bits & bit != 0).map(|&(_, scope)| scope);
    for Relation { inst, within, apart } in relations.into_iter().filter(|to| (to.within | to.apart) & useful != 0) {
        func.update(inst, |data| {
            let lists = Arc::make_mut(data.access_mut().expect("it is an access").scopes.get_or_insert_default());
            // Leaving out one of two scopes that a copy is in would promise more.
            lists.within.extend(chosen(if within & useful == within { within } else { 0 }));
            lists.apart.extend(chosen(apart));
        });
    }
}

fn relate(func: &Editor, inst: Inst, params: &[Value], aliases: &Aliases) -> Option<Relation> {
    func[inst].access()?;
    let objects = [Some(aliases.place(func, inst)?), aliases.source(func, inst)].map(|place| Some(place?.object));
    let (mut within, mut apart, mut is_all_within) = (0, u32::MAX, true);
    for object in objects.into_iter().flatten() {
        let position = params.iter().position(|&param| object == Object::Exclusive(param));
        is_all_within &= position.is_some();
        within |= position.map_or(0, |index| 1 << index);
        for (index, &param) in params.iter().enumerate() {
            apart &= !(u32::from(aliases.may_be_same_object(func, object, Object::Exclusive(param))) << index);
        }
    }
    Some(Relation { inst, within: if is_all_within { within } else { 0 }, apart })
}

/// The scopes that keep some write apart from some other access.
fn useful_scopes(func: &Editor, relations: &[Relation]) -> u32 {
    let union = |only_writes: bool| {
        let counted = relations.iter().filter(|to| !only_writes || func.effects(to.inst).contains(Effects::WRITES));
        counted.fold((0, 0), |(within, apart), to| (within | to.within, apart | to.apart))
    };
    let ((within, apart), (written_within, written_apart)) = (union(false), union(true));
    within & written_apart | written_within & apart
}
