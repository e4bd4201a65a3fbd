//! `streameval compare`

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{ArgGroup, Args};

use super::files::{Files, TimeMode, time};
use super::{Format, print, remote};
use crate::compare::{Comparison, Criterion, DEFAULT_MARGIN, Decision, Question};
use crate::engine::Seconds;
use crate::export::comparison;

#[derive(Args)]
#[command(group(ArgGroup::new("input").args(["url", "predictions"]).required(true)))]
// Changing one argument alone would move it after the others.
#[command(mut_args(|argument| if argument.get_id() == "predictions" { argument.required(false) } else { argument }))]
pub struct Options {
    /// MODEL or MODEL/VERSION
    baseline: String,
    /// MODEL or MODEL/VERSION
    candidate: String,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    metric: Criterion,
    /// How much worse the candidate may be; for cost, as a share of the baseline's
    #[arg(long, default_value_t = DEFAULT_MARGIN, allow_negative_numbers = true)]
    margin: f64,
    /// Ask a running service, such as http://127.0.0.1:9464, instead of reading files
    #[arg(long, conflicts_with = "at")]
    url: Option<String>,
    /// With --url or --at, one of the task's windows [default: 24h]
    #[arg(long, value_name = "DURATION")]
    window: Option<String>,
    /// Give what the service would answer at this time, instead of using every row
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Seconds>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    files: Files,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let Options { baseline, candidate, metric, margin, .. } = options;
    let question = Question { names: [baseline.clone(), candidate.clone()], metric: *metric, margin: *margin };
    let window = options.window.as_deref().unwrap_or_default();
    let answer: Comparison = match &options.url {
        Some(url) => {
            let (metric, margin) = (comparison::metric_name(*metric), margin.to_string());
            let task = options.files.task_name()?.unwrap_or_default();
            let query = [
                ("task", &*task),
                ("baseline", baseline),
                ("candidate", candidate),
                ("metric", &metric),
                ("margin", &margin),
                ("window", window),
            ];
            remote::get(url, "compare", &query)?
        }
        None => of_files(options, &question, window)?,
    };
    print(&match options.format {
        Format::Table => comparison::table(&question, &answer),
        Format::Json => serde_json::to_string_pretty(&answer)? + "\n",
    })?;
    Ok(match answer.verdict {
        Decision::Pass => ExitCode::SUCCESS,
        Decision::Fail => 3.into(),
        Decision::Inconclusive => 4.into(),
    })
}

fn of_files(options: &Options, question: &Question, window: &str) -> Result<Comparison> {
    let rules = options.files.configuration()?.2.rules;
    question.validate(&rules)?;
    let window = match options.at {
        Some(_) => comparison::window(&rules, window)?,
        None if window.is_empty() => 0,
        None => bail!("files are compared whole; for a --window, say with --at when it ends"),
    };
    let counted = options.files.count(options.at.map_or(TimeMode::Ignored, TimeMode::At))?;
    if let Some(name) = question.unknown_name(&counted.report) {
        let known = counted
            .report
            .versions()
            .map(|(name, _)| format!("{}/{}", name.model, name.version).trim_end_matches('/').to_owned());
        bail!("the files have no prediction of {name:?}; they have {}", Vec::from_iter(known.take(50)).join(", "));
    }
    Ok(question.answer(&counted.report, window, options.at.unwrap_or(counted.newest)))
}
