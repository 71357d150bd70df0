//! Asks what a node speaks, and from v5 whether it is the node that the client meant.

use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    request ApiVersionsRequest (versions 0..=5, flexible 3.., key 18 -> super::ApiVersionsResponse) {
        client_software_name: StrBytes, in(3..);
        client_software_version: StrBytes, in(3..);
        cluster_id: Option<StrBytes>, in(5..), null(5..);
        node_id: i32, in(5..), default(-1);
    }
}
