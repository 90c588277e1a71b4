//! The sizes past which callseal refuses a call or keeps a result in part.

/// The most bytes of arguments, or of a result, that one entry keeps.
///
/// Larger arguments are refused, since padding must not hide a command. A larger result is kept in
/// part and flagged.
pub const MAX_CONTENT: usize = 32 << 20;

/// The most levels of objects and arrays in arguments or a result. `jq` and serde read this deep.
pub const MAX_NESTING: usize = 100;

/// The most bytes of a name in an entry's prefix, such as a tool or session. The rest is cut.
pub const MAX_NAME: usize = 256;

/// The most bytes of a call's labels, taken together, and of an error's text.
pub const MAX_DETAIL: usize = 256 << 10;

/// The longest line that a reader accepts: the content, its details and the prefix.
pub const MAX_LINE: usize = MAX_CONTENT + (4 << 20);

/// The most levels of subshells, substitutions and blocks in a shell command. A deeper one counts as unparsed.
pub const MAX_SHELL_NESTING: usize = 40;

/// The most work that one ruling takes: about this many bytes of command, or 60,000 paths. Past it, the call is denied.
pub const MAX_RULING_WORK: usize = MAX_CONTENT + (8 << 20);

/// The most bytes of one MCP message or hook event.
pub const MAX_MESSAGE: usize = 256 << 20;

/// The most requests that one MCP client may have waiting for their replies.
pub const MAX_IN_FLIGHT: usize = 10_000;

/// The longest message that the MCP proxy takes from a client.
pub const MAX_REQUEST: usize = 2 * MAX_CONTENT;
