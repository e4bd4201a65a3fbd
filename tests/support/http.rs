use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::request::Parts;
use reqwest::blocking::Client;

static CLIENT: LazyLock<Client> =
    LazyLock::new(|| Client::builder().no_proxy().timeout(Duration::from_secs(30)).build().unwrap());

pub fn get(port: u16, path: &str) -> Result<(u16, String), String> {
    let response = CLIENT.get(format!("http://127.0.0.1:{port}{path}")).send().map_err(|error| error.to_string())?;
    Ok((response.status().as_u16(), response.text().map_err(|error| error.to_string())?))
}

pub fn get_ok(port: u16, path: &str) -> Result<String, String> {
    get(port, path).and_then(|(status, body)| if status == 200 { Ok(body) } else { Err(format!("{status}: {body}")) })
}

/// Serves on loopback for as long as the tests run, and returns the port.
pub fn serve(answer: impl Fn(&Parts, &str) -> (u16, String) + Send + Sync + 'static) -> u16 {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, answer) = (listener.local_addr().unwrap().port(), Arc::new(answer));
    listener.set_nonblocking(true).unwrap();
    let routes = Router::new().fallback(move |request: Request| async move {
        let (parts, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let (status, body) = answer(&parts, &String::from_utf8_lossy(&body));
        (StatusCode::from_u16(status).unwrap(), [("content-type", "application/json")], body)
    });
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await })
    });
    port
}
