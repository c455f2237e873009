//! Facts about values and memory that several passes use. Facts about control flow are cached on the editor.
