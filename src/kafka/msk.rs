//! Amazon MSK with IAM. The OAUTHBEARER token is a URL that AWS credentials have signed, by Signature Version 4.

use anyhow::{Context, Result};
use aws_lc_rs::{digest, hmac};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use object_store::aws::{AmazonS3Builder, AwsCredential};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::oauth::Token;
use crate::config::Kafka;

/// As Java clients name it.
const MECHANISM: &str = "AWS_MSK_IAM";
const MECHANISM_KEYS: [&str; 2] = ["sasl.mechanism", "sasl.mechanisms"];
const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const SERVICE: &str = "kafka-cluster";
const LIFETIME: i64 = 900;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub fn is_mechanism((name, value): (&str, &str)) -> bool {
    MECHANISM_KEYS.contains(&name) && value.eq_ignore_ascii_case(MECHANISM)
}

/// The brokers' region, if the login is by IAM.
pub fn region(kafka: &Kafka) -> Result<Option<String>> {
    if !kafka.properties.iter().any(|(name, value)| is_mechanism((name, value.expose()))) {
        return Ok(None);
    }
    let in_name = kafka.brokers.split_once(".amazonaws.com").and_then(|(host, _)| host.rsplit_once('.'));
    let in_name = in_name.filter(|(rest, _)| rest.contains(".kafka")).map(|(_, region)| region.to_owned());
    let region =
        in_name.or_else(|| ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(|name| std::env::var(name).ok()));
    region.map(Some).context("kafka.properties.\"sasl.mechanism\": the brokers' names give no region; set AWS_REGION")
}

/// Credentials are found as they are for a bucket: in the environment, or from the role of the pod, task or instance.
pub fn fetch(region: &str) -> Result<Token> {
    let find = || -> Result<_> {
        let client = AmazonS3Builder::from_env().with_region(region).with_bucket_name("unused").build()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(runtime.block_on(client.credentials().get_credential())?)
    };
    let credential = find()
        .context("cannot find AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use a role")?;
    Ok(sign(region, &credential, Timestamp::now()))
}

fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn sign(region: &str, credential: &AwsCredential, now: Timestamp) -> Token {
    let (host, time) = (format!("kafka.{region}.amazonaws.com"), now.strftime("%Y%m%dT%H%M%SZ").to_string());
    let scope = [&time[..8], region, SERVICE, "aws4_request"];
    // In the order of their names, as the signature needs them.
    let parameters = [
        ("Action", Some(format!("{SERVICE}:Connect"))),
        ("X-Amz-Algorithm", Some(ALGORITHM.into())),
        ("X-Amz-Credential", Some(format!("{}/{}", credential.key_id, scope.join("/")))),
        ("X-Amz-Date", Some(time.clone())),
        ("X-Amz-Expires", Some(LIFETIME.to_string())),
        ("X-Amz-Security-Token", credential.token.clone()),
        ("X-Amz-SignedHeaders", Some("host".into())),
    ];
    let parameter =
        |(name, value): (_, Option<String>)| Some(format!("{name}={}", utf8_percent_encode(&value?, RESERVED)));
    let query = Vec::from_iter(parameters.into_iter().filter_map(parameter)).join("&");

    let sha256 = |text: &str| hex(digest::digest(&digest::SHA256, text.as_bytes()));
    let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{}", sha256(""));
    let signed = format!("{ALGORITHM}\n{time}\n{}\n{}", scope.join("/"), sha256(&request));
    let step = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let signature =
        scope.into_iter().chain([&*signed]).fold(format!("AWS4{}", credential.secret_key).into_bytes(), step);
    let url = format!("https://{host}/?{query}&X-Amz-Signature={}&User-Agent=streameval", hex(signature));
    Token { value: BASE64_URL_SAFE_NO_PAD.encode(url), expires_at: now.as_second() + LIFETIME }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The signatures are those that AWS's own signer for Python gives for these made-up credentials.
    #[test]
    fn the_token_has_the_signature_that_aws_gives() {
        for (token, signature) in [
            (None, "eb7302fa23bb62bce419ba3a7e3ba1ca2070fac521e4bfac0ceca6a76549c813"),
            (Some("a/session+token=".into()), "9c229ba1db1e2fde370282c53445abbb2f2a9d9098697b6cc8667785e17fbccc"),
        ] {
            let credential = AwsCredential { key_id: "AKIDTEST".into(), secret_key: "not/a+real/secret".into(), token };
            let token = sign("eu-west-1", &credential, "2026-03-01T12:00:00Z".parse().unwrap());
            let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.value).unwrap()).unwrap();
            assert!(url.starts_with("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect&"), "{url}");
            assert!(url.contains(&format!("&X-Amz-Signature={signature}&")), "{url}");
            assert_eq!(token.expires_at, 1_772_366_400 + 900);
        }
    }
}
