//! The text format, written directly: building metric objects costs more than the rest of a scrape.

use crate::export::Metric;

/// `,name="value"`. Rendered once and used in many lines.
pub fn label(name: &str, value: &str) -> String {
    format!(",{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// Collects samples in any order, and writes them grouped by metric.
pub struct Exposition {
    /// By metric.
    lines: Vec<String>,
}

impl Exposition {
    pub fn new() -> Self {
        Self { lines: vec![String::new(); Metric::ALL.len()] }
    }

    /// An undefined value is left out.
    pub fn add(&mut self, metric: Metric, labels: &[&str], value: impl Into<Option<f64>>) {
        self.add_suffixed(metric, "", labels, value);
    }

    pub fn add_suffixed(&mut self, metric: Metric, suffix: &str, labels: &[&str], value: impl Into<Option<f64>>) {
        let Some(value) = value.into() else { return };
        let lines = &mut self.lines[metric as usize];
        lines.extend(["streameval_", metric.name(), suffix]);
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
        for (&metric, lines) in Metric::ALL.iter().zip(self.lines).filter(|(_, lines)| !lines.is_empty()) {
            let (name, help) = (metric.name(), metric.help());
            let kind = match metric {
                Metric::LabelDelaySeconds => "histogram",
                _ if name.ends_with("_total") => "counter",
                _ => "gauge",
            };
            text.extend(["# HELP streameval_", name, " ", help, "\n# TYPE streameval_", name, " ", kind, "\n", &lines]);
        }
        text
    }
}
