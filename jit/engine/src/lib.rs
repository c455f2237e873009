//! Samovar's adaptive engine.
