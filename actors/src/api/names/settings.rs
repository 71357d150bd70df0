//! Where the messages about settings have names, and the settings that would tell of other tenants.

use klamm_config::{KLAMM_PREFIX, ResourceKind, broker, group};
use klamm_protocol::messages::*;
use klamm_protocol::wire::StrBytes;
use klamm_security::acl::{Operation, Resource};

use super::{Names, Texts, Translator, Way};

macro_rules! alterations {
    ($($request:ident $response:ident)*) => {$(
        impl Names for $request {
            fn translate(&mut self, by: &mut Translator) {
                for it in &mut self.resources {
                    by.resource(it.resource_type, &mut it.resource_name);
                    it.configs.iter_mut().for_each(|setting| by.value(&setting.name, &mut setting.value));
                }
            }
        }

        impl Names for $response {
            fn translate(&mut self, by: &mut Translator) {
                for it in &mut self.responses {
                    by.resource(it.resource_type, &mut it.resource_name);
                    it.error_message.each(&mut |text| by.sentence(text));
                }
            }
        }
    )*};
}

alterations!(AlterConfigsRequest AlterConfigsResponse IncrementalAlterConfigsRequest IncrementalAlterConfigsResponse);

impl Names for DescribeConfigsRequest {
    fn translate(&mut self, by: &mut Translator) {
        self.resources.iter_mut().for_each(|it| by.resource(it.resource_type, &mut it.resource_name));
    }
}

impl Names for DescribeConfigsResponse {
    fn translate(&mut self, by: &mut Translator) {
        for it in &mut self.results {
            by.resource(it.resource_type, &mut it.resource_name);
            it.error_message.each(&mut |text| by.sentence(text));
            it.configs
                .retain(|it| !it.name.starts_with(KLAMM_PREFIX) && *it.name != *broker::SUPER_USERS.name());
            for setting in &mut it.configs {
                by.value(&setting.name, &mut setting.value);
                setting.synonyms.iter_mut().for_each(|synonym| by.value(&synonym.name, &mut synonym.value));
            }
        }
    }
}

impl Names for ListConfigResourcesRequest {
    fn translate(&mut self, _: &mut Translator) {}
}

impl Names for ListConfigResourcesResponse {
    fn translate(&mut self, by: &mut Translator) {
        self.config_resources.retain(|it| !has_owner(it.resource_type) || by.reach.has(&it.resource_name));
        self.config_resources.iter_mut().for_each(|it| by.resource(it.resource_type, &mut it.resource_name));
    }
}

impl Translator<'_> {
    fn resource(&mut self, kind: i8, name: &mut StrBytes) {
        if has_owner(kind) {
            self.name(name);
        }
    }

    fn value(&mut self, key: &str, value: &mut Option<StrBytes>) {
        let Some(topic) = value.as_mut().filter(|_| key == group::ERRORS_DEADLETTERQUEUE_TOPIC_NAME.name())
        else {
            return;
        };
        // As it will be stored.
        *topic = topic.trim_matches(|it: char| it <= ' ' || it.is_whitespace()).to_owned().into();
        self.name(topic);
        if self.way != Way::Out && !topic.is_empty() {
            self.oversteps |= !self.reach.allows(Operation::Create, Resource::topic(topic));
        }
    }
}

fn has_owner(kind: i8) -> bool {
    matches!(ResourceKind::from_code(kind), Some(ResourceKind::Topic | ResourceKind::Group))
}
