//! An assignment that someone outside the machine works out, while the group goes on with its old one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_protocol::TopicId;

use crate::group::modern::partitions::Partitions;
use crate::group::request::Text;
use crate::image::Image;

/// By member.
pub type Targets = BTreeMap<Text, Partitions>;

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub assignor: String,
    pub epoch: i32,
    /// In order of id.
    pub members: Vec<Applicant>,
    pub image: Arc<Image>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Applicant {
    pub id: Text,
    pub instance_id: Option<String>,
    pub rack: Option<String>,
    pub client_id: String,
    pub topics: BTreeSet<TopicId>,
    pub last_target: Arc<Partitions>,
}

#[derive(Debug)]
pub struct Proposal {
    pub epoch: i32,
    /// `None` leaves it to the uniform assignor.
    pub targets: Option<Targets>,
}

/// How far the group's last [`Problem`] has come.
#[derive(Debug, Clone, Default)]
pub enum Outsourced {
    #[default]
    Nothing,
    Asked,
    Answered(Arc<Proposal>),
}
