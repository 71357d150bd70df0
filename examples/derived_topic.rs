//! Keeps the topic `shouts`, which has each committed value of `words` in capitals, at least once.
//!
//!     cargo run --example derived_topic -- start
//!     echo hello | kcat -P -b localhost:9092 -t words
//!     kcat -C -b localhost:9092 -t shouts

use std::collections::HashMap;
use std::process::ExitCode;
use std::time::Duration;

use klamm::{Actor, Client, Context, Error, Event, Extension, Follower, Node, Partition, Record};
use tokio::sync::oneshot;

const SOURCE: &str = "words";
const TARGET: &str = "shouts";
/// Its committed offsets say how far each partition has been copied.
const GROUP: &str = "shouter";

/// Each node copies the partitions that it leads. Dropping a sender ends that copy.
#[derive(Default)]
struct Shouter(HashMap<Partition, oneshot::Sender<()>>);

impl Actor for Shouter {
    type Message = ();
}

impl Follower for Shouter {
    async fn observe(&mut self, event: Event, ctx: &Context<Self>) -> Result<(), Error> {
        match event {
            Event::TopicDeleted { name, .. } if name == SOURCE => self.0.clear(),
            Event::Leader { partition, leader, .. } if partition.topic == SOURCE => {
                self.0.remove(&partition);
                if leader == Some(ctx.node_id()) {
                    let (keep_going, ended) = oneshot::channel();
                    let copying = copy(ctx.client().clone(), partition.clone());
                    ctx.spawn(async {
                        tokio::select! {
                            failed = copying => failed,
                            _ = ended => Ok(()),
                        }
                    });
                    self.0.insert(partition, keep_going);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

async fn copy(client: Client, source: Partition) -> Result<(), Error> {
    client.create_topic(TARGET, client.partition_count(SOURCE).unwrap_or(1), -1, &[]).await?;
    let target = Partition::new(TARGET, source.index % client.partition_count(TARGET).unwrap_or(1));
    let mut next = client.committed(GROUP).await?.get(&source).copied().unwrap_or(0);
    loop {
        let read = client.read(&source, next, Duration::from_secs(10)).await?;
        if read.next_offset > next {
            let shout =
                |it: &Record| Record::new(it.key(), it.value().map(<[u8]>::to_ascii_uppercase).as_deref());
            client.produce(&target, read.records.iter().map(shout).collect()).await?;
            client.commit(GROUP, &source, read.next_offset).await?;
            next = read.next_offset;
        }
    }
}

fn main() -> ExitCode {
    Node::builder().extension(Extension::new("shouter", Shouter::default).follows()).main()
}
