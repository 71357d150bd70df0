"""TLS, logins, authorization and the audit trail."""
