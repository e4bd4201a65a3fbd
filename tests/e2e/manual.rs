//! Runs the manual's console examples. `WRITE=1 tests/e2e/run manual::` renews their output.

use crate::python;
use crate::support::broker::Broker;
use crate::support::process::{free_port, output};
use crate::support::{BINARY, manual_pages};

#[test]
fn every_console_example_prints_what_the_manual_shows() {
    let broker = Broker::start();
    broker.create_topics(&[("scores", 1), ("reviews", 1)]);
    let pages = Vec::from_iter(manual_pages().filter(|(_, text)| text.contains("```console")));
    assert!(pages.len() >= 3);
    for (path, _) in pages {
        output(python("manual.py").arg(path).args([BINARY, &broker.address, &free_port().to_string()]));
    }
}
