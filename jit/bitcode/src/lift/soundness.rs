//! Making sure that a lifted function would pass the verifier, in a fraction of the verifier's time.
//!
//! Lifting itself gives well-formed blocks, edges and constants, and puts each use in a block after its definition
//! there. The commonest instructions are checked as they are added. That leaves the rest, and uses across blocks.

use samovar_ir::{EntityRef, Inst, VerifyError, verify_inst};

use super::function::Body;
use crate::{Cause, Lifted};

impl Body<'_> {
    pub fn check_soundness(&self) -> Lifted<()> {
        // No instruction has been removed, so their numbers have no gaps.
        for inst in (0..self.func.size()).map(Inst::new).filter(|&inst| !self.sound.contains(inst)) {
            verify_inst(&self.func, inst).map_err(invalid)?;
        }
        if !self.values.distant_uses.is_empty() {
            let dominators = self.func.dominators();
            if !self.values.distant_uses.iter().all(|&(home, user)| dominators.dominates(home, user)) {
                return Err("invalid IR: a value is not defined on every path to its use".into());
            }
        }
        Ok(())
    }
}

pub(super) fn invalid(error: VerifyError) -> Cause {
    format!("invalid IR: {error}").into()
}
