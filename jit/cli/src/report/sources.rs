//! The source lines that instructions and remarks refer to, with their text where the file is at hand.

use indexmap::{IndexMap, IndexSet};
use samovar_ir::{Location, Name};
use serde::{Serialize, Serializer};

const MAX_FILE_BYTES: u64 = 64 << 20;
const LINE_WIDTH: usize = 200;

#[derive(Default)]
pub struct Sources {
    places: IndexSet<(Name, u32)>,
}

#[derive(Serialize)]
struct Table<'a> {
    files: Vec<&'a str>,
    /// The position of the file, the number of the line, and its text.
    lines: Vec<(usize, u32, Option<String>)>,
}

impl Sources {
    /// Gives the position of the line in the table.
    pub fn add(&mut self, location: Location) -> usize {
        self.places.insert_full((location.file, location.line)).0
    }
}

impl Serialize for Sources {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut by_file: IndexMap<&str, Vec<(usize, u32)>> = IndexMap::new();
        for (position, (file, line)) in self.places.iter().enumerate() {
            by_file.entry(file).or_default().push((position, *line));
        }
        let mut lines = vec![Default::default(); self.places.len()];
        for (file, (path, places)) in by_file.iter().enumerate() {
            let bytes = read(path).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let all: Vec<&str> = text.lines().collect();
            for &(position, line) in places {
                let text = line.checked_sub(1).and_then(|index| all.get(index as usize));
                lines[position] = (file, line, text.map(|text| text.chars().take(LINE_WIDTH).collect()));
            }
        }
        Table { files: by_file.into_keys().collect(), lines }.serialize(out)
    }
}

/// Debug information may name anything, such as a pipe that would never end.
fn read(path: &str) -> Option<Vec<u8>> {
    std::fs::metadata(path).ok().filter(|file| file.is_file() && (1..=MAX_FILE_BYTES).contains(&file.len()))?;
    std::fs::read(path).ok()
}
