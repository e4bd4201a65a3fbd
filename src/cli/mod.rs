//! The command line, with a folder for each command that is more than a call.

mod check;
mod compare;
mod demo;
mod eval;
mod examples;
mod export;
mod files;
mod import;
mod near_ids;
mod remote;
mod replay;

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use tracing_subscriber::EnvFilter;

use crate::config::Config;
use crate::export::terminal::printable;
use crate::service::Service;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service: /metrics, /healthz, /readyz and a status page at /. SIGHUP reloads the configuration
    Run(ConfigFile),
    /// Run the service on an embedded broker, fed by simulated models
    Demo(demo::Options),
    /// Score CSV, JSON or Parquet files with the same engine
    Eval(Box<eval::Options>),
    /// Play files through time: recall by day, and every alert that would have opened
    Replay(Box<replay::Options>),
    /// Say whether a candidate is no worse than a baseline: exit 0 if so, 3 if it is worse, and 4 if it is too early to tell
    Compare(Box<compare::Options>),
    /// Print recent misses and false alarms of a running service, with their ids from Kafka
    Examples(examples::Options),
    /// Load history from files into a task's state, for `run` to go on from
    Import(Box<import::Options>),
    /// Validate the configuration, sample the topics and say what was understood; or propose one for two topics
    Check(check::Options),
    /// Print the Prometheus rules, or write the Grafana dashboards, that fit this binary
    #[command(subcommand)]
    Export(export::What),
    /// Print completions for a shell
    Completions { shell: Shell },
}

#[derive(Args, Default)]
struct ConfigFile {
    /// TOML file; STREAMEVAL_KAFKA__BROKERS and the like override its keys
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
}

impl ConfigFile {
    fn load(&self) -> Result<Config> {
        Config::load(self.config.as_deref(), &[])
    }
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let level = match &command {
        Command::Run(_) => "info",
        _ => "warn",
    };
    let filter =
        EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(format!("warn,streameval={level}")));
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();

    let mut code = ExitCode::SUCCESS;
    let outcome = match command {
        Command::Run(file) => {
            file.load().and_then(Service::prepare).and_then(|service| service.run(Some(&|| file.load())))
        }
        Command::Demo(options) => demo::run(&options),
        Command::Eval(options) => eval::run(&options),
        Command::Replay(options) => replay::run(&options),
        Command::Compare(options) => compare::run(&options).map(|verdict| code = verdict),
        Command::Examples(options) => examples::run(&options),
        Command::Import(options) => import::run(&options),
        Command::Check(options) => check::run(&options),
        Command::Export(what) => export::run(&what),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "streameval", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {}", printable(&format!("{error:#}")));
            ExitCode::FAILURE
        },
        |()| code,
    )
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
