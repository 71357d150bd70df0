//! Refuses records that are not JSON, in every topic whose name begins with `json.`.
//!
//!     cargo run --example json_only -- start
//!     echo 'not json' | kcat -P -b localhost:9092 -t json.orders

use std::process::ExitCode;

use klamm::{Actor, Batch, BatchChecker, Context, Error, Extension, Node, OnFailure, Verdict};

struct JsonOnly;

impl Actor for JsonOnly {
    type Message = ();
}

impl BatchChecker for JsonOnly {
    async fn check(&mut self, batch: &Batch, ctx: &Context<Self>) -> Result<Verdict, Error> {
        for record in batch.records() {
            // A tombstone has no value, and passes.
            if let Some(Err(error)) = record.value().map(serde_json::from_slice::<serde_json::Value>) {
                ctx.count(
                    "json_refusals_total",
                    "Batches that were not JSON.",
                    &[("tenant", &batch.caller.tenant)],
                    1,
                );
                return Ok(Verdict::Refuse(format!(
                    "Record {} of the batch is not JSON: {error}.",
                    record.offset()
                )));
            }
        }
        Ok(Verdict::Accept)
    }
}

fn main() -> ExitCode {
    let json_only = Extension::new("json-only", || JsonOnly).checks_batches("json.", OnFailure::Closed);
    Node::builder().extension(json_only).main()
}
