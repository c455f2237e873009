//! Passes that look across functions.

mod facts;
mod globals;
mod inline;
pub(crate) mod library;
mod memo;
mod placement;
mod promote;
mod site;
mod summary;

pub use facts::Facts;
pub use globals::{learn_about_globals, propagate_arguments};
pub(crate) use inline::Templates;
pub use inline::inline;
pub(crate) use memo::Memo;
pub use placement::arrange_functions;
pub use promote::promote_calls;
pub use summary::infer_attributes;
