//! The HTTP front, and the clock that drives Hub behind it.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{Path, Query, State},
    http::{HeaderMap, Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{
    control, duration,
    hub::Hub,
    request::{Delivery, Reply, Request},
    status::{Code, Status},
};

const MAX_SPEED: f64 = 1e6;
const FLAVOR: &str = "metadata-flavor";

pub fn parse_speed(text: &str) -> Result<f64, String> {
    check_speed(text.parse().unwrap_or(f64::NAN))
}

fn check_speed(speed: f64) -> Result<f64, String> {
    let valid = (0.0..=MAX_SPEED).contains(&speed);
    valid.then_some(speed).ok_or_else(|| format!("speed is a number from 0 to {MAX_SPEED}"))
}

/// Hub moves only when it is looked at: events carry their own times, so nothing is lost by that.
struct Running {
    hub: Hub,
    speed: f64,
    /// A wall time, and Hub's time at that moment.
    anchor: (Timestamp, Timestamp),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClockChange {
    #[serde(default, with = "duration::optional")]
    advance: Option<Duration>,
    speed: Option<f64>,
}

impl Running {
    fn time_at(&self, wall: Timestamp) -> Timestamp {
        let (then, time) = self.anchor;
        let elapsed = wall.duration_since(then).max(SignedDuration::ZERO);
        time.checked_add(elapsed.mul_f64(self.speed)).unwrap_or(Timestamp::MAX)
    }

    fn clock(&mut self, request: &Request) -> Result<Value, String> {
        if request.method == "POST" {
            let change: ClockChange = control::parse(request)?;
            let speed = check_speed(change.speed.unwrap_or(self.speed))?;
            let wall = Timestamp::now();
            self.hub.advance_to(self.time_at(wall));
            self.hub.advance_to(self.hub.now() + change.advance.unwrap_or_default());
            (self.speed, self.anchor) = (speed, (wall, self.hub.now()));
        }
        Ok(json!({"now": self.hub.now(), "speed": self.speed, "nextEvent": self.hub.next_event()}))
    }
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Running>>);

impl Shared {
    fn at_present(&self) -> MutexGuard<'_, Running> {
        let mut running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = running.time_at(Timestamp::now());
        running.hub.advance_to(now);
        running
    }
}

/// Serves Hub, the metadata server and the control API until the future is dropped.
///
/// At speed 1, a Hub that was made at the wall's time keeps the wall's time.
pub async fn serve(listener: TcpListener, hub: Hub, speed: f64) -> io::Result<()> {
    use axum::serve::ListenerExt;
    let anchor = (hub.now(), hub.now());
    let shared = Shared(Arc::new(Mutex::new(Running { hub, speed, anchor })));
    let router = Router::new()
        .route("/metrics", get(metrics))
        .route("/", any(answer))
        .route("/{*path}", any(answer))
        .with_state(shared);
    // A socket that cannot take the option still works, only slower.
    axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), router).await
}

async fn metrics(State(shared): State<Shared>) -> impl IntoResponse {
    let text = shared.at_present().hub.metrics();
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}

async fn answer(
    State(shared): State<Shared>,
    method: Method,
    path: Option<Path<String>>,
    Query(query): Query<Vec<(String, String)>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let token = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    let request = Request {
        method: method.to_string(),
        path: format!("/{}", path.map(|Path(path)| path).unwrap_or_default()),
        query,
        token: token.map(str::to_owned),
        // What is not JSON goes on as a string, to be refused and journalled like any bad body.
        body: (!body.is_empty())
            .then(|| serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into())),
        wall_time: Some(Timestamp::now()),
    };
    let is_metadata = request.path.starts_with("/computeMetadata/");
    let is_probe = request.path == "/";
    let reply = if let Some(command) = request.path.strip_prefix("/emulator/") {
        let mut running = shared.at_present();
        let result = match command {
            "clock" => running.clock(&request),
            _ => running.hub.control(command, &request),
        };
        result.map_or_else(|problem| Status::invalid(problem).into(), |value| Reply::json(&value))
    } else if is_metadata && header(FLAVOR) != Some("Google") {
        Status::new(Code::PERMISSION_DENIED, "Missing Metadata-Flavor: Google header").into()
    } else {
        ask_hub(shared, request).await
    };
    let mut response = deliver(reply).await;
    if is_metadata || is_probe {
        let google = header::HeaderValue::from_static("Google");
        response.headers_mut().insert(FLAVOR, google);
    }
    response
}

async fn ask_hub(shared: Shared, request: Request) -> Reply {
    let reply = shared.at_present().hub.handle(&request);
    let Delivery::Held(delay, held) = reply.delivery else {
        return reply;
    };
    // In a task of its own, the request still arrives after its caller has given up.
    let late = tokio::spawn(async move {
        tokio::time::sleep(delay).await;
        shared.at_present().hub.release(&request, *held)
    });
    late.await.expect("Hub answers every request")
}

async fn deliver(reply: Reply) -> Response {
    match reply.delivery {
        Delivery::Now | Delivery::Held(..) => {}
        Delivery::After(delay) => tokio::time::sleep(delay).await,
        Delivery::Hung => std::future::pending().await,
        Delivery::Dropped => {
            // A body that fails at once makes the server close the connection with nothing sent.
            let failure = Err::<Bytes, _>(io::Error::from(io::ErrorKind::ConnectionAborted));
            return Body::from_stream(futures::stream::iter([failure])).into_response();
        }
    }
    let status = StatusCode::from_u16(reply.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let kind = if reply.is_text { "application/text" } else { "application/json" };
    let mut response = (status, [(header::CONTENT_TYPE, kind)], reply.body).into_response();
    if let Some(delay) = reply.retry_after {
        let seconds = delay.as_secs() + u64::from(delay.subsec_nanos() > 0);
        response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
    }
    response
}
