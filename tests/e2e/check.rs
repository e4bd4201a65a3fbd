use crate::World;
use crate::support::now;
use crate::support::service::command;

#[test]
fn check_names_each_likely_mistake_with_its_mend_and_touches_nothing() {
    let world = World::new(2, 1);
    let (producer, start) = (world.broker.producer(&[]), now());
    for id in 0..3000 {
        producer.send(
            "predictions",
            None,
            format!(r#"{{"id":"tx-{id}","model":"gbm","response":{{"prediction":{}}}}}"#, id % 2),
            start - 7200,
        );
    }
    for id in 0..100 {
        producer.send("outcomes", None, format!(r#"{{"id":{id},"payment":"tx-{id}","outcome":1}}"#), start);
    }
    producer.flush();

    const PATH: &str = "predictions.prediction = 'response.prediction'\n";
    const IDS: &str = "outcomes.id = 'payment'\n";
    for (settings, counts, words) in [
        (
            &[""][..],
            false,
            &[
                "No record has `prediction`",
                "perhaps to \"response.prediction\"",
                "The fields are: id, model, response.prediction",
            ][..],
        ),
        (&[PATH], false, &["No outcomes find a prediction", "outcomes.id must give the same text"]),
        (
            &[PATH, IDS],
            true,
            &[
                "100 of 100 outcomes find a prediction",
                "label delay  median 2h",
                "gbm",
                "set tasks.default.default_outcome = \"0\"",
            ],
        ),
        (
            &[PATH, IDS, "horizon = '1h'"],
            false,
            &["100% of outcomes come after the horizon", "Set tasks.default.horizon to"],
        ),
        (&[PATH, IDS, "classes = ['a', 'b', 'c']"], false, &["The records have: 0, 1. Set tasks.default.classes"]),
        (&[PATH, IDS, "wait = '1d'\ndefault_outcome = 0"], true, &["No mistakes found"]),
        (&["outcomes.topic = 'labels'"], false, &["the topic \"labels\" does not exist"]),
    ] {
        let (mut check, _file) = command("check", &world.config(&settings.concat()));
        let done = check.args(["--records", "200"]).output().unwrap();
        let said = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
        assert!(
            done.status.success() == counts && words.iter().all(|words| said.contains(words)),
            "{settings:?}:\n{said}"
        );
    }
    assert_eq!(
        (std::fs::read_dir(&world.state).unwrap().count(), world.broker.committed("streameval", "predictions")),
        (0, 0)
    );
}
