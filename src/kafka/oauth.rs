//! OAUTHBEARER logins by the client-credentials grant.
//!
//! librdkafka's own needs the system's libcurl, so its properties are taken over here.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use serde::Deserialize;

use super::wall_clock;
use crate::config::Kafka;

const PREFIX: &str = "sasl.oauthbearer.";
const KEYS: [&str; 6] = ["method", "token.endpoint.url", "client.id", "client.secret", "scope", "extensions"];
const TIMEOUT: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(5);

/// One token serves every client of the process.
static LATEST: Mutex<Option<(Instant, Result<Token, String>)>> = Mutex::new(None);

#[derive(Clone)]
pub struct Token {
    pub value: String,
    pub expires_at: u64,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
    expires_in: Option<u64>,
}

#[derive(Deserialize)]
struct Claims {
    exp: u64,
}

pub struct Login {
    url: String,
    pub client_id: String,
    secret: String,
    scope: Option<String>,
    /// Names and values in turn.
    pub extensions: Vec<String>,
}

pub fn is_ours(property: &str) -> bool {
    property.strip_prefix(PREFIX).is_some_and(|key| KEYS.contains(&key))
}

impl Login {
    pub fn new(kafka: &Kafka) -> Result<Option<Self>> {
        if !kafka.properties.keys().any(|name| is_ours(name)) {
            return Ok(None);
        }
        let get = |key| kafka.properties.get(&format!("{PREFIX}{key}")).map(|value| value.expose().to_owned());
        let need = |key| {
            get(key).with_context(|| {
                format!("kafka.properties.\"{PREFIX}{key}\": set it, to get tokens from the identity provider")
            })
        };
        let extensions = get("extensions").unwrap_or_default();
        let extensions = extensions
            .split(',')
            .filter_map(|pair| pair.split_once('='))
            .flat_map(|(name, value)| [name.trim().into(), value.trim().into()]);
        Ok(Some(Self {
            url: need("token.endpoint.url")?,
            client_id: need("client.id")?,
            secret: need("client.secret")?,
            scope: get("scope"),
            extensions: extensions.collect(),
        }))
    }

    /// The current token or why there is none, and when to ask again.
    pub fn token(&self) -> (Instant, Result<Token, String>) {
        let mut latest = LATEST.lock();
        latest.take_if(|(ask_again_at, _)| *ask_again_at <= Instant::now());
        let fetch = || match self.fetch() {
            Ok(token) => {
                let lifetime = Duration::from_secs(token.expires_at.saturating_sub(wall_clock().into()).min(86_400));
                (Instant::now() + (lifetime / 2).max(Duration::from_secs(1)), Ok(token))
            }
            Err(error) => (Instant::now() + RETRY, Err(format!("no OAuth token: {error:#}"))),
        };
        latest.get_or_insert_with(fetch).clone()
    }

    fn fetch(&self) -> Result<Token> {
        let form: Vec<_> = [("grant_type", "client_credentials")]
            .into_iter()
            .chain(self.scope.as_deref().map(|scope| ("scope", scope)))
            .collect();
        let request = reqwest::blocking::Client::builder().timeout(TIMEOUT).build()?.post(&self.url);
        let response = request
            .basic_auth(&self.client_id, Some(&self.secret))
            .form(&form)
            .send()
            .map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), "the token endpoint answered {}", response.status());
        let Ok(grant) = response.json::<Grant>() else { bail!("the token endpoint's answer holds no access_token") };
        let claims = || {
            serde_json::from_slice::<Claims>(
                &BASE64_URL_SAFE_NO_PAD.decode(grant.access_token.split('.').nth(1)?).ok()?,
            )
            .ok()
        };
        let expires_at = claims()
            .map(|claims| claims.exp)
            .or(grant.expires_in.map(|seconds| seconds.saturating_add(wall_clock().into())));
        Ok(Token {
            expires_at: expires_at.context("the token does not say when it expires")?,
            value: grant.access_token,
        })
    }
}
