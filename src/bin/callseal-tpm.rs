//! Asks the TPM for one HMAC, so that `callseal` itself need not load the TPM libraries.
//!
//! Standard input is a key's 32-byte label and then the message. Standard output is the MAC.

use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;

use callseal::BoxError;
use callseal::key::{Zeroizing, tpm_hmac};

fn main() -> ExitCode {
    answer().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn answer() -> Result<(), BoxError> {
    let mut input = Zeroizing::new(Vec::with_capacity(2048));
    if !io::stdin().is_terminal() {
        io::stdin().take(1024).read_to_end(&mut input)?;
    }
    let (label, message) =
        input.split_first_chunk().ok_or("callseal runs this program itself; try `callseal key show`")?;
    io::stdout().write_all(&*tpm_hmac(label, message)?)?;
    Ok(io::stdout().flush()?)
}
