//! Passes that follow the hot paths: superblocks and layout.
