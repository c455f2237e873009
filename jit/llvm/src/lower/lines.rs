//! Lowering source locations and tags to a line table.
//!
//! Source lines are for debuggers, and a tag rides along as the discriminator. A function without any source line has
//! its tags as lines, in a table that [`take_tags`](crate::tags::take_tags) removes again.

use std::iter::successors;

use indexmap::IndexSet;
use inkwell::llvm_sys::LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorWarning;
use rustc_hash::FxHashMap;
use samovar_ir::{Block, Function, Inst, Intern, Location, Name, SourceFrame};

use super::Unit;
use super::function::Body;
use crate::Notes;
use crate::sys::{Context, DebugUnit, Md, intrinsic_id};

const FENCES: &str = "samovar.fences";

/// The line table of one module.
pub(super) struct Lines {
    unit: DebugUnit,
    has_tags: bool,
    /// The function that is being lowered, unless it has no lines.
    function: Option<Md>,
    /// The place of the last instruction that had one, and its tag. Instructions without their own take these.
    place: Option<Location>,
    tag: u32,
    inlined: FxHashMap<Name, Md>,
    /// The function and the call of each inlined frame.
    frames: FxHashMap<Intern<SourceFrame>, (Md, Option<Md>)>,
    scopes: FxHashMap<(Md, Name, u32), Md>,
}

fn first_place(func: &Function) -> Option<Location> {
    func.all_insts().find_map(|inst| func[inst].location)
}

impl Unit<'_> {
    /// Gives the function at `index`, about to be defined from `func`, any lines that it has. Says if they are the source's.
    pub fn begin_lines(&mut self, index: usize, name: &str, func: &Function, notes: Notes) -> bool {
        let place = first_place(func);
        if place.is_none() && !notes.wants_tags {
            self.lines.iter_mut().for_each(|lines| lines.function = None);
            return false;
        }
        let path = place.map_or("tags", |place| place.file.as_ref().as_str());
        if self.lines.is_none() {
            self.add_flag("Debug Info Version", LLVMModuleFlagBehaviorWarning, 3);
            self.add_flag("Dwarf Version", LLVMModuleFlagBehaviorWarning, 4);
        }
        let lines = self.lines.get_or_insert_with(|| {
            let (unit, (inlined, frames, scopes)) =
                (DebugUnit::new(self.module, path, place.is_some()), Default::default());
            Lines { unit, has_tags: notes.wants_tags, function: None, place, tag: 0, inlined, frames, scopes }
        });
        let own = place.and_then(|place| place.frame?.chain().last());
        let (name, symbol) = match notes.whole_of.get(index).map(|&whole| self.symbols.name(whole)) {
            Some(symbol) => (own.map_or(symbol, |own| own.name.as_ref()), symbol),
            None => (name, name),
        };
        let function = lines.unit.function(name, symbol, lines.unit.file(path), place.map_or(0, |place| place.line));
        self.defined[index].set_debug_info(function);
        (lines.function, lines.place, lines.tag) = (Some(function), place, 0);
        lines.frames.clear();
        place.is_some()
    }

    /// Adds code that never runs, for the line before each function of the source that `functions` have code of.
    ///
    /// gdb moves a breakpoint on a line without code to the next line that has some. One in a function that has not been
    /// compiled yet would thus stop the program in a later function, were there no fence to catch it.
    pub fn add_fences<'f>(&mut self, functions: impl Iterator<Item = &'f Function>) {
        let places = functions.flat_map(|func| func.all_insts().filter_map(|inst| func[inst].location));
        let places =
            places.flat_map(|place| successors(Some(place), |inner| inner.frame?.call).take(SourceFrame::MAX_DEPTH));
        let fences: IndexSet<(Name, u32)> =
            places.filter_map(|place| Some((place.file, place.frame?.line.checked_sub(1)?))).collect();
        let (Some(lines), Some(&(file, line))) = (&self.lines, fences.first()) else { return };
        let (context, unit) = (&self.lowerer.context, &lines.unit);
        let ([build, _], ty) = (context.builders(), context.void().function(&[], false));
        let (output, function) =
            (self.module.add_function(FENCES, ty), unit.function(FENCES, FENCES, unit.file(&file), line));
        output.set_debug_info(function);
        build.move_to_end(context.append_block(output));
        let trap = self.module.intrinsic(intrinsic_id("llvm.debugtrap"), &[]);
        for (file, line) in fences {
            build.locate(Some(context.location(line, 0, unit.part_of(function, unit.file(&file), 0), None)));
            build.call(ty, trap, &[]);
        }
        build.unreachable();
        build.locate(None);
    }
}

impl Body<'_, '_> {
    /// What starts `block` without a place or tag, such as a counter, belongs with what follows it.
    pub(super) fn locate_block(&mut self, block: Block) {
        if let Some(lines) = &mut self.unit.lines {
            let insts = self.func.insts(block).map(|inst| &self.func[inst]);
            lines.place = insts.clone().find_map(|data| data.location).or(lines.place);
            lines.tag = insts.map(|data| data.tag).find(|&tag| tag != 0).unwrap_or(0);
        }
    }

    /// Gives what is built from now on the place and tag of `inst`.
    pub(super) fn locate(&mut self, inst: Inst) {
        let Some((function, lines)) = self.unit.lines.as_mut().and_then(|it| Some((it.function?, it))) else { return };
        let (data, context) = (&self.func[inst], &self.unit.lowerer.context);
        lines.place = data.location.or(lines.place);
        lines.tag = if data.tag == 0 { lines.tag } else { data.tag };
        let tag = if lines.has_tags { lines.tag } else { 0 };
        self.build.locate(Some(match lines.place {
            Some(place) => lines.location(context, function, place, tag, SourceFrame::MAX_DEPTH),
            None => context.location(tag, 0, function, None),
        }));
    }
}

impl Lines {
    fn location(&mut self, context: &Context, outermost: Md, place: Location, tag: u32, depth: usize) -> Md {
        let inlined = place.frame.filter(|_| depth > 0).and_then(|frame| Some((frame, frame.call?)));
        let (function, call) = inlined.map_or((outermost, None), |(frame, call)| {
            self.frames.get(&frame).copied().unwrap_or_else(|| {
                let call = self.location(context, outermost, call, 0, depth - 1);
                let declare = || self.unit.function(&frame.name, &frame.symbol, self.unit.file(&place.file), 0);
                let function = *self.inlined.entry(frame.symbol).or_insert_with(declare);
                *self.frames.entry(frame).or_insert((function, Some(call)))
            })
        });
        let part = || self.unit.part_of(function, self.unit.file(&place.file), tag);
        let scope = *self.scopes.entry((function, place.file, tag)).or_insert_with(part);
        context.location(place.line, place.column, scope, call)
    }
}
