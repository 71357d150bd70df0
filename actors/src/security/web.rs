//! Calls to an identity provider or a policy agent.

use std::error::Error;
use std::time::Duration;

use klamm_config::limits::identity::MAX_WEB_ANSWER_BYTES;
use klamm_security::{SetupError, tls};
use reqwest::{Client, RequestBuilder, Url};
use rustls::pki_types::CertificateDer;

/// `key` is the setting that gave it.
pub(super) fn parse_url(key: &str, text: &str) -> Result<Url, SetupError> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| SetupError(format!("{key} is not a URL that begins with https:// or http://.")))
}

/// It follows no redirect and takes no proxy from the environment, so it calls only what the settings name.
pub(super) fn client(
    trusted: Vec<CertificateDer<'static>>,
    connecting: Duration,
    reading: Duration,
) -> Result<Client, SetupError> {
    let builder = Client::builder().tls_backend_preconfigured(tls::web_client(trusted));
    let builder = builder.redirect(reqwest::redirect::Policy::none()).no_proxy();
    builder
        .connect_timeout(connecting)
        .timeout(connecting + reading)
        .build()
        .map_err(|error| SetupError(cause(error)))
}

/// An error holds neither the URL nor the answer, since each may hold a secret.
pub(super) async fn body_of(request: RequestBuilder) -> Result<Vec<u8>, String> {
    let (mut response, mut body) =
        (request.header("Accept", "application/json").send().await.map_err(cause)?, Vec::new());
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()));
    }
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        if body.len() + chunk.len() > MAX_WEB_ANSWER_BYTES {
            return Err(format!("its answer is larger than {MAX_WEB_ANSWER_BYTES} bytes"));
        }
        body.extend(chunk);
    }
    Ok(body)
}

fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
