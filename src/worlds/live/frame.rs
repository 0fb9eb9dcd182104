//! The form of the files in the spool.

use bstr::ByteSlice;

use crate::advice::Hint;
use crate::error::{AgentFault, Error, Result};

const PROTOCOL: u32 = 1;
pub(super) const MAX_FILE_BYTES: u64 = 256 << 20;

/// One file of a reply.
#[derive(Debug, PartialEq)]
pub(super) struct Frame {
    /// `more` or `last` for a part of the reply. Any other kind drops the request, and its content says why.
    pub kind: String,
    pub content: Vec<u8>,
}

impl Frame {
    pub fn into_error(self) -> Error {
        // A request that was declined never began.
        let fault = if self.kind == "declined" { AgentFault::Unreachable } else { AgentFault::Lost };
        Error::agent(fault, format!("the agent dropped the request: {}", self.content.to_str_lossy()), "Try again.")
    }
}

pub(super) fn bad_protocol(message: impl Into<String>) -> Error {
    Error::agent(AgentFault::Protocol, message, Hint::InstallAgent)
}

pub(super) fn write_frame(kind: &str, content: &[u8]) -> Vec<u8> {
    [format!("mapledger {PROTOCOL} {kind} {}\n", content.len()).as_bytes(), content].concat()
}

/// A file is `mapledger <protocol> <kind> <length>`, a newline, and that many bytes. `None` while it is shorter.
pub(super) fn parse_frame(file: &[u8]) -> Result<Option<Frame>> {
    let Some((line, content)) = file.split_once_str(b"\n") else { return Ok(None) };
    let words: Vec<&str> = line.to_str().unwrap_or_default().splitn(5, ' ').collect();
    let foreign = || bad_protocol("a file in the spool is not the agent's");
    if let ["mapledger", protocol, ..] = words[..]
        && protocol.parse() != Ok(PROTOCOL)
    {
        return Err(bad_protocol(format!(
            "the agent speaks protocol {protocol:.9}, and this release speaks {PROTOCOL}"
        )));
    }
    let ["mapledger", _, kind, length] = words[..] else { return Err(foreign()) };
    let length: usize = length.parse().map_err(|_| foreign())?;
    if length < content.len() || length as u64 > MAX_FILE_BYTES {
        return Err(foreign());
    }
    if content.len() < length {
        return Ok(None);
    }
    Ok(Some(Frame { kind: kind.to_owned(), content: content.to_vec() }))
}

#[cfg(test)]
mod tests {
    use super::{Frame, parse_frame};

    #[test]
    fn no_prefix_of_a_frame_is_taken_for_a_frame() {
        let frame = b"mapledger 1 last 5\na\nb\0c";
        assert!((0..frame.len()).all(|length| parse_frame(&frame[..length]).unwrap().is_none()));
        assert_eq!(parse_frame(frame).unwrap(), Some(Frame { kind: "last".to_owned(), content: b"a\nb\0c".to_vec() }));
    }

    #[test]
    fn other_protocols_and_absurd_lengths_are_refused() {
        for frame in ["mapledger 2 last 0\n", "mapledger 1 last 99999999999\n", "mapledger 1 last 1\nab", "junk\n"] {
            assert_eq!(parse_frame(frame.as_bytes()).unwrap_err().kind(), "agent_protocol", "{frame}");
        }
    }
}
