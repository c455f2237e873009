//! A Markdown table with a row for each workload, and geometric means of its ratios for each group.

use std::fmt;

use crate::workload::{Group, Workload};

#[derive(Clone)]
pub(super) enum Cell {
    Seconds(f64),
    Mebibytes(f64),
    Kibibytes(f64),
    Ratio(f64),
    Text(String),
    Empty,
}

/// The headings and cells of one workload. Every row of a table has the same headings.
pub(super) type Row = Vec<(String, Cell)>;

pub(super) struct Table {
    pub(super) title: String,
    pub(super) rows: Vec<(&'static Workload, Row)>,
}

impl Table {
    fn lines(&self) -> Vec<Vec<String>> {
        let line = |label: &str, cells: Vec<String>| [vec![label.to_owned()], cells].concat();
        let headings = self.rows.iter().take(1).flat_map(|(_, row)| row).map(|(heading, _)| heading.clone());
        let mut lines = vec![line("workload", headings.collect())];
        for (group, label) in Group::ALL {
            let members: Vec<_> = self.rows.iter().filter(|(workload, _)| workload.group == group).collect();
            for (workload, row) in &members {
                lines.push(line(workload.name, row.iter().map(|(_, cell)| cell.to_string()).collect()));
            }
            lines.extend(means(&members).map(|cells| line(&format!("**{label}**"), cells)));
            if group == Group::MoreApplications && !members.is_empty() {
                let all: Vec<_> =
                    self.rows.iter().filter(|(workload, _)| workload.group.is_of_applications()).collect();
                let cells = means(&all).filter(|_| all.len() > members.len());
                lines.extend(cells.map(|cells| line("**all applications**", cells)));
            }
        }
        lines
    }
}

/// The means of all columns, if there are several rows.
fn means(rows: &[&(&Workload, Row)]) -> Option<Vec<String>> {
    let [(_, first), _, ..] = rows else { return None };
    Some(
        (0..first.len()).map(|column| geometric_mean(rows.iter().map(|(_, row)| &row[column].1)).to_string()).collect(),
    )
}

/// The mean of a column of ratios. A column with a gap has none, as it would not compare with its neighbours.
fn geometric_mean<'a>(cells: impl ExactSizeIterator<Item = &'a Cell>) -> Cell {
    let count = cells.len() as f64;
    let logarithms = cells.map(|cell| if let Cell::Ratio(ratio) = cell { Some(ratio.ln()) } else { None });
    logarithms.sum::<Option<f64>>().map_or(Cell::Empty, |sum| Cell::Ratio((sum / count).exp()))
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seconds(seconds) => write!(f, "{seconds:.3} s"),
            Self::Mebibytes(size) => write!(f, "{size:.0} MiB"),
            Self::Kibibytes(size) => write!(f, "{size:.1} KiB"),
            Self::Ratio(ratio) => write!(f, "{ratio:.2}"),
            Self::Text(text) => f.write_str(text),
            Self::Empty => Ok(()),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = self.lines();
        let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..lines[0].len()).map(width).collect();
        lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        writeln!(f, "\n{}\n", self.title)?;
        for line in lines {
            let cells: Vec<_> = line.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
            writeln!(f, "| {} |", cells.join(" | "))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn means_are_geometric_and_keep_the_groups_apart() -> anyhow::Result<()> {
        let mut table = Table { title: String::new(), rows: Vec::new() };
        for (name, ratio, gappy) in
            [("lua", 2.0, Cell::Empty), ("box_filter", 100.0, Cell::Empty), ("zstd", 8.0, Cell::Ratio(1.0))]
        {
            table.rows.push((Workload::named(name)?, vec![("a".into(), Cell::Ratio(ratio)), ("b".into(), gappy)]));
        }
        assert_eq!(table.lines()[3..], [["**applications**", "4.00", ""], ["box_filter", "100.00", ""]]);

        table.rows.push((Workload::named("gawk")?, vec![("a".into(), Cell::Ratio(32.0)), ("b".into(), Cell::Empty)]));
        assert_eq!(table.lines()[4..6], [["gawk", "32.00", ""], ["**all applications**", "8.00", ""]]);
        Ok(())
    }
}
