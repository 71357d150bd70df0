//! Deletes groups that have no members.

use super::GroupId;
use crate::wire::schema::schema;

schema! {
    request DeleteGroupsRequest (versions 0..=3, flexible 2.., key 42 -> super::DeleteGroupsResponse) {
        groups_names: Vec<GroupId>;
    }
}
