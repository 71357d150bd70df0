//! The console: a page that is built into the binary, and the JSON that it shows.

mod cluster;
mod groups;
mod listing;
mod tree;

use std::sync::Arc;

use hyper::StatusCode;
use hyper::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, HeaderValue};
use hyper::http::request::Parts;

use self::listing::Window;
use super::http::{Response, json, plain, response};
use super::route::parameter;
use crate::Node;
use crate::extensions::NodeClient;

/// Whatever a name may hold, the page can run and load nothing but its own files.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const SCRIPT: &str = "text/javascript; charset=utf-8";

#[derive(Default)]
pub(super) struct Console {
    brokers: NodeClient,
}

/// The page holds no data, so anyone may load it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct File {
    content_type: &'static str,
    text: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum View {
    Node,
    Tree,
    Brokers,
    Topics,
    Partitions,
    Groups,
    Tenants,
}

impl File {
    pub fn at(path: &str) -> Option<Self> {
        let (content_type, text) = match path {
            "/" => ("text/html; charset=utf-8", include_str!("page/index.html")),
            "/console.css" => ("text/css; charset=utf-8", include_str!("page/console.css")),
            "/asking.js" => (SCRIPT, include_str!("page/asking.js")),
            "/console.js" => (SCRIPT, include_str!("page/console.js")),
            "/elements.js" => (SCRIPT, include_str!("page/elements.js")),
            "/frame.js" => (SCRIPT, include_str!("page/frame.js")),
            "/lists.js" => (SCRIPT, include_str!("page/lists.js")),
            "/pages.js" => (SCRIPT, include_str!("page/pages.js")),
            "/rounds.js" => (SCRIPT, include_str!("page/rounds.js")),
            "/route.js" => (SCRIPT, include_str!("page/route.js")),
            "/tree.js" => (SCRIPT, include_str!("page/tree.js")),
            "/words.js" => (SCRIPT, include_str!("page/words.js")),
            _ => return None,
        };
        Some(Self { content_type, text })
    }
}

impl View {
    pub fn at(path: &str) -> Option<Self> {
        Some(match path.strip_prefix("/console/")? {
            "node" => Self::Node,
            "tree" => Self::Tree,
            "brokers" => Self::Brokers,
            "topics" => Self::Topics,
            "partitions" => Self::Partitions,
            "groups" => Self::Groups,
            "tenants" => Self::Tenants,
            _ => return None,
        })
    }
}

pub(super) fn page(file: File) -> Response {
    let mut response = response(StatusCode::OK, file.content_type, file.text);
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response
}

impl Console {
    pub async fn answer(&self, node: &Arc<Node>, view: View, request: &Parts) -> Response {
        let Some(window) = Window::of(request) else {
            return plain(StatusCode::BAD_REQUEST, "offset and limit are whole numbers.");
        };
        let named = |name| parameter(request, name).unwrap_or_default();
        match view {
            View::Node => json(&cluster::node(node)),
            View::Tree => json(&tree::list(&node.actors, &named("path"), named("trouble") == "1", &window)),
            View::Brokers => json(&cluster::brokers(node, &window)),
            View::Topics => json(&cluster::topics(node, &window)),
            View::Partitions => match node.image().topic(&named("topic")) {
                Some(topic) => json(&cluster::partitions(topic, &window)),
                None => plain(StatusCode::NOT_FOUND, "There is no such topic."),
            },
            View::Groups if !node.settings().is_broker() => plain(
                StatusCode::SERVICE_UNAVAILABLE,
                "A node that is only a controller knows no groups. Open a broker's console.",
            ),
            View::Groups => json(&groups::list(node, &self.brokers, &window).await),
            View::Tenants => {
                let current = node.tenancy.usage(node).into_iter().filter(|it| it.is_current);
                json(&window.cut(current.filter(|it| window.wants(&it.name))))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_module_that_the_page_imports_is_served() {
        let (mut wanted, mut next) = (vec!["/console.js"], 0);
        while let Some(&path) = wanted.get(next) {
            let file = File::at(path).unwrap_or_else(|| panic!("{path} is not served"));
            for (import, _) in file.text.split("from \".").skip(1).filter_map(|rest| rest.split_once('"')) {
                if !wanted.contains(&import) {
                    wanted.push(import);
                }
            }
            next += 1;
        }
        assert!(wanted.contains(&"/tree.js"), "{wanted:?}");
    }
}
