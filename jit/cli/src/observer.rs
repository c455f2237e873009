//! The options that choose, watch and limit passes.

use std::time::Duration;

use clap::builder::PossibleValuesParser;
use samovar_ir::{Function, Module, Symbol};
use samovar_jit::demangle;
use samovar_opt::{Changed, Observer, PASSES, Pipeline, Remark};

use crate::say;

/// How the last pass that `--pass-limit` lets run is announced, for `samovar bisect` to find.
pub const LAST_PASS: &str = "last pass allowed: ";

pub fn pass_names() -> PossibleValuesParser {
    PossibleValuesParser::new(PASSES.iter().map(|pass| pass.name))
}

#[derive(clap::Args, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct PassArgs {
    /// Leave these passes out
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = pass_names(), hide_possible_values = true)]
    disable_pass: Vec<String>,
    /// Say what each pass did, and what it declined and why
    #[arg(long)]
    remarks: bool,
    /// Print the function with this symbol after each pass that changes it
    #[arg(long, value_name = "SYMBOL")]
    dump: Option<String>,
    /// Print how long each run of a pass takes
    #[arg(long)]
    time_passes: bool,
    /// Run only the first N passes, counted over all functions
    #[arg(long, value_name = "N")]
    pass_limit: Option<u64>,
}

impl PassArgs {
    pub fn apply(&self, pipeline: &mut Pipeline) -> Result<(), samovar_opt::Error> {
        self.disable_pass.iter().try_for_each(|name| pipeline.disable(name))
    }

    pub fn needs_observer(&self) -> bool {
        self.remarks || self.time_passes || self.dump.is_some() || self.pass_limit.is_some()
    }
}

/// Does what the [`PassArgs`] ask for.
pub struct Watcher {
    args: PassArgs,
    /// The program's declarations, for their names.
    symbols: Module,
    passes_run: u64,
}

impl Watcher {
    pub fn new(args: PassArgs) -> Watcher {
        Watcher { args, symbols: Module::default(), passes_run: 0 }
    }

    fn name(&self, symbol: Symbol) -> String {
        demangle(&self.symbols[symbol].name)
    }
}

impl Observer for Watcher {
    fn start(&mut self, symbols: &Module) {
        if self.args.needs_observer() && self.symbols.symbols().len() != symbols.symbols().len() {
            self.symbols = symbols.clone();
        }
    }

    fn permit(&mut self, symbol: Symbol, pass: &'static str) -> bool {
        self.passes_run += 1;
        if self.args.pass_limit == Some(self.passes_run) {
            say(format_args!("{LAST_PASS}`{pass}` on {}", self.symbols[symbol].name));
        }
        self.args.pass_limit.is_none_or(|limit| self.passes_run <= limit)
    }

    fn after_pass(&mut self, symbol: Symbol, pass: &'static str, func: &Function, changed: Changed, time: Duration) {
        if self.args.time_passes {
            say(format_args!("{:9} us  {pass}  {} instructions  {}", time.as_micros(), func.size(), self.name(symbol)));
        }
        if changed == Changed::Yes && self.args.dump.as_ref().is_some_and(|name| *name == self.symbols[symbol].name) {
            say(format_args!("after `{pass}`:\n{}", samovar_ir::text::print_function(func, symbol, &self.symbols)));
        }
    }

    fn remark(&mut self, Remark { symbol, pass, applied, location, message, .. }: Remark) {
        if self.args.remarks {
            let place = location.map(|at| format!("{}:{}: ", at.file, at.line)).unwrap_or_default();
            say(format_args!(
                "{place}{}: {pass}{}: {message}",
                self.name(symbol),
                if applied { "" } else { " declined" }
            ));
        }
    }
}
