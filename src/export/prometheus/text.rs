//! The text format, written directly: building metric objects costs more than the rest of a scrape.

use hashbrown::HashMap;

use super::catalog::METRICS;

/// `,name="value"`. Rendered once and used in many lines.
pub fn label(name: &str, value: &str) -> String {
    format!(",{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// Collects samples in any order, and writes them grouped by metric.
pub struct Exposition {
    positions: HashMap<&'static str, usize>,
    lines: Vec<String>,
}

impl Exposition {
    pub fn new() -> Self {
        Self {
            positions: METRICS.iter().map(|&(name, _)| name).zip(0..).collect(),
            lines: vec![String::new(); METRICS.len()],
        }
    }

    /// An undefined value is left out.
    pub fn add(&mut self, metric: &str, labels: &[&str], value: impl Into<Option<f64>>) {
        self.add_suffixed(metric, "", labels, value);
    }

    pub fn add_suffixed(&mut self, metric: &str, suffix: &str, labels: &[&str], value: impl Into<Option<f64>>) {
        let Some(value) = value.into() else { return };
        let lines = &mut self.lines[self.positions[metric]];
        lines.extend(["streameval_", metric, suffix]);
        if let Some((first, rest)) = labels.split_first() {
            lines.extend(["{", &first[1..]]);
            lines.extend(rest.iter().copied());
            lines.push('}');
        }
        lines.push(' ');
        if value == (value as i64) as f64 {
            lines.push_str(itoa::Buffer::new().format(value as i64));
        } else {
            lines.push_str(zmij::Buffer::new().format(value));
        }
        lines.push('\n');
    }

    pub fn finish(self) -> String {
        let mut text = String::with_capacity(self.lines.iter().map(|lines| lines.len() + 256).sum());
        for (&(name, help), lines) in METRICS.iter().zip(self.lines).filter(|(_, lines)| !lines.is_empty()) {
            let kind = match name {
                "label_delay_seconds" => "histogram",
                _ if name.ends_with("_total") => "counter",
                _ => "gauge",
            };
            text.extend(["# HELP streameval_", name, " ", help, "\n# TYPE streameval_", name, " ", kind, "\n", &lines]);
        }
        text
    }
}
