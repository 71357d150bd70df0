//! Logging in with Kerberos.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// How a Kerberos name becomes a principal.
        SASL_KERBEROS_PRINCIPAL_TO_LOCAL_RULES: Vec<String> = "DEFAULT", live_per_broker();
        /// The Kerberos service that brokers run as.
        SASL_KERBEROS_SERVICE_NAME: Option<String> = None, live_per_broker();
    }

    NoEffect("the Kerberos library gets a new ticket from the keytab when it needs one") => {
        /// The program that renews a ticket.
        SASL_KERBEROS_KINIT_CMD: String = "/usr/bin/kinit", live_per_broker();
        /// The part of a ticket's life after which it is renewed.
        SASL_KERBEROS_TICKET_RENEW_WINDOW_FACTOR: f64 = 0.8, live_per_broker();
        /// The random part of that wait.
        SASL_KERBEROS_TICKET_RENEW_JITTER: f64 = 0.05, live_per_broker();
        /// The least time between two Kerberos logins, in milliseconds.
        SASL_KERBEROS_MIN_TIME_BEFORE_RELOGIN: i64 = 60_000, live_per_broker();
    }
}
