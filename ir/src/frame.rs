//! The intrinsics whose result or effect depends on which frame runs them.

use crate::Callee;

/// What an intrinsic uses of its caller's frame. Each kind ties the code down more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FrameUse {
    /// Its registers, so the function must finish in the frame that it started in.
    Registers,
    /// Its layout, so the function cannot be inlined either.
    Layout,
    /// Its link to the frame above, so the function needs a frame pointer too.
    Link,
}

/// By the start of their names.
const INTRINSICS: [(&str, FrameUse); 8] = [
    ("llvm.read_register", FrameUse::Registers),
    ("llvm.write_register", FrameUse::Registers),
    ("llvm.sponentry", FrameUse::Registers),
    ("llvm.localescape", FrameUse::Layout),
    ("llvm.frameaddress", FrameUse::Link),
    ("llvm.returnaddress", FrameUse::Link),
    ("llvm.addressofreturnaddress", FrameUse::Link),
    ("llvm.eh.", FrameUse::Link),
];

impl Callee {
    /// What it uses of its caller's frame, if it is an intrinsic that uses any.
    pub fn frame_use(self) -> Option<FrameUse> {
        let Callee::Intrinsic(name) = self else { return None };
        INTRINSICS.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|&(_, used)| used)
    }
}
