//! The patterns of ACLs. In a hidden namespace, `*` stands for its prefix.
//!
//! The controller and DescribeAcls leave out the ACLs that are beyond reach.

use klamm_protocol::messages::create_acls_request::AclCreation;
use klamm_protocol::messages::delete_acls_request::DeleteAclsFilter;
use klamm_protocol::messages::delete_acls_response::DeleteAclsMatchingAcl;
use klamm_protocol::messages::describe_acls_response::DescribeAclsResource;
use klamm_protocol::messages::*;
use klamm_protocol::wire::StrBytes;
use klamm_security::acl::{ANY, MATCH, PatternType, WILDCARD};

use super::{Translator, Way, names};

const LITERAL: i8 = PatternType::Literal as i8;
const PREFIXED: i8 = PatternType::Prefixed as i8;

names! {
    CreateAclsRequest[creations[=creation]]
    CreateAclsResponse[results[~error_message]]
    DescribeAclsRequest[=question]
    DescribeAclsResponse[resources[=described]]
    DeleteAclsRequest[filters[=filter]]
    DeleteAclsResponse[filter_results[matching_acls[=deleted]]]
}

impl Translator<'_> {
    fn pattern(&mut self, name: &mut StrBytes, kind: &mut i8) {
        let Some(prefix) = self.reach.prefix() else { return };
        match (self.way, *kind) {
            (Way::In, LITERAL | ANY) if **name == *WILDCARD => {
                (*name, *kind) = (prefix.to_owned().into(), PREFIXED)
            }
            (Way::In, MATCH) if **name == *WILDCARD => *name = prefix.to_owned().into(),
            (Way::Out, PREFIXED) if **name == *prefix => (*name, *kind) = (WILDCARD.into(), LITERAL),
            (Way::Forwarded, _) => {}
            _ => self.name(name),
        }
    }
}

fn creation(it: &mut AclCreation, by: &mut Translator) {
    by.pattern(&mut it.resource_name, &mut it.resource_pattern_type);
}

fn question(it: &mut DescribeAclsRequest, by: &mut Translator) {
    it.resource_name_filter.iter_mut().for_each(|name| by.pattern(name, &mut it.pattern_type_filter));
}

fn described(it: &mut DescribeAclsResource, by: &mut Translator) {
    by.pattern(&mut it.resource_name, &mut it.pattern_type);
}

fn filter(it: &mut DeleteAclsFilter, by: &mut Translator) {
    it.resource_name_filter.iter_mut().for_each(|name| by.pattern(name, &mut it.pattern_type_filter));
}

fn deleted(it: &mut DeleteAclsMatchingAcl, by: &mut Translator) {
    by.pattern(&mut it.resource_name, &mut it.pattern_type);
}
