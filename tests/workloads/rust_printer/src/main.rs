//! Parses Rust source and prints it again, as a formatter does: rust_printer FILE... SCALE

use std::error::Error;
use std::{env, fs};

const ROUNDS: u32 = 11;

fn main() -> Result<(), Box<dyn Error>> {
    let mut files: Vec<String> = env::args().skip(1).collect();
    let scale: u32 = files.pop().ok_or("usage: rust_printer FILE... SCALE")?.parse()?;
    let sources = files.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let (mut lines, mut checksum) = (0, 0u64);
    for round in 0..scale * ROUNDS {
        for source in &sources {
            let printed = prettyplease::unparse(&syn::parse_file(&format!("{source}const ROUND: u32 = {round};"))?);
            lines += printed.lines().count();
            checksum = printed.bytes().fold(checksum, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
        }
    }
    println!("{lines} lines, checksum {checksum:x}");
    Ok(())
}
