//! What `/metrics` tells Prometheus.

use std::time::Duration;

use hyper::StatusCode;
use prometheus::core::Collector;
use prometheus::{
    Encoder, Gauge, GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec,
    Opts, Registry, TextEncoder,
};

use crate::routes::Route;
use crate::served::{Served, UnseenField};

const SECONDS: [f64; 14] =
    [1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.1, 1.0, 10.0];

pub struct Metrics {
    registry: Registry,
    /// One for each route.
    latencies: [Histogram; Route::ALL.len()],
    refusals: IntCounterVec,
    pub predicted_rows: IntCounter,
    pub learned_rows: IntCounter,
    pub reloads: IntCounter,
    pub refused_reloads: IntCounter,
    pub checkpoints: IntCounter,
    pub failed_checkpoints: IntCounter,
    pub set_aside: IntCounter,
    pub unsaved_rows: Gauge,
    pub log_loss: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let registry = Registry::new();
        let counter = |name, help| add(&registry, IntCounter::with_opts(named(name, help)));
        let gauge = |name, help| add(&registry, Gauge::with_opts(named(name, help)));
        let latency = named("request_duration_seconds", "From a request's head to its answer.");
        let latency = HistogramOpts::from(latency).buckets(SECONDS.to_vec());
        let latency = add(&registry, HistogramVec::new(latency, &["path"]));
        let refusals = named("refused_requests_total", "Requests that got an error.");
        let log_loss = gauge("log_loss", "Progressive log loss of the rows learned lately.");
        log_loss.set(f64::NAN);
        Self {
            latencies: Route::ALL.map(|route| latency.with_label_values(&[route.path()])),
            refusals: add(&registry, IntCounterVec::new(refusals, &["path", "status"])),
            predicted_rows: counter("predicted_rows_total", "Rows predicted."),
            learned_rows: counter("learned_rows_total", "Rows learned."),
            reloads: counter("reloads_total", "New model files taken up."),
            refused_reloads: counter("refused_reloads_total", "New model files refused."),
            checkpoints: counter("checkpoints_total", "Checkpoints written to the model's file."),
            failed_checkpoints: counter(
                "failed_checkpoints_total",
                "Checkpoints failed or withheld.",
            ),
            set_aside: counter("set_aside_total", "Saves to a file beside the model's."),
            unsaved_rows: gauge("unsaved_rows", "Learned rows that a crash would lose."),
            log_loss,
            registry,
        }
    }

    pub fn count_request(&self, route: Route, status: StatusCode, took: Duration) {
        self.latencies[route as usize].observe(took.as_secs_f64());
        if !status.is_success() {
            self.refusals.with_label_values(&[route.path(), status.as_str()]).inc();
        }
    }

    /// The page, in the text format. The encoder escapes the fields' names.
    pub fn render(&self, served: &Served) -> Vec<u8> {
        // Fields come and go with the model, so their series are made anew.
        let of_model = Registry::new();
        let counts = named("unseen_values_total", "Unseen values predicted since the last reload.");
        let counts = add(&of_model, IntCounterVec::new(counts, &["field"]));
        let shares =
            named("unseen_share", "The share of unseen values in the rows predicted lately.");
        let shares = add(&of_model, GaugeVec::new(shares, &["field"]));
        for UnseenField { name, total, share } in served.unseen_by_field() {
            let name = name.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}");
            counts.with_label_values(&[&name]).inc_by(total);
            shares.with_label_values(&[&name]).set(share);
        }
        let families = [self.registry.gather(), of_model.gather()].concat();
        let mut page = Vec::new();
        TextEncoder::new().encode(&families, &mut page).expect("gathered families are sound");
        page
    }
}

fn named(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("pairnet")
}

fn add<C: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<C>) -> C {
    let added =
        metric.and_then(|metric| registry.register(Box::new(metric.clone())).map(|()| metric));
    added.expect("the names are valid and distinct")
}
