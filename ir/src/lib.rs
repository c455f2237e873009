//! Samovar's SSA IR, whose blocks and edges carry their execution counts.
//!
//! A [`Function`] is read directly and changed only through an [`Editor`], which keeps use lists, counts and
//! cached analyses right. Functions name globals by [`Symbol`], an index into a [`Module`]; everything else that
//! they need they hold themselves, so they can be moved between threads and optimised one at a time.
//!
//! A language's front end writes new functions with a [`FunctionBuilder`].

#![forbid(unsafe_code)]

pub mod analysis;
pub mod assembly;
mod builder;
mod call;
mod constant;
mod count;
mod editor;
mod effects;
mod entities;
pub mod fold;
mod frame;
mod frontend;
mod function;
mod inst;
pub mod instrumentation;
pub mod interp;
mod label;
mod location;
mod memory;
mod module;
mod opcode;
mod routines;
#[cfg(feature = "testing")]
pub mod testing;
pub mod text;
mod types;
mod verify;

pub use builder::Builder;
pub use call::{
    Asm, AsmFlags, Attrs, CallInfo, Callee, Clause, Convention, FnFlags, Handlers, Memory, Param, ParamFlags, Pointee,
    Signature, Tail, feature_state,
};
pub use constant::Constant;
pub use count::{Count, Quality};
pub use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
pub use editor::{Copies, Editor, Target, User};
pub use effects::Effects;
pub use entities::{Block, Edge, Inst, Slot, Symbol, Value};
pub use frame::FrameUse;
pub use frontend::{FunctionBuilder, Variable};
pub use function::{Def, Function, SlotData};
pub use inst::{Detail, Flags, FloatCond, InstData, IntCond, Observed, Path};
pub use internment::Intern;
pub use label::LABEL_BASE;
pub use location::{Location, SourceFrame};
pub use memory::{Access, Align, AtomicOp, Ordering, Scope, Scopes, Tbaa, TbaaType};
pub use module::{
    Data, Declaration, Definition, Hook, Linkage, Module, Relocation, SymbolFlags, SymbolKind, Visibility,
};
pub use opcode::{Opcode, Shape};
pub use routines::is_routine;
pub use types::{ArrayType, FloatKind, StructType, Type};
pub use verify::{VerifyError, verify, verify_inst, verify_module, verify_scopes};

/// Interned text: cheap to copy and compare.
pub type Name = Intern<String>;
