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
        /// An examiner's note, or a transfer of custody.
        Note = "note",
        /// Evidence was registered, or looked at.
        Evidence = "evidence",
        /// No new call starts after this.
        CaseClose = "case_close",
        /// Earlier entries lose their bodies.
        Erasure = "erasure",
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
        /// The agent's host was told to ask its user. A result shows that the answer was yes.
        LeftToHost = "left_to_host",
        /// The run paused to ask. The call did not start, and comes again with the answer.
        Deferred = "deferred",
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

words! {
    /// The phases of forensic work in NIST SP 800-86.
    Phase {
        /// Finding and acquiring data.
        Collection = "collection",
        /// Extracting what is relevant.
        Examination = "examination",
        /// Working out answers.
        Analysis = "analysis",
        /// Describing what was done.
        Reporting = "reporting",
    }
}

words! {
    /// What was found of an item of evidence.
    EvidenceState {
        /// It was hashed for the first time.
        Registered = "registered",
        /// It was hashed again, with the same result.
        Matches = "matches",
        /// Its size, times or inode differ; it has not been hashed since.
        MetadataChanged = "metadata_changed",
        /// It could not be read.
        Missing = "missing",
        /// Its SHA-256 differs.
        Changed = "changed",
    }
}

impl EvidenceState {
    /// Whether the item was as it was registered.
    pub fn is_sound(self) -> bool {
        matches!(self, Self::Registered | Self::Matches)
    }
}

words! {
    /// Where a value came from.
    Source {
        /// callseal read it off the system.
        Measured = "measured",
        /// The caller or the environment stated it.
        Declared = "declared",
        /// Neither.
        Unknown = "unknown",
    }
}

words! {
    /// What was seen of the evidence around a call.
    EvidenceCheck {
        /// Names, sizes, inodes and times were as expected. Content was not looked at.
        Metadata = "metadata",
        /// Some item had changed or was missing, then or earlier.
        InDoubt = "in_doubt",
    }
}

impl Mode {
    pub(crate) fn allow_connection(self) -> Result<(), &'static str> {
        if self == Self::Airgap { Err("this is an airgap case, so no connection is made") } else { Ok(()) }
    }
}
