//! The limits that are not settings: one file per area, each limit with its reason.

pub mod actors;
pub mod admin;
pub mod authorization;
pub mod controller;
pub mod extensions;
pub mod groups;
pub mod identity;
pub mod logins;
pub mod network;
pub mod quorum;
pub mod replicas;
pub mod settings;
pub mod shares;
pub mod storage;
pub mod tenants;
pub mod tiering;
pub mod tools;
pub mod transactions;
