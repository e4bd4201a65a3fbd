//! Text for terminals.

use unicode_width::UnicodeWidthStr;

/// Users' text with its control characters spelt out, so that it cannot steer the terminal.
pub fn printable(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub fn count(value: f64) -> String {
    indicatif::HumanCount(value.round() as u64).to_string()
}

/// A sum of weights, which may be a fraction.
pub fn weight(value: f64) -> String {
    if value >= 1000.0 { count(value) } else { ((value * 1e4).round() / 1e4).to_string() }
}

pub fn money(value: f64) -> String {
    let cents = (value * 100.0).round();
    format!("{}.{:02}", count((cents / 100.0).floor()), cents % 100.0)
}

/// To the minute.
pub fn time(seconds: u32) -> String {
    jiff::Timestamp::from_second(seconds.into()).unwrap_or_default().strftime("%Y-%m-%d %H:%M UTC").to_string()
}

pub fn share(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| format!("{value:.4}"))
}

/// Aligned columns: the first `names` to the left, and numbers to the right.
pub fn grid(names: usize, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<String>> = rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
            let padding = " ".repeat(width - cell.width());
            if column < names { format!("  {cell}{padding}") } else { format!("  {padding}{cell}") }
        });
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn heading<const N: usize>(names: [&str; N]) -> Vec<String> {
    names.map(Into::into).into()
}
