//! Each session as an Agent Audit Trail file, signed with ES256.
//!
//! The recorder runs as the agent's own user and signs for itself, so the trust level is L1 and no higher.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use smol_str::SmolStr;
use uuid::Uuid;

use super::es256::Signer;
use super::output::to_folder;
use crate::entry::{Approval, EventType, Hash, Hex, Outcome, Prefix, Timestamp};
use crate::error::During;
use crate::json::Form;
use crate::read::{Entry, Integrity};
use crate::{BoxError, Error, Home, Json, disk};

const MOST_OPEN_FILES: usize = 64;

/// Writes the sessions of the ledger in `dir` into the new folder `output`. Returns how many, and how many are closed.
pub fn write_aat(dir: &Path, home: &Home, output: &Path) -> Result<(u64, u64), BoxError> {
    to_folder(output, dir, home, |folder| {
        let reader = super::verified(dir, home)?;
        let (ledger_id, key_id) = (reader.case()?.ledger_id, reader.keys()?.pop().expect("a ledger has a key").key_id);
        let signer = Signer::new(&*home.keys.find(ledger_id, key_id)?)?;
        disk::replace(&folder.join("keys.json"), format!("{:#}\n", json!({"keys": [signer.jwk()]})).as_bytes())?;
        disk::replace(&folder.join("public.pem"), signer.pem()?.as_bytes())?;

        let mut export = Export { ledger_id, signer, folder, files: HashMap::new() };
        let (mut sessions, mut case_closed, mut written) = (HashMap::<SmolStr, Session>::new(), None, Ok(()));
        reader.each_entry(
            |_| (),
            |_, entry, ()| {
                case_closed = case_closed
                    .or((entry.prefix.event_type == EventType::CaseClose).then_some(entry.prefix.timestamp_utc));
                if written.is_ok() {
                    written = export.add(&entry, &mut sessions);
                }
            },
        )?;
        written?;
        let mut closed = 0;
        for session in sessions.values_mut() {
            if let Some(time) = session.ended.or(case_closed) {
                export.close(session, time)?;
                closed += 1;
            }
        }
        export.flush()?;
        sessions.values().try_for_each(|session| {
            File::open(&session.path).and_then(|file| file.sync_all()).during("sync", &session.path)
        })?;
        Ok((sessions.len() as u64, closed))
    })
}

struct Export<'a> {
    ledger_id: Uuid,
    signer: Signer,
    folder: &'a Path,
    files: HashMap<PathBuf, BufWriter<File>>,
}

struct Session {
    path: PathBuf,
    id: Uuid,
    agent: String,
    principal: String,
    last: Option<(Uuid, Hash)>,
    time: Timestamp,
    count: u64,
    links: Sha256,
    /// When it ended, unless it has gone on since.
    ended: Option<Timestamp>,
}

impl Export<'_> {
    /// The draft wants version 4 ids. These are the same in every export.
    fn id(&self, of: impl std::fmt::Display) -> Uuid {
        uuid::Builder::from_random_bytes(Hash::blake3(format!("{} {of}", self.ledger_id).as_bytes()).part(0).0)
            .into_uuid()
    }

    fn add(&mut self, entry: &Entry, sessions: &mut HashMap<SmolStr, Session>) -> Result<(), Error> {
        let prefix = &entry.prefix;
        if matches!(entry.integrity, Integrity::Damaged(_)) {
            return Err(Error::Usage("the ledger changed while it was being exported; run `callseal verify`".into()));
        }
        if prefix.event_type == EventType::ToolCall && !sessions.contains_key(&prefix.session_id) {
            sessions.insert(prefix.session_id.clone(), self.start(prefix)?);
        }
        let Some(session) = sessions.get_mut(&prefix.session_id) else { return Ok(()) };
        if prefix.ends_session || prefix.event_type == EventType::ToolCall {
            session.ended = prefix.ends_session.then_some(prefix.timestamp_utc);
        }
        let Some(mut record) = self.record_of(prefix) else { return Ok(()) };
        record["action_detail"]["callseal_entry"] =
            json!({"seq": prefix.seq, "hash": entry.hash, "outcome": prefix.outcome});
        self.write(session, self.id(prefix.seq), prefix.timestamp_utc, record)
    }

    /// The hashes are the bodies' own, whose salt keeps their content from being guessed.
    fn record_of(&self, prefix: &Prefix) -> Option<Value> {
        if prefix.event_type == EventType::ToolCall {
            let outcome = match prefix.approval {
                Some(Approval::Deferred | Approval::LeftToHost) => "escalated",
                _ if prefix.outcome == Some(Outcome::Denied) => "denied",
                _ => "success",
            };
            let detail =
                json!({"tool_name": prefix.tool, "parameters_hash": prefix.body_hash, "callseal_rule": prefix.rule_id});
            let phase = if prefix.late { "post_execution" } else { "pre_execution" };
            return Some(
                json!({"action_type": "tool_call", "action_detail": detail, "outcome": outcome, "record_phase": phase}),
            );
        }
        let outcome = match prefix.outcome? {
            // The draft has no word for it, and a call with no response says just that.
            Outcome::Unknown => return None,
            Outcome::Cancelled => Outcome::Failure,
            outcome => outcome,
        };
        let detail = json!({"tool_name": prefix.tool, "response_hash": prefix.body_hash, "parent_call_id": self.id(prefix.call_seq?)});
        Some(
            json!({"action_type": "tool_response", "action_detail": detail, "outcome": outcome, "record_phase": "post_execution"}),
        )
    }

    fn start(&mut self, call: &Prefix) -> Result<Session, Error> {
        let urn = |kind: &str, name: &Option<SmolStr>| {
            format!(
                "urn:callseal:{kind}:{}",
                utf8_percent_encode(name.as_deref().unwrap_or("unknown"), NON_ALPHANUMERIC)
            )
        };
        let id = self.id(format_args!("session {}", call.session_id));
        let (path, agent, principal) =
            (self.folder.join(format!("{id}.jsonl")), urn("agent", &call.agent), urn("user", &call.actor));
        let mut session = Session {
            path,
            id,
            agent,
            principal,
            last: None,
            time: call.timestamp_utc,
            count: 0,
            links: Sha256::new(),
            ended: None,
        };
        let detail = json!({"event": "session_start", "recording_mode": "self", "callseal_ledger": self.ledger_id, "callseal_session": call.session_id});
        self.write(
            &mut session,
            self.id(format_args!("start {id}")),
            call.timestamp_utc,
            lifecycle(detail, "concurrent"),
        )?;
        Ok(session)
    }

    fn close(&mut self, session: &mut Session, time: Timestamp) -> Result<(), Error> {
        let links = session.links.clone().chain_update(session.last.expect("a session has a start").1.0);
        let detail = json!({"event": "session_end", "session_hash": Hex::<32>(links.finalize().into()), "record_count": session.count + 1});
        self.write(session, self.id(format_args!("end {}", session.id)), time, lifecycle(detail, "post_execution"))
    }

    fn write(&mut self, session: &mut Session, id: Uuid, time: Timestamp, mut record: Value) -> Result<(), Error> {
        // Entries of parallel calls can be a moment out of order, which the draft forbids.
        session.time = session.time.max(time);
        let (parent, link) = session.last.unzip();
        let mut common = json!({
            "record_id": id, "timestamp": session.time, "session_id": session.id, "agent_id": session.agent, "agent_version": "0.0.0",
            "principal": {"principal_type": "service", "principal_id": session.principal, "authority_ref": null},
            "trust_level": "L1", "parent_record_id": parent, "prev_hash": link, "sig_alg": "ES256", "signer_kid": self.signer.id,
        });
        record.as_object_mut().expect("it is an object").append(common.as_object_mut().expect("it is an object"));
        let canonical = |record: &Value| {
            let mut bytes = Vec::with_capacity(1024);
            Json::of(record)?
                .node()
                .canonical(Form::Jcs, &[], &mut bytes)
                .map(|()| bytes)
                .map_err(|unfit| Error::Json(unfit.to_string()))
        };
        record["signature"] = self.signer.sign(&canonical(&record)?)?.into();
        let line = canonical(&record)?;
        link.inspect(|link| session.links.update(link.0));
        (session.last, session.count) = (Some((id, Hex(Sha256::digest(&line).into()))), session.count + 1);

        if !self.files.contains_key(&session.path) {
            if self.files.len() == MOST_OPEN_FILES {
                self.flush()?;
            }
            let file = disk::private().append(true).open(&session.path).during("create", &session.path)?;
            self.files.insert(session.path.clone(), BufWriter::new(file));
        }
        let file = self.files.get_mut(&session.path).expect("it was just opened");
        file.write_all(&line).and_then(|()| file.write_all(b"\n")).during("write", &session.path)
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.files.drain().try_for_each(|(path, mut file)| file.flush().during("write", &path))
    }
}

fn lifecycle(detail: Value, phase: &str) -> Value {
    json!({"action_type": "lifecycle", "action_detail": detail, "outcome": "success", "record_phase": phase})
}
