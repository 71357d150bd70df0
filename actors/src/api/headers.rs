//! Requests and responses with their headers, for those that have no socket of their own.

use bytes::Bytes;
use klamm_protocol::messages::{RequestHeader, ResponseHeader};
use klamm_protocol::wire::{self, DecodeError, EncodeError, Request, StrBytes};

pub fn encode_request<R: Request>(
    request: &R,
    version: i16,
    client_id: Option<StrBytes>,
) -> Result<Bytes, EncodeError> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_client_id(client_id);
    let header = wire::encode(&header, wire::request_header_version(R::KEY, version))?;
    Ok([header, wire::encode(request, version)?].concat().into())
}

pub fn decode_response<R: Request>(mut response: Bytes, version: i16) -> Result<R::Response, DecodeError> {
    wire::decode::<ResponseHeader>(&mut response, wire::response_header_version(R::KEY, version))?;
    wire::decode(&mut response, version)
}
