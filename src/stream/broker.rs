//! The connection to NATS, and callseal's three streams there.

use std::path::PathBuf;
use std::time::Duration;

use async_nats::jetstream::stream::{Config, DiscardPolicy, Info, Stream};
use async_nats::jetstream::{self, Context};
use async_nats::{ConnectErrorKind, ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::text::unmarked;
use crate::{BoxError, Error};

pub(crate) const ENTRIES: &str = "CALLSEAL";
pub(crate) const BODIES: &str = "CALLSEAL_BODIES";
pub(crate) const STATE: &str = "CALLSEAL_STATE";

/// How long a request may take. An election takes about as long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// How long work that has an end goes on trying without progress.
pub(crate) const PERSISTENCE: Duration = Duration::from_secs(30);

/// Where NATS is. Credentials come from the URL, or from the variables that the `nats` command reads.
#[derive(Clone)]
pub struct Broker {
    servers: Vec<ServerAddr>,
    pub(crate) host: Option<String>,
}

/// How to make the streams, if they are not there.
#[derive(Debug, Clone, Default)]
pub struct Streams {
    /// The default is 3 in a cluster, and 1 otherwise.
    pub replicas: Option<usize>,
    /// The default is a day.
    pub body_retention: Option<Duration>,
}

/// No server answered, which may pass.
#[derive(Debug, thiserror::Error)]
#[error("cannot connect to {0}. Check the address")]
pub struct Unreachable(String);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A host's name as one token of a subject.
pub(crate) fn token(name: &str) -> String {
    let safe = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    name.chars().take(100).map(safe).collect()
}

impl Broker {
    /// Reads `nats://` or `tls://` URLs with commas between them. It makes no connection.
    pub fn parse(urls: &str) -> Result<Self, Error> {
        let server = |url: &str| {
            let server: ServerAddr = url.trim().parse().ok()?;
            ["nats", "tls"].contains(&server.scheme()).then_some(server).filter(|server| !server.host().is_empty())
        };
        let servers = urls.split(',').map(server).collect::<Option<_>>().ok_or_else(|| {
            Error::Usage("a broker is named as nats://HOST:PORT or tls://HOST:PORT, with commas between servers".into())
        })?;
        Ok(Self { servers, host: variable("CALLSEAL_FLEET_HOST").as_deref().map(token) })
    }

    /// Sets this host's name in subjects, which the broker's permissions go by.
    pub fn as_host(self, name: &str) -> Self {
        Self { host: Some(token(name)).filter(|name| !name.is_empty()), ..self }
    }

    pub(crate) fn own_name(&self) -> String {
        self.host.clone().unwrap_or_else(|| token(&crate::machine::host()))
    }

    /// Makes the streams that are missing.
    pub async fn prepare(&self, streams: &Streams) -> Result<(), BoxError> {
        self.connect().await?.prepare(streams).await
    }

    async fn options(&self) -> Result<ConnectOptions, BoxError> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let named = self.servers.iter().find(|server| server.username().is_some());
        let user = named.and_then(ServerAddr::username).map(decoded).or_else(|| variable("NATS_USER"));
        let password = named.and_then(ServerAddr::password).map(decoded).or_else(|| variable("NATS_PASSWORD"));
        // Its own prefix, so that permissions can keep a host from reading the answers to others.
        let mut options = ConnectOptions::new().custom_inbox_prefix(format!("callseal-inbox.{}", self.own_name()));
        options = match (user, password) {
            (Some(user), Some(password)) => options.user_and_password(user, password),
            (Some(token), None) => options.token(token),
            (None, _) => options,
        };
        let read = |name: &str| {
            let text =
                |path: String| std::fs::read_to_string(&path).map_err(|cause| format!("{name}: {path}: {cause}"));
            variable(name).map(text).transpose()
        };
        if let Some(text) = read("NATS_CREDS")? {
            options = options
                .credentials(&format!("{}\n", unmarked(&text)))
                .map_err(|cause| format!("NATS_CREDS: {cause}"))?;
        }
        if let Some(seed) = read("NATS_NKEY")? {
            options = options.nkey(unmarked(&seed).trim().to_owned());
        }
        if let Some(authority) = variable("NATS_CA") {
            options = options.add_root_certificates(PathBuf::from(authority)).require_tls(true);
        }
        if let Some((certificate, key)) = variable("NATS_CERT").zip(variable("NATS_KEY")) {
            options = options.add_client_certificate(certificate.into(), key.into()).require_tls(true);
        }
        Ok(options.name("callseal").ping_interval(PATIENCE))
    }

    pub(crate) async fn connect(&self) -> Result<Link, BoxError> {
        let client = self.options().await?.connect(&self.servers[..]).await;
        let client = client.map_err(|cause| match cause.kind() {
            ConnectErrorKind::Io | ConnectErrorKind::Dns | ConnectErrorKind::TimedOut => {
                Unreachable(format!("{self}: {cause}")).into()
            }
            _ => BoxError::from(format!("cannot sign in to {self}: {cause}. Check the URL and the NATS_ variables")),
        })?;
        let mut context = jetstream::new(client);
        context.set_timeout(PATIENCE);
        Ok(Link(context))
    }
}

/// Without credentials.
impl std::fmt::Display for Broker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = |server: &ServerAddr| format!("{}://{}:{}", server.scheme(), server.host(), server.port());
        f.write_str(&self.servers.iter().map(name).collect::<Vec<_>>().join(","))
    }
}

impl std::fmt::Debug for Broker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Broker({self})")
    }
}

#[derive(Clone)]
pub(crate) struct Link(pub Context);

impl Link {
    pub async fn stream(&self, name: &str) -> Stream<()> {
        self.0.get_stream_no_info(name).await.expect("our streams' names are valid")
    }

    pub async fn info(&self, name: &str) -> Result<Info, BoxError> {
        let found = self.0.get_stream(name).await;
        let found =
            found.map_err(|cause| format!("stream {name} cannot be read ({cause}); check that this user may read it, and that `callseal fleet init` has made it"))?;
        Ok(found.cached_info().clone())
    }

    pub async fn prepare(&self, streams: &Streams) -> Result<(), BoxError> {
        let is_cluster = self.0.client().server_info().cluster.is_some();
        let config = |name: &str, kinds: &[&str]| Config {
            name: name.into(),
            subjects: kinds.iter().map(|kind| format!("callseal.{kind}.*.*")).collect(),
            num_replicas: streams.replicas.unwrap_or(if is_cluster { 3 } else { 1 }),
            ..Config::default()
        };
        for config in [
            Config {
                max_age: streams.body_retention.unwrap_or(Duration::from_secs(86_400)),
                ..config(BODIES, &["bodies"])
            },
            Config { max_messages_per_subject: 1, ..config(STATE, &["pulses", "mirrors"]) },
            // Last, so that the others are there when it is. If it is full, it refuses and drops nothing.
            Config {
                deny_delete: true,
                deny_purge: true,
                discard: DiscardPolicy::New,
                allow_direct: true,
                ..config(ENTRIES, &["entries", "anchors"])
            },
        ] {
            let name = config.name.clone();
            let wanted = (streams.replicas, streams.body_retention.filter(|_| name == BODIES));
            let stream = self.0.get_or_create_stream(config).await.map_err(|cause| {
                format!("stream {name} cannot be found or made ({cause}). Check that JetStream is on and what this user may do; an administrator makes it with `callseal fleet init`")
                        })?;
            let found = &stream.cached_info().config;
            if wanted.0.is_some_and(|count| count != found.num_replicas)
                || wanted.1.is_some_and(|age| age != found.max_age)
            {
                return Err(format!(
                    "stream {name} is there already with other settings; change them with `nats stream edit`"
                )
                .into());
            }
        }
        Ok(())
    }
}

/// Why the stream of entries is no measure of what was published, if it is none.
pub(crate) fn flaw_of(stream: &Info) -> Option<String> {
    let (config, lost) = (&stream.config, stream.state.last_sequence.saturating_sub(stream.state.messages));
    let is_guarded = config.deny_delete && config.deny_purge && !config.allow_rollup;
    if lost > 0 {
        Some(format!("stream {ENTRIES} was cut: it has lost {}", crate::text::count(lost, "message", "messages")))
    } else {
        (!is_guarded).then(|| format!("stream {ENTRIES} allows deletes or purges, so callseal did not make it"))
    }
}
