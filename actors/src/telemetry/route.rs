//! What an admin request asks for, and whether it may.

use std::net::{IpAddr, SocketAddr};

use hyper::header::{ALLOW, AUTHORIZATION, HOST, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{Method, StatusCode};
use klamm_config::Secret;
use subtle::ConstantTimeEq;

use super::console::{File, View};
use super::http::{Response, plain};

const ROUTES: &str =
    "There is no such route. Try /, /metrics, /healthz, /readyz, /restartz, /actors or /connections.";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Route {
    Page(File),
    Console(View),
    Metrics,
    Health,
    Readiness,
    RestartSafety,
    Actors { kind: Option<String> },
    Connections { tenant: Option<String> },
    RestartActor { path: String },
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Unknown,
    /// With the methods that the route takes.
    Method(&'static str),
    TokenUnset,
    ConsoleClosed,
    WrongToken,
    NoPath,
}

impl Route {
    pub(super) fn of(request: &Parts, token: Option<&Secret>) -> Result<Self, Refusal> {
        let route = match request.uri.path() {
            "/metrics" => Self::Metrics,
            "/healthz" => Self::Health,
            "/readyz" => Self::Readiness,
            "/restartz" => Self::RestartSafety,
            "/actors" => Self::Actors { kind: parameter(request, "kind") },
            "/connections" => Self::Connections { tenant: parameter(request, "tenant") },
            "/actors/restart" if request.method == Method::POST => {
                authorize(request, token)?;
                return Ok(Self::RestartActor { path: parameter(request, "path").ok_or(Refusal::NoPath)? });
            }
            "/actors/restart" => return Err(Refusal::Method("POST")),
            other => match (File::at(other), View::at(other)) {
                (Some(file), _) => Self::Page(file),
                (_, Some(view)) if is_local(request) => Self::Console(view),
                (_, Some(view)) => match authorize(request, token) {
                    Err(Refusal::TokenUnset) => return Err(Refusal::ConsoleClosed),
                    outcome => outcome.map(|()| Self::Console(view))?,
                },
                _ => return Err(Refusal::Unknown),
            },
        };
        match request.method {
            Method::GET | Method::HEAD => Ok(route),
            _ => Err(Refusal::Method("GET, HEAD")),
        }
    }
}

impl Refusal {
    pub(super) fn response(self) -> Response {
        let with = |mut response: Response, name: HeaderName, value| {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
            response
        };
        match self {
            Self::Unknown => plain(StatusCode::NOT_FOUND, ROUTES),
            Self::Method(allowed) => with(
                plain(StatusCode::METHOD_NOT_ALLOWED, &format!("This route takes {allowed}.")),
                ALLOW,
                allowed,
            ),
            Self::TokenUnset => {
                plain(StatusCode::FORBIDDEN, "Changes are refused while klamm.admin.token is unset.")
            }
            Self::ConsoleClosed => plain(
                StatusCode::FORBIDDEN,
                "Off loopback the console needs klamm.admin.token, which is unset on this node.",
            ),
            Self::WrongToken => {
                let text = "Send klamm.admin.token in the header `Authorization: Bearer TOKEN`.";
                with(plain(StatusCode::UNAUTHORIZED, text), WWW_AUTHENTICATE, "Bearer")
            }
            Self::NoPath => {
                plain(StatusCode::BAD_REQUEST, "Name the actor with ?path=, as /actors lists it.")
            }
        }
    }
}

/// An empty token counts as unset: it is what an unset variable in a template leaves behind.
fn authorize(request: &Parts, token: Option<&Secret>) -> Result<(), Refusal> {
    let token = token.map(Secret::expose).filter(|token| !token.is_empty()).ok_or(Refusal::TokenUnset)?;
    let header = request.headers.get(AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
    let (scheme, offered) = header.split_at_checked("Bearer ".len()).ok_or(Refusal::WrongToken)?;
    let matches = bool::from(offered.trim_ascii().ct_eq(token.as_bytes()));
    if matches && scheme.eq_ignore_ascii_case(b"Bearer ") { Ok(()) } else { Err(Refusal::WrongToken) }
}

/// The name counts too: a page from elsewhere can have its own name lead to 127.0.0.1, and so can a proxy.
fn is_local(request: &Parts) -> bool {
    let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
    let host = request.headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_local_name = |name: &str| {
        name.eq_ignore_ascii_case("localhost") || name.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
    };
    request.extensions.get::<SocketAddr>().is_some_and(|peer| is_loopback(peer.ip()))
        && host.is_some_and(|host| is_local_name(host.host()))
        && !["forwarded", "x-forwarded-for"].iter().any(|name| request.headers.contains_key(*name))
}

pub(super) fn parameter(request: &Parts, name: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(request.uri.query()?.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

#[cfg(test)]
mod tests {
    use klamm_config::{Settings, broker};

    use super::*;

    fn route(line: &str, header: &str, token: Option<&str>) -> Result<Route, Refusal> {
        let (method, uri) = line.split_once(' ').unwrap();
        let request = hyper::Request::builder().method(method).uri(uri).header(AUTHORIZATION, header);
        let settings = Settings::from_pairs(token.map(|token| ("klamm.admin.token", token)).as_slice());
        let token = settings.unwrap().get(&broker::KLAMM_ADMIN_TOKEN);
        Route::of(&request.body(()).unwrap().into_parts().0, token.as_ref())
    }

    #[test]
    fn a_restart_needs_exactly_the_token() {
        let restart = |header| route("POST /actors/restart?path=%2Fa%20b", header, Some("sesame"));
        assert_eq!(restart("bearer sesame"), Ok(Route::RestartActor { path: "/a b".to_owned() }));
        for header in
            ["", "Bearer ", "Bearer sesam", "Bearer sesame1", "Bearer SESAME", "Digest sesame", "sesame"]
        {
            assert_eq!(restart(header), Err(Refusal::WrongToken), "{header}");
        }
    }

    #[test]
    fn a_restart_is_refused_while_the_token_is_unset_or_empty() {
        for token in [None, Some("")] {
            assert_eq!(route("POST /actors/restart?path=a", "Bearer ", token), Err(Refusal::TokenUnset));
        }
    }

    #[test]
    fn reading_needs_no_token_and_never_changes_anything() {
        assert_eq!(
            route("GET /actors?kind=raft", "", None),
            Ok(Route::Actors { kind: Some("raft".to_owned()) })
        );
        assert_eq!(route("GET /actors/restart?path=a", "Bearer a", Some("a")), Err(Refusal::Method("POST")));
        assert_eq!(route("POST /metrics", "", None), Err(Refusal::Method("GET, HEAD")));
    }

    #[test]
    fn the_console_is_open_only_to_a_loopback_peer_that_used_a_loopback_name() {
        let open = |peer: &str, header: (&str, &str), host: &str| {
            let request = hyper::Request::get("/console/tree").header(HOST, host).header(header.0, header.1);
            let request = request.extension(peer.parse::<SocketAddr>().unwrap());
            Route::of(&request.body(()).unwrap().into_parts().0, None).is_ok()
        };
        let plain = ("accept", "*/*");
        for host in ["localhost:9404", "127.0.0.1", "[::1]:9404"] {
            assert!(open("127.0.0.1:1", plain, host) && open("[::ffff:127.0.0.1]:1", plain, host), "{host}");
            assert!(!open("192.0.2.1:1", plain, host), "{host}");
            assert!(!open("127.0.0.1:1", ("x-forwarded-for", "192.0.2.1"), host), "{host}");
        }
        assert!(!open("127.0.0.1:1", plain, "localhost.example.com"));
        assert_eq!(route("GET /console/tree", "Bearer a", Some("a")), Ok(Route::Console(View::Tree)));
        assert_eq!(route("GET /console/tree", "Bearer b", Some("a")), Err(Refusal::WrongToken));
    }
}
