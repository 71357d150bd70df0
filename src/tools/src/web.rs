//! Blocking calls over HTTP. They follow no redirect and take no proxy, and an error never holds the URL.

use std::error::Error;
use std::time::Duration;

use klamm_config::limits::tools::{CONNECT_TIMEOUT, MAX_RESPONSE_BYTES};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder};
use rustls::ClientConfig;
use tokio::runtime::{Builder, Runtime};

pub struct Web {
    client: Client,
    runtime: Runtime,
}

/// The status and the body.
type Answer = Result<(u16, Vec<u8>), String>;

impl Web {
    pub fn new(tls: ClientConfig, timeout: Duration) -> Result<Self, String> {
        let client = Client::builder().tls_backend_preconfigured(tls).redirect(Policy::none()).no_proxy();
        Ok(Self {
            client: client.connect_timeout(CONNECT_TIMEOUT).timeout(timeout).build().map_err(cause)?,
            runtime: Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?,
        })
    }

    pub fn get(&self, url: &str) -> Answer {
        self.send(self.client.get(url))
    }

    pub fn post(&self, url: &str, authorization: Option<&str>, form: String) -> Answer {
        let request =
            self.client.post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
        self.send(authorization.into_iter().fold(request, |request, it| request.header(AUTHORIZATION, it)))
    }

    fn send(&self, request: RequestBuilder) -> Answer {
        self.runtime.block_on(async {
            let (mut response, mut body) = (request.send().await.map_err(cause)?, Vec::new());
            while let Some(chunk) = response.chunk().await.map_err(cause)? {
                if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                    return Err(format!("its answer is larger than {MAX_RESPONSE_BYTES} bytes"));
                }
                body.extend(chunk);
            }
            Ok((response.status().as_u16(), body))
        })
    }
}

fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    std::iter::successors(Some(&error as &dyn Error), |&it| it.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
