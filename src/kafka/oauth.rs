//! OAUTHBEARER logins by the client-credentials grant, or by AWS credentials.
//!
//! librdkafka's own needs the system's libcurl, so its properties are taken over here.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use reqwest::Certificate;
use serde_json::Value;

use super::{msk, wall_clock};
use crate::config::Kafka;

const PREFIX: &str = "sasl.oauthbearer.";
const KEYS: [&str; 6] = ["method", "token.endpoint.url", "client.id", "client.secret", "scope", "extensions"];
const CA_LOCATION: &str = "https.ca.location";
const CA_PEM: &str = "https.ca.pem";
const TIMEOUT: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_secs(5);

/// One token serves every client of the process.
static LATEST: OnceLock<Mutex<Result<Arc<Token>, String>>> = OnceLock::new();

pub struct Token {
    pub value: String,
    pub expires_at: i64,
}

impl Token {
    fn seconds_left(&self) -> u64 {
        self.expires_at.saturating_sub(wall_clock().into()).clamp(0, 86_400) as u64
    }
}

#[derive(Clone)]
pub struct Login {
    issuer: Issuer,
    pub client_id: String,
    /// Names and values in turn.
    pub extensions: Vec<String>,
}

#[derive(Clone)]
enum Issuer {
    Endpoint(Endpoint),
    Msk { region: String },
}

#[derive(Clone)]
struct Endpoint {
    url: String,
    secret: String,
    scope: Option<String>,
    /// In place of the system's.
    authorities: Option<Vec<Certificate>>,
}

pub fn is_ours(property: &str) -> bool {
    is_login(property) || [CA_LOCATION, CA_PEM].contains(&property)
}

fn is_login(property: &str) -> bool {
    property.strip_prefix(PREFIX).is_some_and(|key| KEYS.contains(&key))
}

impl Login {
    pub fn new(kafka: &Kafka) -> Result<Option<Self>> {
        if let Some(region) = msk::region(kafka)? {
            return Ok(Some(Self {
                issuer: Issuer::Msk { region },
                client_id: "streameval".into(),
                extensions: Vec::new(),
            }));
        } else if !kafka.properties.keys().any(|name| is_login(name)) {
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
        let (url, client_id, secret) = (need("token.endpoint.url")?, need("client.id")?, need("client.secret")?);
        let endpoint = Endpoint { url, secret, scope: get("scope"), authorities: authorities(kafka)? };
        Ok(Some(Self { issuer: Issuer::Endpoint(endpoint), client_id, extensions: extensions.collect() }))
    }

    /// The current token, or why there is none. Only the first call waits for the endpoint.
    pub fn token(&self) -> Result<Arc<Token>, String> {
        let begin = || {
            let login = self.clone();
            std::thread::spawn(move || login.keep_renewing(LATEST.wait()));
            Mutex::new(self.try_token())
        };
        LATEST.get_or_init(begin).lock().clone()
    }

    fn keep_renewing(&self, latest: &Mutex<Result<Arc<Token>, String>>) {
        let pause = |answer: &Result<Arc<Token>, _>| {
            answer.as_ref().map_or(RETRY, |token| Duration::from_secs((token.seconds_left() / 2).max(1)))
        };
        let mut answer = latest.lock().clone();
        loop {
            std::thread::sleep(pause(&answer));
            answer = self.try_token();
            // A token that cannot be renewed stays in use.
            let mut latest = latest.lock();
            if answer.is_ok() || !latest.as_ref().is_ok_and(|token| token.seconds_left() > 0) {
                latest.clone_from(&answer);
            }
        }
    }

    fn try_token(&self) -> Result<Arc<Token>, String> {
        let token = match &self.issuer {
            Issuer::Endpoint(endpoint) => endpoint.fetch(&self.client_id),
            Issuer::Msk { region } => msk::fetch(region),
        };
        token.map(Arc::new).map_err(|error| format!("no OAuth token: {error:#}"))
    }
}

impl Endpoint {
    fn fetch(&self, client_id: &str) -> Result<Token> {
        let form: Vec<_> = [("grant_type", "client_credentials")]
            .into_iter()
            .chain(self.scope.as_deref().map(|scope| ("scope", scope)))
            .collect();
        let mut client = reqwest::blocking::Client::builder().timeout(TIMEOUT);
        if let Some(authorities) = &self.authorities {
            client = client.tls_certs_only(authorities.clone());
        }
        let response = client
            .build()?
            .post(&self.url)
            .basic_auth(client_id, Some(&self.secret))
            .form(&form)
            .send()
            .map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), "the token endpoint answered {}", response.status());
        let grant: Value = response.json().unwrap_or_default();
        let Some(token) = grant["access_token"].as_str() else {
            bail!("the token endpoint's answer holds no access_token")
        };
        let claimed = || {
            let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
            seconds(&serde_json::from_slice::<Value>(&claims).ok()?["exp"])
        };
        let expires_at = claimed().or_else(|| Some(seconds(&grant["expires_in"])?.saturating_add(wall_clock().into())));
        Ok(Token { expires_at: expires_at.context("the token does not say when it expires")?, value: token.into() })
    }
}

/// Providers write them as integers, floats or strings.
fn seconds(value: &Value) -> Option<i64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).map(|seconds| seconds as i64)
}

/// The CA certificates that the user names for the token endpoint.
fn authorities(kafka: &Kafka) -> Result<Option<Vec<Certificate>>> {
    let get = |name| kafka.properties.get(name).map(|value| value.expose());
    let (name, pem) = match (get(CA_PEM), get(CA_LOCATION)) {
        (Some(pem), _) => (CA_PEM, Ok(pem.into())),
        (None, None | Some("probe")) => return Ok(None),
        (None, Some(path)) => (CA_LOCATION, read_file_or_folder(path.as_ref())),
    };
    let certificates = || {
        let certificates = Certificate::from_pem_bundle(&pem?)?;
        ensure!(!certificates.is_empty(), "it holds none");
        Ok(Some(certificates))
    };
    certificates().with_context(|| format!("kafka.properties.{name:?}: expected PEM certificates"))
}

fn read_file_or_folder(path: &Path) -> std::io::Result<Vec<u8>> {
    let Ok(entries) = path.read_dir() else { return std::fs::read(path) };
    Ok(entries.filter_map(|entry| std::fs::read(entry.ok()?.path()).ok()).collect::<Vec<_>>().join(&b'\n'))
}
