//! The routes of the service.

mod answers;

use std::sync::{Arc, LazyLock};

use answers::Answers;
use axum::Router;
use axum::extract::{FromRef, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::export::examples::Examples;
use crate::export::page::{self, Page, Selection};
use crate::export::{comparison, prometheus};
use crate::status::{Monitor, Monitors};

const JSON: &str = "application/json";

/// One answer is built at a time, since that takes several times its size.
static BUILDING: Semaphore = Semaphore::const_new(1);
static ANSWERS: LazyLock<Arc<Answers>> = LazyLock::new(Arc::default);
static PAGE: LazyLock<Page> = LazyLock::new(Page::default);

/// The monitor at the time of a request.
struct Current(Arc<Monitor>);

impl FromRef<Monitors> for Current {
    fn from_ref(monitors: &Monitors) -> Self {
        Self(monitors.borrow().clone())
    }
}

pub fn serve(listener: std::net::TcpListener, monitors: Monitors) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    let serving = axum::serve(listener, routes(monitors)).into_future();
    std::thread::Builder::new().name("http".into()).spawn(move || runtime.block_on(serving))?;
    Ok(())
}

fn routes(monitors: Monitors) -> Router {
    Router::new()
        .route("/", get(status_page))
        .route("/status.json", get(status_data))
        .route("/metrics", get(metrics))
        .route("/compare", get(compare))
        .route("/examples", get(examples))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .with_state(monitors)
}

/// A status and its reason.
type Refusal = (StatusCode, String);

async fn built(
    content_type: &'static str,
    build: impl FnOnce() -> Result<String, Refusal> + Send + 'static,
) -> Response {
    let permit = BUILDING.acquire().await;
    let building = tokio::task::spawn_blocking(move || {
        let _held = permit;
        build()
    });
    match building.await {
        Ok(Err((status, why))) => {
            (status, [(header::CONTENT_TYPE, JSON)], json!({ "error": why }).to_string()).into_response()
        }
        Ok(Ok(text)) => {
            let headers =
                [(header::CONTENT_TYPE, content_type.into()), (header::CONTENT_LENGTH, text.len().to_string())];
            (headers, ANSWERS.body(text)).into_response()
        }
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

async fn metrics(State(Current(monitor)): State<Current>) -> Response {
    built("text/plain; version=0.0.4; charset=utf-8", move || Ok(prometheus::of_service(&monitor))).await
}

async fn readiness(State(Current(monitor)): State<Current>) -> (StatusCode, String) {
    match monitor.why_not_ready().as_slice() {
        [] => (StatusCode::OK, "ready\n".into()),
        reasons => (StatusCode::SERVICE_UNAVAILABLE, reasons.join("\n") + "\n"),
    }
}

async fn status_page() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/html; charset=utf-8"), (header::CONTENT_SECURITY_POLICY, page::POLICY)], page::HTML)
}

async fn status_data(State(Current(monitor)): State<Current>, Query(selection): Query<Selection>) -> Response {
    built(JSON, move || Ok(PAGE.data(&monitor, &selection).to_string())).await
}

async fn compare(State(Current(monitor)): State<Current>, Query(query): Query<comparison::Query>) -> Response {
    built(JSON, move || {
        let answer =
            comparison::answer(&monitor, query).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        Ok(json!(answer).to_string())
    })
    .await
}

#[derive(Deserialize)]
struct OfTask {
    task: Option<String>,
}

async fn examples(State(Current(monitor)): State<Current>, Query(OfTask { task }): Query<OfTask>) -> Response {
    built(JSON, move || {
        let view = monitor.task(task.as_deref()).map_err(|why| (StatusCode::BAD_REQUEST, why))?.view();
        let report = view.figures().map_err(|why| (StatusCode::SERVICE_UNAVAILABLE, why))?;
        Ok(serde_json::to_string(&Examples::of(view.task, report)).unwrap_or_default())
    })
    .await
}
