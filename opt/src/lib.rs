//! Samovar's profile-guided optimiser.
