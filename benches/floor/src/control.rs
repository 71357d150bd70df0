//! What the load asks before its records flow.

use std::io;

use crate::data::Topic;
use crate::wire::*;

/// Produce and Fetch are the first that take zstd.
const VERSIONS: [(i16, i16); 7] = [
    (PRODUCE, 7),
    (FETCH, 10),
    (LIST_OFFSETS, 1),
    (METADATA, 1),
    (API_VERSIONS, 0),
    (CREATE_TOPICS, 0),
    (INIT_PRODUCER_ID, 0),
];
const UNSUPPORTED_VERSION: i16 = 35;
const NODE: i32 = 1;
const NULL: i16 = -1;

pub fn answer(
    (key, version): (i16, i16),
    mut request: Reader,
    output: &mut Writer,
    topic: &Topic,
    port: u16,
) -> io::Result<()> {
    match key {
        API_VERSIONS => {
            output.short(if version > 0 { UNSUPPORTED_VERSION } else { 0 }).int(VERSIONS.len() as i32);
            VERSIONS.iter().for_each(|&(key, version)| _ = output.short(key).short(0).short(version));
        }
        METADATA => {
            output.int(1).int(NODE).text(b"127.0.0.1").int(port.into()).short(NULL).int(NODE);
            let (topics, partitions) = (request.int().max(0), topic.partition_count());
            output.int(topics);
            for _ in 0..topics {
                output.short(0).text(request.text()).bytes.push(0);
                output.int(partitions);
                (0..partitions).for_each(|index| {
                    _ = output.short(0).int(index).int(NODE).int(1).int(NODE).int(1).int(NODE)
                });
            }
        }
        CREATE_TOPICS => {
            let (name, partitions) = request.only_topic();
            topic.grow_to(partitions)?;
            output.int(1).text(name).short(0);
        }
        LIST_OFFSETS => {
            let (_replica, (name, partitions)) = (request.int(), request.only_topic());
            output.int(1).text(name).int(partitions);
            for _ in 0..partitions {
                let (index, _time) = (request.int(), request.long());
                output.int(index).short(0).long(-1).long(topic.end_offset(index));
            }
        }
        INIT_PRODUCER_ID => _ = output.int(0).short(0).long(1).short(0),
        _ => panic!("the API {key} was not advertised"),
    }
    output.end_frame(0);
    Ok(())
}
