//! Turns `klamm.remote.url` and the options beside it into a service's configuration.

use std::collections::BTreeMap;

use klamm_config::broker::REMOTE_OPTION_PREFIX;
use klamm_config::limits::tiering::MAX_STORE_MESSAGE_BYTES;
use klamm_config::quoted;

/// An option whose name has one of these words is a secret.
const SECRET_WORDS: [&str; 6] = ["key", "secret", "token", "credential", "delegation", "external_id"];

/// What Azure's own tools read. With one of them, no other source of credentials is tried.
const AZURE_VARIABLES: [(&str, &str); 5] = [
    ("account_name", "AZURE_STORAGE_ACCOUNT"),
    ("account_name", "AZURE_STORAGE_ACCOUNT_NAME"),
    ("account_key", "AZURE_STORAGE_KEY"),
    ("account_key", "AZURE_STORAGE_ACCOUNT_KEY"),
    ("sas_token", "AZURE_STORAGE_SAS_TOKEN"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Service {
    S3,
    Gcs,
    Azure,
    Hdfs,
    Folder,
}

pub(super) struct Location {
    pub url: String,
    pub service: Service,
    pub options: BTreeMap<String, String>,
}

impl Location {
    pub fn of<'a>(
        url: &str,
        given: impl Iterator<Item = (&'a str, &'a str)>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let (service, from_url) = parse(url)?;
        let mut options: BTreeMap<_, _> =
            given.map(|(name, text)| (name.to_ascii_lowercase(), text.to_owned())).collect();
        for (name, value) in from_url {
            if name == "endpoint" {
                options.entry(name.into()).or_insert(value);
            } else if options.insert(name.into(), value).is_some() {
                return Err(format!(
                    "{REMOTE_OPTION_PREFIX}{name} is a part of klamm.remote.url. Remove it."
                ));
            }
        }
        let mut fill = |name: &str, value: Option<String>| {
            value.map(|it| options.entry(name.into()).or_insert(it).clone())
        };
        match service {
            Service::S3 => {
                _ = fill("region", variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION")))
            }
            Service::Azure => {
                AZURE_VARIABLES.iter().for_each(|(name, source)| _ = fill(name, variable(source)))
            }
            _ => {}
        }
        let (has_endpoint, account) =
            (options.contains_key("endpoint"), options.get("account_name").cloned());
        match (service, account) {
            // Stores that only speak S3's protocol mostly take any region, and expect this one.
            (Service::S3, _) if has_endpoint => {
                _ = options.entry("region".into()).or_insert("us-east-1".into())
            }
            (Service::S3, _) if !options.contains_key("region") => {
                return Err(format!("An s3:// store needs {REMOTE_OPTION_PREFIX}region, or AWS_REGION."));
            }
            (Service::Azure, Some(account)) if !has_endpoint => {
                options.insert("endpoint".into(), format!("https://{account}.blob.core.windows.net"));
            }
            (Service::Azure, None) if !has_endpoint => {
                return Err(format!(
                    "An azblob:// store needs {REMOTE_OPTION_PREFIX}account_name, or an endpoint."
                ));
            }
            _ => {}
        }
        Ok(Self { url: url.to_owned(), service, options })
    }

    /// A service passes over an option that it does not know, and would then use other credentials or another host.
    pub fn check_names(&self, known: &[String]) -> Result<(), String> {
        match self.options.keys().find(|name| !known.contains(name)) {
            Some(name) => Err(format!(
                "{} is no option of {}. It has: {}.",
                quoted(&format!("{REMOTE_OPTION_PREFIX}{name}")),
                self.url,
                known.join(", ")
            )),
            None => Ok(()),
        }
    }

    /// A store's words on one line, without the options that are secrets and without queries, which may carry some.
    pub fn scrub(&self, words: &str) -> String {
        let is_secret =
            |name: &String| SECRET_WORDS.iter().any(|word| name.contains(word)) && name != "credential_path";
        let secrets = self.options.iter().filter(|(name, value)| is_secret(name) && !value.is_empty());
        let text =
            secrets.fold(words.to_owned(), |text, (name, secret)| text.replace(secret, &format!("[{name}]")));
        let words =
            text.split_whitespace().map(|word| word.split_once('?').map_or(word, |(before, _)| before));
        let mut text = words.collect::<Vec<_>>().join(" ");
        text.truncate(text.floor_char_boundary(MAX_STORE_MESSAGE_BYTES));
        text
    }
}

/// An option that the URL stands for.
type Implied = (&'static str, String);

fn parse(url: &str) -> Result<(Service, Vec<Implied>), String> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    // A secret may have slashes, so the part that looks like the host need not hold all of it.
    let has_user = url.contains('@') && !url.starts_with("file:///")
        || host.contains(':') && !scheme.eq_ignore_ascii_case("webhdfs");
    if has_user || url.contains('?') {
        return Err(format!(
            "klamm.remote.url takes no user and no query, and a port only for HDFS. Credentials go in {REMOTE_OPTION_PREFIX}NAME."
        ));
    }
    let fault = |what: &str| Err(format!("klamm.remote.url is {}, which {what}.", quoted(url)));
    let root = ("root", format!("/{path}"));
    let (service, named) = match scheme.to_ascii_lowercase().as_str() {
        "s3" => (Service::S3, ("bucket", host.to_owned())),
        "gs" => (Service::Gcs, ("bucket", host.to_owned())),
        "azblob" => (Service::Azure, ("container", host.to_owned())),
        "webhdfs" => (Service::Hdfs, ("endpoint", format!("http://{host}"))),
        "file" if host.is_empty() && !path.is_empty() => return Ok((Service::Folder, vec![root])),
        "file" => return fault("names no folder by its whole path, as file:///mnt/tier does"),
        _ => return fault("does not begin with s3://, gs://, azblob://, webhdfs:// or file://"),
    };
    match host {
        "" => fault(&format!("names no {}", named.0)),
        _ => Ok((service, vec![named, root])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn located(url: &str, given: &[(&str, &str)]) -> Result<Location, String> {
        Location::of(url, given.iter().copied(), |name| {
            (name == "AZURE_STORAGE_ACCOUNT").then(|| "acme".into())
        })
    }

    #[test]
    fn a_url_gives_the_bucket_and_the_root() {
        let options =
            |url, given| Vec::from_iter(located(url, given).unwrap().options.into_values()).join(" ");
        assert_eq!(options("S3://logs/a/b", &[("Region", "eu-west-1")]), "logs eu-west-1 /a/b");
        assert_eq!(options("gs://logs", &[]), "logs /");
        assert_eq!(options("azblob://logs/a", &[]), "acme logs https://acme.blob.core.windows.net /a");
        assert_eq!(options("webhdfs://name:9870/a", &[]), "http://name:9870 /a");
        assert_eq!(options("file:///mnt/tier", &[]), "/mnt/tier");
    }

    #[test]
    fn a_url_that_cannot_work_is_refused_with_its_cause_and_without_its_secret() {
        for (url, cause) in [
            ("s3://id:hunter2@logs", "takes no user"),
            ("s3://id:hunter2/more@logs/a", "takes no user"),
            ("s3:/id:hunter2@logs", "takes no user"),
            ("azblob://logs?sig=hunter2", "no query"),
            ("s3:///a", "names no bucket"),
            ("s3://logs", "region"),
            ("file://tier", "whole path"),
            ("/mnt/tier", "does not begin with"),
        ] {
            let refusal = located(url, &[]).err().unwrap();
            assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{refusal}");
        }
    }

    #[test]
    fn a_stores_words_lose_their_secrets() {
        let location = located("gs://logs", &[("token", "hunter2")]).unwrap();
        assert_eq!(location.scrub("bad hunter2 at\nhttp://host/a?sig=x"), "bad [token] at http://host/a");
    }
}
