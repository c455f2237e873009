//! Choosing the CPU that a function is compiled for.
//!
//! Optimised code is tuned for the CPU that it will run on, unless that could change how values are passed or what
//! is computed: then, as in all other code, the function keeps the target of its source.

use samovar_ir::{Attrs, Callee, Convention, FloatKind, FnFlags, FrameUse, Function, Opcode, Signature, Type};

use super::{Lowerer, Purpose};
use samovar_ir::feature_state;

/// The target of a function that names none.
pub const BASELINE_CPU: &str = "x86-64";

const TARGET_SETTINGS: [&str; 4] = ["target-cpu", "target-features", "tune-cpu", "min-legal-vector-width"];
const COLD_CONVENTION: Convention = Convention(9);

/// What a function's body implies for the way it is compiled.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Needs {
    /// Other features would change its calling convention or its results.
    own_target: bool,
    /// It calls intrinsics that only some x86 CPUs have.
    extensions: bool,
    frame_pointer: bool,
    /// It calls an address, so an exception may pass through it whatever its file promised.
    pub calls: bool,
    pub personality: bool,
    pub thread_locals: bool,
}

impl Needs {
    pub fn of(func: &Function, purpose: Purpose) -> Needs {
        let mut needs = Needs { own_target: depends_on_features(&func.signature), ..Needs::default() };
        for inst in func.all_insts() {
            let data = &func[inst];
            needs.personality |= matches!(data.opcode, Opcode::Invoke | Opcode::Resume | Opcode::TypeId);
            needs.thread_locals |= data.opcode == Opcode::ThreadLocal;
            if purpose != Purpose::Fast {
                needs.own_target |= is_half(data.ty) || data.args.first().is_some_and(|&arg| is_half(func.ty(arg)));
            }
            let Some(call) = data.call() else { continue };
            needs.calls |= call.callee == Callee::Value;
            match call.callee {
                Callee::Intrinsic(name) => {
                    needs.extensions |= name.starts_with("llvm.x86.");
                    needs.frame_pointer |= call.callee.frame_use() == Some(FrameUse::Link);
                }
                _ => needs.own_target |= purpose != Purpose::Fast && depends_on_features(&call.signature),
            }
        }
        needs
    }
}

/// Half precision is computed natively on some CPUs and through `float` on others, with different rounding.
fn is_half(ty: Type) -> bool {
    matches!(ty.lane(), Type::Float(FloatKind::F16 | FloatKind::Bf16))
}

fn depends_on_features(signature: &Signature) -> bool {
    !matches!(signature.convention, Convention::C | Convention::FAST | COLD_CONVENTION)
        || signature.params.iter().chain([&signature.result]).any(|param| is_passed_by_features(param.ty))
}

fn is_passed_by_features(ty: Type) -> bool {
    match ty {
        Type::Vector(lane, _) => ty.bits() > 128 || *lane == Type::BOOL || is_half(ty),
        Type::Array(array) => is_passed_by_features(array.element),
        Type::Struct(structure) => structure.fields.iter().copied().any(is_passed_by_features),
        _ => false,
    }
}

impl Lowerer<'_> {
    /// The code generator's settings for a function. Where they name no target, that of the machine applies.
    pub(super) fn settings(&self, attrs: &Attrs, needs: Needs) -> Vec<(String, String)> {
        let own_cpu = attrs.setting("target-cpu");
        let own_features = attrs.setting("target-features").unwrap_or_default();
        let is_restricted = ["x87", "sse", "sse2"].iter().any(|base| feature_state(own_features, base) == Some(false))
            || feature_state(own_features, "soft-float") == Some(true);
        let relies_on_own_cpu = needs.extensions && own_cpu.is_some_and(|cpu| cpu != BASELINE_CPU);
        let is_tuned = self.purpose == Purpose::Full && !(needs.own_target || is_restricted || relies_on_own_cpu);

        let is_kept = |key: &str| match self.purpose {
            // A function that keeps its own frame may have it walked by a callee.
            Purpose::Full if key == "frame-pointer" => needs.frame_pointer || attrs.flags.contains(FnFlags::NOINLINE),
            Purpose::Full if is_tuned => !TARGET_SETTINGS.contains(&key),
            Purpose::Full | Purpose::Fast => key != "tune-cpu",
            Purpose::AheadOfTime => true,
        };
        let kept = attrs.settings.iter().filter(|(key, _)| is_kept(key));
        let mut settings: Vec<_> = kept.map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let mut set = |key: &str, value: &str| settings.push((key.to_owned(), value.to_owned()));
        if is_tuned {
            let is_new = |entry: &&str| {
                let feature = entry.strip_prefix('+').filter(|&feature| feature != "x87");
                feature.is_some_and(|feature| feature_state(self.cpu.features(), feature) != Some(true))
            };
            let features: Vec<&str> =
                [self.cpu.features()].into_iter().chain(own_features.split(',').filter(is_new)).collect();
            if features.len() > 1 {
                set("target-features", features.join(",").trim_start_matches(','));
            }
        } else if own_cpu.is_none() && own_features.is_empty() && needs.extensions {
            set("target-cpu", self.cpu.name());
            set("target-features", self.cpu.features());
        } else if self.purpose == Purpose::Full
            || self.purpose == Purpose::AheadOfTime && (own_cpu.is_some() || needs.own_target)
        {
            // Whichever of these is missing would be taken from the machine.
            set("target-cpu", own_cpu.unwrap_or(BASELINE_CPU));
            set("target-features", own_features);
            if self.purpose == Purpose::Full {
                set("tune-cpu", self.cpu.name());
            }
        }
        settings
    }
}
