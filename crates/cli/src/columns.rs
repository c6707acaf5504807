//! Rows of text, lined up in columns.

/// Aligns the first `word_columns` to the left and the rest to the right. A row of one cell is a
/// heading, which may be of any width.
pub fn aligned(rows: &[Vec<String>], word_columns: usize) -> String {
    let full_rows = || rows.iter().filter(|row| row.len() > 1);
    let width_of = |column: usize| full_rows().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width_of).collect();
    let mut text = String::new();
    for row in rows {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            match column < word_columns {
                true => format!("{cell:<width$}"),
                false => format!("{cell:>width$}"),
            }
        });
        text += cells.collect::<Vec<_>>().join("  ").trim_end();
        text.push('\n');
    }
    text
}

/// The sides of a grid or a group, without the last ones that are 1.
pub fn sides(sides: [u32; 3]) -> String {
    match sides {
        [0, 0, 0] => "-".into(),
        [x, 1, 1] => x.to_string(),
        [x, y, 1] => format!("{x}x{y}"),
        [x, y, z] => format!("{x}x{y}x{z}"),
    }
}
