//! Makes a controller a voter.

use uuid::Uuid;

use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    request AddRaftVoterRequest (versions 0..=1, flexible 0.., key 80 -> super::AddRaftVoterResponse) {
        cluster_id: Option<StrBytes>, null(0..), default(Some(StrBytes::default()));
        timeout_ms: i32;
        voter_id: i32;
        voter_directory_id: Uuid;
        listeners: Vec<Listener>;
        ack_when_committed: bool, in(1..), default(true);
    }

    struct Listener {
        name: StrBytes;
        host: StrBytes;
        port: u16;
    }
}
