//! Counter placement, count recovery and value profiles for Samovar's IR.
