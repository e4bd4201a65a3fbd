//! How much a model's misses bunch together, so that alerts do not take a bunch for a trend.

/// Groups with fewer cases say nothing about their variance.
const MIN_GROUP_CASES: f64 = 20.0;
/// In larger ones the daily swing outweighs chance; the alert's tolerance covers that.
const MAX_GROUP_CASES: f64 = 2500.0;
/// Keeps one burst, or the step of a real drop, from passing for constant noise.
const MAX_TERM: f64 = 30.0;

const BURST_SECONDS: u32 = 60;
/// More misses than this in a minute are an incident, related or not.
const MAX_BURST: f64 = 50.0;

/// The cases of one stretch of time. Slices of these run from the oldest to the newest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trials {
    pub from: u32,
    pub hits: f64,
    pub misses: f64,
}

impl Trials {
    fn cases(self) -> f64 {
        self.hits + self.misses
    }

    fn plus(self, other: &Self) -> Self {
        Self { from: self.from, hits: self.hits + other.hits, misses: self.misses + other.misses }
    }
}

/// Squared z-scores between neighbouring stretches. Their mean is 1 if cases are independent,
/// and about the size of a cluster if misses come in clusters.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scatter {
    pub sum: f64,
    pub terms: f64,
}

pub fn scatter(history: &[Trials]) -> Scatter {
    let all = history.iter().fold(Trials::default(), Trials::plus);
    let variance = all.hits * all.misses / all.cases().powi(2);
    let mut scatter = Scatter::default();
    let (mut previous, mut group) = (Trials::default(), Trials::default());
    for trials in history {
        group = group.plus(trials);
        if group.cases() < MIN_GROUP_CASES {
            continue;
        }
        if variance > 0.0 && previous.cases() > 0.0 && previous.cases().max(group.cases()) <= MAX_GROUP_CASES {
            let step = group.hits / group.cases() - previous.hits / previous.cases();
            scatter.sum += (step * step / (variance * (1.0 / group.cases() + 1.0 / previous.cases()))).min(MAX_TERM);
            scatter.terms += 1.0;
        }
        previous = std::mem::take(&mut group);
    }
    scatter
}

/// The misses of the worst minute since `from`, beyond what chance gives its number of hits.
pub fn burst(history: &[Trials], from: u32) -> f64 {
    let all = history.iter().fold(Trials::default(), Trials::plus);
    let recent = &history[history.partition_point(|trials| trials.from < from)..];
    let excess = |first: usize| {
        // Always two stretches, since a burst can straddle their border.
        let length = recent[first..].partition_point(|trials| trials.from - recent[first].from <= BURST_SECONDS).max(2);
        let run = recent[first..].iter().take(length).fold(Trials::default(), Trials::plus);
        let expected = run.hits * (all.misses - run.misses) / (all.hits - run.hits).max(1.0);
        run.misses - expected - 2.0 * (expected + 1.0).sqrt()
    };
    (0..recent.len()).map(excess).fold(0.0, f64::max).min(MAX_BURST).round()
}
