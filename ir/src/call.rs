//! Signatures, attributes and the description of a call.

use crate::{Align, Intern, Name, Symbol, Type};

/// How a function is called.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The parameters; at a variadic call, one for each argument.
    pub params: Vec<Param>,
    /// The result.
    pub result: Param,
    /// For a variadic function, the number of parameters that are fixed.
    pub variadic: Option<u32>,
    /// The calling convention.
    pub convention: Convention,
}

impl Signature {
    /// A C signature with no attributes.
    pub fn new(params: &[Type], result: Type) -> Signature {
        let params = params.iter().copied().map(Param::new).collect();
        Signature { params, result: Param::new(result), variadic: None, convention: Convention::C }
    }
}

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Convention(pub u32);

impl Convention {
    /// The platform's C convention.
    pub const C: Convention = Convention(0);
    /// The convention of functions whose callers are all known.
    pub const FAST: Convention = Convention(8);
}

/// A parameter or result, with its attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    /// Its type.
    pub ty: Type,
    /// How it is passed, and what is promised about it.
    pub flags: ParamFlags,
    /// The alignment of what it points to; the value is poison otherwise.
    pub align: Option<Align>,
    /// How many bytes can be read through it.
    pub dereferenceable: u64,
    /// What it points to, where the ABI depends on that.
    pub pointee: Option<Pointee>,
}

impl Param {
    /// A parameter with no attributes.
    pub fn new(ty: Type) -> Param {
        Param { ty, flags: ParamFlags::empty(), align: None, dereferenceable: 0, pointee: None }
    }

    /// The same with only the attributes that decide how it is passed.
    pub fn abi(self) -> Param {
        let align = self.align.filter(|_| matches!(self.pointee, Some(Pointee::ByVal(_))));
        Param { flags: self.flags & ParamFlags::ABI, align, dereferenceable: 0, ..self }
    }
}

/// The type behind a pointer parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointee {
    /// The callee gets a copy.
    ByVal(Type),
    /// The callee writes its result there.
    StructReturn(Type),
    /// An intrinsic or inline asm operand in memory.
    Element(Type),
}

bitflags::bitflags! {
    /// Attributes of a parameter or result, with the meaning of LLVM's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ParamFlags: u32 {
        /// Passed zero-extended.
        const ZEROEXT = 1 << 0;
        /// Passed sign-extended.
        const SIGNEXT = 1 << 1;
        /// Passed in a register.
        const INREG = 1 << 2;
        /// Passed as the static chain.
        const NEST = 1 << 3;
        /// Passed as Swift's `self`.
        const SWIFTSELF = 1 << 4;
        /// Passed as Swift's asynchronous context.
        const SWIFTASYNC = 1 << 5;
        /// Must stay a constant.
        const IMMARG = 1 << 6;
        /// Its memory is reached through no other pointer during the call; of a result, it is freshly allocated.
        const NOALIAS = 1 << 8;
        /// Poison if null.
        const NONNULL = 1 << 9;
        /// Behaviour is undefined if it is `undef` or poison.
        const NOUNDEF = 1 << 10;
        /// No copy of the pointer outlives the call, the result included.
        const NOCAPTURE = 1 << 11;
        /// Nothing is read through it.
        const NOREAD = 1 << 12;
        /// Nothing is written through it.
        const NOWRITE = 1 << 13;
        /// The function returns this argument.
        const RETURNED = 1 << 14;
    }
}

impl ParamFlags {
    /// The attributes that decide how a value is passed.
    pub const ABI: ParamFlags = ParamFlags::from_bits_retain(0xff);
}

/// Attributes of a function, or of a call together with those of its declared callee.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attrs {
    /// What it promises and asks for.
    pub flags: FnFlags,
    /// The memory that it may touch.
    pub memory: Memory,
    /// Settings for the code generator, such as `target-features`, sorted by key.
    pub settings: Vec<(Name, Name)>,
}

impl Attrs {
    /// The setting that tells apart the files of a linked program. Functions from one file have the same value, or none.
    pub const FILE: &str = "samovar-file";

    /// The value of a code generator setting.
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.iter().find(|(name, _)| name.as_str() == key).map(|(_, value)| value.as_str())
    }
}

/// Whether a list of features, such as `target-features`, turns `feature` on or off, if it names it.
pub fn feature_state(features: &str, feature: &str) -> Option<bool> {
    features.rsplit(',').find(|entry| entry.get(1..) == Some(feature)).map(|entry| entry.starts_with('+'))
}

bitflags::bitflags! {
    /// Attributes of a function or call, with the meaning of LLVM's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FnFlags: u32 {
        /// Never throws.
        const NOUNWIND = 1 << 0;
        /// Never returns normally.
        const NORETURN = 1 << 1;
        /// Always returns or throws.
        const WILLRETURN = 1 << 2;
        /// Never synchronises with another thread.
        const NOSYNC = 1 << 3;
        /// Frees no memory that existed before the call.
        const NOFREE = 1 << 4;
        /// Has no effects and no undefined behaviour.
        const SPECULATABLE = 1 << 5;
        /// May return again, as `setjmp` does.
        const RETURNS_TWICE = 1 << 6;
        /// The call must not be copied.
        const NODUPLICATE = 1 << 7;
        /// Calls must not be merged.
        const NOMERGE = 1 << 8;
        /// Must not be inlined.
        const NOINLINE = 1 << 9;
        /// Should be inlined wherever it can be.
        const ALWAYSINLINE = 1 << 10;
        /// The source asked for inlining.
        const INLINEHINT = 1 << 11;
        /// Rarely runs.
        const COLD = 1 << 12;
        /// Has no prologue or epilogue.
        const NAKED = 1 << 13;
        /// Is not the library function of the same name.
        const NOBUILTIN = 1 << 14;
        /// Depends on the floating-point environment.
        const STRICTFP = 1 << 15;
        /// Address zero can be accessed.
        const NULL_IS_VALID = 1 << 16;
        /// Every loop ends or has an effect.
        const MUSTPROGRESS = 1 << 17;
        /// Never calls itself, directly or not.
        const NORECURSE = 1 << 18;
        /// Never calls back into the module.
        const NOCALLBACK = 1 << 19;
        /// Keeps nothing below the stack pointer.
        const NOREDZONE = 1 << 20;
        /// Uses no floating-point or vector register that the source does not ask for.
        const NOIMPLICITFLOAT = 1 << 21;
        /// Has a stack protector if it holds a character array.
        const SSP = 1 << 22;
        /// Has a stack protector if it holds any array.
        const SSPSTRONG = 1 << 23;
        /// Has a stack protector.
        const SSPREQ = 1 << 24;
    }
}

bitflags::bitflags! {
    /// The memory that a function may touch. The default is all of it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Memory: u8 {
        /// Reads through its pointer arguments.
        const READS_ARGS = 1 << 0;
        /// Writes through its pointer arguments.
        const WRITES_ARGS = 1 << 1;
        /// Reads memory that the program cannot address, such as an allocator's.
        const READS_HIDDEN = 1 << 2;
        /// Writes memory that the program cannot address.
        const WRITES_HIDDEN = 1 << 3;
        /// Reads any other memory.
        const READS_OTHER = 1 << 4;
        /// Writes any other memory.
        const WRITES_OTHER = 1 << 5;
    }
}

impl Memory {
    /// Every kind of read.
    pub const READS: Memory = Memory::from_bits_retain(0b01_0101);
    /// Every kind of write.
    pub const WRITES: Memory = Memory::from_bits_retain(0b10_1010);
}

impl Default for Memory {
    fn default() -> Memory {
        Memory::all()
    }
}

/// Everything about a call but its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallInfo {
    /// What is called.
    pub callee: Callee,
    /// How it is called.
    pub signature: Intern<Signature>,
    /// What is known about the callee.
    pub attrs: Intern<Attrs>,
    /// Whether the call may reuse the caller's frame.
    pub tail: Tail,
    /// For an `invoke`, the exceptions that take its unwind edge.
    pub handlers: Handlers,
}

impl CallInfo {
    /// A call of an address, about which nothing is known.
    pub fn new(signature: Intern<Signature>) -> CallInfo {
        let (attrs, handlers) = (Intern::default(), Handlers::default());
        CallInfo { callee: Callee::Value, signature, attrs, tail: Tail::No, handlers }
    }

    /// Adds `flags` to the call's attributes, or takes them away.
    pub fn set_flags(&mut self, flags: FnFlags, are_set: bool) {
        let mut attrs = Attrs::clone(&self.attrs);
        attrs.flags.set(flags, are_set);
        self.attrs = Intern::new(attrs);
    }

    /// Changes each parameter, and the result.
    pub fn update_params(&mut self, change: impl FnMut(&mut Param)) {
        let mut signature = Signature::clone(&self.signature);
        signature.params.iter_mut().chain([&mut signature.result]).for_each(change);
        self.signature = Intern::new(signature);
    }
}

/// What a call calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// The address in the last operand.
    Value,
    /// An LLVM intrinsic that has no opcode, by its full name.
    Intrinsic(Name),
    /// Inline assembly.
    Asm(Intern<Asm>),
}

/// A piece of inline assembly, in LLVM's syntax.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Asm {
    /// The template.
    pub text: String,
    /// The constraints on outputs, inputs and clobbers.
    pub constraints: String,
    /// Its modes.
    pub flags: AsmFlags,
}

bitflags::bitflags! {
    /// Modes of inline assembly.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AsmFlags: u8 {
        /// Has effects that its constraints do not show.
        const SIDEEFFECT = 1;
        /// Needs an aligned stack.
        const ALIGNSTACK = 2;
        /// Uses Intel's syntax.
        const INTEL = 4;
        /// May throw.
        const UNWIND = 8;
    }
}

/// Whether a call may reuse its caller's frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tail {
    /// It may touch the caller's frame.
    No,
    /// It does not touch the caller's frame.
    May,
    /// It must reuse the frame, and its result is returned at once.
    Must,
    /// It must not reuse the frame.
    Never,
}

/// The exceptions that take an unwind edge. There are no landing pads: the edge carries the exception.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Handlers {
    /// Whether exceptions that no clause matches take the edge too.
    pub cleanup: bool,
    /// The clauses, in the order they are tried.
    pub clauses: Vec<Clause>,
}

/// A kind of exception that a frame handles.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    /// Those of this type info; all of them for `None`.
    Catch(Option<Symbol>),
    /// Those that are not in the list.
    Filter(Vec<Symbol>),
}

impl Clause {
    pub(crate) fn map_symbols(&mut self, map: &mut dyn FnMut(Symbol) -> Symbol) {
        let symbols = match self {
            Clause::Catch(symbol) => symbol.as_mut_slice(),
            Clause::Filter(symbols) => symbols,
        };
        symbols.iter_mut().for_each(|symbol| *symbol = map(*symbol));
    }
}
