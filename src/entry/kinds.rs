//! The fixed words that entries use.

use crate::words::words;

words! {
    /// The kinds of entry.
    #[derive(Default)]
    #[non_exhaustive]
    EventType {
        /// The first line of a ledger.
        CaseInit = "case_init",
        /// A call, recorded before it runs.
        #[default]
        ToolCall = "tool_call",
        /// What came of a call.
        ToolResult = "tool_result",
        /// A torn write was set aside.
        Recovery = "recovery",
        /// The text of a policy that calls ran under.
        Policy = "policy",
        /// The next entry is sealed with a new key.
        KeyRotation = "key_rotation",
    }
}

words! {
    /// How a call ended.
    Outcome {
        /// The tool returned.
        Success = "success",
        /// The tool reported an error, or panicked.
        Failure = "failure",
        /// The tool was not started.
        Denied = "denied",
        /// The tool ran out of time.
        Timeout = "timeout",
        /// The caller stopped waiting.
        Cancelled = "cancelled",
        /// Whoever ran the tool did not say.
        Unknown = "unknown",
    }
}

words! {
    /// What a rule does to a call. A later variant beats an earlier one.
    Effect {
        /// The call runs.
        Allow = "allow",
        /// The call runs if its approver says so.
 Ask = "ask",
 /// The call does not run.
        Deny = "deny",
    }
}

words! {
    /// Where a case is worked on.
    #[derive(Default)]
    Mode {
        /// On a connected host.
        #[default]
        Cloud = "cloud",
        /// On a host that makes no network connection.
        Airgap = "airgap",
        /// On both kinds.
        Dual = "dual",
    }
}

words! {
    /// What came of asking about a call.
    Approval {
        /// The approver let it run.
        Approved = "approved",
        /// The approver stopped it.
        Refused = "refused",
        /// There was no approver, or the wait ended first.
        Unanswered = "unanswered",
    }
}

words! {
    /// Why the rules could not see all that a command would do.
    Unread {
        /// It is not valid shell.
        Unparsed = "unparsed",
        /// Its program, or code that it runs, is known only at run time.
        Dynamic = "dynamic",
    }
}
