//! Samovar's SSA IR, whose blocks and edges carry their execution counts.
