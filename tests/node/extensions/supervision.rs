//! An extension is restarted, bounded and shown as the node's own actors are.

use std::sync::Arc;
use std::time::Duration;

use klamm::{Actor, Context, Error, Extension, Node};
use tokio::sync::{Notify, oneshot};

use super::{get, listed, records, topic};
use crate::fixture::until;

#[derive(Default)]
struct Counter(u32);

enum Message {
    Count(oneshot::Sender<u32>),
    Wait(Arc<Notify>),
    Block(std::sync::mpsc::Receiver<()>),
    Panic,
    Fail,
    FailInATask,
}

impl Actor for Counter {
    type Message = Message;

    async fn handle(&mut self, message: Message, ctx: &Context<Self>) -> Result<(), Error> {
        self.0 += 1;
        match message {
            Message::Count(reply) => drop(reply.send(self.0)),
            Message::Wait(release) => release.notified().await,
            Message::Block(release) => drop(release.recv()),
            Message::Panic => panic!("as asked"),
            Message::Fail => return Err("as asked".into()),
            Message::FailInATask => ctx.spawn(async { Err("as asked".into()) }),
        }
        Ok(())
    }
}

fn counter() -> Extension<Counter> {
    Extension::new("counter", Counter::default)
}

async fn await_standing(node: &Node, state: &str, restarts: u64) {
    let holds =
        || Some(listed(node, "counter")).filter(|it| it["state"] == state && it["restarts"] == restarts);
    until(&format!("it to be {state} after {restarts} restarts"), holds).await;
}

#[tokio::test]
async fn each_kind_of_fault_restarts_it_afresh_until_its_own_budget_is_spent_and_the_node_serves_on() {
    let extension = counter().deadline(Duration::from_millis(500)).restarts(5, Duration::from_secs(600));
    let node = Node::builder().set("klamm.worker.threads", 1).extension(extension).start().unwrap();
    let (mailbox, partition) = (node.mailbox::<Counter>("counter").unwrap(), topic(&node, "t").await);
    let (_held, never) = std::sync::mpsc::channel();
    let faults = [
        Message::Panic,
        Message::Fail,
        Message::FailInATask,
        Message::Wait(Arc::default()),
        Message::Block(never),
    ];
    for (fault, restarts) in faults.into_iter().zip(1..) {
        assert!(mailbox.send(fault));
        node.client().produce(&partition, records(&["meanwhile"])).await.unwrap();
        await_standing(&node, "running", restarts).await;
        let (reply, count) = oneshot::channel();
        assert!(mailbox.send(Message::Count(reply)));
        assert_eq!(count.await, Ok(1));
    }
    mailbox.send(Message::Panic);
    await_standing(&node, "quarantined", 5).await;
    assert!(!mailbox.send(Message::Fail));
    let metrics = get(&node, "/metrics");
    assert!(metrics.contains("klamm_actors_quarantined{kind=\"extension\"} 1"));
    assert!(metrics.contains("klamm_actor_restarts_total{kind=\"extension\"} 5"));
    assert!(get(&node, "/readyz").contains(" 200 ") && get(&node, "/healthz").contains(" 200 "));
}

#[tokio::test]
async fn its_mailbox_is_bounded_and_shown() {
    let node =
        Node::builder().extension(counter().mailbox(3).deadline(Duration::from_secs(600))).start().unwrap();
    await_standing(&node, "running", 0).await;
    let (mailbox, release) = (node.mailbox::<Counter>("counter").unwrap(), Arc::new(Notify::new()));
    let mut taken = vec![mailbox.send(Message::Wait(release.clone()))];
    for _ in 0..3 {
        tokio::time::sleep(Duration::from_millis(50)).await;
        taken.push(mailbox.send(Message::Count(oneshot::channel().0)));
    }
    assert_eq!((taken, &listed(&node, "counter")["mailbox"]), (vec![true, true, true, false], &3.into()));
    release.notify_one();
    until("it to catch up", || (listed(&node, "counter")["mailbox"] == 0).then_some(())).await;
}

#[test]
fn a_mistake_in_the_builder_is_named_before_the_node_starts() {
    let refusal = |builder: klamm::Builder| builder.start().unwrap_err().to_string();
    assert!(
        refusal(Node::builder().extension(counter()).extension(counter())).contains("the name of another")
    );
    assert!(
        refusal(Node::builder().extension(Extension::new("a/b", Counter::default))).contains("needs a name")
    );
    assert!(refusal(Node::builder().set("num.partitions", "many")).contains("num.partitions is \"many\""));
    assert!(refusal(Node::builder().set("group.consumer.assignors", "absent")).contains("has \"absent\""));
}
