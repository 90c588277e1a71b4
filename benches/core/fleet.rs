//! Shipping a hundred ledgers to a three-node cluster on loopback, beside bare publishing.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use async_nats::jetstream::{self, stream::Config};
use callseal::{Ending, Policy, Recorder};
use futures_util::{StreamExt, TryStreamExt};

use crate::support::{BINARY, call, command, home, measure, on_threads, result, scratch};

const LEDGERS: usize = 100;
const CALLS: usize = 1000;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn cluster(dir: &Path) -> (Vec<Running>, String) {
    let address = |_| std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (clients, routes): ([_; 3], [_; 3]) = (std::array::from_fn(address), std::array::from_fn(address));
    let urls = |addresses: [std::net::SocketAddr; 3]| addresses.map(|address| format!("nats://{address}")).join(",");
    let start = |node: usize| {
        let (client, route, peers) = (clients[node], routes[node], urls(routes));
        let settings = format!(
            "server_name: n{node}\nlisten: {client}\njetstream {{ store_dir: n{node} }}\ncluster {{ name: c, listen: {route}, routes: [{peers}] }}"
        );
        std::fs::write(dir.join(format!("{node}.conf")), settings).unwrap();
        let mut server = command(dir, "nats-server");
        server.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        Running(server.args(["-c", &format!("{node}.conf")]).stderr(Stdio::null()).spawn().unwrap())
    };
    let servers = (0..3).map(start).collect();
    while !command(dir, BINARY).args(["fleet", "init", "--on", &urls(clients)]).output().unwrap().status.success() {}
    (servers, urls(clients))
}

pub fn run() {
    let (dir, runtime) = (scratch(), tokio::runtime::Runtime::new().unwrap());
    let (dir, (_servers, url)) = (dir.path(), cluster(dir.path()));
    let recorders: Vec<_> =
        (0..LEDGERS).map(|host| home(dir).recorder().open(dir.join(format!("hosts/{host}"))).unwrap()).collect();
    recorders.iter().for_each(|recorder| _ = on_threads(recorder, 50, CALLS / 50));
    let entries = (LEDGERS * (2 * CALLS + 1)) as f64;

    let [shipping, ship_peak] = measure(dir, BINARY, &["ship", "hosts", "--to", &url, "--once"]);
    let [collecting, collect_peak] =
        measure(dir, BINARY, &["--home", "central", "collect", "--from", &url, "--into", "mirrors", "--once"]);
    let mirrors = std::fs::read_dir(dir.join("mirrors")).unwrap().flatten();
    let sealed: Vec<_> = mirrors.filter_map(|mirror| std::fs::read(mirror.path().join("ledger.jsonl")).ok()).collect();
    let bytes = sealed.iter().map(Vec::len).sum::<usize>() as f64;
    println!(
        "ship: {:.0} entries/s of {:.0} bytes, in {ship_peak} MiB; collect: {:.0} entries/s, in {collect_peak} MiB",
        entries / shipping,
        bytes / entries,
        entries / collecting
    );

    let client = runtime.block_on(async_nats::connect(url.split(',').collect::<Vec<_>>())).unwrap();
    for (size, in_flight) in [((bytes / entries) as usize, 2000), (500 << 10, 16)] {
        let seconds = runtime.block_on(publish_bare(client.clone(), &sealed, size, in_flight));
        println!(
            "bare publishing in messages of {size} bytes: {:.0} entries/s; ship is {:.2} times that",
            entries / seconds,
            seconds / shipping
        );
    }

    let _shipper = Running(command(dir, BINARY).args(["ship", "hosts", "--to", &url]).spawn().unwrap());
    let _collector = Running(
        command(dir, BINARY)
            .args(["--home", "central", "collect", "--from", &url, "--into", "mirrors"])
            .spawn()
            .unwrap(),
    );
    std::thread::sleep(Duration::from_secs(3));
    latency(&runtime, &client, &recorders);
}

async fn publish_bare(client: async_nats::Client, ledgers: &[Vec<u8>], size: usize, in_flight: usize) -> f64 {
    let (context, name) = (&jetstream::new(client), format!("bare{size}"));
    context
        .create_stream(Config {
            name: name.clone(),
            subjects: vec![format!("{name}.*")],
            num_replicas: 3,
            ..Config::default()
        })
        .await
        .unwrap();
    let messages =
        ledgers.iter().enumerate().flat_map(|(host, text)| text.chunks(size).map(move |chunk| (host, chunk)));
    let publish = async |(host, chunk): (usize, &[u8])| {
        context.publish(format!("{name}.{host}"), chunk.to_vec().into()).await?.await.map(drop)
    };
    let start = Instant::now();
    futures_util::stream::iter(messages).map(Ok).try_for_each_concurrent(in_flight, publish).await.unwrap();
    start.elapsed().as_secs_f64()
}

/// From an entry's commit to the time that the stream gives its message, at 1,000 calls a second for ten seconds.
fn latency(runtime: &tokio::runtime::Runtime, client: &async_nats::Client, recorders: &[Recorder]) {
    let context = runtime.block_on(async { jetstream::new(client.clone()) });
    let stream = runtime.block_on(context.get_stream("CALLSEAL")).unwrap();
    let (call, result, start) = (call(), result(), Instant::now());
    let write = |(host, recorder): (usize, &Recorder)| {
        let one = |turn: usize| {
            std::thread::sleep(Duration::from_millis((turn * LEDGERS + host) as u64).saturating_sub(start.elapsed()));
            recorder.begin(&call, &Policy::default()).unwrap().finish(Ending::success(&result)).unwrap();
            (2 * (CALLS + turn) as u64 + 3, chrono::Utc::now())
        };
        (recorder.case().ledger_id.to_string(), (0..100).map(one).collect::<std::collections::VecDeque<_>>())
    };
    let mut commits: HashMap<_, _> = std::thread::scope(|scope| {
        let writers: Vec<_> = recorders.iter().enumerate().map(|host| scope.spawn(move || write(host))).collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).collect()
    });
    let (rate, mut waits) = (10_000.0 / start.elapsed().as_secs_f64(), Vec::new());
    runtime.block_on(async {
        let deliver_policy = jetstream::consumer::DeliverPolicy::ByStartSequence {
            start_sequence: stream.cached_info().state.last_sequence + 1,
        };
        let consumer =
            stream.create_consumer(jetstream::consumer::pull::OrderedConfig { deliver_policy, ..Default::default() });
        let mut messages = consumer.await.unwrap().messages().await.unwrap();
        while waits.len() < 10_000 {
            let message = messages.next().await.unwrap().unwrap();
            let label: serde_json::Value =
                serde_json::from_str(message.headers.as_ref().unwrap().get("Callseal").unwrap().as_str()).unwrap();
            let waiting = commits.get_mut(message.subject.rsplit('.').next().unwrap()).unwrap();
            while let Some((_, time)) = waiting.pop_front_if(|(seq, _)| Some(*seq) <= label["through"].as_u64()) {
                waits.push((message.info().unwrap().published - time).num_milliseconds());
            }
        }
    });
    waits.sort_unstable();
    println!("commit to stream at {rate:.0} calls/s: p50 {} ms, p99 {} ms", waits[5000], waits[9900]);
}
