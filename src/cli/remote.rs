//! Asks a running service.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(60);

/// `address` is that of the status page, with or without its scheme. It may hold a proxy's login, which no error shows.
pub fn get<T: DeserializeOwned>(address: &str, route: &str, query: &[(&str, &str)]) -> Result<T> {
    let address = if address.contains("://") { address.into() } else { format!("http://{address}") };
    let mut url = Url::parse(&address).context("--url: write it like http://127.0.0.1:9464")?;
    let origin = url.origin().ascii_serialization();
    url.path_segments_mut()
        .map_err(|()| anyhow!("--url: write it like http://127.0.0.1:9464"))?
        .pop_if_empty()
        .push(route);
    url.query_pairs_mut().extend_pairs(query);
    let answer = reqwest::blocking::Client::builder().timeout(TIMEOUT).build()?.get(url).send();
    let answer =
        answer.map_err(reqwest::Error::without_url).with_context(|| format!("no service answers at {origin}"))?;
    let status = answer.status();
    if !status.is_success() {
        let body: serde_json::Value = answer.json().unwrap_or_default();
        bail!(
            body["error"]
                .as_str()
                .map_or(format!("{origin} answers {status}; is it streameval, of this version?"), Into::into)
        );
    }
    answer
        .json()
        .map_err(reqwest::Error::without_url)
        .with_context(|| format!("the answer of {origin} is not that of streameval"))
}
