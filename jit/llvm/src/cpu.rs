//! The CPU that code is generated for.

use std::sync::LazyLock;

use inkwell::targets::TargetMachine;
use samovar_ir::feature_state;

/// A CPU, by LLVM's name and features. The default is the host, which is only examined when the answer is needed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cpu(Option<(String, String)>);

impl Cpu {
    /// The CPU of that name, such as `haswell`, with changes such as `+aes,-avx2`. No name, or `native`, is the host.
    pub fn new(name: &str, features: &str) -> Cpu {
        if !matches!(name, "" | "native") {
            return Cpu(Some((name.to_owned(), features.to_owned())));
        }
        let host = Cpu::default();
        Cpu((!features.is_empty()).then(|| (host.name().to_owned(), format!("{},{features}", host.features()))))
    }

    /// LLVM's name for it.
    pub fn name(&self) -> &str {
        &self.resolved().0
    }

    /// The features that are added to, or taken from, those that the name implies.
    pub fn features(&self) -> &str {
        &self.resolved().1
    }

    /// The width of the vectors that loops should use.
    pub fn vector_bits(&self) -> u32 {
        let has = |feature| feature_state(self.features(), feature) == Some(true);
        // Many of Intel's CPUs lower their clock for 512 bits.
        if has("avx512bw") && self.name().starts_with("znver") {
            512
        } else if has("avx2") {
            256
        } else {
            128
        }
    }

    fn resolved(&self) -> &(String, String) {
        static HOST: LazyLock<(String, String)> = LazyLock::new(|| {
            (TargetMachine::get_host_cpu_name().to_string(), TargetMachine::get_host_cpu_features().to_string())
        });
        self.0.as_ref().unwrap_or_else(|| &HOST)
    }
}
