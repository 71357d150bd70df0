//! Extensions and embedded nodes, through the root crate's face.

mod access;
mod assigning;
mod client;
mod hooks;
mod remote;
mod supervision;

use std::io::{Read, Write};
use std::net::TcpStream;

use klamm::{Node, Partition, Record};
use serde_json::Value;

use crate::client::Client;

fn wire(node: &Node) -> Client {
    Client(node.bootstrap_servers().parse().unwrap())
}

fn records(values: &[&str]) -> Vec<Record> {
    values.iter().map(|value| Record::new(None, Some(value.as_bytes()))).collect()
}

async fn topic(node: &Node, name: &str) -> Partition {
    assert!(node.client().create_topic(name, 1, -1, &[]).await.unwrap());
    let partition = Partition::new(name, 0);
    assert_eq!(node.client().end_offset(&partition).await.unwrap(), 0);
    partition
}

/// The whole response, with its status line.
fn get(node: &Node, target: &str) -> String {
    let (mut socket, mut response) =
        (TcpStream::connect(node.admin_address().unwrap()).unwrap(), String::new());
    write!(socket, "GET {target} HTTP/1.0\r\n\r\n").unwrap();
    socket.read_to_string(&mut response).unwrap();
    response
}

fn listed(node: &Node, name: &str) -> Value {
    let response = get(node, "/actors?kind=extension");
    let all: Vec<Value> = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
    all.into_iter().find(|it| it["path"] == format!("/extensions/{name}")).unwrap()
}
