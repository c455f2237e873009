//! Type-based alias tags, which a native build compares only within a file.

use rustc_hash::FxHashMap;
use samovar_ir::{Attrs, Block, Editor, Function, Intern, Name, Tbaa, TbaaType};

/// Whether the functions come from one file. A module that `llvm-link` made counts as one.
pub fn is_same_file(first: &Function, second: &Function) -> bool {
    first.attrs.setting(Attrs::FILE) == second.attrs.setting(Attrs::FILE)
}

/// Moves the tags in `blocks` to a tree of their own, the `number`th, so that they are compared only with one another.
pub fn separate(func: &mut Editor, blocks: &[Block], number: usize) {
    let mut tree = Tree { number, types: FxHashMap::default() };
    let insts = blocks.iter().flat_map(|&block| func.insts(block));
    for (inst, tag) in insts.filter_map(|inst| Some((inst, func[inst].access()?.tbaa?))).collect::<Vec<_>>() {
        let tag = Intern::new(Tbaa { base: tree.copy(tag.base), access: tree.copy(tag.access), offset: tag.offset });
        func.update(inst, |data| data.access_mut().expect("it has a tag").tbaa = Some(tag));
    }
}

struct Tree {
    number: usize,
    types: FxHashMap<Intern<TbaaType>, Intern<TbaaType>>,
}

impl Tree {
    fn copy(&mut self, ty: Intern<TbaaType>) -> Intern<TbaaType> {
        if let Some(&copy) = self.types.get(&ty) {
            return copy;
        }
        let name = if ty.fields.is_empty() { Name::new(format!("{} {}", ty.name, self.number)) } else { ty.name };
        let fields = ty.fields.iter().map(|&(offset, field)| (offset, self.copy(field))).collect();
        *self.types.entry(ty).or_insert(Intern::new(TbaaType { name, fields }))
    }
}
