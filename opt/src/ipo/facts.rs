//! What the module passes learn about the whole program.

/// Facts about the whole program. The default knows nothing, which is always right.
#[derive(Clone, Debug, Default)]
pub struct Facts {}
