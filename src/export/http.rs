//! The routes of the service.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;

use super::answers::Answers;
use super::examples::Examples;
use super::page::{self, Selection};
use super::{Monitor, comparison, prometheus};

const JSON: &str = "application/json";

/// One answer is built at a time, since that takes several times its size.
static BUILDING: Semaphore = Semaphore::const_new(1);
static ANSWERS: LazyLock<Arc<Answers>> = LazyLock::new(Arc::default);

pub fn routes(monitor: Arc<Monitor>) -> Router {
    Router::new()
        .route("/", get(status_page))
        .route("/status.json", get(status_data))
        .route("/metrics", get(metrics))
        .route("/compare", get(compare))
        .route("/examples", get(examples))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .with_state(monitor)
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

async fn metrics(State(monitor): State<Arc<Monitor>>) -> Response {
    built("text/plain; version=0.0.4; charset=utf-8", move || Ok(prometheus::of_service(&monitor))).await
}

async fn readiness(State(monitor): State<Arc<Monitor>>) -> (StatusCode, String) {
    match monitor.why_not_ready().as_slice() {
        [] => (StatusCode::OK, "ready\n".into()),
        reasons => (StatusCode::SERVICE_UNAVAILABLE, reasons.join("\n") + "\n"),
    }
}

async fn status_page() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/html; charset=utf-8"), (header::CONTENT_SECURITY_POLICY, page::POLICY)], page::HTML)
}

async fn status_data(State(monitor): State<Arc<Monitor>>, Query(selection): Query<Selection>) -> Response {
    built(JSON, move || Ok(page::data(&monitor, &selection).to_string())).await
}

async fn compare(State(monitor): State<Arc<Monitor>>, Query(query): Query<comparison::Query>) -> Response {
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

async fn examples(State(monitor): State<Arc<Monitor>>, Query(OfTask { task }): Query<OfTask>) -> Response {
    built(JSON, move || {
        let view = monitor.task(task.as_deref()).map_err(|why| (StatusCode::BAD_REQUEST, why))?.view();
        let report = view.figures().map_err(|why| (StatusCode::SERVICE_UNAVAILABLE, why))?;
        Ok(serde_json::to_string(&Examples::of(view.task, report)).unwrap_or_default())
    })
    .await
}
