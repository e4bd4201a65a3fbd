use std::collections::BTreeMap;

pub type Labels = BTreeMap<String, String>;

/// A scrape. Selectors are written as in PromQL, without the prefix: `pairs{window="1h"}`.
#[derive(Default)]
pub struct Metrics(Vec<(String, Labels, f64)>);

fn parse_series(series: &str) -> (String, Labels) {
    let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
    let mut labels = Labels::new();
    while let Some((label, quoted)) = rest.trim_start_matches(',').split_once('=') {
        let (mut characters, mut value) = (quoted[1..].chars(), String::new());
        loop {
            match characters.next().unwrap() {
                '"' => break,
                '\\' => value.extend(characters.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })),
                plain => value.push(plain),
            }
        }
        labels.insert(label.into(), value);
        rest = characters.as_str();
    }
    (name.into(), labels)
}

impl Metrics {
    pub fn parse(text: &str) -> Self {
        let samples = text.lines().filter_map(|line| line.strip_prefix("streameval_")).map(|line| {
            let (series, value) = line.rsplit_once(' ').unwrap();
            let (name, labels) = parse_series(series);
            (name, labels, value.parse().unwrap())
        });
        Self(samples.collect())
    }

    pub fn join(all: impl IntoIterator<Item = Self>) -> Self {
        Self(all.into_iter().flat_map(|metrics| metrics.0).collect())
    }

    pub fn select(&self, selector: &str) -> Vec<(&Labels, f64)> {
        let (name, wanted) = parse_series(selector);
        let matching = self.0.iter().filter(|(found, labels, _)| {
            *found == name && wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
        });
        matching.map(|(_, labels, value)| (labels, *value)).collect()
    }

    pub fn sum(&self, selector: &str) -> f64 {
        self.select(selector).iter().fold(0.0, |sum, (_, value)| sum + value)
    }

    #[track_caller]
    pub fn get(&self, selector: &str) -> Option<f64> {
        let found = self.select(selector);
        assert!(found.len() <= 1, "{selector} matches {} series", found.len());
        found.first().map(|&(_, value)| value)
    }

    /// The non-zero cells of a window, summed over replicas.
    pub fn cells(&self, labels: &str) -> super::model::Cells {
        let mut cells = super::model::Cells::new();
        for (labels, pairs) in
            self.select(&format!("confusion{{{labels}}}")).into_iter().filter(|&(_, pairs)| pairs > 0.0)
        {
            *cells
                .entry((
                    labels["model"].clone(),
                    labels["actual"].parse().unwrap(),
                    labels["predicted"].parse().unwrap(),
                ))
                .or_default() += pairs as u64;
        }
        cells
    }
}
