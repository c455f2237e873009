//! Lowering source locations and tags to a line table.
//!
//! Source lines are for debuggers, and a tag rides along as the discriminator. A function without any source line has
//! its tags as lines, in a table that [`take_tags`](crate::tags::take_tags) removes again.

use std::iter::successors;

use indexmap::IndexSet;
use inkwell::context::Context;
use inkwell::debug_info::{
    AsDIScope, DIFlags, DIFlagsConstants, DILocation, DIScope, DISubprogram, DWARFEmissionKind, DWARFSourceLanguage,
    DebugInfoBuilder,
};
use inkwell::llvm_sys::prelude::LLVMMetadataRef;
use inkwell::module::{FlagBehavior, Module};
use rustc_hash::FxHashMap;
use samovar_ir::{Block, Function, Inst, Intern, Location, Name, SourceFrame};

use super::Unit;
use super::build::{Build, built};
use super::function::Body;
use crate::Notes;
use crate::sys;

const FENCES: &str = "samovar.fences";

/// The line table of one module.
pub(super) struct Lines<'c> {
    unit: DebugUnit<'c>,
    has_tags: bool,
    /// The function that is being lowered, unless it has no lines.
    function: Option<DIScope<'c>>,
    /// The place of the last instruction that had one, and its tag. Instructions without their own take these.
    place: Option<Location>,
    tag: u32,
    inlined: FxHashMap<Name, DIScope<'c>>,
    /// The function and the call of each inlined frame.
    frames: FxHashMap<Intern<SourceFrame>, (DIScope<'c>, Option<DILocation<'c>>)>,
    scopes: FxHashMap<(LLVMMetadataRef, Name, u32), DIScope<'c>>,
}

fn first_place(func: &Function) -> Option<Location> {
    func.all_insts().find_map(|inst| func[inst].location)
}

impl<'c> Unit<'c> {
    /// Gives the function at `index`, about to be defined from `func`, any lines that it has. Says if they are the source's.
    pub fn begin_lines(&mut self, index: usize, name: &str, func: &Function, notes: Notes) -> bool {
        let place = first_place(func);
        if place.is_none() && !notes.wants_tags {
            self.lines.iter_mut().for_each(|lines| lines.function = None);
            return false;
        }
        let path = place.map_or("tags", |place| place.file.as_ref().as_str());
        if self.lines.is_none() {
            self.add_flag("Debug Info Version", FlagBehavior::Warning, 3);
            self.add_flag("Dwarf Version", FlagBehavior::Warning, 4);
        }
        let lines = self.lines.get_or_insert_with(|| {
            let (unit, (inlined, frames, scopes)) =
                (DebugUnit::new(&self.module, path, place.is_some()), Default::default());
            Lines { unit, has_tags: notes.wants_tags, function: None, place, tag: 0, inlined, frames, scopes }
        });
        let own = place.and_then(|place| place.frame?.chain().last());
        let (name, symbol) = match notes.whole_of.get(index).map(|&whole| self.symbols.name(whole)) {
            Some(symbol) => (own.map_or(symbol, |own| own.name.as_ref()), symbol),
            None => (name, name),
        };
        let function = lines.unit.function(name, symbol, path, place.map_or(0, |place| place.line));
        self.defined[index].set_subprogram(function);
        (lines.function, lines.place, lines.tag) = (Some(function.as_debug_info_scope()), place, 0);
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
        let (context, unit) = (self.lowerer.context, &lines.unit);
        let output = self.module.add_function(FENCES, context.void_type().fn_type(&[], false), None);
        let (build, function) = (Build(context.create_builder()), unit.function(FENCES, FENCES, &file, line));
        output.set_subprogram(function);
        build.position_at_end(context.append_basic_block(output, ""));
        let trap = self.intrinsic("debugtrap", &[]);
        for (file, line) in fences {
            let scope = unit.part_of(function.as_debug_info_scope(), &file, 0);
            build.set_current_debug_location(unit.0.create_debug_location(context, line, 0, scope, None));
            built(build.build_call(trap, &[], ""));
        }
        build.unreachable();
    }
}

impl<'c> Body<'_, 'c> {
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
        let (data, context) = (&self.func[inst], self.unit.lowerer.context);
        lines.place = data.location.or(lines.place);
        lines.tag = if data.tag == 0 { lines.tag } else { data.tag };
        let tag = if lines.has_tags { lines.tag } else { 0 };
        self.build.set_current_debug_location(match lines.place {
            Some(place) => lines.location(context, function, place, tag, SourceFrame::MAX_DEPTH),
            None => lines.unit.0.create_debug_location(context, tag, 0, function, None),
        });
    }
}

impl<'c> Lines<'c> {
    fn location(
        &mut self,
        context: &'c Context,
        outermost: DIScope<'c>,
        place: Location,
        tag: u32,
        depth: usize,
    ) -> DILocation<'c> {
        let inlined = place.frame.filter(|_| depth > 0).and_then(|frame| Some((frame, frame.call?)));
        let (function, call) = inlined.map_or((outermost, None), |(frame, call)| {
            self.frames.get(&frame).copied().unwrap_or_else(|| {
                let call = self.location(context, outermost, call, 0, depth - 1);
                let declare = || self.unit.function(&frame.name, &frame.symbol, &place.file, 0).as_debug_info_scope();
                let function = *self.inlined.entry(frame.symbol).or_insert_with(declare);
                *self.frames.entry(frame).or_insert((function, Some(call)))
            })
        });
        let part = || self.unit.part_of(function, &place.file, tag);
        let scope = *self.scopes.entry((function.as_mut_ptr(), place.file, tag)).or_insert_with(part);
        self.unit.0.create_debug_location(context, place.line, place.column, scope, call)
    }
}

/// The compile unit of one module. Dropping it completes the unit, which must happen before the module is used.
struct DebugUnit<'c>(DebugInfoBuilder<'c>);

impl<'c> DebugUnit<'c> {
    /// A unit for the file at `path`, which describes functions too, or only their lines.
    fn new(module: &Module<'c>, path: &str, has_functions: bool) -> DebugUnit<'c> {
        let kind = if has_functions { DWARFEmissionKind::Full } else { DWARFEmissionKind::LineTablesOnly };
        // In this language a debugger demangles the symbols that are mangled, and leaves the others as they are.
        let cpp = DWARFSourceLanguage::CPlusPlus;
        DebugUnit(
            module.create_debug_info_builder(true, cpp, path, "", "", true, "", 0, "", kind, 0, false, false, "", "").0,
        )
    }

    /// The definition of a function with no known parameters, whose code starts at `line`.
    fn function(&self, name: &str, symbol: &str, path: &str, line: u32) -> DISubprogram<'c> {
        let file = self.0.create_file(path, "");
        let (scope, ty) = (file.as_debug_info_scope(), self.0.create_subroutine_type(file, None, &[], DIFlags::ZERO));
        self.0.create_function(scope, name, Some(symbol), file, line, ty, false, true, line, DIFlags::ZERO, true)
    }

    fn part_of(&self, function: DIScope<'c>, path: &str, discriminator: u32) -> DIScope<'c> {
        sys::part_of(&self.0, function, self.0.create_file(path, ""), discriminator)
    }
}
