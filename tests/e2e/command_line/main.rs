//! The command line as a user meets it: linking, kinds of input, lli's syntax, bad input, and adaptation.

mod adaptation;
mod bad_input;
mod building;
mod cache;
mod debugger;
mod diagnosis;
mod help;
mod inputs;
mod linking;
mod lli;
mod manual;
mod profiles;
mod report;
mod sampling;
mod scene;
