//! Asks the registry, and tells its own refusals from those of whatever stands before it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Certificate, Identity, StatusCode, blocking};
use serde::Deserialize;

use crate::config;

const TIMEOUT: Duration = Duration::from_secs(5);
/// Every registry answers one of these with a list.
const LISTS: [&str; 2] = ["schemas/types", "subjects"];

#[derive(Deserialize)]
pub struct Registered {
    pub schema: String,
    #[serde(rename = "schemaType")]
    pub kind: Option<String>,
    pub references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
pub struct Reference {
    pub name: String,
    pub subject: String,
    pub version: i64,
}

#[derive(Deserialize)]
struct Refusal {
    error_code: u32,
}

pub enum Answer {
    Found(Registered),
    /// The registry says that there is no such thing.
    Missing,
    /// Anything else that time alone will not fix.
    Refused(StatusCode),
}

pub struct Client {
    settings: config::Registry,
    http: blocking::Client,
    last_found: Option<String>,
}

impl Client {
    pub fn new(settings: &config::Registry) -> Result<Self> {
        let mut client = blocking::Client::builder().timeout(TIMEOUT);
        if let Some(path) = &settings.ca_file {
            let certificates = || Ok::<_, anyhow::Error>(Certificate::from_pem_bundle(&std::fs::read(path)?)?);
            client = client.tls_certs_only(
                certificates()
                    .with_context(|| format!("schema_registry.ca_file: expected PEM certificates in {path:?}"))?,
            );
        }
        if let Some(path) = &settings.client_certificate_file {
            let identity = || Ok::<_, anyhow::Error>(Identity::from_pem(&std::fs::read(path)?)?);
            client = client.identity(identity().with_context(|| {
                format!("schema_registry.client_certificate_file: expected a PEM certificate and its key in {path:?}")
            })?);
        }
        Ok(Self { settings: settings.clone(), http: client.build().context("schema_registry")?, last_found: None })
    }

    pub fn url(&self) -> &str {
        &self.settings.url
    }

    /// An error unless the answer is the registry's own, and is about this path.
    pub fn get(&mut self, path: &str) -> Result<Answer> {
        let mut answer = self.ask(path)?;
        if let Answer::Refused(status) = answer {
            if !self.answers_others(status)? {
                return Err(failure(status));
            }
            // It may have come back only just now.
            answer = self.ask(path)?;
        }
        if let Answer::Found(_) = answer {
            self.last_found = Some(path.into());
        }
        Ok(answer)
    }

    fn answers_others(&self, refusal: StatusCode) -> Result<bool> {
        if let Some(path) = &self.last_found
            && let Answer::Found(_) = self.ask(path)?
        {
            return Ok(true);
        }
        let lists = |path| {
            let (status, body) = self.request(path).ok()?;
            serde_json::from_slice::<Vec<String>>(&body).ok().filter(|_| status.is_success())
        };
        // A login that may read no schema at all can still get a list.
        Ok(refusal != StatusCode::FORBIDDEN && LISTS.into_iter().any(|path| lists(path).is_some()))
    }

    fn ask(&self, path: &str) -> Result<Answer> {
        let (status, body) = self.request(path)?;
        Ok(match status.as_u16() {
            200..300 => serde_json::from_slice(&body).map_or(Answer::Refused(status), Answer::Found),
            _ if let Ok(Refusal { error_code: 40401..=40403 }) = serde_json::from_slice(&body) => Answer::Missing,
            ..=399 | 401 | 407 | 408 | 421 | 425 | 429 | 499.. => bail!(failure(status)),
            _ => Answer::Refused(status),
        })
    }

    fn request(&self, path: &str) -> Result<(StatusCode, Vec<u8>)> {
        let mut request = self.http.get(format!("{}/{path}", self.url().trim_end_matches('/')));
        if let Some((username, password)) = &self.settings.credentials {
            request = request.basic_auth(username.expose(), Some(password.expose()));
        }
        let response = request.send()?;
        Ok((response.status(), response.bytes()?.into()))
    }
}

fn failure(status: StatusCode) -> anyhow::Error {
    match status.as_u16() {
        401 | 403 => anyhow!("it answered {status}; check schema_registry.username and password"),
        200..300 | 404 => anyhow!("it answered {status}, but not as a registry does; check schema_registry.url"),
        _ => anyhow!("it answered {status}"),
    }
}
