//! The detector on simulated weeks. `benches/alerts` measures it on years of the same traffic.

use fastrand::Rng;
use streameval::detect::Alert::{FlagRateShift, OneClassPredicted, PrecisionDrop, RecallBelowFloor, RecallDrop};
use streameval::detect::{Alert, Detector, Finding};
use streameval::engine::Slice;

use crate::harness::assert_close;
use crate::support::traffic::{
    BURSTY, DAY, Delay, EPOCH, FLAGGED, FLAT, Fault, HOUR, Late, MIXED, PASSED, R999, RECALL, SEASON3, SHAPES,
    Selection, Traffic, WEEK, normal, task,
};

/// An alert of one version, with the minutes in which it opened and closed.
#[derive(Debug)]
struct Episode {
    version: String,
    opened: u32,
    closed: Option<u32>,
    findings: Vec<Finding>,
}

fn episodes(traffic: &Traffic, settings: &str, alert: Alert) -> Vec<Episode> {
    let mut episodes: Vec<Episode> = Vec::new();
    for found in traffic.transitions(settings).into_iter().filter(|found| found.alert == alert) {
        let (version, at) = (found.of.version.to_string(), found.at / 60 - EPOCH);
        match episodes.iter_mut().rfind(|open| open.version == version && open.closed.is_none()) {
            Some(open) => open.closed = Some(at),
            None => episodes.push(Episode { version, opened: at, closed: None, findings: found.findings }),
        }
    }
    episodes
}

/// The one episode, which must open within `limit` minutes of `at`.
#[track_caller]
fn only(traffic: &Traffic, settings: &str, alert: Alert, at: u32, limit: u32) -> Episode {
    let [episode] = episodes(traffic, settings, alert).try_into().unwrap();
    assert!((at..=at + limit).contains(&episode.opened), "{episode:?}");
    episode
}

/// Stretches of one version each at 20 positives a minute: its number, its minutes and its recall.
fn stretches(stretches: &[(u32, u32, f64)]) -> Traffic {
    let (mut traffic, mut rng) = (Traffic::new(stretches.iter().map(|stretch| stretch.1).sum()), Rng::with_seed(3));
    let minutes = stretches.iter().flat_map(|&(version, minutes, recall)| (0..minutes).map(move |_| (version, recall)));
    for ((version, recall), minute) in minutes.zip(0..) {
        traffic.add(minute, version, FLAT.draw(&mut rng, 20.0, (1.0 - recall) / recall));
    }
    traffic
}

#[test]
fn healthy_models_of_every_shape_rarely_page() {
    let pages = SHAPES.iter().zip(0..).flat_map(|(&(_, shape), seed)| {
        Traffic::prompt(shape, [10.0, 200.0][seed as usize % 2], 7 * WEEK, seed, Fault::NONE).pages(RecallDrop)
    });
    let pages = pages.filter(|&minute| minute > 3 * WEEK).count();
    assert!(pages <= 3, "{pages} pages in 14 months");
}

#[test]
fn a_drop_is_seen_at_any_rate_and_level_and_says_when_it_began() {
    let at = 3 * WEEK + 10 * HOUR;
    for (shape, rate, to, limit) in
        [(MIXED, 0.5, 0.6, DAY), (SEASON3, 10.0, 0.7, 3 * HOUR), (MIXED, 5000.0, 0.7, 3), (R999, 200.0, 0.99, 20)]
    {
        let episode = only(&Traffic::prompt(shape, rate, at + DAY, 1, Fault::drop(at, to)), "", RecallDrop, at, limit);
        let Finding { began, now, baseline, .. } = episode.findings[0];
        assert!((began / 60 - EPOCH).abs_diff(at) <= limit && episode.closed.is_none(), "{episode:?}");
        assert_close(Some(baseline), shape.recall, 0.04);
        assert_close(Some(now), to, 0.15);
    }
}

#[test]
fn a_collapse_is_seen_on_the_first_day_even_by_a_model_that_had_never_missed() {
    for recall in [0.8, 1.0] {
        only(&stretches(&[(0, 2 * HOUR, recall), (0, HOUR, 0.4)]), "", RecallDrop, 2 * HOUR, 20);
    }
}

#[test]
fn a_lasting_drop_stays_open_and_a_closed_one_leaves_no_trace() {
    let traffic = stretches(&[(0, WEEK, 0.8), (0, 6 * WEEK, 0.7), (0, 2 * DAY, 0.8), (0, DAY, 0.7)]);
    let [first, second] = &episodes(&traffic, "", RecallDrop)[..] else { panic!("two drops make two alerts") };
    assert!((7 * WEEK..7 * WEEK + 2 * HOUR).contains(&first.closed.unwrap()), "{first:?}");
    assert!(second.opened < 7 * WEEK + 2 * DAY + 6 * HOUR, "{second:?}");
    assert_close(Some(second.findings[0].baseline), 0.8, 0.01);
}

#[test]
fn a_collapse_of_thin_traffic_closes_within_days_of_its_end_and_not_before() {
    for (seed, length) in (0..8).zip([4 * DAY, 4 * WEEK].into_iter().cycle()) {
        let (broken, mut rng) = (5 * WEEK..5 * WEEK + length, Rng::with_seed(seed));
        let mut traffic = Traffic::new(broken.end + 2 * WEEK);
        for minute in 0..broken.end + 2 * WEEK {
            // 50 positives a day.
            traffic.add(minute, 0, FLAT.draw(&mut rng, 0.035, if broken.contains(&minute) { 3.0 } else { 0.25 }));
        }
        let episode = only(&traffic, "", RecallDrop, broken.start, 2 * DAY);
        assert!(episode.closed.is_some_and(|closed| (broken.end..broken.end + WEEK).contains(&closed)), "{episode:?}");
    }
}

#[test]
fn a_slide_is_seen_and_bursts_are_not() {
    let slide = Fault { slide: 30 * DAY, ..Fault::drop(5 * WEEK, 0.6) };
    only(&Traffic::prompt(MIXED, 10.0, 8 * WEEK, 2, slide), "", RecallDrop, 5 * WEEK, 2 * WEEK);
    let bursts = crate::support::traffic::Shape { bursts_a_week: 3.0, ..BURSTY };
    assert_eq!(Traffic::prompt(bursts, 1.0, 4 * WEEK, 2, Fault::NONE).pages(RecallDrop), [0; 0]);
}

#[test]
fn a_new_version_is_held_against_the_old_and_a_rollback_ends_the_alert() {
    let episode = only(&stretches(&[(0, DAY, 0.8), (1, 3 * HOUR, 0.5), (0, DAY, 0.8)]), "", RecallDrop, DAY, HOUR);
    assert_eq!((&*episode.version, episode.closed), ("v1", Some(DAY + 4 * HOUR + 1)));
}

#[test]
fn a_better_version_is_held_to_its_own_level() {
    let traffic = stretches(&[(0, 3 * WEEK, 0.7), (1, 3 * DAY, 0.9), (1, DAY, 0.8)]);
    only(&traffic, "", RecallDrop, 3 * WEEK + 3 * DAY, 2 * HOUR);
}

#[test]
fn a_canary_is_held_against_the_version_beside_it_and_twins_are_not() {
    assert_eq!(only(&Traffic::canary(200.0, 2 * DAY, 4, DAY, 0.7), "", RecallDrop, DAY, HOUR).version, "v1");
    let false_pages = (0..10).flat_map(|seed| Traffic::canary(200.0, 3 * DAY, seed, DAY, 0.8).pages(RecallDrop));
    assert!(false_pages.count() <= 1, "under a tenth of healthy canaries may page");
    assert_eq!(Traffic::canary(200.0, 3 * DAY, 4, 0, 0.5).pages(RecallDrop), [0; 0]);
}

#[test]
fn a_lower_level_is_accepted_by_a_setting_or_by_a_new_version_after_a_week() {
    let at = jiff::Timestamp::from_second(i64::from(EPOCH + 3 * DAY) * 60).unwrap();
    let traffic = stretches(&[(0, 2 * DAY, 0.8), (0, 5 * DAY, 0.6), (0, DAY, 0.3)]);
    let [accepted, later] = &episodes(&traffic, &format!("accept = [{{ at = '{at}', model = 'm' }}]"), RecallDrop)[..]
    else {
        panic!("only the first drop is accepted")
    };
    assert_eq!((accepted.closed, later.closed), (Some(3 * DAY + 1), None));
    assert_close(Some(later.findings[0].baseline), 0.6, 0.01);
    let of_another = format!("accept = [{{ at = '{at}', version = 'v9' }}]");
    assert_eq!(only(&traffic, &of_another, RecallDrop, 2 * DAY, DAY).closed, None);

    let traffic = stretches(&[(0, 2 * DAY, 0.8), (0, 8 * DAY, 0.6), (1, 2 * DAY, 0.6)]);
    assert!(only(&traffic, "", RecallDrop, 2 * DAY, DAY).closed.is_some());
}

#[test]
fn a_drop_in_one_segment_value_names_it() {
    let fault = Fault { until: 9 * DAY, ..Fault::drop(8 * DAY, 0.4) };
    let episode = only(&Traffic::segments(12, 50.0, 11 * DAY, 5, fault), "", RecallDrop, 8 * DAY, 6 * HOUR);
    assert_eq!(episode.findings[0].slice, Slice::Segment("shop".into(), "9".into()));
    assert!(episode.closed.is_some_and(|closed| closed > 9 * DAY), "{episode:?}");
}

#[test]
fn the_floor_holds_a_model_that_never_dropped() {
    let traffic = stretches(&[(0, 2 * DAY, 0.66), (0, DAY, 0.75)]);
    let episode = only(&traffic, "min_recall = 0.7", RecallBelowFloor, 0, 6 * HOUR);
    assert!(episode.closed.is_some_and(|closed| closed > 2 * DAY), "{episode:?}");
    assert_close(Some(episode.findings[0].baseline), 0.7, 1e-9);
    assert!(episodes(&traffic, "min_recall = 0.64", RecallBelowFloor).is_empty());

    let (late, _) = Traffic::late(Late::default(), 1.0, 60 * DAY, 1, Fault::NONE);
    only(&late, "min_recall = 0.85", RecallBelowFloor, 0, 60 * DAY);
    assert!(episodes(&late, "min_recall = 0.75", RecallBelowFloor).is_empty());
}

#[test]
fn late_labels_page_for_a_drop_but_not_for_a_start_a_deploy_or_a_sale() {
    let (at, late) = (50 * DAY, Late { weekday_loads: true, deploy_every: Some(22 * DAY), sale_at: Some(30 * DAY) });
    let (traffic, _) = Traffic::late(late, 4.0, 95 * DAY, 6, Fault { until: 58 * DAY, ..Fault::drop(at, 0.65) });
    let episode = only(&traffic, "", RecallDrop, at, 5 * DAY);
    assert!(episode.closed.is_some_and(|closed| (58 * DAY..67 * DAY).contains(&closed)), "{episode:?}");
    assert_close(Some(episode.findings[0].baseline), 0.8, 0.04);
    assert_close(Some(episode.findings[0].now), 0.65, 0.1);
}

#[test]
fn a_lasting_drop_under_late_labels_pages_once() {
    for seed in 0..3 {
        let (traffic, _) = Traffic::late(Late::default(), 5.0, 90 * DAY, seed, Fault::drop(45 * DAY, 0.7));
        assert_eq!(only(&traffic, "", RecallDrop, 45 * DAY, 5 * DAY).closed, None);
    }
}

#[test]
fn misses_that_are_hours_slower_than_hits_page_only_for_a_drop() {
    let (mut traffic, mut rng) = (Traffic::new(20 * DAY), Rng::with_seed(1));
    for minute in 0..20 * DAY {
        let [hits, misses] =
            FLAT.draw(&mut rng, 10.0 * FLAT.volume(minute), if minute < 18 * DAY { 0.25 } else { 0.6 });
        traffic.add(minute, minute / (12 * DAY), [hits, 0]);
        for _ in 0..misses {
            traffic.label(
                minute,
                minute + (180.0 * normal(&mut rng).exp()) as u32,
                minute / (12 * DAY),
                RECALL,
                [0, 1],
            );
        }
    }
    only(&traffic, "", RecallDrop, 18 * DAY, DAY);
}

#[test]
fn recall_is_projected_only_once_the_delay_is_known() {
    let ((traffic, days), task) =
        (Traffic::late(Late::default(), 5.0, 40 * DAY, 7, Fault::NONE), task("windows = ['7d']"));
    let (batches, mut detector) = (traffic.batches(), Detector::default());
    let mut projected = |day: u32| {
        detector.read(&task, batches.each_ref(), [EPOCH + day * DAY; 2]);
        detector.verdicts(&task.rules).pop_first().unwrap().1.projections[0]
    };
    assert_eq!([1, 3, 7].map(&mut projected), [None; 3]);
    let projection = projected(40).unwrap();
    let [hits, misses] = [0, 1].map(|cell| days[33..].iter().map(|day| f64::from(day[cell])).sum::<f64>());
    let (recall, (lower, upper)) = projection.recall.unwrap();
    assert_close(Some(recall), hits / (hits + misses), 0.015);
    assert!(lower < hits / (hits + misses) && hits / (hits + misses) < upper && upper - lower < 0.06);
    // The mean over a week of a log-normal distribution function with a median of a week.
    assert_close(Some(projection.maturity), 0.224, 0.02);
}

#[test]
fn swings_of_prevalence_are_learned_and_a_broken_feature_warns_without_labels() {
    let at = 3 * WEEK;
    only(&Traffic::prevalence(10.0, at + DAY, 8, (at, 1.0, 2.0)), "", PrecisionDrop, at, 2 * HOUR);
    let episode = only(&Traffic::prevalence(10.0, at + DAY, 8, (at, 0.1, 0.1)), "", FlagRateShift, at, HOUR);
    assert_eq!(episode.findings[0].slice, Slice::Class("1".into()));
}

#[test]
fn one_class_stays_open_through_a_silence_and_closes_with_the_other_class() {
    let mut traffic = Traffic::new(5 * DAY);
    for minute in (0..2 * DAY).chain(4 * DAY..5 * DAY) {
        traffic.predict(minute, 0, PASSED, 99);
        traffic.predict(minute, 0, FLAGGED, i32::from(!(DAY..4 * DAY + HOUR).contains(&minute)));
    }
    let closed = only(&traffic, "", OneClassPredicted, DAY, HOUR).closed.unwrap();
    assert!((4 * DAY + HOUR..4 * DAY + HOUR + 10).contains(&closed));
}

#[test]
fn selective_labels_give_true_levels_and_no_page_when_the_selection_changes() {
    let at = 26 * DAY;
    for (share, change, draw) in
        [(0.02, 0.25, Traffic::let_through as fn(_, _, _, _, _) -> _), (0.01, 3.0, Traffic::reviewed)]
    {
        let traffic = draw(Selection { share, change, delay: Delay::None }, 200.0, at + DAY, 7, Fault::drop(at, 0.55));
        let Finding { now, baseline, .. } = only(&traffic, "", RecallDrop, at, 6 * HOUR).findings[0];
        assert_close(Some(baseline), 0.8, 0.05);
        assert_close(Some(now), 0.55, 0.15);
        only(&traffic, "min_recall = 0.7", RecallBelowFloor, at, 12 * HOUR);
    }
}
