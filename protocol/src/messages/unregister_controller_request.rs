//! Removes the registration of a controller that has left for good.

use crate::wire::schema::schema;

schema! {
    request UnregisterControllerRequest (versions 0..=0, flexible 0.., key 94 -> super::UnregisterControllerResponse) {
        controller_id: i32;
    }
}
