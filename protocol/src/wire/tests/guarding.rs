//! Single frames, written by hand.

use bytes::Bytes;

use super::{MAX_GROWTH, allocations};
use crate::messages::produce_request::{PartitionProduceData, TopicProduceData};
use crate::messages::{
    ApiVersionsRequest, FetchRequest, MetadataRequest, OffsetFetchRequest, ProduceRequest,
};
use crate::wire::value::write_varint;
use crate::wire::{self, Decodable, MAX_ITEMS, Malformed};

#[test]
fn a_length_that_claims_two_billion_topics_allocates_nothing() {
    let mut body = Bytes::from_static(&[0x7f, 0xff, 0xff, 0xff]);
    let (result, allocated) = allocations::measure(|| wire::decode::<MetadataRequest>(&mut body, 1));
    assert_eq!(
        result.unwrap_err().to_string(),
        "cannot read MetadataRequest v1: a length claims 2147483647, but only 0 bytes follow"
    );
    assert_eq!(allocated, 0);
}

#[test]
fn a_true_length_past_the_limit_of_items_allocates_nothing() {
    let mut body = Bytes::from(metadata_v9(MAX_ITEMS + 1, &[1, 0]));
    let (result, allocated) = allocations::measure(|| wire::decode::<MetadataRequest>(&mut body, 9));
    assert_eq!((result.unwrap_err().cause, allocated), (Malformed::TooManyItems, 0));
}

#[test]
fn the_densest_request_stays_within_the_stated_growth() {
    let mut body = Bytes::from(metadata_v9(1000, &[1, 1, 0, 0]));
    let size = body.len();
    let (result, allocated) = allocations::measure(|| wire::decode::<MetadataRequest>(&mut body, 9));
    assert_eq!(result.unwrap().topics.unwrap().len(), 1000);
    assert!((size * MAX_GROWTH / 2..size * MAX_GROWTH).contains(&allocated), "{allocated} for {size}");
}

#[test]
fn a_known_tag_must_fill_its_stated_size() {
    let mut body = wire::encode(&FetchRequest::default(), 12).unwrap().to_vec();
    body.pop();
    // One tagged field, the cluster id: three bytes are stated, and "a" takes two.
    body.extend([1, 0, 3, 2, b'a', 0]);
    assert_eq!(cause::<FetchRequest>(&body, 12), Malformed::Tag(0));
}

#[test]
fn a_tag_that_could_not_be_written_again_is_refused() {
    let mut body = wire::encode(&FetchRequest::default(), 12).unwrap().to_vec();
    body.pop();
    body.extend([1, 0x80, 0x80, 0x80, 0x80, 0x08, 0]);
    assert_eq!(cause::<FetchRequest>(&body, 12), Malformed::Tag(1 << 31));
}

#[test]
fn null_is_refused_in_the_versions_that_have_none() {
    assert_eq!(cause::<MetadataRequest>(&[0xff; 4], 0), Malformed::Null);
    assert_eq!(wire::decode::<MetadataRequest>(&mut Bytes::from_static(&[0xff; 4]), 1).unwrap().topics, None);
    let all_topics = OffsetFetchRequest::default().with_topics(None);
    let error = wire::encode(&all_topics, 1).unwrap_err();
    assert_eq!(error.to_string(), "cannot write the message: OffsetFetchRequest v1: topics may not be null");
}

#[test]
fn an_unknown_version_is_refused() {
    assert_eq!(cause::<ApiVersionsRequest>(&[], 99), Malformed::UnknownVersion);
    assert!(wire::encode(&ApiVersionsRequest::default(), 99).is_err());
}

#[test]
fn records_stay_a_slice_of_the_frame() {
    let partition = PartitionProduceData::default().with_records(Some(Bytes::from(vec![7; 100])));
    let topic = TopicProduceData::default().with_partition_data(vec![partition]);
    let frame = wire::encode(&ProduceRequest::default().with_topic_data(vec![topic]), 13).unwrap();
    let request = wire::decode::<ProduceRequest>(&mut frame.clone(), 13).unwrap();
    let records = request.topic_data[0].partition_data[0].records.as_ref().unwrap();
    assert!(frame.as_ptr_range().contains(&records.as_ptr()));
}

#[test]
fn a_header_is_read_whether_or_not_its_api_is_known() {
    let mut flexible = Bytes::from_static(b"\x00\x5e\x00\x00\x00\x00\x00\x07\x00\x01c\x00body");
    let header = wire::decode_request_header(&mut flexible).unwrap();
    assert_eq!(wire::api_name(header.request_api_key), Some("UnregisterController"));
    assert_eq!((header.correlation_id, header.client_id, flexible), (7, Some("c".into()), "body".into()));

    let mut unknown = Bytes::from_static(b"\x7f\x00\x00\x00\x00\x00\x00\x07\xff\xffbody");
    assert_eq!(wire::api_name(wire::decode_request_header(&mut unknown).unwrap().request_api_key), None);
    assert!(wire::decode_request_header(&mut Bytes::from_static(&[0, 3, 0])).is_err());
}

fn cause<M: Decodable>(body: &[u8], version: i16) -> Malformed {
    wire::decode::<M>(&mut Bytes::copy_from_slice(body), version).err().unwrap().cause
}

fn metadata_v9(topics: usize, topic: &[u8]) -> Vec<u8> {
    let mut body = Vec::new();
    write_varint(topics as u32 + 1, &mut |bytes| body.extend(bytes));
    body.extend(topic.repeat(topics));
    body.extend([0; 4]);
    body
}
