//! The choices made when a ledger is opened.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::drafts::Origin;
use super::pending::DrainOnDrop;
use super::telemetry::{self, Telemetry};
use super::{Core, Recorder, Watch};
use crate::anchor::{Anchored, Timer};
use crate::entry::Mode;
use crate::key::NewKey;
use crate::ledger::{Opening, Queue, Writer};
use crate::limits::MAX_NAME;
use crate::policy::Scene;
use crate::redact::RedactSettings;
use crate::{Error, Home, text};

/// Builds a [`Recorder`].
#[derive(Debug)]
#[must_use]
pub struct RecorderBuilder {
    home: Option<Home>,
    default_home: fn() -> Result<Home, Error>,
    telemetry: telemetry::Options,
    opening: Opening,
    redact: RedactSettings,
    segment_bytes: Option<u64>,
    anchor_every: Option<Duration>,
    retains: bool,
}

impl Home {
    /// Starts a recorder in this home.
    pub fn recorder(self) -> RecorderBuilder {
        RecorderBuilder::new(|| Ok(Home::default())).home(self)
    }
}

impl RecorderBuilder {
    pub(super) fn new(default_home: fn() -> Result<Home, Error>) -> Self {
        Self {
            home: None,
            default_home,
            telemetry: telemetry::Options::default(),
            opening: Opening::default(),
            redact: RedactSettings::default(),
            segment_bytes: None,
            anchor_every: None,
            retains: true,
        }
    }

    /// Takes keys, known heads and settings from `home`, not from [`Home::from_env`].
    pub fn home(self, home: Home) -> Self {
        Self { home: Some(home), ..self }
    }

    /// Names a new ledger's case. An existing ledger must have this case id.
    pub fn case_id(mut self, case_id: impl AsRef<str>) -> Self {
        self.opening.case_id = Some(case_id.as_ref().into());
        self
    }

    /// Names a new case's examiner. An existing ledger must have this examiner.
    pub fn examiner(mut self, examiner: impl AsRef<str>) -> Self {
        self.opening.examiner = Some(examiner.as_ref().into());
        self
    }

    /// Never starts a ledger, so that a mistyped path is an error.
    pub fn existing(mut self) -> Self {
        self.opening.must_exist = true;
        self
    }

    /// Sets a new ledger's mode. An existing ledger must have this mode.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.opening.mode = Some(mode);
        self
    }

    /// Chooses a new ledger's key. If it names a provider, an existing ledger must use that one.
    pub fn key(mut self, key: NewKey) -> Self {
        self.opening.key = key;
        self
    }

    /// Reports metrics through `meter`, not through the global meter provider.
    #[cfg(feature = "otel")]
    pub fn meter(mut self, meter: opentelemetry::metrics::Meter) -> Self {
        self.telemetry.meter = Some(meter);
        self
    }

    /// Leaves spans to [`trace::push`](crate::trace::push), as a process that ends with its call must.
    #[cfg(feature = "otel")]
    pub fn no_live_spans(mut self) -> Self {
        self.telemetry.no_live_spans = true;
        self
    }

    /// Also redacts the value of anything whose name ends in `name`, in any spelling.
    pub fn redact_name(mut self, name: impl Into<String>) -> Self {
        self.redact.names.push(name.into());
        self
    }

    /// Also redacts whatever `regex` matches, or its first group if it has one.
    pub fn redact_pattern(mut self, regex: impl Into<String>) -> Self {
        self.redact.patterns.push(regex.into());
        self
    }

    /// Anchors in the home's places at this interval, in the background, and again at [`Recorder::shutdown`].
    pub fn anchor_every(self, interval: Duration) -> Self {
        Self { anchor_every: Some(interval), ..self }
    }

    /// Leaves the `retention_days` setting to [`apply_retention`](crate::erase::apply_retention), as a short-lived process must.
    pub fn no_retention(self) -> Self {
        Self { retains: false, ..self }
    }

    /// Closes a segment once it holds this many bytes. The default is 64 MiB.
    pub fn segment_bytes(self, bytes: u64) -> Self {
        Self { segment_bytes: Some(bytes), ..self }
    }

    /// Sets any ledger in the folder aside, and starts a successor that says what was found.
    pub fn replace(mut self) -> Self {
        self.opening.replace = true;
        self
    }

    /// Opens the ledger in `dir`, starting one if there is none.
    pub fn open(self, dir: impl AsRef<Path>) -> Result<Recorder, Error> {
        let mut home = self.home.map_or_else(self.default_home, Ok)?;
        home.settings.segment_bytes = self.segment_bytes.or(home.settings.segment_bytes);
        home.settings.redact.names.extend(self.redact.names);
        home.settings.redact.patterns.extend(self.redact.patterns);
        let redactor = home.redactor()?;
        let is_unfit = |name: &smol_str::SmolStr| {
            name.trim().is_empty()
                || name.len() > MAX_NAME
                || name.contains(text::is_active)
                || !redactor.secrets_in(name.as_bytes()).is_empty()
        };
        if self.opening.case_id.iter().chain(&self.opening.examiner).any(is_unfit) {
            return Err(Error::Usage(format!(
                "a case id or examiner is 1 to {MAX_NAME} bytes of printable text, with no secret in it; choose another"
            )));
        }
        let (writer, started) = Writer::open(dir.as_ref(), home.clone(), &self.opening)?;
        let (dir, origin) = (writer.dir().to_owned(), Origin::here(&redactor, writer.context()));
        let scene = Scene::new(&dir, writer.context().case.mode, &home);
        let watch = Arc::new(Watch {
            telemetry: Telemetry::new(self.telemetry, &home),
            last_failure: Mutex::default(),
            anchor_problem: Mutex::default(),
            retention_problem: Mutex::default(),
        });
        let watching = watch.clone();
        let on_commit = move |time, failure: Option<&Error>| {
            watching.telemetry.committed(time, failure.is_none());
            *watching.last_failure.lock().unwrap_or_else(PoisonError::into_inner) =
                failure.map(|error| (Instant::now(), error.clone()));
        };
        let queue = Queue::new(writer, Box::new(on_commit));
        let drain = Arc::new(DrainOnDrop(queue.clone()));
        let watching = watch.clone();
        let on_round = move |round: Result<Anchored, Error>| {
            let of_places = |anchored: Anchored| {
                anchored.places.into_iter().find_map(|place| Some(format!("{}: {}", place.place, place.error?)))
            };
            *watching.anchor_problem.lock().unwrap_or_else(PoisonError::into_inner) =
                round.map_or_else(|error| Some(error.to_string()), of_places);
        };
        let timer =
            self.anchor_every.map(|interval| Arc::new(Timer::start(dir.clone(), home.clone(), interval, on_round)));
        let recorder = Recorder {
            timer,
            core: Arc::new(Core {
                dir,
                home,
                started,
                watch,
                queue,
                redactor,
                scene,
                exhibits: Mutex::default(),
                origin,
            }),
            drain,
        };
        if self.retains {
            recorder.start_retention();
        }
        Ok(recorder)
    }
}
