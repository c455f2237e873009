//! Facts about control flow. They describe the function as it was when they were computed.

mod call_graph;
mod dispatch;
mod dominators;
mod estimate;
mod flow;
mod frame_layout;
mod live_sets;
mod liveness;
mod loops;
mod order;
mod tail_calls;

pub use call_graph::CallGraph;
pub use dispatch::fetch_of;
pub use dominators::Dominators;
pub use estimate::{Estimates, estimate_probabilities};
pub(crate) use flow::solve_flow_at;
pub use flow::{FlowError, check_flow, solve_flow};
pub use frame_layout::FrameLayout;
pub use live_sets::{LiveSet, LiveSets};
pub use liveness::Liveness;
pub use loops::{Loop, Loops};
pub use order::{Order, reverse_postorder};
pub use tail_calls::TailPosition;
