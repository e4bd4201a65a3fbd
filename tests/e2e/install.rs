use std::process::Command;

use crate::support::process::{Process, output};
use crate::support::project;

/// The git route installs the last commit.
#[test]
fn installs_from_git_and_from_the_package_run_the_demo_anywhere() {
    let (folder, build) = (tempfile::tempdir().unwrap(), project("target/install"));
    let cargo = |arguments: &[&str]| {
        output(Command::new(env!("CARGO")).current_dir(project("")).args(arguments).arg("--target-dir").arg(&build))
    };
    let name = concat!("streameval-", env!("CARGO_PKG_VERSION"));
    cargo(&["package", "--locked", "--no-verify", "--allow-dirty"]);
    output(Command::new("tar").current_dir(&folder).arg("xf").arg(build.join(format!("package/{name}.crate"))));

    let (unpacked, repository) = (folder.path().join(name), format!("file://{}", project("").display()));
    for (root, source) in [("packaged", ["--path", unpacked.to_str().unwrap()]), ("cloned", ["--git", &repository])] {
        let root = folder.path().join(root);
        cargo(&[&["install", "--locked", "--debug", "--root", root.to_str().unwrap()], &source[..]].concat());
        std::fs::remove_dir_all(&unpacked).ok();
        Process::spawn(Command::new(root.join("bin/streameval")).arg("demo").current_dir(&root).env("TMPDIR", &root))
            .wait_for_log("Status page");
    }
}
