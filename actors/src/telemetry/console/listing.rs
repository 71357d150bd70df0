//! The part of a long list that the console asks for.

use hyper::http::request::Parts;
use klamm_config::limits::admin::CONSOLE_PAGE_ROWS;
use serde::Serialize;

use crate::telemetry::route::parameter;

pub(super) struct Window {
    pub search: String,
    pub offset: usize,
    pub limit: usize,
}

#[derive(Serialize)]
pub(super) struct Listing<T> {
    pub total: usize,
    pub items: Vec<T>,
}

impl Window {
    pub fn of(request: &Parts) -> Option<Self> {
        let number = |name, usual| parameter(request, name).map_or(Some(usual), |text| text.parse().ok());
        let (usual, most) = CONSOLE_PAGE_ROWS;
        Some(Self {
            search: parameter(request, "q").unwrap_or_default(),
            offset: number("offset", 0)?,
            limit: number("limit", usual)?.min(most),
        })
    }

    pub fn wants(&self, name: &str) -> bool {
        name.contains(&self.search)
    }

    pub fn cut<T>(&self, all: impl IntoIterator<Item = T>) -> Listing<T> {
        let mut listing = Listing { total: 0, items: Vec::new() };
        for item in all {
            if listing.total >= self.offset && listing.items.len() < self.limit {
                listing.items.push(item);
            }
            listing.total += 1;
        }
        listing
    }
}

impl<T> Listing<T> {
    pub fn map<U>(self, describe: impl FnMut(T) -> U) -> Listing<U> {
        Listing { total: self.total, items: self.items.into_iter().map(describe).collect() }
    }
}
