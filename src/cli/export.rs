//! `streameval export`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use url::Url;

use super::print;
use crate::export::deploy::{self, Links, RulesFormat};

const RUNBOOK_IN_CHECKOUT: &str = "docs/alerts.md";

#[derive(Subcommand)]
pub enum What {
    /// Print the alerting and recording rules
    Rules {
        #[arg(long, value_enum, default_value_t)]
        format: RulesFormat,
        /// Where your copy of docs/alerts.md is. Each alert adds its own anchor, unless the URL has one
        #[arg(long, value_name = "URL", value_parser = link)]
        runbook_url: Option<String>,
        /// Where Grafana is
        #[arg(long, value_name = "URL", value_parser = link, default_value = "http://127.0.0.1:3000")]
        grafana_url: String,
        /// Where the status page is [default: the address that Prometheus scrapes]
        #[arg(long, value_name = "URL", value_parser = link)]
        page_url: Option<String>,
    },
    /// Write fleet.json, model.json and pipeline.json into a folder
    Dashboards { folder: PathBuf },
}

/// Prometheus would run braces as a template.
fn link(text: &str) -> Result<String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.context("write it like https://grafana.example.com")?;
    Ok(url.as_str().trim_end_matches('/').replace('{', "%7B").replace('}', "%7D"))
}

pub fn run(what: &What) -> Result<()> {
    match what {
        What::Rules { format, runbook_url, grafana_url, page_url } => {
            for (flag, base) in [("--grafana-url", Some(grafana_url)), ("--page-url", page_url.as_ref())] {
                let is_base = base.is_none_or(|base| !base.contains(['?', '#', '@']));
                ensure!(is_base, "{flag}: give the address alone, with no query, anchor or login");
            }
            let runbook = runbook_url.clone().unwrap_or_else(|| RUNBOOK_IN_CHECKOUT.into());
            print(&deploy::rules(*format, &Links { runbook, grafana: grafana_url.clone(), page: page_url.clone() }))
        }
        What::Dashboards { folder } => {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot create the folder {folder:?}"))?;
            deploy::dashboards().into_iter().try_for_each(|(name, json)| {
                let path = folder.join(name);
                std::fs::write(&path, json).with_context(|| format!("cannot write {path:?}"))?;
                print(&format!("{}\n", path.display()))
            })
        }
    }
}
