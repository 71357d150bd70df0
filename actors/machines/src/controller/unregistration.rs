//! How brokers and controllers leave the cluster for good.

use klamm_protocol::messages::{
    UnregisterBrokerRequest, UnregisterBrokerResponse, UnregisterControllerRequest,
    UnregisterControllerResponse,
};
use klamm_protocol::records::metadata::{UnregisterBrokerRecord, UnregisterControllerRecord};
use klamm_protocol::{ApiError, KafkaError, NodeId};

use super::answers::{code_and_message, invalid};
use super::{Draft, Operation, elections};

/// It is newer than the errors that kafka-protocol names.
const CONTROLLER_ID_NOT_REGISTERED: KafkaError = KafkaError::Unknown(136);

/// The broker keeps its replicas, which must be reassigned apart from this.
impl Operation for UnregisterBrokerRequest {
    const ATOMIC: bool = false;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<UnregisterBrokerResponse, ApiError> {
        let id = NodeId(self.broker_id.0);
        let unknown =
            || ApiError::new(KafkaError::BrokerIdNotRegistered, format!("No broker {id} is registered."));
        let epoch = draft.image.broker(id).ok_or_else(unknown)?.epoch;
        elections::withdraw(draft, id);
        draft.write(UnregisterBrokerRecord { broker_id: id.0, broker_epoch: epoch.0 });
        draft.sessions.end(id);
        draft.inform(format!("broker {id} is unregistered"));
        Ok(UnregisterBrokerResponse::default())
    }

    fn refusal(&self, error: &ApiError) -> UnregisterBrokerResponse {
        let (code, message) = code_and_message::<()>(Err(error));
        UnregisterBrokerResponse::default().with_error_code(code).with_error_message(message)
    }
}

/// This lets feature levels pass what the controller supported. It does not take away its vote.
impl Operation for UnregisterControllerRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<UnregisterControllerResponse, ApiError> {
        let id = NodeId(self.controller_id);
        if id == draft.identity.node {
            let message = format!("Controller {id} is the active one. Stop it first.");
            return Err(invalid(message));
        }
        if !draft.metadata_version().can_unregister_controllers() {
            let message = "Unregistering a controller needs metadata.version 4.4-IV2 or later.";
            return Err(ApiError::new(KafkaError::UnsupportedVersion, message));
        }
        if draft.image.controller(id).is_none() {
            return Err(ApiError::new(
                CONTROLLER_ID_NOT_REGISTERED,
                format!("No controller {id} is registered."),
            ));
        }
        draft.write(UnregisterControllerRecord { controller_id: id.0 });
        draft.inform(format!("controller {id} is unregistered"));
        Ok(UnregisterControllerResponse::default())
    }

    fn refusal(&self, error: &ApiError) -> UnregisterControllerResponse {
        let (error_code, error_message) = code_and_message::<()>(Err(error));
        UnregisterControllerResponse { error_code, error_message, ..Default::default() }
    }
}
